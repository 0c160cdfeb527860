//! How much work one machine takes on at once: enough to keep its cores busy, and no more, so that others can have the rest.

use std::time::{Duration, Instant};

use machine::{MIB, Machine};
use parking_lot::Mutex;
use tasks::Seconds;
use tokio::sync::Notify;

/// What a task after the forge may take.
pub(crate) const MERGE_BYTES: u64 = 1536 * MIB;
/// The most cutouts that wait for each one that computes.
const MOST_AHEAD: usize = 15;
/// After this long with no task, the next may be of another job, or of a volume that has been mended.
pub(crate) const IDLE: Duration = Duration::from_secs(2);

pub(crate) struct Pace {
    machine: Machine,
    state: Mutex<State>,
    pub grown: Notify,
}

/// A task after the forge counts as one cutout.
#[derive(Default)]
struct State {
    tasks: usize,
    ended_at: Option<Instant>,
    /// The cutouts of those tasks that have not ended, and those of them that have started.
    cutouts_left: usize,
    cutouts_started: usize,
    /// How many the next task is likely to have.
    block: usize,
    // The rest are running means over recent cutouts.
    cutout_bytes: Option<u64>,
    download_bytes: u64,
    waiting: f64,
    computing: f64,
}

/// A task, until this is dropped.
pub(crate) struct Running<'a> {
    pace: &'a Pace,
    left: usize,
    started: usize,
}

impl Pace {
    pub fn new(machine: Machine) -> Self {
        Self { machine, state: Mutex::default(), grown: Notify::new() }
    }

    /// Whether a task is running, or was that lately.
    pub fn was_busy_within(&self, time: Duration) -> bool {
        let state = self.state.lock();
        state.tasks > 0 || state.ended_at.is_some_and(|at| at.elapsed() < time)
    }

    /// Counts a task with this many cutouts, of a phase whose tasks have up to `block`.
    pub fn start(&self, cutouts: usize, block: usize) -> Running<'_> {
        let mut state = self.state.lock();
        (state.tasks, state.cutouts_left, state.block) = (state.tasks + 1, state.cutouts_left + cutouts, block);
        self.grown.notify_one();
        Running { pace: self, left: cutouts, started: 0 }
    }

    /// Learns from a cutout how many to hold at once.
    pub fn observe(&self, cutout_bytes: u64, download_bytes: u64, seconds: Seconds) {
        let mut state = self.state.lock();
        state.cutout_bytes = Some(cutout_bytes);
        state.download_bytes = download_bytes.max(state.download_bytes - state.download_bytes / 8);
        state.waiting = state.waiting * 0.8 + seconds.download + seconds.upload;
        state.computing = state.computing * 0.8 + seconds.decode + seconds.skeletonize;
    }

    /// The cutouts that compute, and enough more to hide the wait for the network.
    fn cutouts_at_once(&self, state: &State) -> usize {
        let computing = self.machine.at_once(state.cutout_bytes.unwrap_or(MERGE_BYTES));
        // Thrice, since a task also waits for its message and its markers, and waits vary.
        let to_hide = (3.0 * computing as f64 * state.waiting / state.computing.max(1e-6)).ceil() as usize;
        // More would get no more from a store that is at its limit.
        let most = if store::is_throttled() { computing } else { computing * MOST_AHEAD };
        let fit = (self.machine.download_memory / state.download_bytes.max(1)) as usize;
        computing + to_hide.clamp(computing / 4, most).min(fit).max(1)
    }

    /// The tasks to hold. Until one has shown how large they are, that is one.
    pub fn tasks_at_once(&self) -> usize {
        if !self.was_busy_within(IDLE) {
            return 1;
        }
        let state = self.state.lock();
        state.tasks + self.cutouts_at_once(&state).saturating_sub(state.cutouts_left).div_ceil(state.block)
    }
}

impl Running<'_> {
    /// Starts another of its cutouts, if it has one and there is room.
    pub fn start_cutout(&mut self) -> bool {
        let mut state = self.pace.state.lock();
        let has_room = self.started == 0 || state.cutouts_started < self.pace.cutouts_at_once(&state);
        let starts = usize::from(has_room && self.started < self.left);
        (self.started, state.cutouts_started) = (self.started + starts, state.cutouts_started + starts);
        starts > 0
    }

    pub fn end_cutout(&mut self) {
        let mut state = self.pace.state.lock();
        (self.started, state.cutouts_started) = (self.started - 1, state.cutouts_started - 1);
        // The last one stands for the task until its file is written.
        if self.left > 1 {
            (self.left, state.cutouts_left) = (self.left - 1, state.cutouts_left - 1);
            self.pace.grown.notify_one();
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let mut state = self.pace.state.lock();
        (state.tasks, state.ended_at) = (state.tasks - 1, Some(Instant::now()));
        (state.cutouts_left, state.cutouts_started) =
            (state.cutouts_left - self.left, state.cutouts_started - self.started);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pace(threads: usize, gib: u64) -> Pace {
        Pace::new(Machine::new(threads.try_into().ok(), Some(gib << 30)).unwrap())
    }

    #[test]
    fn memory_limits_the_tasks_that_compute_at_once() {
        let at_once = |pace: Pace| (pace.start(1, 1), pace.tasks_at_once()).1;
        assert_eq!([pace(1, 2), pace(4, 8), pace(4, 4), pace(4, 1)].map(at_once), [2, 5, 3, 2]);
    }

    #[test]
    fn a_slow_network_means_more_downloads_ahead_while_they_fit() {
        let (pace, slow) = (pace(1, 2), Seconds { download: 2.0, skeletonize: 1.0, ..Seconds::default() });
        let _running = pace.start(1, 1);
        pace.observe(MIB, MIB, slow);
        assert_eq!(pace.tasks_at_once(), 7);
        pace.observe(MIB, 100 * MIB, slow);
        assert_eq!(pace.tasks_at_once(), 3);
    }

    #[test]
    fn one_block_fills_every_core_and_the_next_is_taken_only_near_its_end() {
        let pace = pace(4, 8);
        assert_eq!(pace.tasks_at_once(), 1);
        let mut block = pace.start(8, 8);
        assert_eq!(std::iter::repeat_with(|| block.start_cutout()).take_while(|&it| it).count(), 5);
        assert_eq!([(); 4].map(|()| (block.end_cutout(), pace.tasks_at_once()).1), [1, 1, 1, 2]);
    }
}
