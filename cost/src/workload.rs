//! What a job has to do, whichever fleet does it.

use serde::Serialize;

/// Requests to an object store, and the bytes that they move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, derive_more::Add, derive_more::Mul)]
pub struct Requests {
    /// GET and HEAD.
    pub gets: f64,
    /// PUT.
    pub puts: f64,
    /// LIST.
    pub lists: f64,
    /// Downloaded.
    pub bytes_read: f64,
    /// Uploaded.
    pub bytes_written: f64,
}

impl Requests {
    /// Seconds to an object store's first byte, in its own region.
    const LATENCY: f64 = 0.03;
    const IN_FLIGHT: f64 = 32.0;
    const BYTES_A_SECOND: f64 = 80e6;

    /// How long one task waits for these. Pages of a listing come one after another.
    pub(crate) fn seconds(&self, at_once: u32) -> f64 {
        let rounds =
            ((self.gets + self.puts) / Self::IN_FLIGHT.max(at_once.into())).max((self.gets + self.puts).min(4.0));
        (rounds + 3.0 * self.lists) * Self::LATENCY + (self.bytes_read + self.bytes_written) / Self::BYTES_A_SECOND
    }
}

/// Tasks that may run side by side. The next phase waits for the last of them.
#[derive(Clone, Debug, Default)]
pub struct PhaseLoad {
    /// What reports call it.
    pub name: String,
    /// How many there are, at least 1.
    pub tasks: u64,
    /// How many messages hold them, if fewer. The tasks of one run side by side on one worker.
    pub blocks: Option<u64>,
    /// Of all of them, on the machine that estimates.
    pub cpu_seconds: f64,
    /// Some tasks' lengths in any unit, each with the share of tasks that it stands for. Empty if all are alike.
    pub lengths: Vec<(f64, f64)>,
    /// Whether a worker downloads its next tasks while it computes.
    pub downloads_ahead: bool,
    /// How many requests one task has in flight, if that is more than usual.
    pub requests_at_once: u32,
    /// Of all of them, for the segmentation.
    pub input: Requests,
    /// The share of those GETs that one machine is spared, since it runs the neighbouring blocks too.
    pub spared_alone: f64,
    /// Of all of them, for the skeleton folder.
    pub output: Requests,
}

impl PhaseLoad {
    /// Its messages.
    pub fn messages(&self) -> u64 {
        self.blocks.unwrap_or(self.tasks)
    }
}

/// A job.
#[derive(Clone, Debug, Default)]
pub struct Workload {
    /// In order, the forge first.
    pub phases: Vec<PhaseLoad>,
    /// The half width of the 90% interval of CPU time, as a share of it.
    pub cpu_error: f64,
    /// The same for the GETs of the segmentation.
    pub get_error: f64,
    /// The same for their bytes.
    pub byte_error: f64,
    /// The size of the result.
    pub result_bytes: f64,
    /// The local disk that the index may need.
    pub scratch_bytes: u64,
    /// What one task takes at most, if that was measured.
    pub peak_memory_bytes: Option<u64>,
    /// What was measured, or `None` for a what-if.
    pub sample: Option<Sampled>,
}

impl Workload {
    /// Of all phases, on the machine that estimates.
    pub fn cpu_seconds(&self) -> f64 {
        self.phases.iter().map(|phase| phase.cpu_seconds).sum()
    }

    /// The job at the low (-1) or the high (1) end of its interval.
    pub(crate) fn at_end(&self, side: f64) -> Self {
        let [cpu, gets, bytes] =
            [self.cpu_error, self.get_error, self.byte_error].map(|error| (1.0 + side * error).max(0.0));
        let scale = |phase: &PhaseLoad| PhaseLoad {
            cpu_seconds: phase.cpu_seconds * cpu,
            input: Requests {
                gets: phase.input.gets * gets,
                bytes_read: phase.input.bytes_read * bytes,
                ..phase.input
            },
            ..phase.clone()
        };
        Self { phases: self.phases.iter().map(scale).collect(), ..*self }
    }
}

/// The sample behind an estimate.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Sampled {
    /// The cutouts that were skeletonized.
    pub tasks: u64,
    /// The cutouts of which one chunk was looked at.
    pub probes: u64,
    /// What chose them.
    pub seed: u64,
    /// How long it took.
    pub seconds: f64,
}
