//! Breaks each cycle by dropping its longest strand whole, since cutting one edge would leave two spurs.

use std::ops::Range;

use crate::Point;
use crate::graph::{self, Adjacency, Edge, Sets};

/// A path between two junctions or tips.
struct Strand {
    ends: Edge,
    length: f64,
    /// Its part of the list of walked edges.
    steps: Range<usize>,
}

pub fn break_cycles(points: &[Point], edges: &mut Vec<Edge>) {
    let adjacency = Adjacency::new(points.len(), edges);
    let mut keep = vec![false; edges.len()];
    // Each edge that was walked, with the vertex that it led to.
    let mut steps: Vec<(usize, u32)> = Vec::with_capacity(edges.len());
    let mut strands = Vec::new();
    let vertices = || 0..points.len() as u32;
    // What is left after the junctions and tips is bare rings.
    for start in vertices().filter(|&vertex| adjacency.degree(vertex) != 2).chain(vertices()) {
        for first in adjacency.at(start) {
            let from = steps.len();
            let mut next = Some(first).filter(|step| !keep[step.0]);
            while let Some(step @ (edge, vertex)) = next {
                keep[edge] = true;
                steps.push(step);
                next = adjacency.at(vertex).take_while(|_| adjacency.degree(vertex) == 2).find(|step| !keep[step.0]);
            }
            let mut add = |start, range: Range<usize>| {
                let walked = &steps[range.clone()];
                let length = walked.iter().map(|step| f64::from(graph::length(points, edges[step.0]))).sum();
                strands.extend(walked.last().map(|last| Strand { ends: [start, last.1], length, steps: range }));
            };
            // A loop is two strands, so that the skeleton still reaches its far side.
            let middle = (from + steps.len()) / 2;
            if middle > from && steps[steps.len() - 1].1 == start {
                add(start, from..middle);
                add(steps[middle - 1].1, middle..steps.len());
            } else {
                add(start, from..steps.len());
            }
        }
    }
    strands.sort_by(|a, b| a.length.total_cmp(&b.length));
    let mut sets = Sets::new(points.len());
    for strand in strands.into_iter().filter(|strand| !sets.unite(strand.ends)) {
        for &(edge, _) in &steps[strand.steps] {
            keep[edge] = false;
        }
    }
    graph::retain_numbered(edges, |edge| keep[edge]);
}
