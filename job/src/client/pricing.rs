//! Estimates a job, and stores it with its prices and its budget.

use std::sync::Arc;

use cost::{Estimate, Forecast, Place, Scenario, WhatIf};
use fleet::Needs;
use fragment::{Blocks, Geometry};
use store::Location;

use super::{Client, Event};
use crate::cost_options::{check_positive, place};
use crate::{CostOptions, Error, Job, Plan, Request, Result, SharedQueue};

/// The seconds of sampling for an estimate on its own, and for one that keeps a user waiting to submit.
const SAMPLE_SECONDS: [f64; 2] = [60.0, 20.0];
/// Before a job, one task in this many is sampled...
const SAMPLE_SHARE: u64 = 10;
/// ...within these counts, so that a sparse volume's quick tasks do not use up the whole time.
const SAMPLE_TASKS: [u64; 2] = [4, 64];

impl Client {
    /// Skeletonizes a sample of the job's cutouts, and prices the whole. It writes nothing.
    pub async fn estimate(&self, request: Request, costs: &CostOptions) -> Result<Estimate> {
        let (machine, plan) = (self.machine()?, Plan::new(request).await?);
        // The result cannot go to a web server, so it is priced as if it were beside the fleet.
        let out = if plan.out.is_read_only() { Location::from_path(".")? } else { plan.out.clone() };
        let scenario = costs.scenario(None, machine.threads.count(), [&plan.spec.source.location, &out].map(place))?;
        plan.price(&plan.forecast(&machine, costs.sampling(SAMPLE_SECONDS[0], usize::MAX)).await?, &scenario)
    }

    /// Prices the job that `request` would be on a volume that need not exist. Its source is never opened.
    pub fn estimate_what_if(&self, what_if: WhatIf, request: &Request, costs: &CostOptions) -> Result<Estimate> {
        request.merge.validate()?;
        check_positive("task-seconds", Some(what_if.task_seconds), 1e9)?;
        for (flag, sides) in [("size", what_if.size), ("chunk-size", what_if.chunk), ("shape", request.shape)] {
            sides.iter().try_for_each(|&side| check_positive(flag, Some(side.into()), i32::MAX.into()))?;
        }
        let geometry =
            Geometry::new(what_if.size, request.source.resolution.unwrap_or(WhatIf::RESOLUTION), request.shape);
        geometry.check_shape().map_err(|problem| Error::Flag("shape", problem))?;
        let (volume, threads) = (&request.source.location, self.machine()?.threads.count());
        let input = if what_if.in_google_cloud { Place::Cloud("google") } else { place(volume) };
        let scenario = costs.scenario(None, threads, [input, place(request.out.as_ref().unwrap_or(volume))])?;
        let blocks = match request.block {
            Some(shape) => Blocks { geometry, shape },
            None if !scenario.prices.target(&scenario.target)?.bills_idle => Blocks::single(geometry),
            None => Blocks::choose(geometry, what_if.chunk),
        };
        crate::spec::check_block(blocks)?;
        Ok(Forecast::what_if(what_if, blocks, &request.merge).price(&scenario)?)
    }

    /// Stores a job to run on this machine, or finds it there. It is estimated only if it has a budget or a target.
    pub async fn begin(&self, request: Request, costs: &CostOptions) -> Result<Arc<Job>> {
        let plan = Plan::new(request).await?;
        self.tell(Event::Reading(plan.input.volume.info()));
        if costs.budget.is_none() && costs.target.is_none() {
            let additions = plan.additions.clone();
            return self.resume(Job::begin(plan).await?, &additions, None).await;
        }
        self.begin_priced(plan, costs, None).await
    }

    /// Estimates and stores a job for this queue, or finds it there. Nothing is written for one that its budget or
    /// the queue's workers rule out.
    pub async fn begin_for(&self, queue: &SharedQueue, mut request: Request, costs: &CostOptions) -> Result<Arc<Job>> {
        // A call has one core and a quarter of an hour.
        if queue.fleet.as_ref().is_some_and(|it| matches!(it.1.target, fleet::Target::Lambda { .. })) {
            request.block.get_or_insert([1; 3]);
        }
        let plan = Plan::new(request).await?;
        self.tell(Event::Reading(plan.input.volume.info()));
        queue.check_access(&plan.spec.source.location, &plan.out)?;
        if let Some((_, fleet)) = &queue.fleet {
            crate::check_fleet(fleet, &plan).await?;
        }
        queue.open().await?;
        self.begin_priced(plan, costs, Some(queue)).await
    }

    /// Where and at what prices a job would run. The target is that of `costs`, or `usual`, or the nearest.
    pub(super) fn scenario(
        &self,
        input: &Location,
        out: &Location,
        costs: &CostOptions,
        usual: Option<&str>,
        queue: Option<&SharedQueue>,
    ) -> Result<Scenario> {
        let mut scenario = costs.scenario(usual, self.machine()?.threads.count(), [input, out].map(place))?;
        if let Some(((_, fleet), target)) =
            queue.and_then(|it| it.fleet.as_ref()).zip(scenario.prices.targets.get_mut(&scenario.target))
        {
            let sizes = [fleet.threads, fleet.threads.saturating_mul(fleet.max_workers)];
            [target.vcpus, target.most_vcpus] = sizes.map(|count| count.clamp(1, 1 << 20) as u32);
            target.gb_a_vcpu = fleet.memory_mib as f64 / 1024.0 / f64::from(target.vcpus);
            target.disk_gb = fleet.disk_mib as f64 / 1024.0;
        }
        Ok(scenario)
    }

    async fn begin_priced(&self, plan: Plan, costs: &CostOptions, queue: Option<&SharedQueue>) -> Result<Arc<Job>> {
        let scenario =
            self.scenario(&plan.spec.source.location, &plan.out, costs, Some(SharedQueue::target(queue)), queue)?;
        let (machine, fleet) = (self.machine()?, queue.and_then(|queue| queue.fleet.as_ref()).map(|(_, fleet)| fleet));
        // `Job::begin` names whatever is wrong with the folder.
        let additions = plan.additions.clone();
        if let Ok(job) = Job::open(&plan.out).await
            && (costs.budget.is_none() || job.billing().await?.is_some())
        {
            return self.resume(Job::begin(plan).await?, &additions, costs.budget).await;
        }
        let most_tasks = (plan.spec.forge.tasks().len() as u64 / SAMPLE_SHARE).clamp(SAMPLE_TASKS[0], SAMPLE_TASKS[1]);
        let estimate = match plan.forecast(&machine, costs.sampling(SAMPLE_SECONDS[1], most_tasks as usize)).await {
            Ok(forecast) => Some(plan.price(&forecast, &scenario)?),
            Err(
                error @ (Error::Volume(volume::Error::Cut { .. })
                | Error::Noise(_)
                | Error::Mapping(mapping::Error::AlsoAnObject(_) | mapping::Error::NotInGraph(_))),
            ) => return Err(error),
            Err(error) if costs.budget.is_some() => return Err(error),
            // The workers may have rights or memory that this machine lacks, and a bad chunk stops only its own tasks.
            Err(error) => {
                self.tell(Event::Warning(format!("there is no estimate, since a sampled task failed: {error}")));
                None
            }
        };
        if let Some(estimate) = &estimate {
            self.tell(Event::Estimated(estimate));
            costs.check(estimate)?;
            fleet.iter().try_for_each(|fleet| fleet.check_size(needs(estimate)))?;
        }
        let job = Job::begin(plan).await?;
        job.set_billing(&costs.billing(&scenario, estimate.as_ref())?).await?;
        self.resume(job, &additions, None).await
    }
}

impl Plan {
    /// On Graphene, the fleet is no larger than the server's rate of requests can keep busy.
    fn price(&self, forecast: &Forecast, scenario: &Scenario) -> Result<Estimate> {
        let (mut scenario, forge) = (scenario.clone(), &forecast.workload.phases[0]);
        if let Some(target) = scenario.prices.targets.get_mut(&scenario.target).filter(|_| self.spec.graph().is_some())
        {
            let rate = self.additions.graph_rate.unwrap_or(mapping::graphene::Pace::DEFAULT_RATE);
            let busy = rate * forge.cpu_seconds / forge.tasks as f64 * target.speed_factor;
            target.most_vcpus = target.most_vcpus.min(target.vcpus.max(busy as u32));
        }
        Ok(forecast.price(&scenario)?)
    }
}

fn needs(estimate: &Estimate) -> Needs {
    let index = estimate.phases.iter().find(|phase| phase.name == tasks::Phase::Index.to_string());
    let index_seconds = index.map_or(0.0, |index| index.wall_seconds);
    let task_seconds = estimate.slowest_task_seconds * estimate.tasks.div_ceil(estimate.blocks) as f64;
    Needs { task_seconds, disk: estimate.scratch_bytes, index_seconds, memory: 0 }
}
