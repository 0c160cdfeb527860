//! What the worker loop adds to the tasks: looks at the job, ledgers and polls. `docs/architecture.md` describes them.

use tasks::timing::{DEFAULT_LEASE, LONG_IDLE, LONG_WAIT, LOOK_INTERVAL, SHORT_WAIT, ledger_interval};

use crate::schedule::{duration, pause};
use crate::{KEYS_A_PAGE, Requests, Schedule, Target, Used, Workload};

/// How many ledgers a busy worker writes in this many seconds.
fn ledgers(life: f64) -> f64 {
    let interval = |age: f64| ledger_interval(duration(age)).as_secs_f64();
    let (mut age, mut count) = (0.0, 0.0);
    while interval(age) < interval(life) {
        (age, count) = (age + interval(age), count + 1.0);
    }
    count + (life - age) / interval(age)
}

/// All that a job uses on this schedule.
pub fn used(workload: &Workload, target: &Target, schedule: &Schedule) -> Used {
    let is_fleet = target.cloud.is_some();
    let vcpus = if is_fleet { target.vcpus.into() } else { schedule.launched };
    let submission = Requests { gets: 12.0, lists: 1.0, ..Requests::default() };
    let (mut input, mut output, mut tasks, mut looks) = (Requests::default(), submission, 0.0, 0.0);
    for (phase, &seconds) in workload.phases.iter().zip(&schedule.phase_seconds) {
        let count = phase.messages() as f64;
        // One process sees its own last task end, and looks only then.
        let early = (seconds / pause(phase.messages(), if is_fleet { seconds / 3.0 } else { f64::MAX })).floor();
        let pages = (count / KEYS_A_PAGE).ceil();
        let look = |pages| Requests { gets: 5.0, puts: 1.0, lists: 1.0 + pages, ..Requests::default() };
        // Each task checks afterwards that the job is open, and a phase that is whole gets a marker.
        let marks = Requests { gets: 2.0 * count, puts: 1.0, ..Requests::default() };
        output = output + phase.output + marks + look(pages) + look((pages / 2.0).ceil()) * early;
        // A long task looks for the job's end, and its worker writes heartbeats.
        let at_once = (schedule.launched / if phase.blocks.is_some() { vcpus } else { 1.0 }).min(count);
        let (lease, length) = (DEFAULT_LEASE.as_secs_f64(), seconds * at_once / count);
        if length > lease / 3.0 {
            let checks = if phase.downloads_ahead { 2.0 * count * (3.0 * length / lease).floor() } else { 0.0 };
            let heartbeats = (schedule.launched / vcpus).min(count) * (seconds / lease).ceil();
            output = output + Requests { gets: checks, puts: heartbeats, ..Requests::default() };
        }
        let share = if is_fleet { 1.0 } else { 1.0 - phase.spared_alone };
        (input, tasks, looks) = (input + phase.input * share, tasks + count, looks + early + 1.0);
    }
    let processes = (schedule.launched / vcpus).ceil().min(tasks);
    let life = schedule.wall_seconds.min(schedule.billed_seconds / schedule.launched);
    let ledgers =
        ledgers(life).min(tasks / processes + life / ledger_interval(duration(f64::MAX)).as_secs_f64()).floor();
    output = output + Requests { gets: 3.0 + 3.0 * ledgers, puts: 1.0 + ledgers, ..Requests::default() } * processes;
    input = input + Requests { lists: 2.0, gets: 1.0, ..Requests::default() } * processes;
    let [short_wait, long_wait, long_idle] = [SHORT_WAIT, LONG_WAIT, LONG_IDLE].map(|it| it.as_secs_f64());
    let idle = (schedule.billed_seconds - schedule.busy_seconds.iter().sum::<f64>()).max(0.0) / vcpus;
    let polls = idle.min(long_idle * processes) / short_wait + idle / long_wait + 3.0 * looks;
    if is_fleet && !target.has_queue() {
        // Each worker that waits looks at the job for itself.
        let looks = idle / (LOOK_INTERVAL.as_secs_f64() * processes).max(1.0);
        output = output + Requests { gets: 3.0, lists: 2.0, ..Requests::default() } * looks;
    }
    Used { vcpu_seconds: schedule.billed_seconds, tasks, polls, input, output, wall_seconds: schedule.wall_seconds }
}
