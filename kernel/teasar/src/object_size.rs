//! An object's size, and whether it touches a seam.

use cutout::{Bounds, CutoutBox, CutoutVoxel};

use crate::Request;
use crate::brick::{self, SIDE};
use crate::graph::Graph;

#[derive(Clone, Copy, Default)]
pub struct ObjectSize {
    pub voxels: u64,
    /// The voxels that are not on a high seam.
    pub own_voxels: u64,
    pub is_on_seam: bool,
}

impl ObjectSize {
    /// Measures nodes of a graph whose box starts at `origin` of the request's cutout.
    pub fn of(graph: &Graph, nodes: &[u32], origin: CutoutVoxel, request: &Request) -> Self {
        let (shape, seams, mut object_size) = (request.cutout.shape(), request.seams, Self::default());
        for &node in nodes {
            let (mask, corner) = (graph.nodes[node as usize].mask, graph.corner(node as usize));
            let corner = [0, 1, 2].map(|axis| origin[axis] + corner[axis]);
            let (mut on_low, mut on_high) = (0, 0);
            if is_on_seam(request, Bounds::new(corner, [SIDE; 3])) {
                for axis in 0..3 {
                    if seams[axis][0] && corner[axis] == 0 {
                        on_low |= brick::layer(axis, 0);
                    }
                    if seams[axis][1] && corner[axis] + SIDE >= shape[axis] {
                        on_high |= brick::layer(axis, shape[axis] - 1 - corner[axis]);
                    }
                }
            }
            object_size.voxels += u64::from(mask.count_ones());
            object_size.own_voxels += u64::from((mask & !on_high).count_ones());
            object_size.is_on_seam |= mask & (on_low | on_high) != 0;
        }
        object_size
    }
}

/// Whether a box reaches one of the request's seams.
#[inline]
pub fn is_on_seam(request: &Request, voxels: CutoutBox) -> bool {
    let (shape, seams) = (request.cutout.shape(), request.seams);
    (0..3).any(|a| seams[a][0] && voxels.inclusive_min[a] == 0 || seams[a][1] && voxels.exclusive_max[a] >= shape[a])
}
