//! The thick part of an object, which a soma's hub will stand for.

use std::collections::VecDeque;

use cutout::CutoutVoxel;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use skeleton::Skeleton;

use super::{Scene, cover::Cover};
use crate::{block::Block, graph::NodeId};

/// A path stands for the thick part within this many of its depths.
const PATH_DEPTHS: f32 = 1.5;

/// Covers the object with these nodes to `margin` beyond each ball that fits in it and has a radius over `least`.
/// Returns the centres of those balls that lie at the thick part's rim, in the nodes' order.
#[simd]
pub fn cover<S: Simd>(
    simd: S,
    scene: Scene,
    nodes: &[u32],
    least: f32,
    margin: f32,
    cover: &mut Cover,
) -> Vec<CutoutVoxel> {
    let graph = scene.graph;
    // A ball that lies this much deeper than the least reaches no farther than those around it.
    let inner = least + 2.0 * crate::brick::SIDE as f32 * scene.size.iter().map(|size| size * size).sum::<f32>().sqrt();
    // Each node that the flood has come to, with the node whose ball it carries.
    let mut queue = VecDeque::new();
    for node in nodes.iter().map(|&node| node as NodeId).filter(|&node| graph.nodes[node].peak() > least * least) {
        cover.remove(node, u64::MAX);
        queue.extend((graph.nodes[node].peak() < inner * inner).then_some((node, node)));
    }
    let centre_of = |node: NodeId| graph.voxel(node, 1 << graph.nodes[node].deepest());
    let rim = queue.iter().map(|&(node, _)| centre_of(node)).collect();
    while let Some((node, source)) = queue.pop_front() {
        let centre = centre_of(source);
        let limit = Block::splat(simd, (graph.nodes[source].peak().sqrt() + margin).powi(2));
        for next in graph.edges(node).iter().map(|edge| edge.node()) {
            if cover.uncovered[next] != 0 {
                let corner = graph.corner(next);
                let first = [0, 1, 2].map(|axis| (corner[axis] as f32 - centre[axis] as f32) * scene.size[axis]);
                let taken = Block::squared_distances(simd, first, scene.size).below(limit) & cover.uncovered[next];
                if taken != 0 {
                    cover.remove(next, taken);
                    queue.push_back((next, source));
                }
            }
        }
    }
    rim
}

/// Drops the voxels of `rim` that the vertices of a tree from number `first` on stand for.
pub fn drop_near_paths(rim: &mut Vec<CutoutVoxel>, tree: &Skeleton, first: usize, least: f32, size: [f32; 3]) {
    let deep = tree.vertices[first..].iter().zip(&tree.radii[first..]).filter(|(_, depth)| **depth > least);
    // Neighbouring vertices stand for nearly the same.
    for (vertex, depth) in deep.rev().step_by(8) {
        let along = |voxel: &CutoutVoxel, axis: usize| (voxel[axis] as i32 - vertex[axis]) as f32 * size[axis];
        rim.retain(|voxel| (0..3).map(|axis| along(voxel, axis).powi(2)).sum::<f32>() > (PATH_DEPTHS * depth).powi(2));
    }
}
