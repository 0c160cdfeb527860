//! Prices, the budget, and the sample behind an estimate.

use std::{num::NonZero, path::PathBuf};

use clap::Args;
use job::{CostOptions, tables::parse_dollars};

/// Prices, the budget, and the sample behind an estimate.
#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Cost")]
pub struct CostFlags {
    /// Refuse a job that is estimated above these dollars, and stop one that has spent more
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    budget: Option<f64>,
    /// The fleet to price: fargate-spot-arm, fargate-spot-x86, ec2-spot, lambda or local [default: the first, but
    /// local for `run` and for a queue in a file]
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// The size of that fleet [default: the recommended one]
    #[arg(long, value_name = "N")]
    vcpus: Option<NonZero<u32>>,
    /// The seconds that a vCPU of that fleet takes for one second of this machine [default: from the prices]
    #[arg(long, value_name = "F")]
    speed_factor: Option<f64>,
    /// A TOML file of prices that replace the built-in ones, key by key
    #[arg(long, value_name = "FILE", env = "SKELFLEET_PRICES")]
    prices: Option<PathBuf>,
    /// About how long to sample [default: 60 for `estimate`, 20 before a job]
    #[arg(long, value_name = "N")]
    sample_sec: Option<f64>,
    /// The most tasks to sample [default: all for `estimate`, a tenth, up to 64, before a job]
    #[arg(long, value_name = "N")]
    sample_tasks: Option<NonZero<u32>>,
    /// Chooses the sample
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl CostFlags {
    /// What the flags ask for.
    pub fn options(self) -> CostOptions {
        let Self { budget, target, vcpus, speed_factor, prices, sample_sec, sample_tasks, seed } = self;
        CostOptions { budget, target, vcpus, speed_factor, prices, sample_sec, sample_tasks, seed }
    }
}
