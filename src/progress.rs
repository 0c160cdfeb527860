//! The progress of a local run: a bar on a terminal, and a line now and then in a log.

use std::{
    convert::Infallible,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tasks::Progress;
use tokio::sync::watch::Receiver;

use crate::{note, summary::progress_line};

const REDRAW: Duration = Duration::from_millis(250);
const LINE_INTERVAL: Duration = Duration::from_secs(10);

/// Shows progress until it is dropped.
pub(crate) async fn show(latest: Receiver<Option<Progress>>) -> Infallible {
    let style = ProgressStyle::with_template("[{elapsed_precise}] {bar:24} {wide_msg}").expect("a valid template");
    let bar = ProgressBar::new(1).with_style(style).with_finish(ProgressFinish::AndClear);
    let mut line_at = Instant::now();
    loop {
        tokio::time::sleep(REDRAW).await;
        let Some(progress) = latest.borrow().clone() else { continue };
        let hint = if progress.failed > 0 { " (`skelfleet status` names the causes)" } else { "" };
        let line = progress_line(&progress) + hint;
        if !bar.is_hidden() {
            bar.set_length(progress.tasks.into());
            bar.set_position(progress.done.into());
            bar.set_message(line);
        } else if line_at.elapsed() >= LINE_INTERVAL {
            note!("{line}");
            line_at = Instant::now();
        }
    }
}
