//! `skelfleet merge`: merge kept fragments again, with other settings.

use clap::Args;
use job::{
    Additions, CostOptions,
    tables::{parse_dollars, parse_labels},
};
use store::Location;

use crate::Result;
use crate::flags::{MachineFlags, MergeFlags, OutFlag, WorkerFlags};

/// The flags of `merge`.
#[derive(Debug, Args)]
#[command(after_help = "A setting that is not given keeps the value that it had in OUT, except --unsharded.")]
pub struct Merge {
    #[command(flatten)]
    from: OutFlag,
    /// The new skeleton folder
    #[arg(short = 'o', long = "out", value_name = "NEW")]
    new: String,
    /// Submit the merge to this queue, instead of running it here
    #[arg(long, value_name = "Q")]
    queue: Option<String>,
    /// Point the volume's info at the new result
    #[arg(long)]
    link: bool,
    /// Leave out these labels too: a list such as 7,12, or a file of ids
    #[arg(long, value_name = "IDS|FILE")]
    exclude_labels: Option<String>,
    /// Stop once the merge has spent these dollars [default: the budget of OUT]
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    budget: Option<f64>,
    /// A TOML file of prices for that budget [default: the prices of OUT]
    #[arg(long, value_name = "FILE", env = "SKELFLEET_PRICES")]
    prices: Option<std::path::PathBuf>,
    #[command(flatten)]
    workers: WorkerFlags,
    #[command(flatten)]
    merge: MergeFlags,
    #[command(flatten)]
    machine: MachineFlags,
}

impl Merge {
    pub(super) async fn run(self) -> Result {
        let (from, new) = (self.from.open().await?, Location::parse(&self.new)?);
        let (queue, client) = (self.workers.queue(self.queue.as_deref()).await?, self.machine.client());
        let excluded = self.exclude_labels.map(|labels| parse_labels("exclude-labels", &labels, None)).transpose()?;
        let additions =
            Additions { exclude_labels: excluded.unwrap_or_default(), link: self.link, ..Additions::default() };
        let costs = CostOptions { budget: self.budget, prices: self.prices, ..CostOptions::default() };
        let somas = self.merge.neurons.somas()?;
        let settings = (self.merge.settings_over(&from.spec().merge), somas.as_ref());
        let job = client.begin_merge(&from, &new, settings, &additions, (&costs, queue.as_ref())).await?;
        super::enqueue::submit_or_run(&job, queue, &self.machine).await
    }
}
