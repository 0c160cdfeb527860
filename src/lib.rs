//! The `skelfleet` command: flags in, text out.

mod commands;
pub mod console;
mod flags;
mod lambda;
mod logging;
mod money;
mod signals;
mod summary;
mod synthetic;
mod viewer;
mod words;

use std::ffi::OsString;

use clap::Parser;

type Result<T = (), E = anyhow::Error> = std::result::Result<T, E>;

/// Skeletonize a brain segmentation of any size, on a laptop or a fleet.
#[derive(Debug, Parser)]
#[command(name = "skelfleet", version, after_help = "Start with `skelfleet demo`.")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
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
    match block_on(cli.command.run()).unwrap_or_else(|error| Err(error.into())) {
        Ok(()) => 0,
        Err(error) => {
            note!("error: {error}");
            // As a shell reports a signal.
            error.downcast_ref().map_or(1, |signals::Interrupted(signal)| 128 + signal)
        }
    }
}

/// A runtime for commands.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    // These threads only move bytes and renew leases. Two, so that one long step cannot hold up a lease.
    let threads = std::thread::available_parallelism().map_or(2, |cores| (cores.get() / 4).max(2));
    tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()
}

/// Runs a command on a runtime of its own.
pub fn block_on<T>(command: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime = runtime()?;
    let result = runtime.block_on(command);
    runtime.shutdown_background();
    Ok(result)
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
