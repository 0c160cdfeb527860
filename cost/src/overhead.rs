//! What the worker loop adds to the tasks: looks at the job, ledgers and polls. `docs/architecture.md` describes them.

use crate::{Requests, Schedule, Target, Used, Workload};

const KEYS_A_PAGE: f64 = 1000.0;
const LONGEST_PAUSE: f64 = 30.0;

/// The time between two looks at a phase that has run this long. SQS hides a message for whole seconds.
fn pause(tasks: u64, elapsed: f64) -> f64 {
    (250e-6 * (tasks as f64 + 1000.0)).max(elapsed / 50.0).clamp(1.0, LONGEST_PAUSE)
}

/// From a phase's last task to the next phase's first: half a pause, a listing, and a few round trips.
pub fn barrier_seconds(target: &Target, tasks: u64, elapsed: f64) -> f64 {
    let look = Requests { gets: 4.0, lists: 2.0 + tasks as f64 / KEYS_A_PAGE, ..Requests::default() };
    target.cloud.as_ref().map_or(0.0, |_| pause(tasks, elapsed) / 2.0 + look.seconds())
}

/// The ledgers of a worker that lives this long: every 2 s, then at a quarter of its age, then every minute.
fn ledgers(life: f64) -> f64 {
    life.min(8.0) / 2.0 + (life.clamp(8.0, 240.0) / 8.0).log(1.25) + (life - 240.0).max(0.0) / 60.0
}

/// All that a job uses on this schedule.
pub fn used(workload: &Workload, target: &Target, schedule: &Schedule) -> Used {
    let is_fleet = target.cloud.is_some();
    let submission = Requests { gets: 12.0, lists: 1.0, ..Requests::default() };
    let (mut input, mut output, mut tasks, mut looks) = (Requests::default(), submission, 0.0, 0.0);
    for (phase, &seconds) in workload.phases.iter().zip(&schedule.phase_seconds) {
        let count = phase.tasks as f64;
        // One process sees its own last task end, and looks only then.
        let early = (seconds / if is_fleet { pause(phase.tasks, seconds / 3.0) } else { LONGEST_PAUSE }).floor();
        let pages = (count / KEYS_A_PAGE).ceil();
        let look = |pages| Requests { gets: 6.0, puts: 1.0, lists: 1.0 + pages, ..Requests::default() };
        // Each task checks afterwards that the job is open, and a phase that is whole gets a marker.
        let marks = Requests { gets: 2.0 * count, puts: 1.0, ..Requests::default() };
        output = output + phase.output + marks + look(pages) + look((pages / 2.0).ceil()).times(early);
        (input, tasks, looks) = (input + phase.input, tasks + count, looks + early + 1.0);
    }
    let vcpus = if is_fleet { target.vcpus.into() } else { schedule.launched };
    let processes = (schedule.launched / vcpus).ceil().min(tasks);
    let life = schedule.wall_seconds.min(schedule.billed_seconds / schedule.launched);
    let ledgers = ledgers(life).min(tasks / processes + life / 60.0).floor();
    output = output + Requests { gets: 2.0, puts: 1.0 + ledgers, ..Requests::default() }.times(processes);
    input = input + Requests { lists: 1.0, gets: 1.0, ..Requests::default() }.times(processes);
    // An idle worker polls every second for a minute, and then every 20 s.
    let idle = (schedule.billed_seconds - schedule.busy_seconds.iter().sum::<f64>()).max(0.0) / vcpus;
    let polls = idle.min(60.0 * processes) + idle / 20.0 + 3.0 * looks;
    Used { vcpu_seconds: schedule.billed_seconds, tasks, polls, input, output, wall_seconds: schedule.wall_seconds }
}
