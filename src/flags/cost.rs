//! Prices, the budget, and the sample behind an estimate.

use std::{path::PathBuf, time::Duration};

use clap::{Args, value_parser};
use cost::{Place, Prices, Setting};
use store::Location;
use tasks::Sampling;

use crate::{Error, Result};

/// Prices, the budget, and the sample behind an estimate.
#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Cost")]
pub struct CostFlags {
    /// Refuse a job that is estimated above these dollars, and stop one that has spent more
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    pub budget: Option<f64>,
    /// The fleet to price: fargate-spot-arm, fargate-spot-x86, ec2-spot, lambda or local [default: the first, but
    /// local for `run` and for a queue in a file]
    #[arg(long, value_name = "NAME")]
    pub target: Option<String>,
    /// The size of that fleet [default: the recommended one]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub vcpus: Option<u32>,
    /// The seconds that a vCPU of that fleet takes for one second of this machine [default: from the prices]
    #[arg(long, value_name = "F", value_parser = parse_positive)]
    pub speed_factor: Option<f64>,
    /// A TOML file of prices that replace the built-in ones, key by key
    #[arg(long, value_name = "FILE", env = "SKELFLEET_PRICES")]
    pub prices: Option<PathBuf>,
    /// About how long to sample [default: 60 for `estimate`, 20 before a job]
    #[arg(long, value_name = "N", value_parser = parse_positive)]
    pub sample_sec: Option<f64>,
    /// The most tasks to sample [default: all for `estimate`, a tenth, up to 64, before a job]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub sample_tasks: Option<u32>,
    /// Chooses the sample
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

impl CostFlags {
    /// Where and at what prices the job would run. `usual` is the target unless a flag names one.
    pub fn setting(&self, usual: &str, threads: usize, input: &Location, output: &Location) -> Result<Setting> {
        let refuse = |flag, problem| Error::from(tasks::Error::Flag { flag, problem });
        let path = self.prices.clone().unwrap_or_default();
        let unusable = |cause: &dyn std::error::Error| refuse("prices", format!("{}: {cause}", path.display()));
        let text = self.prices.as_ref().map(std::fs::read_to_string).transpose().map_err(|cause| unusable(&cause))?;
        let mut prices = Prices::with_overrides(&text.unwrap_or_default()).map_err(|cause| unusable(&cause))?;

        let target = self.target.clone().unwrap_or(usual.into());
        prices.target(&target)?;
        if let Some(factor) = self.speed_factor {
            prices.targets.entry(target.clone()).and_modify(|target| target.speed_factor = factor);
        }
        let (input, output) = (place(input), place(output));
        Ok(Setting { prices, target, vcpus: self.vcpus, threads: threads as u32, input, output })
    }

    /// The sample that the flags ask for, with these limits where they are silent.
    pub fn sampling(&self, seconds: f64, most_tasks: usize) -> Sampling {
        Sampling {
            time: Duration::from_secs_f64(self.sample_sec.unwrap_or(seconds)),
            most_tasks: self.sample_tasks.map_or(most_tasks, |most| most as usize),
            seed: self.seed,
        }
    }
}

fn place(location: &Location) -> Place {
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

pub(crate) fn parse_dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim_start_matches('$').parse().ok().filter(|amount: &f64| *amount >= 0.0 && amount.is_finite());
    amount.ok_or("expected an amount in dollars, such as 20 or 0.50")
}

pub(crate) fn parse_positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&number| number > 0.0 && number <= 1e9).ok_or("expected a number above 0, up to 10⁹")
}
