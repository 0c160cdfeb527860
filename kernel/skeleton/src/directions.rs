//! Which way a skeleton runs at each vertex.

use crate::graph::{self, Adjacency, NONE, Walk};
use crate::{Point, Skeleton};

impl<P: Copy> Skeleton<P> {
    /// For each vertex, a vector of any length from the mean of its `window` of vertices before it to the mean of those
    /// after it. At a fork it follows the longer branch. A loose vertex gets the z axis.
    pub fn directions(&self, locate: impl Fn(&P) -> Point, window: impl Fn(usize) -> usize) -> Vec<Point> {
        directions(&self.points(locate), &self.edges, window)
    }
}

fn directions(points: &[Point], edges: &[graph::Edge], window: impl Fn(usize) -> usize) -> Vec<Point> {
    let adjacency = Adjacency::new(points.len(), edges);
    let vertices = || 0..points.len() as u32;
    let tips = vertices().filter(|&vertex| adjacency.degree(vertex) == 1);
    let Walk { order, parents } = Walk::new(&adjacency, tips.chain(vertices()));
    let (mut heights, mut heirs) = (vec![0; points.len()], vec![NONE; points.len()]);
    for &vertex in order.iter().rev().filter(|&&vertex| parents[vertex as usize] != vertex) {
        let (parent, height) = (parents[vertex as usize] as usize, heights[vertex as usize] + 1);
        if height > heights[parent] {
            (heights[parent], heirs[parent]) = (height, vertex);
        }
    }
    let direction = |vertex: u32| {
        let (mut ends, mut sum) = ([vertex; 2], [0.0; 3]);
        for _ in 0..window(vertex as usize).clamp(1, points.len()) {
            for (end, steps) in ends.iter_mut().zip([&parents, &heirs]) {
                *end = Some(steps[*end as usize]).filter(|&next| next != NONE).unwrap_or(*end);
            }
            (0..3).for_each(|axis| sum[axis] += points[ends[1] as usize][axis] - points[ends[0] as usize][axis]);
        }
        if sum == [0.0; 3] { [0.0, 0.0, 1.0] } else { sum }
    };
    vertices().map(direction).collect()
}
