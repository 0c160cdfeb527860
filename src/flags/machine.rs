//! How much of this machine to use.

use std::num::NonZero;

use clap::Args;
use job::Client;

/// How much of this machine to use.
#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "This machine")]
pub struct MachineFlags {
    /// Threads to compute on [default: the cores that the cgroup allows]
    #[arg(long, value_name = "N", env = "SKELFLEET_THREADS")]
    threads: Option<NonZero<usize>>,
    /// Memory to plan for, which limits how many tasks run at once [default: what the cgroup allows]
    #[arg(long, value_name = "MIB", env = "SKELFLEET_MEMORY_MIB")]
    memory_mib: Option<NonZero<u32>>,
}

impl MachineFlags {
    /// A client that prints what it has to tell.
    pub fn client(&self) -> Client {
        Client { threads: self.threads, memory_mib: self.memory_mib, ..crate::console::client() }
    }
}
