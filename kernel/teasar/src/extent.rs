//! An object's size and bounds.

use crate::{
    Request,
    brick::{self, SIDE},
    graph::Graph,
};

#[derive(Clone, Copy)]
pub struct Extent {
    pub voxels: u64,
    /// The voxels that are not on a high seam.
    pub own_voxels: u64,
    pub inclusive_min: [usize; 3],
    pub inclusive_max: [usize; 3],
    pub is_on_seam: bool,
}

impl Extent {
    /// Measures nodes of a graph whose box starts at `origin` of the request's cutout.
    pub fn of(graph: &Graph, nodes: &[u32], origin: [usize; 3], request: &Request) -> Self {
        let (shape, seams) = (request.cutout.shape(), request.seams);
        let (mut voxels, mut own_voxels, mut low, mut high) = (0, 0, shape, [0; 3]);
        for &node in nodes {
            let (mask, corner) = (graph.nodes[node as usize].mask, graph.corner(node as usize));
            let corner = [0, 1, 2].map(|axis| origin[axis] + corner[axis]);
            let mut own = mask;
            for axis in 0..3 {
                if corner[axis] < low[axis] || corner[axis] + SIDE > high[axis] + 1 {
                    for at in (0..SIDE).filter(|&at| mask & brick::layer(axis, at) != 0) {
                        low[axis] = low[axis].min(corner[axis] + at);
                        high[axis] = high[axis].max(corner[axis] + at);
                    }
                }
                if seams[axis][1] && corner[axis] + SIDE >= shape[axis] {
                    own &= !brick::layer(axis, shape[axis] - 1 - corner[axis]);
                }
            }
            voxels += u64::from(mask.count_ones());
            own_voxels += u64::from(own.count_ones());
        }
        let is_on_seam = request.is_on_seam(low) || request.is_on_seam(high);
        Self { voxels, own_voxels, inclusive_min: low, inclusive_max: high, is_on_seam }
    }
}
