//! Removes the twigs that a tube gets where a seam runs along it, and any such twigs of a cell with a soma.
//!
//! A task that covers a tube from somewhere other than its centre line leaves slivers uncovered. Their paths
//! lie on the tube's own body, and do not stick out of it as a branch does.

use super::Scene;
use crate::graph::{self, Adjacency, Edge, Sets};
use crate::nearby::{self, Nearby};

/// A twig's tip lies within this many radii of the tube's centre line.
const MOST_RADII: f32 = 2.0;
/// A tube runs along a seam if it stays within a radius of it for this many radii. One that crosses does for two.
const LEAST_LENGTH: f32 = 3.5;
/// All that way, it has this share of its greatest radius...
const EVEN_WIDTH: f32 = 0.85;
/// ...which is this many voxels or more. Anything else may be a sheet, which has such twigs in one task too.
const LEAST_RADIUS: f32 = 4.0;
/// A tip with less than this share of the radius at a patch's middle lies at the patch's rim.
const RIM_DEPTH: f32 = 0.6;

/// From a tip up to a fork.
struct Twig {
    /// Without the fork.
    vertices: Vec<u32>,
    fork: u32,
}

/// Those of `near_seams` that are on a tube that runs along a seam.
pub fn tubes_along_seams(scene: &Scene, near_seams: &[u32], edges: &[Edge], voxel_side: f32) -> Vec<u32> {
    let mut is_near = vec![false; scene.points.len()];
    near_seams.iter().for_each(|&vertex| is_near[vertex as usize] = true);
    let mut stretches = Sets::new(is_near.len());
    for &edge in edges.iter().filter(|edge| edge.iter().all(|&end| is_near[end as usize])) {
        stretches.unite(edge);
    }
    let mut by_stretch: Vec<_> = near_seams.iter().map(|&vertex| (stretches.find(vertex), vertex)).collect();
    by_stretch.sort_unstable();
    let radius = |&(_, vertex): &(u32, u32)| scene.radii[vertex as usize];
    let is_tube = |stretch: &&[(u32, u32)]| {
        let widest = stretch.iter().map(radius).fold(0.0, f32::max);
        let even: Vec<_> = stretch.iter().filter(|it| radius(it) >= EVEN_WIDTH * widest).map(|it| it.1).collect();
        let bounds = nearby::bounds(scene.points, &even, |_| 0.0);
        widest >= LEAST_RADIUS * voxel_side
            && graph::squared_distance(bounds.lower(), bounds.upper()).sqrt() > LEAST_LENGTH * widest
    };
    by_stretch.chunk_by(|a, b| a.0 == b.0).filter(is_tube).flatten().map(|it| it.1).collect()
}

/// Removes each end branch that lies mostly on the body of other vertices of `tubes`, shallowest first.
pub fn remove(scene: &Scene, tubes: &[u32], edges: &mut Vec<Edge>) {
    let radius = |vertex: u32| scene.radii[vertex as usize];
    let reach = |at| (MOST_RADII * radius(at)).min(scene.tracing.scale * radius(at) + scene.tracing.constant);
    let index = Nearby::new(scene.points, nearby::runs(tubes, |&a, &b| scene.touch(a, b)), reach);
    let around = |vertex: u32| index.meeting(nearby::ball(scene.points[vertex as usize], 0.0)).flatten().copied();
    // Removing a twig may leave another an end branch.
    let mut is_changed = !tubes.is_empty();
    while std::mem::take(&mut is_changed) {
        let adjacency = Adjacency::new(scene.points.len(), edges);
        let mut degrees = graph::degrees(scene.points.len(), edges);
        let is_near = |&tip: &u32| around(tip).any(|other| scene.distance(other, tip) < reach(other));
        let tips: Vec<_> = (0..degrees.len() as u32).filter(|&at| degrees[at as usize] == 1).filter(is_near).collect();
        // A branch also ends at a hub, and where its tube comes up to an outer face and turns back.
        scene.hubs.iter().for_each(|&hub| degrees[hub as usize] += 2);
        for &vertex in tubes.iter().filter(|&&vertex| adjacency.degree(vertex) > 1) {
            let turns_back = |face| adjacency.at(vertex).all(|(_, next)| !scene.is_on(face, next));
            degrees[vertex as usize] += u32::from(scene.outer_face(vertex).is_some_and(turns_back));
        }
        let mut branches: Vec<_> =
            tips.into_iter().filter_map(|tip| Twig::from_tip(tip, &adjacency, &degrees)).collect();
        branches.sort_by_cached_key(|branch| branch.mean_radius(scene).to_bits());
        for Twig { vertices, fork } in branches {
            if degrees[fork as usize] <= 2 {
                continue;
            }
            // While it is judged, the branch counts as gone.
            let before: Vec<_> = vertices.iter().map(|&vertex| std::mem::take(&mut degrees[vertex as usize])).collect();
            let (tip, object) = (vertices[0], scene.part(vertices[0]).object);
            let others = |at| around(at).filter(|&it| degrees[it as usize] > 0 && scene.part(it).object == object);
            let is_apart = |&&vertex: &&u32| !others(vertex).any(|other| scene.touch(other, vertex));
            // A tip on an outer face may be the target of a patch of its own, unless it lies at a wider one's rim.
            let stands_in = |other| {
                let is_at_rim = |face| scene.is_on(face, other) && radius(tip) < RIM_DEPTH * radius(other);
                scene.target_face(tip).is_none_or(is_at_rim)
            };
            if others(tip).any(|other| scene.distance(other, tip) < reach(other) && stands_in(other))
                && vertices.iter().filter(is_apart).nth(vertices.len() / 2).is_none()
            {
                degrees[fork as usize] -= 1;
                is_changed = true;
            } else {
                vertices.iter().zip(before).for_each(|(&vertex, degree)| degrees[vertex as usize] = degree);
            }
        }
        edges.retain(|edge| edge.iter().all(|&end| degrees[end as usize] > 0));
    }
}

impl Twig {
    /// `None` if the tip is a hub, or its tree has no fork.
    fn from_tip(tip: u32, adjacency: &Adjacency, degrees: &[u32]) -> Option<Self> {
        let (mut vertices, mut last_edge, mut vertex) = (Vec::new(), usize::MAX, tip);
        while degrees[vertex as usize] <= 2 {
            vertices.push(vertex);
            (last_edge, vertex) = adjacency.at(vertex).find(|step| step.0 != last_edge)?;
        }
        (vertex != tip).then_some(Self { vertices, fork: vertex })
    }

    fn mean_radius(&self, scene: &Scene) -> f32 {
        self.vertices.iter().map(|&vertex| scene.radii[vertex as usize]).sum::<f32>() / self.vertices.len() as f32
    }
}
