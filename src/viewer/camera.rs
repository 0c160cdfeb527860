//! A view from a little above and to the side, with no perspective.

use std::array::from_fn;

use skeleton::{Point, Skeleton};

/// The picture's right, its down, and the way into it.
const AXES: [Point; 3] = [[0.866, 0.0, 0.5], [0.171, 0.94, -0.296], [-0.47, 0.342, 0.814]];

/// Where some skeletons lie.
pub(crate) struct Camera {
    pub centre: Point,
    /// The diagonal of their box.
    pub diameter: f32,
    /// Their box, as seen.
    pub seen: [Point; 2],
}

impl Camera {
    /// `None` if there is no vertex.
    pub fn framing(skeletons: &[Skeleton<Point>]) -> Option<Self> {
        let points = || skeletons.iter().flat_map(|skeleton| skeleton.vertices.iter().copied());
        let [min, max] = bounds(points())?;
        let diameter = (0..3).map(|axis| (max[axis] - min[axis]).powi(2)).sum::<f32>().sqrt().max(1.0);
        let mut camera = Self { centre: from_fn(|axis| min[axis].midpoint(max[axis])), diameter, seen: [min, max] };
        camera.seen = bounds(points().map(|point| camera.see(point)))?;
        Some(camera)
    }

    /// How far right, down and away a point is.
    pub fn see(&self, point: Point) -> Point {
        AXES.map(|way| (0..3).map(|axis| way[axis] * (point[axis] - self.centre[axis])).sum())
    }
}

fn bounds(points: impl Iterator<Item = Point>) -> Option<[Point; 2]> {
    let boxes = points.filter(|point| point.iter().all(|at| at.is_finite())).map(|point| [point; 2]);
    boxes.reduce(|[min, max], [point, _]| [from_fn(|a| min[a].min(point[a])), from_fn(|a| max[a].max(point[a]))])
}
