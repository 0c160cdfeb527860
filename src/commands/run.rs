//! `skelfleet run`: a whole job on this machine.

use std::{sync::Arc, time::Instant};

use clap::Args;
use job::{Finished, Job};

use crate::flags::{CostFlags, JobFlags, MachineFlags};
use crate::signals::{self, Interrupted};
use crate::words::duration;
use crate::{Result, say, summary};

/// The flags of `run`.
#[derive(Debug, Args)]
pub struct Run {
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    cost: CostFlags,
    #[command(flatten)]
    machine: MachineFlags,
}

impl Run {
    pub(super) async fn run(self) -> Result {
        let job = self.machine.client().begin(self.job.request()?, &self.cost.options()).await?;
        run_here(&job, &self.machine).await
    }
}

/// Runs what is left of a job until a signal comes, and prints its summary.
pub(super) async fn run_here(job: &Arc<Job>, machine: &MachineFlags) -> Result {
    let (started, signals, mut signal) = (Instant::now(), signals::listen()?, 0);
    let finished = machine.client().run(job, async { signal = signals.await }).await;
    let Finished { report, was_done } = match finished {
        Err(job::Error::Interrupted) => anyhow::bail!(Interrupted(signal)),
        finished => finished?,
    };
    if was_done {
        say!("This job is already done.");
    }
    summary::result_lines(job, &report).iter().for_each(|line| say!("{line}"));
    if !was_done {
        say!("Took {}. {}.", duration(started.elapsed().as_secs_f64()), summary::time_line(&report.usage));
    }
    Ok(())
}
