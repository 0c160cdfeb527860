//! Finds the vertices near a place, without indexing each one.

use std::ops::Range;

use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, Envelope, RTree};

use crate::Point;
use crate::graph::Walk;

/// Neighbours along a path lie close together, so this many share one entry.
const RUN: usize = 24;

pub type Bounds = AABB<Point>;

/// The box around the balls of some vertices.
pub fn bounds(points: &[Point], vertices: &[u32], reach: impl Fn(u32) -> f32) -> Bounds {
    let mut bounds = Bounds::new_empty();
    for &vertex in vertices {
        bounds.merge(&ball(points[vertex as usize], reach(vertex)));
    }
    bounds
}

/// The box around a ball.
pub fn ball(centre: Point, radius: f32) -> Bounds {
    // The tree cannot sort boxes whose centre is not a number.
    let radius = radius.clamp(0.0, 1e12);
    Bounds::from_bounds(centre.map(|value| value - radius), centre.map(|value| value + radius))
}

/// The balls of a walk's vertices, in runs along its paths.
pub struct Nearby<'a> {
    order: &'a [u32],
    runs: RTree<GeomWithData<Rectangle<Point>, Range<usize>>>,
}

impl<'a> Nearby<'a> {
    pub fn new(points: &[Point], walk: &'a Walk, reach: impl Fn(u32) -> f32) -> Self {
        let mut start = 0;
        let runs = runs(walk).map(|run| {
            start += run.len();
            GeomWithData::new(Rectangle::from_aabb(bounds(points, run, &reach)), start - run.len()..start)
        });
        Self { order: &walk.order, runs: RTree::bulk_load(runs.collect()) }
    }

    /// Every run with a ball that may meet `bounds`.
    pub fn meeting(&self, bounds: Bounds) -> impl Iterator<Item = &'a [u32]> {
        self.runs.locate_in_envelope_intersecting(bounds).map(|run| &self.order[run.data.clone()])
    }
}

/// Short stretches of path, which together hold each vertex of the walk once.
pub fn runs(walk: &Walk) -> impl Iterator<Item = &[u32]> {
    walk.order.chunk_by(|&a, &b| walk.parents[b as usize] == a).flat_map(|path| path.chunks(RUN))
}
