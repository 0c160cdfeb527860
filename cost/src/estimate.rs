//! Prices a job on each target and fleet size, and recommends one.

use serde::Serialize;

use crate::{Bill, Error, HOUR, Place, Prices, Rates, Requests, Sampled, Schedule, Target, Used, Workload, overhead};

/// In workers.
const FLEET_SIZES: [u32; 13] = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000];
/// Speed is worth this share of the lowest price, and these dollars more.
const WORTH_PAYING: (f64, f64) = (0.2, 0.05);
/// A larger fleet must save this share of the time.
const WORTH_SAVING: f64 = 0.1;

/// Where and at what prices a job would run.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// The price list.
    pub prices: Prices,
    /// The target to price in full.
    pub target: String,
    /// The size of its fleet, or `None` for the one that is recommended.
    pub vcpus: Option<u32>,
    /// The threads of this machine.
    pub threads: u32,
    /// Where the segmentation lies.
    pub input: Place,
    /// Where the skeleton folder lies.
    pub output: Place,
}

/// What a job will take. This is what `estimate --json` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Estimate {
    /// The cutouts.
    pub tasks: u64,
    /// The messages that hold them.
    pub blocks: u64,
    /// Of all phases, at the speed of the machine that estimates.
    pub cpu_hours: f64,
    /// Its 90% interval.
    pub cpu_hours_interval: [f64; 2],
    /// On `target`, with `vcpus` vCPUs.
    pub total_usd: f64,
    /// Its 90% interval. That covers sampling and timing, and takes the prices and the speed factor as given.
    pub total_usd_interval: [f64; 2],
    /// The same, by item.
    pub usd: Bill,
    /// Where `usd.compute` goes. The rest of it pays for start-up, idling and preempted work.
    pub phases: Vec<PhaseCost>,
    /// The kind of fleet.
    pub target: String,
    /// Its seconds for one second of the machine that estimates.
    pub speed_factor: f64,
    /// The size of the fleet, in vCPUs.
    pub vcpus: u32,
    /// Whether the input's store would serve no larger one until it has adapted.
    pub is_at_stores_limit: bool,
    /// From its launch to the job's end.
    pub wall_seconds: f64,
    /// What one task takes at most, if that was measured.
    pub peak_memory_bytes: Option<u64>,
    /// The longest forge task of the sample, on `target`.
    pub slowest_task_seconds: f64,
    /// The local disk that the index may need.
    pub scratch_bytes: u64,
    /// Requests for the segmentation.
    pub input: Requests,
    /// Requests for the skeleton folder.
    pub output: Requests,
    /// The size of the result.
    pub result_bytes: f64,
    /// Keeping it for a month, which is not part of `total_usd`.
    pub result_usd_a_month: f64,
    /// Other sizes of the same kind of fleet.
    pub fleets: Vec<Quote>,
    /// Every kind of fleet, each at its own best size.
    pub targets: Vec<Quote>,
    /// What dominates the price, and what to do about it.
    pub advice: Vec<String>,
    /// When the prices held.
    pub prices_date: String,
    /// Where they held.
    pub prices_region: String,
    /// What was measured, or `None` for a what-if.
    pub sample: Option<Sampled>,
}

/// One phase's share of an estimate.
#[derive(Clone, Debug, Serialize)]
pub struct PhaseCost {
    /// Which.
    pub name: String,
    /// Its tasks.
    pub tasks: u64,
    /// At the speed of the machine that estimates.
    pub cpu_hours: f64,
    /// From its start to the next one's.
    pub wall_seconds: f64,
    /// The vCPUs' time in its tasks.
    pub usd: f64,
}

/// A job on one fleet.
#[derive(Clone, Debug, Serialize)]
pub struct Quote {
    /// The kind of fleet.
    pub target: String,
    /// Its seconds for one second of the machine that estimates.
    pub speed_factor: f64,
    /// Its vCPUs.
    pub vcpus: u32,
    /// From its launch to the job's end.
    pub wall_seconds: f64,
    /// The price.
    pub total_usd: f64,
}

impl Scenario {
    /// The prices that apply on the chosen target.
    pub fn rates(&self) -> Result<Rates, Error> {
        Ok(Rates::new(&self.prices, self.prices.target(&self.target)?, self.input, self.output))
    }

    /// What the input's store serves to a fleet of this kind.
    fn gets_a_second(&self, target: &Target) -> f64 {
        let store = self.input.cloud(target).and_then(|cloud| self.prices.stores.get(cloud));
        store.map(|store| store.gets_a_second).filter(|&rate| rate > 0.0).unwrap_or(f64::INFINITY)
    }

    /// The most vCPUs that it keeps busy, in whole workers.
    fn vcpus_served(&self, workload: &Workload, target: &Target) -> u32 {
        let forge = workload.phases.first().map(|forge| forge.cpu_seconds * target.speed_factor / forge.input.gets);
        ((forge.unwrap_or(f64::MAX) * self.gets_a_second(target)) as u32 / target.vcpus).max(1) * target.vcpus
    }

    fn price(&self, workload: &Workload, target: &Target, vcpus: u32) -> (Schedule, Used, Bill) {
        let schedule = Schedule::new(workload, target, vcpus, self.gets_a_second(target));
        let used = overhead::used(workload, target, &schedule);
        (schedule, used, Rates::new(&self.prices, target, self.input, self.output).bill(&used))
    }

    /// The job on fleets of several sizes, and the one of them to use.
    fn quotes(&self, workload: &Workload, name: &str, target: &Target) -> (Vec<Quote>, Quote) {
        let asked = self.vcpus.filter(|_| name == self.target);
        let most = target.most_vcpus.min(self.vcpus_served(workload, target));
        let mut sizes: Vec<_> = match target.cloud {
            Some(_) => {
                FLEET_SIZES.iter().map(|&size| size.saturating_mul(target.vcpus).min(most)).chain(asked).collect()
            }
            None => vec![asked.unwrap_or(self.threads)],
        };
        sizes.sort_unstable();
        sizes.dedup();
        let quote = |vcpus| {
            let (Schedule { wall_seconds, .. }, _, bill) = self.price(workload, target, vcpus);
            let (speed_factor, total_usd) = (target.speed_factor, bill.total());
            Quote { target: name.into(), speed_factor, vcpus, wall_seconds, total_usd }
        };
        let quotes: Vec<_> = sizes.into_iter().map(quote).collect();
        let cheapest = quotes.iter().map(|quote| quote.total_usd).fold(f64::INFINITY, f64::min);
        let worthwhile =
            || quotes.iter().filter(|quote| quote.total_usd <= cheapest * (1.0 + WORTH_PAYING.0) + WORTH_PAYING.1);
        let fastest = worthwhile().map(|quote| quote.wall_seconds).fold(f64::INFINITY, f64::min);
        let recommended = worthwhile().find(|quote| quote.wall_seconds * (1.0 - WORTH_SAVING) <= fastest);
        let chosen = quotes.iter().find(|quote| Some(quote.vcpus) == asked).or(recommended);
        let chosen = chosen.unwrap_or(&quotes[0]).clone();
        (quotes, chosen)
    }
}

impl Estimate {
    /// Prices a workload. [`crate::Forecast::price`] adds the advice.
    pub fn new(workload: &Workload, scenario: &Scenario) -> Result<Self, Error> {
        let (target, rates) = (scenario.prices.target(&scenario.target)?, scenario.rates()?);
        let (fleets, chosen) = scenario.quotes(workload, &scenario.target, target);
        let (schedule, used, usd) = scenario.price(workload, target, chosen.vcpus);
        let ends = [-1.0, 1.0].map(|side| workload.at_end(side));
        let phase_cost = |(number, phase): (usize, &crate::PhaseLoad)| PhaseCost {
            name: phase.name.clone(),
            tasks: phase.tasks,
            cpu_hours: phase.cpu_seconds / HOUR,
            wall_seconds: schedule.phase_seconds[number],
            usd: schedule.busy_seconds[number] / HOUR * rates.vcpu_hour,
        };
        let best = |(name, target): (&String, &Target)| scenario.quotes(workload, name, target).1;
        Ok(Self {
            tasks: workload.phases.first().map_or(0, |forge| forge.tasks),
            blocks: workload.phases.first().map_or(0, crate::PhaseLoad::messages),
            cpu_hours: workload.cpu_seconds() / HOUR,
            cpu_hours_interval: ends.each_ref().map(|end| end.cpu_seconds() / HOUR),
            total_usd: usd.total(),
            total_usd_interval: ends.each_ref().map(|end| scenario.price(end, target, chosen.vcpus).2.total()),
            usd,
            phases: workload.phases.iter().enumerate().map(phase_cost).collect(),
            target: chosen.target,
            speed_factor: target.speed_factor,
            vcpus: chosen.vcpus,
            is_at_stores_limit: target.cloud.is_some() && chosen.vcpus >= scenario.vcpus_served(workload, target),
            wall_seconds: schedule.wall_seconds,
            peak_memory_bytes: workload.peak_memory_bytes,
            slowest_task_seconds: workload.phases.first().map_or(0.0, |forge| target.slowest_seconds(forge)),
            scratch_bytes: workload.scratch_bytes,
            input: used.input,
            output: used.output,
            result_bytes: workload.result_bytes,
            result_usd_a_month: rates.month_of(workload.result_bytes),
            fleets,
            targets: scenario.prices.targets.iter().map(best).collect(),
            advice: Vec::new(),
            prices_date: scenario.prices.date.clone(),
            prices_region: scenario.prices.region.clone(),
            sample: workload.sample,
        })
    }
}
