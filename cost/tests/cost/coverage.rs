//! Does the 90% interval cover the truth nine times in ten?

use skelfleet_cost::Sample;

const GRID: [u32; 3] = [25, 21, 12];
const TASKS: u32 = GRID[0] * GRID[1] * GRID[2];
const SEEDS: u32 = 300;

/// Each task's seconds, and whether its probe meets a label, given how much of it is tissue.
fn population(tissue: impl Fn([f64; 3]) -> f64) -> Vec<(f64, bool)> {
    let mut random = fastrand::Rng::with_seed(1);
    let task = |task: u32| {
        let share = tissue([task % GRID[0], task / GRID[0] % GRID[1], task / GRID[0] / GRID[1]].map(f64::from));
        let luck = (0.8 * (random.f64() + random.f64() + random.f64() - 1.5)).exp();
        (0.01 + 3.0 * share * luck, share > 0.3 + 0.4 * random.f64())
    };
    (0..TASKS).map(task).collect()
}

/// The shares of seeds whose interval covers the truth, and whose estimate is within 15% of it.
fn score(tasks: &[(f64, bool)], probes: usize, seconds: f64) -> [f64; 2] {
    let (truth, mut hits) = (tasks.iter().map(|task| task.0).sum::<f64>(), [0; 2]);
    for seed in 0..SEEDS.into() {
        let found: Vec<_> = Sample::probe_order(GRID, seed).take(probes).map(|task| tasks[task as usize].1).collect();
        let (sample, mut spent) = (Sample::new(GRID, seed, &found), 0.0);
        let in_time = |taken: &f64| {
            spent += taken;
            spent - taken < seconds
        };
        let values: Vec<_> = sample.tasks().map(|task| tasks[task as usize].0).take_while(in_time).collect();
        let total = sample.total(&values, |_| 1.0, TASKS.into());
        hits[0] += u32::from((total.value - truth).abs() <= total.error * total.value);
        hits[1] += u32::from((total.value / truth - 1.0).abs() <= 0.15);
    }
    hits.map(|hits| f64::from(hits) / f64::from(SEEDS))
}

#[test]
fn the_interval_covers_the_truth_about_nine_times_in_ten() {
    let ball = |at: [f64; 3], centre: [f64; 3], radius: f64| {
        (radius + 0.5 - (0..3).map(|axis| (at[axis] - centre[axis]).powi(2)).sum::<f64>().sqrt()).clamp(0.0, 1.0)
    };
    let spots =
        |at| ball(at, [5.0, 5.0, 5.0], 3.6) + ball(at, [18.0, 14.0, 6.0], 3.2) + ball(at, [8.0, 16.0, 3.0], 2.2);
    let populations = [
        ("full", population(|_| 1.0)),
        ("graded", population(|at| 0.2 + at[0] / 30.0)),
        ("90% empty", population(spots)),
    ];
    for (name, tasks) in populations {
        // A minute on two cores.
        let [covered, close] = score(&tasks, 1024, 120.0);
        println!("{name}: covered {covered:.2}, within 15% {close:.2}");
        assert!((0.85..=0.97).contains(&covered) && close >= 0.85, "{name}: {covered} {close}");
    }
}

#[test]
fn a_sample_of_every_task_is_exact() {
    let mut random = fastrand::Rng::with_seed(2);
    for seed in 0..100 {
        let grid = [(); 3].map(|()| random.u32(1..7));
        let count: u32 = grid.iter().product();
        let sample = Sample::new(grid, seed, &(0..count).map(|_| random.bool()).collect::<Vec<_>>());
        let mut tasks: Vec<_> = sample.tasks().collect();
        let values: Vec<_> = tasks.iter().map(|&task| f64::from(task * task)).collect();
        let total = sample.total(&values, |task| f64::from(task + 1), f64::from(count * (count + 1) / 2));
        assert!((total.value - values.iter().sum::<f64>()).abs() < 1e-6 && total.error == 0.0, "{total:?}");
        tasks.sort_unstable();
        assert!(tasks.into_iter().eq(0..count));
    }
}
