//! Removes short end branches, shortest first and one at a time, so that a fork never loses both arms.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::Point;
use crate::graph::{self, Adjacency, Edge};

/// An end branch, as far as it has been followed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Branch {
    /// The bits of a positive float, which sort as it does.
    length: u64,
    tip: u32,
    end: u32,
    last_edge: usize,
}

/// The edges must form a forest.
pub fn remove_ticks(points: &[Point], hubs: &[u32], edges: &mut Vec<Edge>, threshold: f64) {
    let adjacency = Adjacency::new(points.len(), edges);
    let vertices = 0..points.len() as u32;
    let mut degrees: Vec<u32> = vertices.clone().map(|vertex| adjacency.degree(vertex)).collect();
    // A hub counts as a junction, however few branches it has left.
    hubs.iter().for_each(|&hub| degrees[hub as usize] += 2);
    let mut keep = vec![true; edges.len()];
    let tips = vertices.filter(|&vertex| degrees[vertex as usize] == 1);
    let mut branches: BinaryHeap<_> =
        tips.map(|tip| Reverse(Branch { length: 0, tip, end: tip, last_edge: usize::MAX })).collect();
    while let Some(Reverse(mut branch)) = branches.pop() {
        if degrees[branch.end as usize] > 2 {
            let mut vertex = branch.tip;
            while vertex != branch.end {
                let Some((edge, next)) = adjacency.at(vertex).find(|step| keep[step.0]) else { break };
                keep[edge] = false;
                vertex = next;
            }
            degrees[branch.end as usize] -= 1;
            continue;
        }
        // Its end is no junction, or no longer one, so the branch goes on. If it meets a tip, it is all of its tree.
        let mut length = f64::from_bits(branch.length);
        while let Some((edge, next)) = adjacency.at(branch.end).find(|step| keep[step.0] && step.0 != branch.last_edge)
        {
            length += f64::from(graph::length(points, edges[edge]));
            branch = Branch { length: length.to_bits(), tip: branch.tip, end: next, last_edge: edge };
            if length >= threshold {
                break;
            }
            if degrees[next as usize] > 2 {
                branches.push(Reverse(branch));
                break;
            }
        }
    }
    graph::retain_numbered(edges, |edge| keep[edge]);
}
