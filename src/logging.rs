//! Logs on stderr, each with its job and task.

use clap::{Args, ValueEnum};
use tracing::{Level, level_filters::LevelFilter};
use tracing_subscriber::{filter::Targets, prelude::*};

#[derive(Clone, Copy, Debug, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Debug, Args)]
#[group(skip)]
#[command(next_help_heading = "Logs")]
pub(crate) struct Flags {
    /// The least that is logged: error, warn, info or debug [default: info for `work`, otherwise warn]
    #[arg(long, global = true, env = "SKELFLEET_LOG_LEVEL", value_name = "LEVEL", display_order = 1000)]
    log_level: Option<LevelFilter>,
    /// How each line is written
    #[arg(long, global = true, env = "SKELFLEET_LOG_FORMAT", value_name = "FORMAT", display_order = 1001)]
    #[arg(default_value = "text")]
    log_format: LogFormat,
}

impl Flags {
    pub fn start(&self, is_worker: bool) {
        // Only our own crates: the libraries below them log headers and signed URLs.
        let level = self.log_level.unwrap_or(if is_worker { Level::INFO } else { Level::WARN }.into());
        let ours = tracing_subscriber::registry().with(Targets::new().with_target("skelfleet", level));
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        // A host program may have set its own.
        match self.log_format {
            LogFormat::Text => ours.with(lines).try_init().ok(),
            LogFormat::Json => ours.with(lines.json().flatten_event(true).with_span_list(false)).try_init().ok(),
        };
    }
}
