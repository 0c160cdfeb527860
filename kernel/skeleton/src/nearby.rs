//! Finds the vertices near a place, without indexing each one.

use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, Envelope, RTree};

use crate::Point;

/// Neighbours along a path lie close together, so this many share one entry.
const RUN: usize = 24;

pub type Corners = AABB<Point>;

/// The box around the balls of some vertices.
pub fn bounds(points: &[Point], vertices: &[u32], reach: impl Fn(u32) -> f32) -> Corners {
    let mut bounds = Corners::new_empty();
    for &vertex in vertices {
        bounds.merge(&ball(points[vertex as usize], reach(vertex)));
    }
    bounds
}

/// The box around a ball.
pub fn ball(centre: Point, radius: f32) -> Corners {
    // The tree cannot sort boxes whose centre is not a number.
    let radius = radius.clamp(0.0, 1e12);
    Corners::from_bounds(centre.map(|value| value - radius), centre.map(|value| value + radius))
}

/// The balls of some vertices.
pub struct Nearby<'a>(RTree<GeomWithData<Rectangle<Point>, &'a [u32]>>);

impl<'a> Nearby<'a> {
    pub fn new(points: &[Point], runs: impl Iterator<Item = &'a [u32]>, reach: impl Fn(u32) -> f32) -> Self {
        let entry = |run| GeomWithData::new(Rectangle::from_aabb(bounds(points, run, &reach)), run);
        Self(RTree::bulk_load(runs.map(entry).collect()))
    }

    /// Every run with a ball that may meet `bounds`.
    pub fn meeting(&self, bounds: Corners) -> impl Iterator<Item = &'a [u32]> {
        self.0.locate_in_envelope_intersecting(bounds).map(|run| run.data)
    }
}

/// Cuts a list into short runs in which each vertex follows the one before it.
pub fn runs(vertices: &[u32], follow: impl FnMut(&u32, &u32) -> bool) -> impl Iterator<Item = &[u32]> {
    vertices.chunk_by(follow).flat_map(|path| path.chunks(RUN))
}
