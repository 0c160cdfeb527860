//! Steps across a seam that no task traced, but that are sure to lie inside the object.
//!
//! Two tasks meet at one voxel of each patch. Without links, a tube that runs along a seam would be two strands
//! that touch only there.

use super::Scene;
use crate::Skeleton;
use crate::graph::Edge;
use crate::nearby::{self, Nearby};

/// Links each of `near_seams` to the nearest one of another piece that lies in its sphere.
pub fn find(scene: &Scene, near_seams: &[u32]) -> Vec<Edge> {
    let part = |vertex: u32| scene.part_of[vertex as usize];
    let radius = |vertex: u32| scene.radii[vertex as usize];
    let follow = |&a: &u32, &b: &u32| part(a) == part(b) && scene.touch(a, b);
    let runs = Nearby::new(scene.points, nearby::runs(near_seams, follow), radius);
    let (mut links, mut others) = (Vec::new(), Vec::new());
    for run in nearby::runs(near_seams, follow) {
        let object = scene.part(run[0]).object;
        let is_other = |other: &&[u32]| part(other[0]) != part(run[0]) && scene.part(other[0]).object == object;
        others.clear();
        others.extend(runs.meeting(nearby::bounds(scene.points, run, |_| 0.0)).filter(is_other).flatten());
        for &vertex in run {
            let gaps = others.iter().map(|&other| (scene.distance(vertex, other), other));
            let inside = gaps.filter(|&(gap, other)| gap < radius(other));
            links.extend(inside.min_by_key(|&(gap, other)| (gap.to_bits(), other)).map(|(_, other)| [other, vertex]));
        }
    }
    links
}

/// Adds a link as a path from voxel to neighbouring voxel.
pub fn draw(skeleton: &mut Skeleton, [mut from, to]: Edge) {
    let [start, end] = [from, to].map(|vertex| skeleton.vertices[vertex as usize]);
    let [first_radius, last_radius] = [from, to].map(|vertex| skeleton.radii[vertex as usize]);
    // No cutout is longer, so only a garbled radius could ask for more.
    let steps = (0..3).map(|axis| start[axis].abs_diff(end[axis])).fold(1, u32::max).min(u16::MAX.into());
    for step in 1..steps {
        let share = step as f32 / steps as f32;
        let at = |axis: usize| (end[axis].wrapping_sub(start[axis]) as f32 * share).round() as i32;
        let vertex = skeleton.vertices.len() as u32;
        skeleton.vertices.push(std::array::from_fn(|axis| start[axis].wrapping_add(at(axis))));
        skeleton.radii.push(first_radius + (last_radius - first_radius) * share);
        skeleton.edges.push([std::mem::replace(&mut from, vertex), vertex]);
    }
    skeleton.edges.push([from, to]);
}
