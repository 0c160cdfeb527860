//! `skelfleet estimate`: dollars, hours and fleet size, before spending any.

use clap::{Args, builder::ArgPredicate};
use cost::{Place, Prices, Setting};
use tasks::{Forecast, Plan, WhatIf};

use crate::{
    Result, budget,
    flags::{CostFlags, JobFlags, MachineFlags, parse_positive, parse_shape},
    money, say,
};

const SAMPLE_SECONDS: f64 = 60.0;

/// The flags of `estimate`.
#[derive(Debug, Args)]
// A what-if has no volume, and the name that stands in for it is never opened.
#[command(mut_arg("volume", |volume| {
    volume.required(false).required_unless_present("size").default_value_if("size", ArgPredicate::IsPresent, "what-if")
}))]
pub struct Estimate {
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
    /// The job.
    #[command(flatten)]
    pub job: JobFlags,
    /// Its prices, and the sample.
    #[command(flatten)]
    pub cost: CostFlags,
    /// What the sample may use.
    #[command(flatten)]
    pub machine: MachineFlags,
    #[command(flatten)]
    what_if: WhatIfFlags,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "What if, with no VOLUME")]
struct WhatIfFlags {
    /// The volume's voxels, at the mip to skeletonize
    #[arg(long, value_name = "X,Y,Z", value_parser = parse_shape, requires = "task_seconds")]
    #[arg(conflicts_with_all = ["volume", "mip", "xrange", "yrange", "zrange"])]
    size: Option<[u32; 3]>,
    /// The CPU seconds to decode and skeletonize one task of --shape on this machine
    #[arg(long, value_name = "S", value_parser = parse_positive, conflicts_with = "volume")]
    task_seconds: Option<f64>,
    /// The voxels of one of its chunks
    #[arg(long, value_name = "X,Y,Z", value_parser = parse_shape, default_value = "128,128,64")]
    #[arg(conflicts_with = "volume")]
    chunk_size: [u32; 3],
    /// Its chunks are stored in shards
    #[arg(long, conflicts_with = "volume")]
    sharded_input: bool,
    /// It is stored in Google Cloud, not beside the fleet
    #[arg(long, conflicts_with = "volume")]
    google_input: bool,
}

impl Estimate {
    pub(super) async fn run(self) -> Result {
        let estimate = self.estimate().await?;
        if self.json {
            say!("{}", super::json(&estimate)?);
        } else {
            say!("{}", money::estimate_in_full(&estimate).join("\n"));
        }
        budget::check(&estimate, self.cost.budget)
    }

    /// Measures and prices the job. It prints nothing and writes nothing.
    pub async fn estimate(&self) -> Result<cost::Estimate> {
        let (request, machine, flags) = (self.job.request()?, self.machine.machine()?, &self.what_if);
        let volume = request.source.location.clone();
        if let (Some(size), Some(task_seconds)) = (flags.size, flags.task_seconds) {
            let setting = self.cost.setting(
                Prices::USUAL_TARGET,
                machine.threads(),
                &volume,
                request.out.as_ref().unwrap_or(&volume),
            )?;
            let input = if flags.google_input { Place::Cloud("google") } else { setting.input };
            let what_if = WhatIf { size, chunk: flags.chunk_size, sharded: flags.sharded_input, task_seconds };
            return price(what_if.forecast(&request)?, &Setting { input, ..setting });
        }
        let plan = Plan::new(request).await?;
        // The result cannot go to a web server, so it is priced as if it were beside the fleet.
        let out = if plan.out.is_read_only() { store::Location::from_path(".")? } else { plan.out.clone() };
        let setting = self.cost.setting(Prices::USUAL_TARGET, machine.threads(), &volume, &out)?;
        price(plan.forecast(&machine, self.cost.sampling(SAMPLE_SECONDS, usize::MAX)).await?, &setting)
    }
}

/// Prices a forecast.
pub fn price(forecast: Forecast, setting: &Setting) -> Result<cost::Estimate> {
    let estimate = cost::Estimate::new(&forecast.workload, &forecast.layout, setting)?;
    Ok(cost::Estimate { sample: forecast.sample, ..estimate })
}
