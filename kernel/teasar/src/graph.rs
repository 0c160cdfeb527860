//! One label as a graph. A node is one connected piece of the label in one brick, and an edge joins two that touch.

use cutout::CutoutVoxel;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use prefetch_index::prefetch_index;

use crate::Error;
use crate::brick::{self, Grid, HERE};
use crate::nodes::{Node, Share};

/// An index into [`Graph::nodes`]. Node 0 is empty, and stands for none.
pub type NodeId = usize;

const MAX_NODES: usize = 1 << 27;
/// Set in an entry of `first_node` if the nodes after that one share its brick.
const SHARED: u32 = 1 << 31;

/// A neighbouring node, and the direction of its brick.
#[derive(Clone, Copy)]
pub struct Edge(u32);

impl Edge {
    #[inline(always)]
    fn new(node: u32, direction: usize) -> Self {
        Self(node << 5 | direction as u32)
    }

    #[inline(always)]
    pub fn node(self) -> NodeId {
        (self.0 >> 5) as usize
    }

    #[inline(always)]
    pub fn direction(self) -> usize {
        (self.0 & 31) as usize
    }
}

#[derive(Default)]
pub struct Graph {
    pub grid: Grid,
    pub nodes: Vec<Node>,
    /// The first voxel of each node's brick.
    corners: Vec<[u16; 3]>,
    /// For each cell of the grid, its first node.
    first_node: Vec<u32>,
    edge_starts: Vec<u32>,
    /// May be longer than its contents, so that edges are written without a branch.
    edges: Vec<Edge>,
}

impl Graph {
    /// Replaces the graph with that of one label.
    #[simd]
    pub fn build<S: Simd>(&mut self, _simd: S, grid: Grid, shares: &[Share]) -> Result<(), Error> {
        self.nodes.drain(..).for_each(|node| self.first_node[node.cell as usize] = 0);
        grid.fit(&mut self.first_node);
        self.grid = grid;
        self.nodes.push(Node::default());
        if shares.iter().map(|share| share.1.len()).sum::<usize>() >= MAX_NODES {
            return Err(Error::TooIntricate);
        }
        shares.iter().for_each(|share| self.nodes.extend_from_slice(share.1));
        self.corners.clear();
        self.corners.push([0; 3]);
        for (number, node) in self.nodes.iter().enumerate().skip(1) {
            self.corners.push(grid.corner(node.cell).map(|at| at as u16));
            let first = &mut self.first_node[node.cell as usize];
            *first = if *first == 0 { number as u32 } else { *first | SHARED };
        }
        self.link();
        Ok(())
    }

    #[inline(always)]
    fn link(&mut self) {
        // A brick has room for eight pieces that do not touch.
        const MOST: usize = 256;
        let Self { grid, nodes, first_node, edge_starts, edges, .. } = self;
        edge_starts.clear();
        edge_starts.extend([0, 0]);
        let mut total = 0;
        for node in &nodes[1..] {
            if edges.len() < total + MOST {
                edges.resize(total + 64 * MOST, Edge(0));
            }
            let found = &mut edges[total..total + MOST];
            let mut count = 0;
            let contacts = brick::contacts(node.mask);
            let around = grid.around(first_node, node.cell);
            let mut flags = 0;
            for half in [0..HERE, HERE + 1..27] {
                for direction in half {
                    let other = around[direction] & !SHARED;
                    found[count] = Edge::new(other, direction);
                    count += usize::from(nodes[other as usize].mask & contacts[direction] != 0);
                    flags |= around[direction];
                }
            }
            if flags & SHARED != 0 {
                for direction in (0..27).filter(|&direction| around[direction] & SHARED != 0 && direction != HERE) {
                    for other in sharing(nodes, around[direction]).skip(1) {
                        found[count % MOST] = Edge::new(other as u32, direction);
                        count += usize::from(nodes[other].mask & contacts[direction] != 0);
                    }
                }
            }
            total += count;
            edge_starts.push(total as u32);
        }
    }

    #[inline(always)]
    pub fn edges(&self, node: NodeId) -> &[Edge] {
        &self.edges[self.edge_starts[node] as usize..self.edge_starts[node + 1] as usize]
    }

    /// Starts to bring a node's edges into the cache.
    #[inline(always)]
    pub fn prefetch_edges(&self, node: NodeId) {
        let first = self.edge_starts[node] as usize;
        prefetch_index(&self.edges, first);
        prefetch_index(&self.edges, first + 16);
    }

    /// The first voxel of a node's brick.
    #[inline(always)]
    pub fn corner(&self, node: NodeId) -> [usize; 3] {
        self.corners[node].map(usize::from)
    }

    /// One of the voxels of `mask` in a node's brick.
    #[inline(always)]
    pub fn voxel(&self, node: NodeId, mask: u64) -> [usize; 3] {
        brick::voxel(self.corner(node), mask)
    }

    /// The node that holds a voxel, if the label does.
    #[inline(always)]
    pub fn node_at(&self, voxel: CutoutVoxel) -> Option<NodeId> {
        let first = self.first_node[self.grid.cell(voxel) as usize];
        sharing(&self.nodes, first).find(|&node| self.nodes[node].mask >> brick::bit_of(voxel) & 1 == 1)
    }
}

/// The nodes of the brick with this entry in `first_node`.
#[inline(always)]
fn sharing(nodes: &[Node], first: u32) -> impl Iterator<Item = NodeId> {
    let first = (first & !SHARED) as usize;
    (first..nodes.len()).take_while(move |&node| nodes[node].cell == nodes[first].cell)
}
