//! What this machine does for a job: price it, store it, run it, or submit it.

mod pricing;
mod resuming;
mod running;
mod updating;

use std::num::NonZero;

use cost::Estimate;
use machine::{MIB, Machine};
pub use running::{Finished, Submitted};
use tasks::Progress;
pub use updating::{UpdateRequest, Updating};

use crate::{Job, Result, cost_options::check_positive};

/// What a [`Client`] has to tell while it works.
pub enum Event<'a> {
    /// A job's volume has been opened, and this is how it will be read.
    Reading(&'a volume::Info),
    /// A new job has been priced, and is about to be stored or refused.
    Estimated(&'a Estimate),
    /// A job's tasks are about to be run or submitted.
    Starting(&'a Job),
    /// A job is running here. This comes four times a second.
    Running(&'a Progress),
    /// Something that the user should know, and that does not stop the job.
    Warning(String),
}

/// How much of this machine to use, and whom to tell. The default uses what the cgroup allows, and is silent.
#[derive(Default)]
pub struct Client {
    /// The threads to compute on.
    pub threads: Option<NonZero<usize>>,
    /// The memory to plan for, which limits how many tasks run at once.
    pub memory_mib: Option<NonZero<u32>>,
    /// Is told each event.
    pub listener: Option<Listener>,
}

type Listener = Box<dyn Fn(Event) + Send + Sync>;

impl Client {
    fn machine(&self) -> Result<Machine> {
        check_positive("threads", self.threads.map(|threads| threads.get() as f64), 4096.0)?;
        Ok(Machine::new(self.threads, self.memory_mib.map(|mib| u64::from(mib.get()) * MIB))?)
    }

    fn tell(&self, event: Event) {
        if let Some(listener) = &self.listener {
            listener(event);
        }
    }
}
