//! How long a fleet takes over a job, and how long its workers are billed.

use std::time::Duration;

use tasks::timing::{DEFAULT_LEASE, look_interval};

use crate::{HOUR, KEYS_A_PAGE, PhaseLoad, Requests, Target, Workload};

/// Downloads run this many tasks ahead, so that much of a task's wait is hidden.
const TASKS_AHEAD: f64 = 8.0;

pub fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}

/// The time between two looks at a phase that has run this long. SQS hides a message for whole seconds.
pub fn pause(tasks: u64, elapsed: f64) -> f64 {
    look_interval(tasks as u32, duration(elapsed), DEFAULT_LEASE).as_secs_f64().max(1.0)
}

/// From a phase's last task to the next phase's first: half a pause, a listing, and a few round trips.
fn barrier_seconds(target: &Target, tasks: u64, elapsed: f64) -> f64 {
    let look = Requests { gets: 4.0, lists: 2.0 + tasks as f64 / KEYS_A_PAGE, ..Requests::default() };
    target.cloud.as_ref().map_or(0.0, |_| pause(tasks, elapsed) / 2.0 + look.seconds(0))
}

/// A job on a fleet.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// From the first launch to the job's end.
    pub wall_seconds: f64,
    /// For each phase, the time from its start to the next one's.
    pub phase_seconds: Vec<f64>,
    /// For each phase, the vCPUs' time in its tasks.
    pub busy_seconds: Vec<f64>,
    /// All that is billed: start-up, tasks, preempted work and idling.
    pub billed_seconds: f64,
    /// The vCPUs that are launched before the job ends.
    pub launched: f64,
}

impl Schedule {
    /// Runs the phases in order on up to `vcpus` vCPUs, each of which is taken to work alone.
    ///
    /// The input's store serves them `gets_a_second` in all.
    pub fn new(workload: &Workload, target: &Target, vcpus: u32, gets_a_second: f64) -> Self {
        let fleet = Workers { target, size: vcpus.into() };
        let (mut now, mut ends, mut phase_seconds, mut busy_seconds) = (target.start_seconds, vec![], vec![], vec![]);
        for phase in &workload.phases {
            // A block's tasks share one worker, so a fleet can use no more workers than there are blocks.
            let (tasks, blocks) =
                (phase.tasks as f64, phase.blocks.filter(|_| target.cloud.is_some()).map(|it| it as f64));
            let at_once = blocks.map_or(tasks, |blocks| tasks.min(blocks * f64::from(target.vcpus)));
            let mean =
                target.task_seconds(phase).max(phase.input.gets / gets_a_second * fleet.size.min(at_once) / tasks);
            let seconds = match blocks {
                Some(_) => Workers { target, size: fleet.size.min(at_once) }.seconds_in_blocks(
                    phase,
                    mean,
                    tasks / at_once,
                    now,
                ),
                None => fleet.phase_seconds(phase, mean, now),
            };
            let seconds = seconds + barrier_seconds(target, phase.messages(), seconds);
            now += seconds;
            ends.push((at_once, now));
            phase_seconds.push(seconds);
            busy_seconds.push(mean * phase.tasks as f64);
        }
        let launched = fleet.ready_at(now + target.start_seconds).floor();
        let life = |worker: f64| {
            // The fleet shrinks with the backlog, so a worker stays until the last phase that has a task for it.
            let first_vcpu = worker - worker % f64::from(target.vcpus);
            let needed_until =
                ends.iter().rfind(|&&(tasks, _)| tasks > first_vcpu).or(ends.first()).map_or(0.0, |end| end.1);
            let end = (needed_until + target.scale_in_seconds).min(now + target.stop_seconds);
            (end - fleet.launch_of(worker + 1.0)).max(target.least_billed_seconds)
        };
        let billed_seconds = match target.bills_idle {
            true => (0..launched as u32).map(|worker| life(worker.into())).sum(),
            false => busy_seconds.iter().sum::<f64>() + launched * target.start_seconds,
        };
        Self { wall_seconds: now, phase_seconds, busy_seconds, billed_seconds, launched }
    }
}

impl Target {
    /// How long a task of this phase holds a worker, on average.
    fn task_seconds(&self, phase: &PhaseLoad) -> f64 {
        let each = 1.0 / phase.tasks as f64;
        let cpu = phase.cpu_seconds * each * self.speed_factor;
        // The input is listed in many parts at once, and a page takes as long as three GETs in a quarter of the lanes.
        let input = Requests { gets: phase.input.gets + 12.0 * phase.input.lists, lists: 0.0, ..phase.input };
        let wait = self.cloud.as_ref().map_or(0.0, |_| ((input + phase.output) * each).seconds(phase.requests_at_once));
        if phase.downloads_ahead && self.bills_idle { cpu.max(wait / TASKS_AHEAD) } else { cpu + wait }
    }

    pub(crate) fn slowest_seconds(&self, phase: &PhaseLoad) -> f64 {
        Lengths::new(&phase.lengths, self.task_seconds(phase)).longest()
    }
}

/// Here a worker is one vCPU.
struct Workers<'a> {
    target: &'a Target,
    size: f64,
}

impl Workers<'_> {
    fn burst(&self) -> f64 {
        self.size.min(f64::from(self.target.launch_burst) * f64::from(self.target.vcpus))
    }

    fn launch_rate(&self) -> f64 {
        self.target.launches_a_second * f64::from(self.target.vcpus)
    }

    fn launch_of(&self, nth: f64) -> f64 {
        (nth - self.burst()).max(0.0) / self.launch_rate()
    }

    /// The workers that have started by then. The time is never before the first have.
    fn ready_at(&self, time: f64) -> f64 {
        self.size.min(self.burst() + (time - self.target.start_seconds) * self.launch_rate())
    }

    /// The integral of [`Self::ready_at`].
    fn worker_seconds(&self, from: f64, to: f64) -> f64 {
        let full = (self.target.start_seconds + self.launch_of(self.size)).clamp(from, to);
        (full - from) * (self.ready_at(from) + self.ready_at(full)) / 2.0 + (to - full) * self.size
    }

    /// The time until the last task starts, and then the tail.
    fn phase_seconds(&self, phase: &PhaseLoad, mean: f64, start: f64) -> f64 {
        let (tasks, lengths) = (phase.tasks as f64, Lengths::new(&phase.lengths, mean));
        if mean <= 0.0 {
            return 0.0;
        }
        // A preemption loses the part of a task that is done, and the time until a new worker has started.
        let pace =
            1.0 / (1.0 + self.target.preemptions_an_hour / HOUR * (lengths.residual + self.target.start_seconds));
        if phase.lengths.is_empty() && self.ready_at(start) >= tasks.min(self.size) {
            let earlier_waves = (tasks / self.size).ceil() - 1.0;
            return earlier_waves * mean / pace + mean + self.redoing(tasks - earlier_waves * self.size, mean);
        }
        // By renewal theory, a worker has started (its time + the rest of its current task) / mean tasks.
        let started_by = |time: f64| {
            let ready = self.ready_at(time);
            ready.max((self.worker_seconds(start, time) * pace + ready * lengths.residual) / mean)
        };
        let (mut early, mut late) = (start, start + tasks * mean / pace);
        for _ in 0..60 {
            let middle = (early + late) / 2.0;
            *(if started_by(middle) < tasks { &mut early } else { &mut late }) = middle;
        }
        let workers = self.ready_at(late);
        let tail = lengths.tail(tasks, workers);
        // A task that starts again matters only if it then ends after the others.
        late - start + tail + self.redoing(tasks.min(workers) * mean / tail.max(mean) / 2.0, tail) / 2.0
    }

    /// The same where each of a worker's vCPUs runs `in_turn` tasks of a block. A preemption loses half a block on
    /// average, and the first worker to run out of blocks waits half of one longer for the last.
    fn seconds_in_blocks(&self, phase: &PhaseLoad, mean: f64, in_turn: f64, start: f64) -> f64 {
        let half = (in_turn - 1.0) * mean / 2.0;
        let seconds = self.phase_seconds(phase, mean, start) * (1.0 + self.target.preemptions_an_hour / HOUR * half);
        if phase.tasks as f64 / in_turn > self.size { seconds + half } else { seconds }
    }

    /// What preemptions add to a last wave of tasks: it ends with the one that was preempted latest.
    fn redoing(&self, tasks: f64, length: f64) -> f64 {
        let expected = tasks * length * self.target.preemptions_an_hour / HOUR;
        if expected > 0.0 { length * (1.0 + (-expected).exp_m1() / expected) } else { 0.0 }
    }
}

/// The distribution of a phase's task lengths, in seconds.
struct Lengths {
    /// Each length with its probability.
    points: Vec<(f64, f64)>,
    mean: f64,
    /// The mean rest of a task that is running at a random moment.
    residual: f64,
}

impl Lengths {
    fn new(relative: &[(f64, f64)], mean: f64) -> Self {
        let (shares, sum) =
            relative.iter().fold((0.0, 0.0), |(all, sum), (length, share)| (all + share, sum + length * share));
        let scaled = |&(length, share): &(f64, f64)| (length * mean * shares / sum, share / shares);
        let points: Vec<_> = if sum > 0.0 { relative.iter().map(scaled).collect() } else { vec![(mean, 1.0)] };
        let residual = points.iter().map(|(length, share)| length * length * share).sum::<f64>() / (2.0 * mean);
        Self { points, mean, residual }
    }

    fn longest(&self) -> f64 {
        self.points.iter().map(|point| point.0).fold(0.0, f64::max)
    }

    /// The expected time from the last task's start until every worker is idle.
    fn tail(&self, tasks: f64, workers: f64) -> f64 {
        const STEPS: u32 = 64;
        let step = self.longest() / f64::from(STEPS);
        let is_any_busy = |after: f64| {
            let longer = || self.points.iter().filter(|point| point.0 > after);
            let fresh = longer().map(|(_, share)| share).sum::<f64>();
            let under_way = longer().map(|(length, share)| (length - after) * share).sum::<f64>() / self.mean;
            let chance = if tasks <= workers { fresh } else { under_way.min(fresh * tasks / workers) };
            1.0 - (1.0 - chance.min(1.0)).powf(tasks.min(workers))
        };
        (0..STEPS).map(|n| is_any_busy((f64::from(n) + 0.5) * step) * step).sum()
    }
}
