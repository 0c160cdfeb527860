//! What a job has to do, whichever fleet does it.

use std::ops::Add;

use serde::Serialize;

/// Requests to an object store, and the bytes that they move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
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

    /// So many times as many.
    pub fn times(self, factor: f64) -> Self {
        self.zip(self, |count, _| count * factor)
    }

    fn zip(self, other: Self, join: impl Fn(f64, f64) -> f64) -> Self {
        Self {
            gets: join(self.gets, other.gets),
            puts: join(self.puts, other.puts),
            lists: join(self.lists, other.lists),
            bytes_read: join(self.bytes_read, other.bytes_read),
            bytes_written: join(self.bytes_written, other.bytes_written),
        }
    }

    /// How long one task waits for these. Pages of a listing come one after another.
    pub(crate) fn seconds(&self) -> f64 {
        let rounds = ((self.gets + self.puts) / Self::IN_FLIGHT).max((self.gets + self.puts).min(4.0));
        (rounds + 3.0 * self.lists) * Self::LATENCY + (self.bytes_read + self.bytes_written) / Self::BYTES_A_SECOND
    }
}

impl Add for Requests {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, f64::add)
    }
}

/// Tasks that may run side by side. The next phase waits for the last of them.
#[derive(Clone, Debug, Default)]
pub struct Phase {
    /// What reports call it.
    pub name: String,
    /// How many there are, at least 1.
    pub tasks: u64,
    /// Of all of them, on the machine that estimates.
    pub cpu_seconds: f64,
    /// Some tasks' lengths in any unit, each with the share of tasks that it stands for. Empty if all are alike.
    pub lengths: Vec<(f64, f64)>,
    /// Whether a worker downloads its next tasks while it computes.
    pub downloads_ahead: bool,
    /// Of all of them, for the segmentation.
    pub input: Requests,
    /// Of all of them, for the skeleton folder.
    pub output: Requests,
}

/// A job.
#[derive(Clone, Debug, Default)]
pub struct Workload {
    /// In order, the forge first.
    pub phases: Vec<Phase>,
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
        let scale = |phase: &Phase| Phase {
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

/// How the input is stored and cut. Every triple is x, y, z.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The first voxel of the job, counted from the volume's first.
    pub start: [u32; 3],
    /// The job's voxels.
    pub size: [u32; 3],
    /// A task's voxels, without its overlap.
    pub shape: [u32; 3],
    /// A chunk's voxels.
    pub chunk: [u32; 3],
    /// Whether many chunks share a file.
    pub sharded: bool,
    /// A voxel's size in nm, if it is known.
    pub resolution: Option<[f64; 3]>,
}

impl Layout {
    /// The chunks that all tasks touch together. Each task reads one more voxel on its high sides.
    pub fn chunks_read(&self) -> f64 {
        let along = |axis: usize| {
            let [start, size, shape, chunk] =
                [self.start, self.size, self.shape, self.chunk].map(|v| u64::from(v[axis]));
            let firsts = (start..start + (size - 1).max(1)).step_by(shape as usize);
            firsts.map(|first| (first + shape + 1).min(start + size).div_ceil(chunk) - first / chunk).sum::<u64>()
        };
        (0..3).map(|axis| along(axis) as f64).product()
    }
}
