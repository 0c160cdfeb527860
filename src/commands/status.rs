//! `skelfleet status`: where a job stands, from its folder alone.

use std::time::Duration;

use clap::Args;
use indicatif::HumanCount;
use job::Job;
use tasks::Outcome;

use crate::flags::OutFlag;
use crate::words::{count, duration};
use crate::{Result, note, say, summary};

/// The flags of `status`.
#[derive(Debug, Args)]
pub struct Status {
    #[command(flatten)]
    out: OutFlag,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
    /// Print again every few seconds until the job ends, and fail unless it ends as done
    #[arg(long)]
    watch: bool,
}

impl Status {
    pub(super) async fn run(self) -> Result {
        let job = self.out.open().await?;
        // Each look costs a request for every thousand tasks, and one for every worker.
        let pause = Duration::from_secs((2 + job.spec().blocks().count() / 4000).min(60));
        loop {
            match job.status().await {
                Err(error) if self.watch && error.is_transient() => note!("{error}"),
                Err(error) => return Err(error.into()),
                Ok(status) => {
                    if self.json {
                        say!("{}", serde_json::to_string(&status)?);
                    } else {
                        say!("{}", lines(&job, &status, !self.watch || status.outcome.is_some()).join("\n"));
                    }
                    match (self.watch, status.outcome) {
                        (false, _) | (_, Some(Outcome::Done)) => return Ok(()),
                        (_, Some(outcome)) => anyhow::bail!("the job {outcome}"),
                        (true, None) => {}
                    }
                }
            }
            tokio::time::sleep(pause).await;
        }
    }
}

fn lines(job: &Job, status: &job::Status, in_full: bool) -> Vec<String> {
    let progress = status.progress.as_ref().map(summary::progress_line);
    let unserved = status.unserved.iter().map(|cause| format!("  {cause}"));
    if !in_full {
        return progress.into_iter().chain(unserved).collect();
    }
    let state = status.outcome.map_or("is unfinished".into(), |outcome| outcome.to_string());
    let mut lines = vec![format!("Job {} of {} {state}.", status.id, job.spec().source.location)];
    lines.extend(progress);
    lines.extend(status.causes().iter().map(|line| format!("  {line}")));
    lines.extend(status.worker_error.iter().map(|error| format!("A worker stopped: {error}")));
    if status.outcome.is_none() {
        let ago = |at: tasks::Time| duration(at.elapsed().as_secs_f64());
        let last_error = status.usage.last_error.iter();
        lines.extend(
            last_error.map(|error| format!("A worker tried again {} ago, after: {}", ago(error.at), error.cause)),
        );
        lines.push(match status.usage.last_seen {
            Some(at) => format!("A worker last reported {} ago.", ago(at)),
            None => "No worker has reported yet.".into(),
        });
        lines.extend(unserved);
    }
    lines.extend(status.report.iter().flat_map(|report| summary::result_lines(job, report)));

    let usage = &status.usage;
    if usage.tasks > 0 {
        let slowest = usage.slowest.iter().map(|slow| format!("{} {}", slow.task, duration(slow.seconds)));
        let mut requests = usage.input;
        requests += usage.output;
        let [gets, puts, lists] = [requests.gets, requests.puts, requests.lists].map(HumanCount);
        lines.push(format!("{}, by {}", summary::time_line(usage), count(usage.workers, "worker")));
        lines.push(format!("Slowest: {}", slowest.collect::<Vec<_>>().join(", ")));
        lines.push(format!("Requests: {gets} GET, {puts} PUT, {lists} LIST"));
    }
    if status.report.is_none() {
        lines.extend(status.cost.as_ref().map(crate::money::account_line));
    }
    if matches!(status.outcome, Some(Outcome::Failed | Outcome::Cancelled)) {
        lines.push(format!("`skelfleet retry {}` goes on with it.", job.location()));
    }
    lines
}
