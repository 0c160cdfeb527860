//! Prices, the budget, and the sample behind an estimate.

use std::{num::NonZero, path::PathBuf, time::Duration};

use cost::{Billing, Estimate, Place, Prices, Scenario, dollars};
use store::Location;

use crate::{Error, Result, sampling::Sampling};

/// How a job is priced, and what it may spend. Whatever is `None` gets its default.
#[derive(Clone, Debug, Default)]
pub struct CostOptions {
    /// The most dollars that the job may spend.
    pub budget: Option<f64>,
    /// The kind of fleet to price.
    pub target: Option<String>,
    /// The size of that fleet.
    pub vcpus: Option<NonZero<u32>>,
    /// The seconds that a vCPU of that fleet takes for one second of this machine.
    pub speed_factor: Option<f64>,
    /// A TOML file of prices that replace the built-in ones, key by key.
    pub prices: Option<PathBuf>,
    /// About how many seconds to sample.
    pub sample_sec: Option<f64>,
    /// The most tasks to sample.
    pub sample_tasks: Option<NonZero<u32>>,
    /// Chooses the sample.
    pub seed: u64,
}

/// Refuses a number that is not above 0, or is above `most`.
pub(crate) fn check_positive(flag: &'static str, value: Option<f64>, most: f64) -> Result {
    let wrong = value.filter(|&value| !(value > 0.0 && value <= most));
    wrong.map_or(Ok(()), |value| Err(Error::Flag(flag, format!("is {value}, but must be above 0 and at most {most}"))))
}

pub(crate) fn check_budget(budget: Option<f64>) -> Result {
    check_positive("budget", budget.filter(|&budget| budget != 0.0), 1e12)
}

impl CostOptions {
    /// At what prices a job would run that reads from one place and writes to another. The target is that of these
    /// options, or `usual`, or the one nearest to the input.
    pub(crate) fn scenario(
        &self,
        usual: Option<&str>,
        threads: usize,
        [input, output]: [Place; 2],
    ) -> Result<Scenario> {
        check_budget(self.budget)?;
        check_positive("vcpus", self.vcpus.map(|vcpus| vcpus.get().into()), 1e6)?;
        check_positive("speed-factor", self.speed_factor, 1e9)?;
        check_positive("sample-sec", self.sample_sec, 1e9)?;
        let path = self.prices.clone().unwrap_or_default();
        let unusable = |cause: &dyn std::error::Error| Error::Flag("prices", format!("{}: {cause}", path.display()));
        let text = self.prices.as_ref().map(std::fs::read_to_string).transpose().map_err(|cause| unusable(&cause))?;
        let mut prices = Prices::with_overrides(&text.unwrap_or_default()).map_err(|cause| unusable(&cause))?;

        let target = self.target.as_deref().or(usual).unwrap_or(Prices::target_beside(input)).to_owned();
        prices.target(&target)?;
        if let Some(factor) = self.speed_factor {
            prices.targets.entry(target.clone()).and_modify(|target| target.speed_factor = factor);
        }
        Ok(Scenario { prices, target, vcpus: self.vcpus.map(NonZero::get), threads: threads as u32, input, output })
    }

    pub(crate) fn billing(&self, scenario: &Scenario, estimate: Option<&Estimate>) -> Result<Billing> {
        let (target, rates) = (scenario.target.clone(), scenario.rates()?);
        Ok(Billing { budget_usd: self.budget, target, rates, estimate: estimate.map(Into::into) })
    }

    /// The sample to take, with these limits where the options are silent.
    pub(crate) fn sampling(&self, seconds: f64, most_tasks: usize) -> Sampling {
        Sampling {
            time: Duration::from_secs_f64(self.sample_sec.unwrap_or(seconds)),
            most_tasks: self.sample_tasks.map_or(most_tasks, |most| most.get() as usize),
            seed: self.seed,
        }
    }

    /// Refuses an estimate that is above the budget.
    pub fn check(&self, estimate: &Estimate) -> Result {
        let Some(budget) = self.budget.filter(|&budget| estimate.total_usd > budget) else { return Ok(()) };
        let [price, budget] = [estimate.total_usd, budget].map(dollars);
        Err(Error::Refused(format!(
            "the job is estimated at {price}, which is above its --budget of {budget}; raise that, or use a coarser --mip"
        )))
    }
}

pub(crate) fn place(location: &Location) -> Place {
    let is_under = |domain: &str| format!(".{}", location.host()).ends_with(domain);
    match location.scheme() {
        _ if location.local_path().is_some() => Place::Disk,
        "s3" => Place::Cloud("aws"),
        "gs" => Place::Cloud("google"),
        "az" => Place::Cloud("azure"),
        _ if is_under(".amazonaws.com") => Place::Cloud("aws"),
        _ if is_under(".storage.googleapis.com") => Place::Cloud("google"),
        _ if is_under(".blob.core.windows.net") => Place::Cloud("azure"),
        _ => Place::Web,
    }
}
