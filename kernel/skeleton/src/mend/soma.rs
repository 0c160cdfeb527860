//! Gives a soma that faces cut one hub.

use std::cmp::Reverse;

use super::Scene;
use crate::graph::{Edge, NONE};

/// Moves all that lies in a soma to its deepest hub, and returns the hubs that remain, deepest first.
pub fn unite_hubs(scene: &Scene, edges: &mut Vec<Edge>) -> Vec<u32> {
    let mut hubs: Vec<_> = scene.parts.iter().filter_map(|part| part.hub).collect();
    if hubs.is_empty() {
        return hubs;
    }
    hubs.sort_unstable_by_key(|&hub| (Reverse(scene.radii[hub as usize].to_bits()), hub));
    hubs.dedup();
    let mut moved_to = vec![NONE; scene.points.len()];
    for (rank, &hub) in hubs.iter().enumerate() {
        if moved_to[hub as usize] != NONE {
            continue;
        }
        let (object, radius) = (scene.part(hub).object, scene.soma_radius(hub));
        let touches = |&other: &u32| scene.distance(hub, other) < radius + scene.radii[other as usize];
        let other_hubs =
            hubs[rank..].iter().copied().filter(|&other| scene.part(other).object == object).filter(touches);
        // A path to the job's outer face stays, as a spoke.
        let is_inside = |&vertex: &u32| scene.distance(hub, vertex) < radius && scene.target_face(vertex).is_none();
        let parts = scene.parts.iter().filter(|part| part.object == object);
        let inside = parts.flat_map(|part| part.vertices.start as u32..part.vertices.end as u32).filter(is_inside);
        for vertex in other_hubs.chain(inside).chain([hub]) {
            if moved_to[vertex as usize] == NONE {
                moved_to[vertex as usize] = hub;
            }
        }
    }
    edges.retain_mut(|edge| {
        *edge = edge.map(|vertex| if moved_to[vertex as usize] == NONE { vertex } else { moved_to[vertex as usize] });
        edge[0] != edge[1]
    });
    hubs.retain(|&hub| moved_to[hub as usize] == hub);
    hubs
}
