//! Estimates a job before it is stored, and gives it its budget.

use cost::{Estimate, Prices, Setting, dollars};
use fleet::{Fleet, Needs};
use tasks::{Job, Outcome, Phase, Plan, Standing, Terms};

use crate::{
    Error, Result,
    commands::estimate::price,
    flags::{CostFlags, MachineFlags},
    money, note, say,
};

/// A user is waiting to submit, so the sample is short, and a small part of a small job.
const SAMPLE_SECONDS: f64 = 20.0;
const SAMPLE_SHARE: u64 = 10;
const LEAST_SAMPLE: u64 = 4;
/// Without this, a sparse volume's quick tasks would keep a submission waiting for the whole time limit.
const MOST_SAMPLE: u64 = 64;

/// What is known of the workers that will run a job.
#[derive(Clone, Copy)]
pub(crate) enum Venue<'a> {
    /// They are on this machine.
    Here,
    /// They read a queue on AWS.
    Cloud,
    /// The Terraform module made them.
    Fleet(&'a Fleet),
}

impl Venue<'_> {
    fn target(self) -> &'static str {
        match self {
            Self::Here => Prices::LOCAL_TARGET,
            Self::Fleet(Fleet { target: fleet::Target::Lambda { .. }, .. }) => "lambda",
            Self::Cloud | Self::Fleet(_) => Prices::USUAL_TARGET,
        }
    }
}

/// Prices workers of the fleet's size, and no more of them than it allows.
fn fit_to(fleet: &Fleet, setting: &mut Setting) {
    let [vcpus, most_vcpus] =
        [fleet.threads, fleet.threads.saturating_mul(fleet.max_workers)].map(|count| count.clamp(1, 1 << 20) as u32);
    setting
        .prices
        .targets
        .entry(setting.target.clone())
        .and_modify(|target| (target.vcpus, target.most_vcpus) = (vcpus, most_vcpus));
}

fn needs(estimate: &Estimate) -> Needs {
    let index = estimate.phases.iter().find(|phase| phase.name == Phase::Merge(merge::Step::Index).to_string());
    Needs {
        task_seconds: estimate.slowest_task_seconds,
        disk: estimate.scratch_bytes,
        index_seconds: index.map_or(0.0, |index| index.wall_seconds),
        ..Needs::default()
    }
}

/// Like [`Job::begin`], but a new job is estimated first. Nothing is written for one that is above its budget.
pub(crate) async fn begin(plan: Plan, flags: &CostFlags, machine: &MachineFlags, venue: Venue<'_>) -> Result<Job> {
    let machine = machine.machine()?;
    let mut setting = flags.setting(venue.target(), machine.threads(), &plan.spec.source.location, &plan.out)?;
    if let Venue::Fleet(fleet) = venue {
        fit_to(fleet, &mut setting);
    }
    // `Job::begin` names whatever is wrong with the folder.
    if let Ok(job) = Job::open(&plan.out).await
        && (flags.budget.is_none() || job.spec() != &plan.spec || job.terms().await?.is_some())
    {
        let job = Job::begin(plan).await?;
        if flags.budget.is_some() && allow_more(&job, flags.budget).await? {
            job.reopen().await?;
        }
        return Ok(job);
    }
    let most_tasks = (plan.spec.grid().count() / SAMPLE_SHARE).clamp(LEAST_SAMPLE, MOST_SAMPLE);
    let estimate = match plan.forecast(&machine, flags.sampling(SAMPLE_SECONDS, most_tasks as usize)).await {
        Ok(forecast) => Ok(price(forecast, &setting)?),
        Err(error) if flags.budget.is_some() => return Err(error.into()),
        // The workers may have rights or memory that this machine lacks, and one bad chunk stops only its own tasks.
        Err(error) => Err(error),
    };
    if let Ok(estimate) = &estimate {
        say!("{}", money::estimate_in_brief(estimate).join("\n"));
        check(estimate, flags.budget)?;
        if let Venue::Fleet(fleet) = venue {
            fleet.check_size(needs(estimate))?;
        }
    }
    let job = Job::begin(plan).await?;
    let estimate = estimate.inspect_err(|error| note!("There is no estimate, since a sampled task failed: {error}"));
    let (estimate, rates) = (estimate.as_ref().ok().map(Into::into), setting.rates()?);
    job.set_terms(&Terms { budget_usd: flags.budget, target: setting.target, rates, estimate }).await?;
    Ok(job)
}

/// Refuses an estimate that is above the budget.
pub(crate) fn check(estimate: &Estimate, budget: Option<f64>) -> Result {
    let Some(budget) = budget.filter(|&budget| estimate.total_usd > budget) else { return Ok(()) };
    Err(Error::Refused(format!(
        "the job is estimated at {}, which is above its --budget of {}; raise that, or use a coarser --mip",
        dollars(estimate.total_usd),
        dollars(budget),
    )))
}

/// Replaces a job's budget, if there is a new one. Returns whether the job had been stopped for its old one.
///
/// It refuses a budget that is already spent, since the job would only stop again.
pub(crate) async fn allow_more(job: &Job, budget: Option<f64>) -> Result<bool> {
    let Some(mut terms) = job.terms().await? else {
        let problem = "needs prices, and this job has none; give it to the job's own `run` command".into();
        return if budget.is_some() { Err(tasks::Error::Flag { flag: "budget", problem }.into()) } else { Ok(false) };
    };
    let was_stopped = matches!(job.standing().await?, Standing::Ended(end) if end.outcome == Outcome::OverBudget);
    terms.budget_usd = budget.or(terms.budget_usd);
    if was_stopped {
        let spent = terms.account(&job.usage().await?, job.created().elapsed()).actual_usd;
        if terms.budget_usd.is_some_and(|budget| spent > budget) {
            return Err(Error::Refused(format!("the job has spent {}; give a --budget above that", dollars(spent))));
        }
    }
    if budget.is_some() {
        job.set_terms(&terms).await?;
    }
    Ok(was_stopped)
}
