//! How fragments are cleaned and stored.

use clap::Args;
use merge::Settings;

/// How fragments are cleaned and stored.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Merging (lengths in nm)")]
pub struct MergeFlags {
    /// Drop trees shorter than this [default: 1000]
    #[arg(long, value_name = "NM")]
    min_cable_length: Option<f64>,
    /// Keep a label with more cable than this without clean-up
    #[arg(long, value_name = "NM")]
    max_cable_length: Option<f64>,
    /// Remove end branches shorter than this [default: 0]
    #[arg(long, value_name = "NM")]
    tick_threshold: Option<f64>,
    /// Replace the steps from voxel to voxel by straight edges that lie at most this far from them, which gives true
    /// lengths; 0 keeps every voxel [default: 1.2]
    #[arg(long, value_name = "VOXELS")]
    simplify: Option<f32>,
    /// Make enough shards that each has about this many labels at most [default: size shards by bytes]
    #[arg(long, value_name = "N")]
    max_labels_per_shard: Option<u64>,
    /// Make at least this many shards [default: 1]
    #[arg(long, value_name = "N")]
    min_shards: Option<u64>,
    /// Write one file a label, not shards
    #[arg(long)]
    unsharded: bool,
    #[command(flatten)]
    pub(crate) neurons: super::NeuronFlags,
}

impl MergeFlags {
    /// The merge's settings, with the values of `base` for those that were not given.
    pub fn settings_over(&self, base: &Settings) -> Settings {
        Settings {
            min_cable_length: self.min_cable_length.unwrap_or(base.min_cable_length),
            max_cable_length: self.max_cable_length.or(base.max_cable_length),
            tick_threshold: self.tick_threshold.unwrap_or(base.tick_threshold),
            max_labels_per_shard: self.max_labels_per_shard.or(base.max_labels_per_shard),
            min_shards: self.min_shards.unwrap_or(base.min_shards),
            simplify: self.simplify.or(base.simplify),
            heal: self.neurons.heal.unwrap_or(base.heal),
            unsharded: self.unsharded,
        }
    }
}
