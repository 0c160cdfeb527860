//! Picks the uncovered voxel that is farthest from the root.
//!
//! Nodes are taken from the far end of the search's order. Only those that could hold the answer have their voxels
//! measured, and they wait in a heap until they win or are covered.

use std::collections::BinaryHeap;

use cutout::CutoutVoxel;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::distances::RootDistances;
use crate::graph::{Graph, NodeId};

/// A distance's bits, which sort as it does, its node, and the bit of its voxel.
type Candidate = (u32, u32, u8);

#[derive(Default)]
pub struct Targets {
    /// How many nodes of the order have not been looked at.
    unseen: usize,
    candidates: BinaryHeap<Candidate>,
}

impl Targets {
    /// Starts on the object that `from_root` last searched.
    pub fn reset(&mut self, from_root: &RootDistances) {
        self.unseen = from_root.order.len();
        self.candidates.clear();
    }

    /// How many nodes are about as far as the last target, or farther.
    pub fn passed(&self, from_root: &RootDistances) -> usize {
        from_root.order.len() - self.unseen
    }

    /// The farthest of the voxels that `uncovered` has for each node.
    #[simd]
    pub fn farthest<S: Simd>(
        &mut self,
        simd: S,
        graph: &Graph,
        from_root: &RootDistances,
        uncovered: &[u64],
    ) -> Option<CutoutVoxel> {
        loop {
            let best = self.candidates.peek().map_or(0.0, |candidate| f32::from_bits(candidate.0));
            let node = match from_root.order[..self.unseen].last().map(|&node| node as NodeId) {
                Some(node) if uncovered[node] == 0 || from_root.bound(node) > best => {
                    self.unseen -= 1;
                    node
                }
                _ => {
                    let &(_, node, bit) = self.candidates.peek()?;
                    if uncovered[node as NodeId] >> bit & 1 == 1 {
                        return Some(graph.voxel(node as NodeId, 1 << bit));
                    }
                    self.candidates.pop();
                    node as NodeId
                }
            };
            if uncovered[node] != 0 {
                let (distance, voxels) = from_root.of_voxels(simd, graph, node).peak(uncovered[node]);
                self.candidates.push((distance.to_bits(), node as u32, voxels.trailing_zeros() as u8));
            }
        }
    }
}
