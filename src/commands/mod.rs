//! One module a command.

mod attach;
mod cancel;
mod clean;
mod completions;
mod demo;
mod doctor;
mod enqueue;
mod estimate;
mod export;
mod merge;
mod prepare;
mod preview;
mod query;
mod retry;
mod run;
mod status;
mod update;
mod view;
mod work;

use clap::Subcommand;

use crate::Result;

/// What `skelfleet` can do.
#[derive(Debug, Subcommand)]
pub enum Command {
    /// Make a small volume of neurons, and skeletonize it
    Demo(demo::Demo),
    /// Skeletonize a volume on this machine
    Run(run::Run),
    /// Tell a job's price and time before it runs, and write nothing
    Estimate(estimate::Estimate),
    /// Submit a job to a queue, for workers to carry through to its end
    Enqueue(enqueue::Enqueue),
    /// Store a job with no queue, for a cluster's array jobs to run with `work --job`
    Prepare(prepare::Prepare),
    /// Run the tasks on a queue, or one part of a job's phase
    Work(work::Work),
    /// Check credentials, access, regions and quotas before a cloud run
    Doctor(doctor::Doctor),
    /// Bring a result up to date after proofreading, or after chunks were rewritten
    Update(update::Update),
    /// Merge the fragments that a job kept again, with other settings
    Merge(merge::Merge),
    /// Look up a label's measures, or the labels in a box
    Query(query::Query),
    /// Write skeletons as SWC or Parquet, or a table with one row a cell
    Export(export::ExportFlags),
    /// Place each point of a table, such as a synapse, on its own neuron
    Attach(attach::AttachFlags),
    /// Look at skeletons in Neuroglancer, or draw them as a picture
    View(view::View),
    /// Draw one cutout at several settings of --scale and --const
    Preview(preview::Preview),
    /// Show a job's progress, its failures and where its time went
    Status(status::Status),
    /// Go on with a job that failed, was cancelled or passed its budget
    Retry(retry::Retry),
    /// Stop a job, keeping what it has done
    Cancel(cancel::Cancel),
    /// Remove what a job wrote, and nothing else
    Clean(clean::Clean),
    /// Print a script that completes commands and flags in a shell
    Completions(completions::Completions),
}

impl Command {
    /// Runs the command, and prints its results.
    pub async fn run(self) -> Result {
        match self {
            Self::Demo(command) => command.run().await,
            Self::Run(command) => command.run().await,
            Self::Estimate(command) => command.run().await,
            Self::Enqueue(command) => command.run().await,
            Self::Prepare(command) => command.run().await,
            Self::Work(command) => command.run().await,
            Self::Doctor(command) => command.run().await,
            Self::Update(command) => command.run().await,
            Self::Merge(command) => command.run().await,
            Self::Query(command) => command.run().await,
            Self::Export(command) => command.run().await,
            Self::Attach(command) => command.run().await,
            Self::View(command) => command.run().await,
            Self::Preview(command) => command.run().await,
            Self::Status(command) => command.run().await,
            Self::Retry(command) => command.run().await,
            Self::Cancel(command) => command.run().await,
            Self::Clean(command) => command.run().await,
            Self::Completions(command) => command.run(),
        }
    }
}
