//! How much of this machine to use.

use clap::{Args, value_parser};
use tasks::{Machine, Pipeline};

use crate::Result;

/// How much of this machine to use.
#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "This machine")]
pub struct MachineFlags {
    /// Threads to compute on [default: the cores that the cgroup allows]
    #[arg(long, value_name = "N", env = "SKELFLEET_THREADS", value_parser = value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
    /// Memory to plan for, which limits how many tasks run at once [default: what the cgroup allows]
    #[arg(long, value_name = "MIB", env = "SKELFLEET_MEMORY_MIB", value_parser = value_parser!(u32).range(1..))]
    memory_mib: Option<u32>,
}

impl MachineFlags {
    /// Starts the threads.
    pub fn machine(&self) -> Result<Machine> {
        let threads = self.threads.and_then(|threads| usize::from(threads).try_into().ok());
        Ok(Machine::new(threads, self.memory_mib.map(|mib| u64::from(mib) << 20))?)
    }

    /// What runs tasks on this machine.
    pub fn pipeline(&self) -> Result<Pipeline> {
        Ok(Pipeline::new(self.machine()?))
    }

    /// What counts a job's tasks without running any.
    pub fn for_looking() -> Result<Pipeline> {
        Self { threads: Some(1), memory_mib: Some(1) }.pipeline()
    }
}
