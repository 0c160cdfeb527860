//! `skelfleet prepare`: store a job that no queue will carry.

use clap::Args;
use tasks::{Job, Plan};

use crate::{Result, flags::JobFlags, say};

/// The flags of `prepare`.
#[derive(Debug, Args)]
pub struct Prepare {
    /// The job.
    #[command(flatten)]
    pub job: JobFlags,
}

impl Prepare {
    /// Prints only the skeleton folder, for a script to pass to `work --job`.
    pub(super) async fn run(self) -> Result {
        let job = Job::begin(Plan::new(self.job.request()?).await?).await?;
        // `retry` would go on with it on this machine, which may be a cluster's login node.
        job.reopen().await?;
        say!("{}", job.location());
        Ok(())
    }
}
