//! The steps that follow fusing. Each changes only the edges.

mod cycles;
pub(crate) mod heal;
mod join;
mod ticks;

use crate::graph::{self, Components, Edge};
use crate::{Point, Skeleton};

/// The settings of the clean-up, in nanometres.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CleanUp {
    /// Shorter trees are dropped.
    pub min_cable_length: f64,
    /// Shorter end branches are removed.
    pub tick_threshold: f64,
}

impl<P: Copy> Skeleton<P> {
    /// Drops short trees, breaks cycles, joins trees that touch, and removes ticks, in this order.
    /// Positions and radii must be finite.
    pub fn clean(&mut self, locate: impl Fn(&P) -> Point, settings: &CleanUp) {
        clean(&self.points(locate), &self.radii, &[], &mut self.edges, settings);
        self.drop_loose_vertices();
    }

    /// Joins trees whose nearest vertices are closer than `distance`, and than the sum of their radii if
    /// `within_radii`, nearest first.
    pub fn join_within(&mut self, locate: impl Fn(&P) -> Point, distance: f32, within_radii: bool) {
        let (points, first_new) = (self.points(locate), self.edges.len());
        if within_radii {
            join::join(&points, &self.radii, &Components::new(points.len(), &self.edges), &mut self.edges);
        } else {
            self.edges.extend(heal::shortest_links(&points, &self.edges, &[], distance));
        }
        let joins = self.edges.split_off(first_new);
        self.edges.extend(joins.into_iter().filter(|&edge| graph::length(&points, edge) < distance));
    }
}

/// A tree with one of `hubs` is never too short, and a hub is never the tip of a tick.
pub(crate) fn clean(points: &[Point], radii: &[f32], hubs: &[u32], edges: &mut Vec<Edge>, settings: &CleanUp) {
    let trees = Components::new(points.len(), edges);
    let has_cycles = edges.len() + trees.count > points.len();
    let lengths = cable_of(points, &trees, hubs, edges);
    edges.retain(|edge| lengths[trees.of[edge[0] as usize] as usize] >= settings.min_cable_length);
    if has_cycles {
        cycles::break_cycles(points, edges);
    }
    join::join(points, radii, &trees, edges);
    if settings.tick_threshold > 0.0 {
        ticks::remove_ticks(points, hubs, edges, settings.tick_threshold);
    }
}

/// Each tree's length, which is endless if it has a hub.
fn cable_of(points: &[Point], trees: &Components, hubs: &[u32], edges: &[Edge]) -> Vec<f64> {
    let mut lengths = vec![0.0; trees.count];
    for &edge in edges {
        lengths[trees.of[edge[0] as usize] as usize] += f64::from(graph::length(points, edge));
    }
    hubs.iter().for_each(|&hub| lengths[trees.of[hub as usize] as usize] = f64::INFINITY);
    lengths
}
