//! `skelfleet update`: bring a result up to date, in place.

use clap::Args;
use job::{UpdateRequest, Updating};

use super::enqueue::submit_or_run;
use crate::flags::{AdditionFlags, CostFlags, MachineFlags, NeuronFlags, ObjectFlags, OutFlag, WorkerFlags};
use crate::{Result, money, say};

/// The flags of `update`.
#[derive(Debug, Args)]
#[command(after_help = "Chunks that were rewritten are always found. On graphene://, the roots become those of now.")]
pub struct Update {
    #[command(flatten)]
    out: OutFlag,
    /// Submit the update to this queue, instead of running it here
    #[arg(long, value_name = "Q")]
    queue: Option<String>,
    /// Tell the update's price and time, and write nothing
    #[arg(long, conflicts_with = "queue")]
    estimate: bool,
    /// Print that estimate as one line of JSON
    #[arg(long, requires = "estimate")]
    json: bool,
    #[command(flatten)]
    workers: WorkerFlags,
    #[command(flatten)]
    objects: ObjectFlags,
    #[command(flatten)]
    neurons: NeuronFlags,
    #[command(flatten)]
    additions: AdditionFlags,
    #[command(flatten)]
    cost: CostFlags,
    #[command(flatten)]
    machine: MachineFlags,
}

impl Update {
    pub(super) async fn run(self) -> Result {
        let (objects, additions, costs) =
            (self.objects.objects()?, self.additions.additions(None)?, self.cost.options());
        let request = UpdateRequest { objects, heal: self.neurons.heal, somas: self.neurons.somas()?, additions };
        let client = self.machine.client();
        if self.estimate {
            let estimate = client.estimate_update(&self.out.open().await?, &request, &costs).await?;
            money::print_estimate(&estimate, self.json)?;
            return Ok(costs.check(&estimate)?);
        }
        loop {
            let (job, queue) = (self.out.open().await?, self.workers.queue(self.queue.as_deref()).await?);
            match client.begin_update(job, &request, (&costs, queue.as_ref())).await? {
                Updating::Current(_) => {
                    say!("The result is current, since nothing that it was made from has changed.");
                    return Ok(());
                }
                Updating::Begun(job) => return submit_or_run(&job, queue, &self.machine).await,
                Updating::Unfinished(job) => submit_or_run(&job, queue, &self.machine).await?,
            }
            if self.queue.is_some() {
                return Err(job::Error::UpdateUnderWay.into());
            }
        }
    }
}
