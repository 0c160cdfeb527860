//! Replaces a path's steps from voxel to voxel by longer, straight edges, so that it has its true length.

use crate::graph::{self, NONE};
use crate::{Skeleton, VolumeVoxel};

/// The most steps that one edge replaces.
const LONGEST_EDGE: usize = 24;
/// By how much of itself a radius may differ from the line between its edge's ends, or else by one voxel.
const RADIUS_TOLERANCE: f32 = 0.15;

impl Skeleton {
    /// Drops vertices that lie within `tolerance` voxels of the edge that replaces them, from `areas` too if it has any.
    ///
    /// Roots, tips, forks, the widest vertex and `fixed` ones stay, and each that the course of radius or area needs.
    /// The skeleton must be in the order that [`Self::put_roots_first`] gives.
    pub(crate) fn simplify(&mut self, tolerance: f32, resolution: [f32; 3], areas: &mut Vec<f32>, fixed: &[u32]) {
        let count = self.vertices.len();
        let mut is_kept: Vec<_> = graph::degrees(count, &self.edges).into_iter().map(|degree| degree != 2).collect();
        let mut parents = vec![NONE; count];
        for &[parent, child] in &self.edges {
            if parents[child as usize] == NONE {
                parents[child as usize] = parent;
            } else {
                // This edge closes a cycle.
                (is_kept[parent as usize], is_kept[child as usize]) = (true, true);
            }
        }
        let roots = (0..count).filter(|&vertex| parents[vertex] == NONE);
        let widest = (0..count).max_by(|&a, &b| self.radii[a].total_cmp(&self.radii[b]));
        roots
            .chain(widest)
            .chain(fixed.iter().map(|&vertex| vertex as usize))
            .for_each(|vertex| is_kept[vertex] = true);

        // An area is compared as the radius of its disc.
        let area_radii: Vec<_> = areas.iter().map(|area| (area / std::f32::consts::PI).sqrt()).collect();
        let voxel_side = resolution.into_iter().fold(f32::MAX, f32::min);
        let path = Path { voxels: &self.vertices, courses: [&self.radii, &area_radii], tolerance, voxel_side };
        // For each vertex, the last one that stays on the way to it.
        let mut starts = vec![NONE; count];
        let mut first = 0;
        while first < count {
            // A vertex that may go has one child, which is the next vertex.
            let (start, mut end) = (parents[first], first);
            let last =
                (first..first + LONGEST_EDGE - 1).find(|&vertex| is_kept[vertex]).unwrap_or(first + LONGEST_EDGE - 1);
            for stride in [4, 1] {
                while end + stride <= last && path.is_straight(start as usize, first, end + stride) {
                    end += stride;
                }
            }
            (is_kept[end], starts[end], first) = (true, start, end + 1);
        }

        self.edges.retain_mut(|[parent, child]| {
            if parents[*child as usize] == *parent {
                *parent = starts[*child as usize];
            }
            is_kept[*child as usize]
        });
        graph::retain_numbered(areas, |vertex| is_kept[vertex]);
        self.retain_vertices(&is_kept);
    }
}

struct Path<'a> {
    voxels: &'a [VolumeVoxel],
    /// Lengths at each vertex that an edge must follow. The second may be empty.
    courses: [&'a [f32]; 2],
    tolerance: f32,
    voxel_side: f32,
}

impl Path<'_> {
    /// Whether an edge from `start` to `end` may replace the vertices from `first` up to `end`.
    fn is_straight(&self, start: usize, first: usize, end: usize) -> bool {
        let from_start = |vertex: usize| {
            [0, 1, 2].map(|axis| self.voxels[vertex][axis].wrapping_sub(self.voxels[start][axis]) as f32)
        };
        let dot = |a: [f32; 3], b: [f32; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
        let edge = from_start(end);
        let per_square = 1.0 / dot(edge, edge).max(1.0);
        (first..end).all(|vertex| {
            let at = from_start(vertex);
            let share = (dot(at, edge) * per_square).clamp(0.0, 1.0);
            let follows = |lengths: &&[f32]| {
                let between = lengths[start] + (lengths[end] - lengths[start]) * share;
                (between - lengths[vertex]).abs() <= (RADIUS_TOLERANCE * lengths[vertex]).max(self.voxel_side)
            };
            graph::squared_distance(at, edge.map(|along| along * share)) <= self.tolerance * self.tolerance
                && self.courses.iter().filter(|lengths| !lengths.is_empty()).all(follows)
        })
    }
}
