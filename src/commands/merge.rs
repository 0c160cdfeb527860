//! `skelfleet merge`: merge kept fragments again, with other settings.

use clap::Args;
use queue::Address;
use store::{Location, Store};
use tasks::{Job, Outcome, Spec, Standing};

use super::{enqueue::submit_and_summarize, run::resume_and_summarize};
use crate::{
    Error, Result,
    flags::{MachineFlags, MergeFlags, OutFlag},
    workers::Workers,
};

/// The flags of `merge`.
#[derive(Debug, Args)]
#[command(after_help = "A setting that is not given keeps the value that it had in OUT, except --unsharded.")]
pub struct Merge {
    #[command(flatten)]
    from: OutFlag,
    /// The new skeleton folder
    #[arg(short = 'o', long = "out", value_name = "NEW")]
    new: String,
    /// Submit the merge to this queue, instead of running it here
    #[arg(long, value_name = "Q")]
    queue: Option<String>,
    /// Point the volume's info at the new result
    #[arg(long)]
    link: bool,
    #[command(flatten)]
    merge: MergeFlags,
    #[command(flatten)]
    machine: MachineFlags,
}

impl Merge {
    pub(super) async fn run(self) -> Result {
        let (from, new) = (self.from.open().await?, Location::parse(&self.new)?);
        let address = self.queue.as_deref().map(str::parse::<Address>).transpose()?;
        let refuse = |problem: &str| Err(Error::Refused(format!("{} {problem}", from.location())));
        if !from.spec().keep_fragments && from.spec().borrowed_fragments.is_none() {
            return refuse("has no fragments to merge, since its job ran without --keep-fragments");
        }
        if !matches!(from.standing().await?, Standing::Ended(end) if end.outcome == Outcome::Done) {
            return refuse("holds a job that is not done; finish it first");
        }
        if new.relative_to(from.location()).is_some() {
            return refuse("keeps its own result; give -o a folder outside it");
        }
        let spec = Spec {
            merge: self.merge.settings_over(&from.spec().merge),
            keep_fragments: false,
            borrowed_fragments: Some(from.fragments().await?.location().clone()),
            ..from.spec().clone()
        };
        let workers = match &address {
            Some(address) => Workers::behind(address).await?,
            None => None,
        };
        if let Some(workers) = &workers {
            workers.fleet.check_access(from.location(), &new)?;
        }
        let job = Job::begin_in(Store::open(&new).await?, spec).await?;
        job.amend(false, self.link).await?;
        match address {
            Some(address) => {
                submit_and_summarize(&job, &*address.open(store::aws::config()).await?, &address, workers).await
            }
            None => resume_and_summarize(job, &self.machine).await,
        }
    }
}
