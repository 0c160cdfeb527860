//! What may be added to a job that has stopped.

use clap::Args;
use job::{Additions, Waivers, tables::parse_labels};

/// What may be added to a job that has stopped, without losing its work.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Going on (these may be added to a job that has stopped)")]
pub struct AdditionFlags {
    /// Take every absent chunk for background, even where it cuts tissue
    #[arg(long)]
    fill_missing: bool,
    /// Let the segmentation end flat at absent chunks on its outside. Holes are still errors
    #[arg(long)]
    masked_edges: bool,
    /// Trace noise coarsely or leave it out, where it would stop the job
    #[arg(long)]
    allow_noise: bool,
    /// Leave out these labels: a list such as 7,12, or a file as for --labels
    #[arg(long, value_name = "IDS|FILE")]
    exclude_labels: Option<String>,
    /// Point the volume's info at the result, even if it points elsewhere
    #[arg(long)]
    link: bool,
    /// Whether an id that the table or the graph lacks is a label of its own, or background
    #[arg(long, value_name = "keep|drop")]
    unmapped: Option<mapping::Unmapped>,
    /// The most requests a second that all workers together send to a Graphene server [default: 20]
    #[arg(long, value_name = "N")]
    graph_rate: Option<f64>,
}

impl AdditionFlags {
    /// What the flags ask for. `column` is that of a file of labels.
    pub fn additions(&self, column: Option<&str>) -> job::Result<Additions> {
        let Self { fill_missing, masked_edges, allow_noise, link, unmapped, graph_rate, .. } = *self;
        let excluded = self.exclude_labels.as_ref().map(|labels| parse_labels("exclude-labels", labels, column));
        let (waivers, exclude_labels) =
            (Waivers { fill_missing, masked_edges, allow_noise }, excluded.transpose()?.unwrap_or_default());
        Ok(Additions { waivers, exclude_labels, link, unmapped, graph_rate })
    }
}
