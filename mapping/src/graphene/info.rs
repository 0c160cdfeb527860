//! A graph's `info`, and what it tells of an id: its layer and where it lies.

use std::{array::from_fn, collections::HashMap, ops::Range};

use serde::Deserialize;

/// What a server says of its graph and its supervoxels.
#[derive(Debug, Deserialize)]
pub struct Info {
    /// The precomputed volume of supervoxels.
    pub data_dir: String,
    #[serde(default)]
    pub(super) ocdbt_seg: bool,
    #[serde(default)]
    chunks_start_at_voxel_offset: bool,
    scales: Vec<Scale>,
    graph: Layers,
}

#[derive(Debug, Deserialize)]
struct Scale {
    resolution: [f64; 3],
    #[serde(default)]
    voxel_offset: [f64; 3],
}

#[derive(Debug, Deserialize)]
struct Layers {
    n_layers: u8,
    n_bits_for_layer_id: Option<u8>,
    spatial_bit_masks: HashMap<u8, u8>,
    chunk_size: [f64; 3],
    #[serde(default)]
    cv_mip: usize,
}

impl Info {
    fn layer_bits(&self) -> u32 {
        self.graph.n_bits_for_layer_id.unwrap_or(8).into()
    }

    fn axis_bits(&self) -> u32 {
        self.graph.spatial_bit_masks.get(&2).map_or(64, |&bits| bits.into())
    }

    pub(super) fn is_sound(&self) -> bool {
        self.layer_bits() > 0 && self.layer_bits() + 3 * self.axis_bits() < 64 && self.graph.cv_mip < self.scales.len()
    }

    pub(super) fn layer(&self, id: u64) -> u64 {
        id >> (64 - self.layer_bits())
    }

    pub(super) fn root_layer(&self) -> u64 {
        self.graph.n_layers.into()
    }

    /// Ids of layer 2 lie in one chunk of the graph if they differ only in this many low bits.
    pub fn counter_bits(&self) -> u32 {
        64 - self.layer_bits() - 3 * self.axis_bits()
    }

    /// The voxels at a mip, counted from the volume's first, that may belong to an id of layer 2.
    pub fn voxels_of(&self, id: u64, mip: usize) -> Option<[Range<i32>; 3]> {
        let (fine, coarse, bits) = (&self.scales[self.graph.cv_mip], self.scales.get(mip)?, self.axis_bits());
        Some(from_fn(|axis| {
            let chunk = (id >> self.counter_bits() >> (bits * (2 - axis as u32)) & ((1 << bits) - 1)) as f64;
            let origin = if self.chunks_start_at_voxel_offset { fine.voxel_offset[axis] } else { 0.0 };
            let ratio = fine.resolution[axis] / coarse.resolution[axis];
            // Where the offset is no whole number of coarse voxels, a pyramid may start at it or at the voxel before.
            let [start, end] = [chunk, chunk + 1.0]
                .map(|chunk| origin + chunk * self.graph.chunk_size[axis])
                .map(|face| [(face - fine.voxel_offset[axis]) * ratio, face * ratio - coarse.voxel_offset[axis]]);
            start[0].min(start[1]).floor() as i32..end[0].max(end[1]).ceil() as i32
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunk_that_is_off_the_grid_gets_every_voxel_that_it_touches() {
        let info = |starts_at_offset: bool| -> Info {
            let scales = serde_json::json!([
                {"resolution": [8, 8, 40], "voxel_offset": [26385, 30308, 14850]},
                {"resolution": [32, 32, 40], "voxel_offset": [6596, 7577, 14850]},
            ]);
            let graph =
                serde_json::json!({"n_layers": 12, "spatial_bit_masks": {"2": 10}, "chunk_size": [256, 256, 512]});
            let json = serde_json::json!({"data_dir": "", "chunks_start_at_voxel_offset": starts_at_offset, "scales": scales, "graph": graph});
            serde_json::from_value(json).unwrap()
        };
        let id = 2 << 56 | 200 << 46 | 201 << 36 | 30 << 26 | 77;
        assert_eq!(info(true).voxels_of(id, 1), Some([12800..12865, 12864..12928, 15360..15872]));
        assert_eq!(info(false).voxels_of(id, 1), Some([6203..6268, 5287..5351, 510..1022]));
    }
}
