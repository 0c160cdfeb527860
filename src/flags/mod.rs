//! The flags that several commands share. Job flags keep Igneous's names and defaults.

mod additions;
mod cost;
mod extras;
mod input;
mod machine;
mod merge;
mod objects;
mod teasar;

pub use additions::AdditionFlags;
use clap::Args;
pub use extras::NeuronFlags;
pub use input::LabelFlags;
use job::{Job, Request, SharedQueue, tables::parse_shape};
pub use machine::MachineFlags;
pub use objects::ObjectFlags;
use store::Location;

pub use self::{cost::CostFlags, input::InputFlags, merge::MergeFlags, teasar::TeasarFlags};
use crate::Result;

/// Everything that describes a job.
#[derive(Clone, Debug, Args)]
pub struct JobFlags {
    /// The skeleton folder [default: VOLUME/skeletons_mip_N, or NAME.skeletons beside a file or Zarr array]
    #[arg(short, long, value_name = "OUT")]
    out: Option<String>,
    /// A task's size in voxels
    #[arg(long, value_name = "X,Y,Z", default_value = "512,512,512", value_parser = parse_shape)]
    shape: [u32; 3],
    /// How many cutouts one message holds, which share their chunks and one file [default: more in a larger job]
    #[arg(long, value_name = "X,Y,Z", value_parser = parse_shape)]
    block: Option<[u32; 3]>,
    /// Keep the fragments, to update the result or to merge them again [default: only on a table or on graphene://]
    #[arg(long)]
    keep_fragments: bool,
    /// Do not keep them
    #[arg(long, conflicts_with = "keep_fragments")]
    delete_fragments: bool,
    /// Igneous's switches for what is always on here
    #[arg(long, hide = true, action = clap::ArgAction::Count, aliases = ["fix-branching", "fix-borders", "spatial-index"])]
    sharded: u8,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    teasar: TeasarFlags,
    #[command(flatten)]
    extras: extras::ExtraFlags,
    #[command(flatten)]
    targets: extras::TargetFlags,
    #[command(flatten)]
    merge: MergeFlags,
    #[command(flatten)]
    additions: AdditionFlags,
}

impl JobFlags {
    /// What the flags ask for.
    pub fn request(&self) -> Result<Request> {
        let request = self.input.request()?;
        Ok(Request {
            out: self.out.as_deref().map(Location::parse).transpose()?,
            shape: self.shape,
            block: self.block,
            teasar: self.teasar.params(),
            merge: self.merge.settings_over(&request.merge),
            extras: self.extras.extras(),
            targets: self.targets.points()?,
            somas: self.merge.neurons.somas()?,
            keep_fragments: (self.keep_fragments || self.delete_fragments).then_some(self.keep_fragments),
            additions: self.additions.additions(self.input.labels.labels_column.as_deref())?,
            ..request
        })
    }
}

/// Names a job that exists.
#[derive(Clone, Debug, Args)]
pub struct OutFlag {
    /// The job's skeleton folder, or a volume that points at it
    #[arg(value_name = "OUT")]
    out: String,
}

impl OutFlag {
    /// Opens the job.
    pub async fn open(&self) -> Result<Job> {
        Ok(Job::open(&job::find_out(&self.out).await?).await?)
    }
}

/// What is known of a queue's workers.
#[derive(Clone, Debug, Args)]
pub struct WorkerFlags {
    /// Every worker of the queue sees this machine's paths, as on a cluster's file system
    #[arg(long)]
    pub shared_disk: bool,
}

impl WorkerFlags {
    /// Looks up a queue, if there is an address.
    pub async fn queue(&self, address: Option<&str>) -> Result<Option<SharedQueue>> {
        let Some(address) = address else { return Ok(None) };
        let mut queue = SharedQueue::find(address).await?;
        queue.has_shared_disk = self.shared_disk;
        Ok(Some(queue))
    }
}
