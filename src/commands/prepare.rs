//! `skelfleet prepare`: store a job that no queue will carry.

use clap::Args;
use job::{Job, Plan};

use crate::{Result, flags::JobFlags, say};

/// The flags of `prepare`.
#[derive(Debug, Args)]
pub struct Prepare {
    #[command(flatten)]
    job: JobFlags,
}

impl Prepare {
    /// Prints only the skeleton folder, for a script to pass to `work --job`.
    pub(super) async fn run(self) -> Result {
        let job = Job::begin(Plan::new(self.job.request()?).await?).await?;
        // The command `retry` would go on with it on this machine, which may be a cluster's login node.
        tasks::reopen(tasks::Job::folder(&*job)).await?;
        say!("{}", job.location());
        Ok(())
    }
}
