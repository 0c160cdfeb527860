//! The `skelfleet` command: flags in, text out.

mod budget;
pub mod commands;
mod error;
pub mod flags;
mod lambda;
mod logging;
mod money;
mod progress;
mod published;
mod signals;
mod summary;
mod synthetic;
mod viewer;
mod workers;

use std::ffi::OsString;

use clap::Parser;
pub use error::{Error, Result};

/// Skeletonize a brain segmentation of any size, on a laptop or a fleet.
#[derive(Debug, Parser)]
#[command(name = "skelfleet", version, after_help = "Start with `skelfleet demo`.")]
pub struct Cli {
    /// What to do.
    #[command(subcommand)]
    pub command: commands::Command,
    #[command(flatten)]
    logging: logging::Flags,
}

/// Runs a command line, whose first word is the program's name, and returns its exit code.
pub fn main(args: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(error) => {
            error.print().ok();
            return error.exit_code() as u8;
        }
    };
    cli.logging.start(matches!(cli.command, commands::Command::Work(_)));
    match block_on(cli.command.run()) {
        Ok(()) => 0,
        Err(error) => {
            note!("error: {error}");
            error.exit_code()
        }
    }
}

/// Runs a command on a runtime of its own.
pub fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    // These threads only move bytes and renew leases. Two, so that one long step cannot hold up a lease.
    let threads = std::thread::available_parallelism().map_or(2, |cores| (cores.get() / 4).max(2));
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let result = runtime.block_on(command);
    runtime.shutdown_background();
    result
}

/// Writes a line of results to stdout. Unlike `println!`, it does not panic when the reader has gone.
macro_rules! say {
    ($($arguments:tt)*) => {{
        std::io::Write::write_fmt(&mut std::io::stdout(), format_args!("{}\n", format_args!($($arguments)*))).ok();
    }};
}

/// Writes a line of progress to stderr.
macro_rules! note {
    ($($arguments:tt)*) => {{
        std::io::Write::write_all(&mut std::io::stderr(), (format!($($arguments)*) + "\n").as_bytes()).ok();
    }};
}
pub(crate) use {note, say};
