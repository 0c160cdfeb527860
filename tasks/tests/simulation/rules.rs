//! One rule of the job flow at a time, with no random faults.

use skelfleet_tasks::{Blame, Cleaned, Error, Outcome, Phase, State, Task, clean, end, reopen};
use tokio::time::{Instant, sleep};

use crate::world::{SECOND, World};

const FIRST: Task = Task { phase: Phase::Forge, number: 0 };
const SHARD: Task = Task { phase: Phase::Merge, number: 0 };

async fn started(world: &World, task: Task, times: usize) {
    world.until("the task started", async || world.starts_of(task) >= times).await;
}

#[tokio::test(start_paused = true)]
async fn a_task_that_outlasts_its_lease_runs_once() {
    for seconds in [10, 600] {
        let world = World::new(0, 2 * SECOND);
        world.script(move |task| Ok(if task == FIRST { seconds * SECOND } else { SECOND }));
        world.enqueue("out", 1, 0).await.unwrap();
        tokio::join!(world.worker(true).exit(), world.worker(true).exit());
        assert_eq!((world.starts_of(FIRST), world.outcome("out").await), (1, Some(Outcome::Done)));
        assert!(world.queue.state.lock().unwrap().most_receives <= 51, "redrive would take the advance message");
    }
}

#[tokio::test(start_paused = true)]
async fn a_killed_workers_task_is_retried_within_a_lease() {
    let world = World::new(0, 2 * SECOND);
    world.script(|_| Ok(10 * SECOND));
    world.enqueue("out", 1, 0).await.unwrap();
    let victim = world.worker(true);
    started(&world, FIRST, 1).await;
    let (heir, killed_at) = (world.worker(true), Instant::now());
    drop(victim);
    started(&world, FIRST, 2).await;
    assert!(killed_at.elapsed() < 3 * SECOND);
    heir.exit().await;
    assert_eq!(world.outcome("out").await, Some(Outcome::Done));
}

#[tokio::test(start_paused = true)]
async fn empty_replies_and_old_counts_cause_no_early_exit() {
    for seed in 0..20 {
        let world = World::new(seed, 2 * SECOND);
        world.enqueue("out", 6, 0).await.unwrap();
        world.faults.rates.lock().unwrap().stale = 0.7;
        world.worker(true).exit().await;
        assert_eq!(world.outcome("out").await, Some(Outcome::Done));
    }
}

#[tokio::test(start_paused = true)]
async fn sigterm_releases_every_lease_and_is_never_a_failure() {
    let world = World::new(0, 600 * SECOND);
    world.script(|task| Ok(if task == FIRST { 100 * SECOND } else { SECOND }));
    world.enqueue("out", 1, 0).await.unwrap();
    for preemption in 1..=40 {
        let worker = world.worker(true);
        started(&world, FIRST, preemption).await;
        tokio::time::timeout(2 * SECOND, worker.terminate()).await.unwrap();
        assert_eq!(
            (world.queue.state.lock().unwrap().counts().hidden, world.tasks_running()),
            (0, 0),
            "preemption {preemption}"
        );
    }
    world.worker(true).exit().await;
    assert_eq!(world.outcome("out").await, Some(Outcome::Done));
}

#[tokio::test(start_paused = true)]
async fn a_lost_lease_cancels_the_work() {
    let world = World::new(0, 3 * SECOND);
    world.script(|_| Ok(100 * SECOND));
    world.enqueue("out", 1, 0).await.unwrap();
    let _worker = world.worker(false);
    started(&world, FIRST, 1).await;
    world.queue.state.lock().unwrap().retain(|_| false);
    sleep(2 * SECOND).await;
    assert_eq!(world.tasks_running(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_idle_worker_revives_a_job_whose_messages_are_all_lost() {
    let world = World::new(0, 5 * SECOND);
    world.enqueue("out", 8, 0).await.unwrap();
    let worker = world.worker(true);
    started(&world, FIRST, 1).await;
    world.queue.state.lock().unwrap().retain(|_| false);
    worker.exit().await;
    assert_eq!(world.outcome("out").await, Some(Outcome::Done));
}

#[tokio::test(start_paused = true)]
async fn a_failure_stops_the_job_short_of_info_and_retry_sends_only_that_task() {
    let world = World::new(0, 5 * SECOND);
    world.script(|task| {
        if task == FIRST { Err(Error::Work { cause: "a bad chunk".into(), blame: Blame::Task }) } else { Ok(SECOND) }
    });
    let job = world.enqueue("out", 8, 0).await.unwrap();
    world.worker(true).exit().await;
    let (outcome, done, failures) = world.failures(&job).await;
    assert_eq!((outcome, done, failures.len()), (Some(Outcome::Failed), 7, 1));
    assert_eq!(failures[0].cause, "a bad chunk");
    assert!(!world.files("out").await.contains_key("info"));
    assert!(matches!(world.submit(&job).await, Err(Error::Ended(_, Outcome::Failed))));

    world.script(|_| Ok(SECOND));
    reopen(&job.folder).await.unwrap();
    world.submit(&job).await.unwrap();
    let bodies = world.queue.state.lock().unwrap().bodies();
    assert_eq!(bodies.iter().filter(|body| body.contains("\"task\"")).count(), 1);
    world.worker(true).exit().await;
    assert_eq!(world.outcome("out").await, Some(Outcome::Done));
}

#[tokio::test(start_paused = true)]
async fn a_task_that_kills_its_workers_is_set_aside_and_its_neighbours_are_not() {
    let world = World::new(0, 5 * SECOND);
    world.script(|_| Ok(2 * SECOND));
    let job = world.enqueue("out", 3, 0).await.unwrap();
    let mut deaths = 0;
    while world.outcome("out").await.is_none() {
        let _worker = world.worker(false);
        world
            .until("it died or ended", async || world.starts_of(FIRST) > deaths || world.outcome("out").await.is_some())
            .await;
        deaths = world.starts_of(FIRST);
    }
    let (outcome, done, failures) = world.failures(&job).await;
    assert_eq!((outcome, done, failures.len()), (Some(Outcome::Failed), 2, 1));
    assert!(failures[0].task == FIRST && failures[0].cause.contains("out of memory"));
    assert!((16..=24).contains(&deaths), "{deaths} deaths");
}

#[tokio::test(start_paused = true)]
async fn a_worker_with_no_rights_stops_and_fails_no_task() {
    let world = World::new(0, 5 * SECOND);
    let job = world.enqueue("out", 8, 0).await.unwrap();
    for _ in 0..5 {
        assert_eq!(world.worker_with_no_rights().result().await.unwrap_err().blame(), Blame::Worker);
    }
    let (outcome, _, failures) = world.failures(&job).await;
    assert!(outcome.is_none() && failures.is_empty());
    assert_eq!(job.folder.worker_error().await.unwrap().unwrap(), "access denied");
    world.worker(true).exit().await;
    assert_eq!(world.outcome("out").await, Some(Outcome::Done));
}

#[tokio::test(start_paused = true)]
async fn a_job_ends_once_every_worker_has_had_no_rights_for_long() {
    let world = World::new(0, 5 * SECOND);
    let job = world.enqueue("out", 2, 0).await.unwrap();
    let mut starts = 0;
    while world.outcome("out").await.is_none() {
        let worker = world.worker_with_no_rights();
        world.until("it stopped", async || worker.handle.is_finished() || world.outcome("out").await.is_some()).await;
        starts += 1;
    }
    let (outcome, _, failures) = world.failures(&job).await;
    assert!(outcome == Some(Outcome::Failed) && failures.is_empty() && (24..60).contains(&starts), "{starts}");
}

#[tokio::test(start_paused = true)]
async fn preemptions_do_not_count_against_a_tasks_tries() {
    let world = World::new(0, 600 * SECOND);
    world.script(|_| Ok(100 * SECOND));
    world.enqueue("out", 1, 0).await.unwrap();
    for preemption in 1..=30 {
        let worker = world.worker(true);
        started(&world, FIRST, preemption).await;
        worker.terminate().await;
    }
    world.script(|_| Err(Error::Work { cause: "503".into(), blame: Blame::Transient }));
    let worker = world.worker(true);
    started(&world, FIRST, 32).await;
    world.script(|_| Ok(SECOND));
    worker.exit().await;
    assert_eq!(world.outcome("out").await, Some(Outcome::Done));
}

#[tokio::test(start_paused = true)]
async fn a_budget_stops_the_forge_within_a_ledgers_interval() {
    for workers in [1, 20] {
        let (world, budget) = (World::new(0, 60 * SECOND), 2000.0);
        world.script(|_| Ok(10 * SECOND));
        world.set_budget(budget);
        let job = world.enqueue("out", 900, 0).await.unwrap();
        let started = Instant::now();
        let _fleet: Vec<_> = (0..workers).map(|_| world.worker(false)).collect();
        world.until("the job ended", async || job.folder.state().await.unwrap().outcome().is_some()).await;
        assert_eq!(world.outcome("out").await, Some(Outcome::OverBudget));
        // Each worker has two threads.
        let late = started.elapsed().as_secs_f64() - budget / f64::from(2 * workers);
        assert!((0.0..if workers == 1 { 2.0 } else { 60.0 }).contains(&late), "{late} s late with {workers}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_clean_that_is_cut_short_never_leaves_the_job_open() {
    for moment in 0..60 {
        let world = World::new(moment, 5 * SECOND);
        let job = world.enqueue("out", 1, 0).await.unwrap();
        end(&job, Outcome::OverBudget, None).await.unwrap();
        tokio::time::timeout(SECOND / 50 * moment as u32, clean(&job, false)).await.ok();
        assert_ne!(job.folder.state().await.unwrap(), State::Open);
    }
}

#[tokio::test(start_paused = true)]
async fn only_results_deletes_skeletons_that_are_published_before_the_job_is_done() {
    let world = World::new(0, 5 * SECOND);
    world.script(|task| Ok(if task.phase == Phase::Index { 100 * SECOND } else { SECOND }));
    let job = world.enqueue("out", 1, 0).await.unwrap();
    let _worker = world.worker(true);
    started(&world, Task { phase: Phase::Index, number: 0 }, 1).await;
    let before = world.files("out").await;
    assert_eq!(clean(&job, false).await.unwrap(), Cleaned::Nothing);
    assert!(before.contains_key("info") && world.files("out").await == before);
    assert_eq!(clean(&job, true).await.unwrap(), Cleaned::Everything);
    assert!(!world.files("out").await.contains_key("info"));
}

#[tokio::test(start_paused = true)]
async fn a_panic_fails_only_its_task() {
    let world = World::new(0, 5 * SECOND);
    let job = world.enqueue("out", 1, 0).await.unwrap();
    world.script(|_| panic!("a bug"));
    world.worker(true).exit().await;
    assert!(world.failures(&job).await.2[0].cause.contains("a bug"));
}

#[tokio::test(start_paused = true)]
async fn a_shard_in_the_making_does_not_outlive_clean() {
    let world = World::new(0, 600 * SECOND);
    world.script(|task| Ok(if task == SHARD { 20 * SECOND } else { SECOND }));
    let job = world.enqueue("out", 1, 0).await.unwrap();
    let worker = world.worker(true);
    started(&world, SHARD, 1).await;
    clean(&job, false).await.unwrap();
    assert_eq!(world.tasks_running(), 0);
    worker.exit().await;
    assert_eq!(world.keys("out").await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn unusable_messages_are_set_aside_without_being_quoted() {
    let world = World::new(0, 5 * SECOND);
    world.enqueue("out", 2, 0).await.unwrap();
    let good = world.queue.state.lock().unwrap().bodies().remove(0);
    let unusable = [
        String::new(),
        "secret".into(),
        "[]".into(),
        "[".repeat(10_000),
        "secret".repeat(100_000),
        good.replace("\"version\":2", "\"version\":99"),
        good.replace("forge", "secret"),
        good.replace("\"number\":0", "\"number\":-1"),
    ];
    let count = unusable.len();
    unusable.into_iter().for_each(|body| world.queue.state.lock().unwrap().push(body, SECOND));
    world.worker(true).exit().await;
    assert_eq!(world.outcome("out").await, Some(Outcome::Done));
    let causes = &world.queue.state.lock().unwrap().set_aside;
    assert!(causes.len() == count && !causes.concat().contains("secret"), "{causes:?}");
}

#[tokio::test(start_paused = true)]
async fn calls_that_run_out_of_time_count_against_the_budget() {
    let world = World::new(0, 60 * SECOND);
    world.script(|_| Ok(1000 * SECOND));
    // Each call has two threads for 100 s, so the third passes this.
    world.set_budget(500.0);
    world.enqueue("out", 1, 0).await.unwrap();
    for call in 1..=3 {
        assert_eq!(world.outcome("out").await, None, "before call {call}");
        world.call(100 * SECOND).await;
    }
    assert_eq!(world.outcome("out").await, Some(Outcome::OverBudget));
}
