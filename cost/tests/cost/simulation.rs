//! The formula for a fleet's time, against a simulation that plays out every launch, task, preemption and look.

use std::{cmp::Reverse, collections::BinaryHeap};

use fastrand::Rng;
use skelfleet_cost::{PhaseLoad, Prices, Schedule, Target, Workload};

/// Moments in microseconds, earliest first.
type Events<T> = BinaryHeap<Reverse<(u64, T)>>;

fn micros(seconds: f64) -> u64 {
    (seconds * 1e6) as u64
}

/// Each phase is its tasks' seconds. Returns when the job ends.
fn simulate(phases: &[Vec<f64>], target: &Target, workers: u32, random: &mut Rng) -> f64 {
    let launch = |worker: u32| {
        f64::from((worker / target.vcpus + 1).saturating_sub(target.launch_burst)) / target.launches_a_second
    };
    let mut free: Events<()> = (0..workers).map(|n| Reverse((micros(launch(n) + target.start_seconds), ()))).collect();
    let mut now = 0;
    for tasks in phases {
        let (sent, mut last_end) = (now, now);
        let mut visible: Events<usize> = (0..tasks.len()).map(|task| Reverse((sent, task))).collect();
        while let Some(Reverse((visible_at, task))) = visible.pop() {
            let Reverse((free_at, ())) = free.pop().unwrap();
            let (start, life) = (free_at.max(visible_at), -random.f64().ln() / target.preemptions_an_hour * 3600.0);
            let end = start + micros(tasks[task].min(life));
            if life < tasks[task] {
                visible.push(Reverse((end, task)));
                free.push(Reverse((end + micros(target.start_seconds), ())));
            } else {
                free.push(Reverse((end, ())));
                last_end = last_end.max(end);
            }
        }
        // The next phase is sent by the first look that finds this one whole.
        while now < last_end {
            let least = 0.25 + tasks.len() as f64 / 4000.0;
            now += micros(least.max((now - sent) as f64 / 50e6).min(30.0).ceil());
        }
        now += micros(0.3 + 0.09 * tasks.len() as f64 / 1000.0);
    }
    now as f64 / 1e6
}

#[test]
fn wall_time_agrees_with_a_simulation_of_1_to_10_000_workers() {
    let (prices, mut random) = (Prices::with_overrides("").unwrap(), Rng::with_seed(3));
    let even = |random: &mut Rng| 2.0 + 3.0 * random.f64();
    let sparse = |random: &mut Rng| if random.f64() < 0.9 { 0.02 } else { 2.0 + 6.0 * random.f64() };
    let long = |random: &mut Rng| 20.0 * (3.0 * random.f64().powi(4)).exp() / 2.0;
    type Draw = fn(&mut Rng) -> f64;
    let jobs: [(u64, Draw); 5] = [(8, even), (700, even), (30_000, even), (20_000, sparse), (3000, long)];
    let mut worst = 0.0_f64;
    for ((tasks, draw), name) in jobs.into_iter().flat_map(|job| ["fargate-spot-arm", "lambda"].map(|name| (job, name)))
    {
        let target = &prices.targets[name];
        let drawn: Vec<_> = (0..tasks).map(|_| draw(&mut random)).collect();
        let (side, cpu_seconds) = (tasks.isqrt().div_ceil(2), drawn.iter().sum::<f64>());
        let lengths = drawn.iter().take(200).map(|&length| (length, 1.0)).collect();
        let mut phases = vec![PhaseLoad { tasks, cpu_seconds, lengths, ..PhaseLoad::default() }];
        let mut seconds = vec![drawn.iter().map(|length| length * target.speed_factor).collect()];
        for (tasks, share) in [(1, 0.0001), (side, 0.03), (side, 0.15), (1, 0.001)] {
            phases.push(PhaseLoad { tasks, cpu_seconds: cpu_seconds * share, ..PhaseLoad::default() });
            let mean = cpu_seconds * share * target.speed_factor / tasks as f64;
            seconds.push((0..tasks).map(|_| mean * (0.9 + 0.2 * random.f64())).collect::<Vec<_>>());
        }
        let workload = Workload { phases, ..Workload::default() };
        for workers in [1, 3, 10, 30, 100, 300, 1000, 10_000] {
            let runs = if tasks < 10_000 { 20 } else { 8 };
            let simulated =
                (0..runs).map(|_| simulate(&seconds, target, workers, &mut random)).sum::<f64>() / f64::from(runs);
            let modelled = Schedule::new(&workload, target, workers, f64::INFINITY).wall_seconds;
            let error = (modelled / simulated - 1.0).abs();
            println!("{tasks} tasks on {workers} of {name}: {modelled:.0} s, simulated {simulated:.0} s, {error:.2}");
            worst = worst.max(error);
        }
    }
    assert!(worst < 0.15, "{worst}");
}
