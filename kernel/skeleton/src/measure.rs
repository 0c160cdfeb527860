//! A skeleton's totals.

use serde::{Deserialize, Serialize};

use crate::graph::{self, Sets};
use crate::{Point, Skeleton};

/// What users sort skeletons by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measures {
    /// The length of all edges, in nanometres.
    pub cable_length: f64,
    /// All vertices.
    pub vertices: u32,
    /// Vertices with one edge.
    pub tips: u32,
    /// Vertices with three edges or more.
    pub branch_points: u32,
    /// Connected parts.
    pub trees: u32,
}

impl<P: Copy> Skeleton<P> {
    /// Counts and measures the skeleton. A vertex with no edge is a tree.
    pub fn measure(&self, locate: impl Fn(&P) -> Point) -> Measures {
        measure(&self.points(locate), &self.edges)
    }
}

fn measure(points: &[Point], edges: &[graph::Edge]) -> Measures {
    let mut sets = Sets::new(points.len());
    let degrees = graph::degrees(points.len(), edges);
    let (mut cable_length, mut unions) = (0.0, 0);
    for &edge in edges {
        cable_length += f64::from(graph::length(points, edge));
        unions += u32::from(sets.unite(edge));
    }
    let count = |test: fn(u32) -> bool| degrees.iter().filter(|&&degree| test(degree)).count() as u32;
    let vertices = points.len() as u32;
    let (tips, branch_points) = (count(|degree| degree == 1), count(|degree| degree > 2));
    Measures { cable_length, vertices, tips, branch_points, trees: vertices - unions }
}

impl Skeleton<Point> {
    /// Whether a vertex or an edge lies in the box from `min` to `max`, or on its faces.
    pub fn comes_into(&self, min: [f64; 3], max: [f64; 3]) -> bool {
        let meets = |ends: [Point; 2]| {
            // The part of the edge that lies between each pair of faces, as shares of its length.
            let (mut first, mut last) = (0.0_f64, 1.0_f64);
            for axis in 0..3 {
                let [from, to] = ends.map(|end| f64::from(end[axis]));
                if from.max(to) < min[axis] || from.min(to) > max[axis] {
                    return false;
                } else if from != to {
                    let [a, b] = [min[axis], max[axis]].map(|face| (face - from) / (to - from));
                    (first, last) = (first.max(a.min(b)), last.min(a.max(b)));
                }
            }
            first <= last
        };
        self.edges.iter().any(|edge| meets(edge.map(|end| self.vertices[end as usize])))
            || self.vertices.iter().any(|&vertex| meets([vertex; 2]))
    }
}
