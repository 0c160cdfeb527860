//! `skelfleet prepare`: store a job that no queue will carry.

use clap::Args;
use job::{Client, Event, Job};
use tasks::Outcome;

use crate::{
    Result,
    flags::{CostFlags, JobFlags},
    money, note, say,
};

/// The flags of `prepare`.
#[derive(Debug, Args)]
pub struct Prepare {
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    cost: CostFlags,
}

impl Prepare {
    /// Prints only the skeleton folder, for a script to pass to `work --job`.
    pub(super) async fn run(self) -> Result {
        let listener = |event: Event| match event {
            Event::Estimated(estimate) => note!("{}", money::estimate_in_brief(estimate).join("\n")),
            Event::Warning(warning) => note!("warning: {warning}"),
            _ => {}
        };
        let (client, request) =
            (Client { listener: Some(Box::new(listener)), ..Client::default() }, self.job.request()?);
        let additions = request.additions.clone();
        let mut job = client.begin(request, &self.cost.options()).await?;
        // The command `retry` would go on with it on this machine, which may be a cluster's login node.
        if job.status().await?.outcome.is_some_and(|outcome| outcome != Outcome::Done) {
            job = client.retry(Job::open(job.location()).await?, &additions, None).await?;
        }
        client.finished(&job).await?;
        say!("{}", job.location());
        Ok(())
    }
}
