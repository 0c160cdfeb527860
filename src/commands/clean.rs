//! `skelfleet clean`: remove what a job wrote.

use clap::Args;
use tasks::Cleaned;

use crate::{Result, flags::OutFlag, say};

/// The flags of `clean`.
#[derive(Debug, Args)]
pub struct Clean {
    #[command(flatten)]
    out: OutFlag,
    /// Also remove the skeletons of a job that is done
    #[arg(long)]
    results: bool,
}

impl Clean {
    pub(super) async fn run(self) -> Result {
        let job = self.out.open().await?;
        match job.clean(self.results).await? {
            Cleaned::Everything => say!("Removed the job from {}.", job.location()),
            Cleaned::Nothing => say!(
                "The skeletons are published, so nothing was removed. `skelfleet retry` finishes their job, and --results removes them."
            ),
            Cleaned::Intermediates => {
                say!("The job is done, so only its intermediates were removed. --results removes the skeletons too.");
            }
        }
        Ok(())
    }
}
