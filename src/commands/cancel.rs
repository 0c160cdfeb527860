//! `skelfleet cancel`: stop a job, keeping what it has done.

use clap::Args;
use tasks::Outcome;

use crate::{Result, flags::OutFlag, say};

/// The flags of `cancel`.
#[derive(Debug, Args)]
pub struct Cancel {
    #[command(flatten)]
    out: OutFlag,
}

impl Cancel {
    pub(super) async fn run(self) -> Result {
        let job = self.out.open().await?;
        let out = job.location();
        match job.cancel().await? {
            outcome if outcome != Outcome::Cancelled => say!("The job {outcome} already."),
            _ => say!("Cancelled. `skelfleet retry {out}` goes on with it, and `skelfleet clean {out}` removes it."),
        }
        Ok(())
    }
}
