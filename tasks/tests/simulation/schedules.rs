//! Seeded schedules of every fault at once.

use std::{collections::BTreeMap, sync::atomic::Ordering::Relaxed, time::Duration};

use skelfleet_tasks::{Error, Job, Outcome, Result, reopen, restart};
use store::Bytes;
use tokio::time::{Instant, sleep, timeout};

use crate::world::{PATIENCE, Process, SECOND, World};

const TASKS: u32 = 9;
const LEASE: Duration = Duration::from_secs(10);

type Files = BTreeMap<String, Bytes>;

fn on_paused_clock<T>(simulation: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(simulation)
}

async fn undisturbed((variant, input): (u64, u64)) -> Files {
    let world = World::new(0, LEASE);
    world.setting.input.store(input, Relaxed);
    world.enqueue("out", TASKS, variant).await.unwrap();
    world.worker(true).exit().await;
    world.files("out").await
}

/// As a user would: again after each error, and after each time that it is killed.
async fn insist<T>(world: &World, mut command: impl AsyncFnMut() -> Result<T>) -> T {
    loop {
        let lifetime = if world.faults.below(4) == 0 { world.faults.up_to(0.6) } else { PATIENCE };
        match timeout(lifetime, command()).await {
            Ok(Ok(done)) => return done,
            Ok(Err(error)) => assert!(error.is_transient(), "{error}"),
            Err(_) => {}
        }
    }
}

/// A job that has ended short needs more than to be submitted again.
fn unless_ended<T>(submitted: Result<T>) -> Result<()> {
    if matches!(submitted, Err(Error::Ended(..))) { Ok(()) } else { submitted.map(drop) }
}

/// Preempts a worker now and then, until `is_over`.
async fn preempt_until(world: &World, fleet: &mut [Process], job: (&str, u64), is_over: impl AsyncFn() -> bool) {
    let started = Instant::now();
    while !is_over().await {
        assert!(started.elapsed() < PATIENCE, "the job has stalled");
        sleep(world.faults.up_to(15.0)).await;
        let victim = std::mem::replace(&mut fleet[world.faults.below(fleet.len())], world.worker(false));
        if world.faults.below(2) == 0 {
            victim.terminate().await;
        }
        // Once the queue has lost every message and the fleet has forgotten the job, only `enqueue` can revive it.
        if world.queue.state.lock().unwrap().bodies().is_empty() && world.faults.below(10) == 0 {
            insist(world, async || unless_ended(world.enqueue(job.0, TASKS, job.1).await)).await;
        }
    }
}

async fn finish(world: &World, fleet: &mut [Process], job: (&str, u64)) {
    preempt_until(world, fleet, job, async || world.outcome(job.0).await.is_some()).await;
    assert_eq!(world.outcome(job.0).await, Some(Outcome::Done), "{:?}", world.keys(job.0).await);
}

/// Runs "out" on a budget that cannot be enough, and then on one that is.
async fn run_out_of_money(world: &World, fleet: &mut [Process]) {
    preempt_until(world, fleet, ("out", 0), async || world.outcome("out").await.is_some()).await;
    assert_eq!(world.outcome("out").await, Some(Outcome::OverBudget));
    assert!(!world.files("out").await.contains_key("info"));
    world.set_budget(f64::MAX);
    // A worker that has just read the old budget may stop the job once more.
    sleep(LEASE).await;
    let retry = async || {
        let job = world.open("out").await?;
        reopen(&job.folder).await?;
        world.submit(&job).await
    };
    insist(world, retry).await;
}

/// Changes the input of "out" at any moment, and resumes as the command does. False if it may have been published first.
async fn change_the_input(world: &World, fleet: &mut [Process]) -> bool {
    let until = Instant::now() + world.faults.up_to(100.0);
    preempt_until(world, fleet, ("out", 0), async || Instant::now() > until).await;
    world.setting.input.store(1, Relaxed);
    let resume = async || {
        let mut job = world.open("out").await?;
        let is_stale = !job.stale().await?.is_empty() || job.folder.is_restarting().await?;
        let mut is_too_late = job.is_published().await?;
        if is_stale && !is_too_late {
            let discard = async { Ok(job.folder.work.delete(job.stale().await?).await?) };
            match restart(&job, &job.spec, 0, discard).await {
                Err(Error::Restarted(_)) => is_too_late = true,
                folder => job.folder = folder?,
            }
        }
        reopen(&job.folder).await?;
        unless_ended(world.submit(&job).await)?;
        Ok(!is_too_late || job.folder.round > 0)
    };
    // A task that read the old input may end after the restart. The job then fails, and is resumed once more.
    for _ in 0..5 {
        let is_current = insist(world, resume).await;
        preempt_until(world, fleet, ("out", 0), async || world.outcome("out").await.is_some()).await;
        if world.outcome("out").await == Some(Outcome::Done) {
            return is_current;
        }
    }
    panic!("the job never ends");
}

/// Delivers once more every message that was ever sent, and waits until the workers have dealt with them all.
async fn replay(world: &World) {
    {
        let mut queue = world.queue.state.lock().unwrap();
        let mut bodies = queue.ever_sent.clone();
        bodies.sort();
        bodies.dedup();
        bodies.into_iter().for_each(|body| queue.push(body, world.faults.up_to(5.0)));
    }
    world.until("the queue emptied", async || world.queue.state.lock().unwrap().bodies().is_empty()).await;
    sleep(3 * LEASE).await;
}

async fn clean(world: &World, job: &crate::work::MadeUpJob) {
    insist(world, async || skelfleet_tasks::clean(job, true).await).await;
}

async fn schedule(seed: u64, expected: &[Files; 3]) {
    let world = World::new(seed, LEASE);
    world.faults.roll_rates();
    let faults = world.faults.clone();
    world.script(move |_| Ok(faults.up_to(if faults.below(10) == 0 { 25.0 } else { 2.0 })));
    let mut fleet: Vec<_> = (0..=world.faults.below(3)).map(|_| world.worker(false)).collect();
    let enqueue = async |out, variant| insist(&world, async || world.enqueue(out, TASKS, variant).await).await;

    if seed.is_multiple_of(4) {
        // Another job in the same folder, cleaned away at any moment, must leave no trace in this one.
        let (other, until) = (enqueue("out", 1).await, Instant::now() + world.faults.up_to(150.0));
        preempt_until(&world, &mut fleet, ("out", 1), async || Instant::now() > until).await;
        clean(&world, &other).await;
    }
    // It stops at the first task that it receives.
    let _denied: Vec<_> = (0..world.faults.below(3)).map(|_| world.worker_with_no_rights()).collect();
    if seed % 4 == 2 {
        world.set_budget(0.0);
        insist(&world, async || unless_ended(world.enqueue("out", TASKS, 0).await)).await;
        run_out_of_money(&world, &mut fleet).await;
    } else {
        enqueue("out", 0).await;
    }
    let has_new_input = seed % 4 == 3 && change_the_input(&world, &mut fleet).await;
    if seed % 4 == 1 {
        enqueue("beside", 1).await;
        finish(&world, &mut fleet, ("beside", 1)).await;
    }
    finish(&world, &mut fleet, ("out", 0)).await;

    replay(&world).await;
    let files = world.files("out").await;
    // A result is of one input or of the other, and never of both.
    assert!(!has_new_input && files == expected[0] || seed % 4 == 3 && files == expected[2], "{files:?}");
    assert!(seed % 4 != 1 || world.files("beside").await == expected[1]);
    assert_eq!(world.outcome("out").await, Some(Outcome::Done));

    clean(&world, &insist(&world, async || world.open("out").await).await).await;
    replay(&world).await;
    assert_eq!(world.keys("out").await, [""; 0]);
    assert_eq!(world.queue.state.lock().unwrap().set_aside, [""; 0]);
    for worker in fleet {
        assert!(!worker.handle.is_finished(), "a worker gave up");
        timeout(2 * SECOND, worker.terminate()).await.unwrap();
    }
}

fn run_schedules(seeds: std::ops::Range<u64>) {
    let expected = [(0, 0), (1, 0), (0, 1)].map(|job| on_paused_clock(undisturbed(job)));
    assert!(expected[0].contains_key("info") && !expected[1..].contains(&expected[0]));
    for seed in seeds {
        println!("seed {seed}");
        on_paused_clock(async { timeout(PATIENCE, schedule(seed, &expected)).await })
            .expect("the schedule has stalled");
    }
}

#[test]
fn forty_schedules_end_whole_and_identical() {
    run_schedules(0..40);
}

#[test]
#[ignore = "takes a minute: .ci/run fleet"]
fn a_thousand_more_end_whole_and_identical() {
    std::thread::scope(|scope| {
        scope.spawn(|| run_schedules(40..540));
        run_schedules(540..1040);
    });
}
