//! `skelfleet merge`: merge kept fragments again, with other settings.

use clap::Args;
use job::SharedQueue;
use store::Location;

use crate::Result;
use crate::flags::{MachineFlags, MergeFlags, OutFlag};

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
        let queue = match &self.queue {
            Some(address) => Some(SharedQueue::find(address).await?),
            None => None,
        };
        queue.iter().try_for_each(|queue| queue.check_access(from.location(), &new))?;
        let job = from.begin_merge(&new, self.merge.settings_over(&from.spec().merge), self.link).await?;
        super::enqueue::submit_or_run(&job, queue, &self.machine).await
    }
}
