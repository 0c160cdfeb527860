//! Chooses tasks to try, and scales what they took to the whole job.
//!
//! Sampling has two stages. Many tasks, spread evenly through the volume, get a cheap probe for labels. That sorts
//! them into two strata, and tells how much of the volume each covers. Then a few of each are run.

use crate::order::{spread, task_at};

/// The fewest tasks of a stratum that show its spread.
const LEAST: usize = 2;

/// The tasks that were probed.
#[derive(Clone, Debug)]
pub struct Sample {
    all_tasks: u32,
    /// In the order in which to run them.
    probes: Vec<Probe>,
}

#[derive(Clone, Copy, Debug)]
struct Probe {
    place: u32,
    task: u32,
    has_labels: bool,
}

/// A sum over all of a job's tasks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Total {
    /// The estimate.
    pub value: f64,
    /// The half width of its 90% interval, as a share of it.
    pub error: f64,
}

impl Sample {
    /// The tasks of a grid, in the order in which to probe them.
    pub fn probe_order(grid: [u32; 3], seed: u64) -> impl Iterator<Item = u32> {
        spread(grid.iter().product(), seed).map(move |place| task_at(grid, place))
    }

    /// `found` says whether the probe of each of the first tasks of [`Self::probe_order`] met a label.
    pub fn new(grid: [u32; 3], seed: u64, found: &[bool]) -> Self {
        let (all_tasks, mut seen) = (grid.iter().product(), [0; 2]);
        let rank = |(place, &has_labels): (u32, &bool)| {
            let seen = &mut seen[usize::from(has_labels)];
            *seen += 1;
            (
                ((*seen).min(LEAST + 1), *seen <= LEAST && !has_labels),
                Probe { place, task: task_at(grid, place), has_labels },
            )
        };
        // The first few of each stratum go ahead, so that a rare one is never left out.
        let mut ranked: Vec<_> = spread(all_tasks, seed).zip(found).map(rank).collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        Self { all_tasks, probes: ranked.into_iter().map(|(_, probe)| probe).collect() }
    }

    /// The tasks to run, in order. Any start of this will do.
    pub fn tasks(&self) -> impl Iterator<Item = u32> {
        self.probes.iter().map(|probe| probe.task)
    }

    /// How many of them must run for each stratum to have one.
    pub fn least_tasks(&self) -> usize {
        [true, false].iter().filter(|&&kind| self.probes.iter().any(|probe| probe.has_labels == kind)).count()
    }

    /// For each of the first `count` tasks, the share of all tasks that it stands for.
    pub fn shares(&self, count: usize) -> Vec<f64> {
        let of_kind = |probes: &[Probe], kind| probes.iter().filter(|probe| probe.has_labels == kind).count() as f64;
        let share =
            |kind| of_kind(&self.probes, kind) / self.probes.len() as f64 / of_kind(&self.probes[..count], kind);
        let shares = [false, true].map(share);
        self.probes[..count].iter().map(|probe| shares[usize::from(probe.has_labels)]).collect()
    }

    /// Scales `values`, which the first of [`Self::tasks`] gave, by a size that is known for every task.
    pub fn total(&self, values: &[f64], size_of: impl Fn(u32) -> f64, whole_size: f64) -> Total {
        let size_of_all =
            |probes: &mut dyn Iterator<Item = &Probe>| probes.map(|probe| size_of(probe.task)).sum::<f64>();
        let scale = whole_size / size_of_all(&mut self.probes.iter());
        let (mut value, mut rates, mut variances) = (0.0, [0.0; 2], Vec::new());
        for kind in [false, true] {
            let run: Vec<_> = self.probes.iter().zip(values).filter(|(probe, _)| probe.has_labels == kind).collect();
            if run.is_empty() {
                continue;
            }
            let members = || self.probes.iter().filter(|probe| probe.has_labels == kind);
            let rate = run.iter().map(|run| run.1).sum::<f64>() / size_of_all(&mut run.iter().map(|run| run.0));
            let part = rate * size_of_all(&mut members()) * scale;
            let residuals = run.iter().map(|(probe, value)| (probe.place, **value - rate * size_of(probe.task)));
            let count = members().count() as f64 * f64::from(self.all_tasks) / self.probes.len() as f64;
            // One task says nothing of the spread, so its stratum is taken to be uncertain by half.
            let unseen = (part / 2.0).powi(2) * (1.0 - 1.0 / count);
            variances.push(variance_of_sum(residuals.collect(), count).unwrap_or((unseen, 30.0)));
            (value, rates[usize::from(kind)]) = (value + part, rate);
        }
        let surplus = |probe: &Probe| (rates[usize::from(probe.has_labels)] - value / whole_size) * size_of(probe.task);
        let surpluses = self.probes.iter().map(|probe| (probe.place, surplus(probe)));
        variances.extend(variance_of_sum(surpluses.collect(), self.all_tasks.into()));

        let variance: f64 = variances.iter().map(|(variance, _)| variance).sum();
        if value <= 0.0 || variance <= 0.0 {
            return Total { value, error: 0.0 };
        }
        // Welch and Satterthwaite's degrees of freedom.
        let freedom = 1.0 / variances.iter().map(|(part, freedom)| (part / variance).powi(2) / freedom).sum::<f64>();
        Total { value, error: student_95(freedom) * variance.sqrt() / value }
    }
}

/// The variance of a sum over `count` tasks that is scaled up from these, and its degrees of freedom.
///
/// It comes from the differences between neighbours on the curve, since an even sample has no error from trends.
fn variance_of_sum(mut values: Vec<(u32, f64)>, count: f64) -> Option<(f64, f64)> {
    values.sort_by_key(|&(place, _)| place);
    let squares = || values.windows(2).map(|pair| (pair[1].1 - pair[0].1).powi(2));
    let (taken, sum) = (values.len() as f64, squares().sum::<f64>());
    let variance = count * (count - taken).max(0.0) / taken * sum / (2.0 * (taken - 1.0));
    // A few large differences among many small ones tell only as much as those few.
    let telling = sum * sum / squares().map(|square| square * square).sum::<f64>();
    (values.len() >= LEAST).then(|| (variance, (2.0 * telling).min(taken - 1.0)))
}

/// The 95th percentile of Student's t, to within 1% from two degrees of freedom up.
fn student_95(freedom: f64) -> f64 {
    1.645 + 1.524 / freedom + 1.42 / freedom.powi(2) + 1.4 / freedom.powi(3)
}
