//! How fragments are cleaned and stored.

use clap::Args;
use merge::Settings;

/// How fragments are cleaned and stored.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Merging (lengths in nm)")]
pub struct MergeFlags {
    /// Drop trees shorter than this
    #[arg(long, value_name = "NM", default_value_t = Settings::default().min_cable_length)]
    min_cable_length: f64,
    /// Keep a label with more cable than this without clean-up
    #[arg(long, value_name = "NM")]
    max_cable_length: Option<f64>,
    /// Remove end branches shorter than this
    #[arg(long, value_name = "NM", default_value_t = Settings::default().tick_threshold)]
    tick_threshold: f64,
    /// Make enough shards that each has about this many labels at most [default: size shards by bytes]
    #[arg(long, value_name = "N")]
    max_labels_per_shard: Option<u64>,
    /// Make at least this many shards
    #[arg(long, value_name = "N", default_value_t = Settings::default().min_shards)]
    min_shards: u64,
    /// Write one file a label, not shards
    #[arg(long)]
    unsharded: bool,
}

impl MergeFlags {
    /// The merge's settings.
    pub fn settings(&self) -> Settings {
        let Self { min_cable_length, max_cable_length, tick_threshold, max_labels_per_shard, min_shards, unsharded } =
            *self;
        Settings { min_cable_length, max_cable_length, tick_threshold, max_labels_per_shard, min_shards, unsharded }
    }
}
