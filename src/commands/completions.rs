//! `skelfleet completions`: a script that completes commands and flags.

use std::io::Write;

use clap::{Args, CommandFactory};

use crate::{Cli, Result};

/// The flags of `completions`.
#[derive(Debug, Args)]
#[command(after_help = "For bash, add this to ~/.bashrc: source <(skelfleet completions bash)")]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub(super) fn run(self) -> Result {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "skelfleet", &mut script);
        // A reader that has gone has had all that it wanted.
        std::io::stdout().write_all(&script).ok();
        Ok(())
    }
}
