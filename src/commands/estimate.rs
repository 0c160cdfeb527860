//! `skelfleet estimate`: dollars, hours and fleet size, before spending any.

use clap::{Args, builder::ArgPredicate};
use cost::WhatIf;
use job::tables::parse_shape;

use crate::flags::{CostFlags, JobFlags, MachineFlags};
use crate::{Result, money};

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
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    cost: CostFlags,
    #[command(flatten)]
    machine: MachineFlags,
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
    #[arg(long, value_name = "S", conflicts_with = "volume")]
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
    /// Price an update of its result after this many edits, and not the job
    #[arg(long, value_name = "N", conflicts_with = "volume")]
    edits: Option<u32>,
}

impl Estimate {
    pub(super) async fn run(self) -> Result {
        let (request, costs, client) = (self.job.request()?, self.cost.options(), self.machine.client());
        let WhatIfFlags { chunk_size: chunk, sharded_input: sharded, google_input: in_google_cloud, .. } = self.what_if;
        let estimate = match self.what_if.size.zip(self.what_if.task_seconds) {
            Some((size, task_seconds)) => client.estimate_what_if(
                WhatIf { size, chunk, sharded, task_seconds, in_google_cloud, edits: self.what_if.edits },
                &request,
                &costs,
            )?,
            None => client.estimate(request, &costs).await?,
        };
        money::print_estimate(&estimate, self.json)?;
        Ok(costs.check(&estimate)?)
    }
}
