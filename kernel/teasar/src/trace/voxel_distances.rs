//! Distance from the root for each voxel, relaxing bricks in the order in which the search over nodes found them.

use cutout::CutoutVoxel;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Scene;
use super::field::{FAR, Field, Offers, Planes, Steps, behind_or_ahead, beside};
use crate::{block::Block, brick, graph::NodeId};

/// Fills `field` for the object with these nodes.
#[simd]
pub fn measure<S: Simd>(simd: S, field: &mut Field, scene: Scene, order: &[u32], root: CutoutVoxel) {
    let graph = scene.graph;
    field.reset(graph.grid);
    let (slot, bit) = (field.open(graph.grid.cell(root)), brick::bit_of(root));
    field.values[slot][bit / 16].0[bit % 16] = 0.0;
    let lengths = std::array::from_fn(|axes| {
        (0..3).filter(|axis| axes >> axis & 1 == 1).map(|axis| scene.size[axis].powi(2)).sum::<f32>().sqrt()
    });
    // A shortest path may come from a brick that is a little later in the order.
    for _ in 0..2 {
        for node in order.iter().map(|&node| graph.nodes[node as NodeId]) {
            let slot = field.open(node.cell);
            field.relax(simd, slot, &ByLength { lengths, mask: node.mask });
        }
    }
}

struct ByLength {
    /// By the axes that a step moves along, as bits.
    lengths: [f32; 8],
    mask: u64,
}

impl<S: Simd> Steps<S> for ByLength {
    #[inline(always)]
    fn offers(&self, planes: Planes<S>) -> Offers<S> {
        let lengths = &self.lengths;
        let x = beside(planes[1]);
        let y = behind_or_ahead([planes[0][1], planes[1][1], planes[2][1]]);
        let xy = behind_or_ahead([beside(planes[0]), x, beside(planes[2])]);
        Offers {
            within: (x + lengths[1]).min(y + lengths[2]).min(xy + lengths[3]),
            across: (planes[1][1] + lengths[4]).min(x + lengths[5]).min((y + lengths[6]).min(xy + lengths[7])),
        }
    }

    #[inline(always)]
    fn arrive(&self, least: Block<S>) -> Block<S> {
        least.at_or(self.mask, Block::splat(least.0[0].simd, FAR))
    }
}
