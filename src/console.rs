//! Prints a client's events. Progress is a bar on a terminal, and a line now and then in a log.

use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use job::{Client, Event};

use crate::{money, note, say, summary};

const LINE_INTERVAL: Duration = Duration::from_secs(10);

/// A client that prints its events. Dropping it clears the bar.
pub fn client() -> Client {
    let style = ProgressStyle::with_template("[{elapsed_precise}] {bar:24} {wide_msg}").expect("a valid template");
    let bar = LazyLock::new(|| ProgressBar::new(1).with_style(style).with_finish(ProgressFinish::AndClear));
    let line_at = Mutex::new(Instant::now());
    let listener = move |event: Event| match event {
        Event::Reading(info) => note!("Reading {info}."),
        Event::Estimated(estimate) => say!("{}", money::estimate_in_brief(estimate).join("\n")),
        Event::Starting(job) => summary::state_unsharded_cost(job),
        Event::Warning(warning) => note!("warning: {warning}"),
        Event::Running(progress) => {
            let hint = if progress.failed > 0 { " (`skelfleet status` names the causes)" } else { "" };
            let line = summary::progress_line(progress) + hint;
            if !bar.is_hidden() {
                bar.set_length(progress.tasks.into());
                bar.set_position(progress.done.into());
                bar.set_message(line);
            } else if let Ok(mut line_at) = line_at.lock()
                && line_at.elapsed() >= LINE_INTERVAL
            {
                note!("{line}");
                *line_at = Instant::now();
            }
        }
    };
    Client { listener: Some(Box::new(listener)), ..Client::default() }
}
