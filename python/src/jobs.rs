//! The command line, and its commands as functions.

use std::{ffi::OsString, sync::atomic::Ordering};

use clap::Parser;
use pyo3::prelude::*;
use skelfleet::{Cli, Error};

use crate::{errors, waiting};

fn with_program_name(arguments: Vec<OsString>) -> impl Iterator<Item = OsString> {
    std::iter::once("skelfleet".into()).chain(arguments)
}

/// Runs the command line, and returns its exit code.
#[pyfunction]
pub fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| skelfleet::main(with_program_name(arguments)))
}

/// Runs a command that has an answer, and returns that as JSON.
#[pyfunction]
pub fn command(py: Python, arguments: Vec<OsString>) -> PyResult<String> {
    let cli = Cli::try_parse_from(with_program_name(arguments)).map_err(|error| {
        let text = error.to_string();
        errors::parameter(text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "))
    })?;
    waiting::interruptibly(
        py,
        || Ok(()),
        |cancel| {
            let answer = skelfleet::block_on(async {
                let cancelled = async {
                    while !cancel.load(Ordering::Relaxed) {
                        tokio::time::sleep(waiting::TICK).await;
                    }
                };
                tokio::select! {
                    answer = cli.command.answer() => answer,
                    () = cancelled => Err(Error::Interrupted(2)),
                }
            });
            answer.map_err(errors::of_command)
        },
    )
}
