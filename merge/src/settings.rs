//! How skeletons are cleaned and stored.

use serde::{Deserialize, Serialize};
use skeleton::CleanUp;

use crate::Error;

/// What can be changed without forging again. Lengths are in nanometres.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// Shorter trees are dropped.
    pub min_cable_length: f64,
    /// A label with more cable is kept without clean-up.
    pub max_cable_length: Option<f64>,
    /// Shorter end branches are removed.
    pub tick_threshold: f64,
    /// The most labels that a shard has on average. Without it, shards are sized by bytes alone.
    pub max_labels_per_shard: Option<u64>,
    /// The fewest shards.
    pub min_shards: u64,
    /// Writes one file a label, not shards.
    pub unsharded: bool,
    /// How many voxels a stored edge may lie from the traced path. With 0 every voxel is kept, and so it is with
    /// `None`, which jobs from before this setting have.
    #[serde(default)]
    pub simplify: Option<f32>,
    /// A label's trees are joined across gaps of up to this length.
    #[serde(default)]
    pub heal: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            min_cable_length: 1000.0,
            max_cable_length: None,
            tick_threshold: 0.0,
            max_labels_per_shard: None,
            min_shards: 1,
            unsharded: false,
            // Enough to straighten the steps of a slanting path.
            simplify: Some(1.2),
            heal: 0.0,
        }
    }
}

impl Settings {
    /// The most shards that a result has.
    pub const MOST_SHARDS: u64 = 1 << 20;

    /// The settings of the clean-up.
    pub fn clean_up(&self) -> CleanUp {
        CleanUp { min_cable_length: self.min_cable_length, tick_threshold: self.tick_threshold }
    }

    /// Refuses values that have no meaning, naming the first by its flag.
    pub fn validate(&self) -> Result<(), Error> {
        let refuse = |name, value, rule| Err(Error::Setting { name, value, rule });
        let simplify = ("simplify", self.simplify.unwrap_or(0.0).into());
        for (name, value) in [
            ("min-cable-length", self.min_cable_length),
            ("tick-threshold", self.tick_threshold),
            ("heal", self.heal),
            simplify,
        ] {
            if !(value >= 0.0 && value.is_finite()) {
                return refuse(name, value, "a finite number, 0 or more");
            }
        }
        if let Some(value) = self.max_cable_length.filter(|&value| !(value > 0.0 && value.is_finite())) {
            return refuse("max-cable-length", value, "a finite number above 0");
        }
        if self.max_labels_per_shard == Some(0) {
            return refuse("max-labels-per-shard", 0.0, "1 or more");
        }
        if !(1..=Self::MOST_SHARDS).contains(&self.min_shards) {
            return refuse("min-shards", self.min_shards as f64, "from 1 to 1048576");
        }
        Ok(())
    }
}
