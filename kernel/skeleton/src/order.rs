//! The order of a stored skeleton: tree by tree, each with its root first and parents before children.

use crate::Skeleton;
use crate::graph::{Adjacency, NONE, Walk};

impl<P: Copy> Skeleton<P> {
    /// Walks each tree from the first of `hubs` that it has, or else from its widest tip. Loose vertices are left out.
    pub(crate) fn walk_from_roots(&self, adjacency: &Adjacency, hubs: impl Iterator<Item = u32>) -> Walk {
        let all = || 0..self.vertices.len() as u32;
        let mut tips: Vec<_> = all().filter(|&vertex| adjacency.degree(vertex) == 1).collect();
        tips.sort_by(|&a, &b| self.radii[b as usize].total_cmp(&self.radii[a as usize]));
        Walk::new(adjacency, hubs.chain(tips).chain(all()))
    }

    /// The first of the widest of these vertices, if its radius exceeds `least`.
    pub(crate) fn widest_over(&self, vertices: impl Iterator<Item = u32>, least: f32) -> Option<u32> {
        let radius = |vertex: &u32| self.radii[*vertex as usize];
        vertices.min_by(|a, b| radius(b).total_cmp(&radius(a))).filter(|widest| radius(widest) > least)
    }

    /// Puts the vertices in that order, and drops the loose ones that are not `hubs`. Each edge then leads from a parent
    /// to its child, and any that close a cycle come last.
    pub(crate) fn put_roots_first(&mut self, hubs: &[u32]) {
        let adjacency = Adjacency::new(self.vertices.len(), &self.edges);
        let Walk { mut order, parents } = self.walk_from_roots(&adjacency, hubs.iter().copied());
        order.splice(..0, hubs.iter().copied().filter(|&hub| adjacency.degree(hub) == 0));
        drop(adjacency);
        let mut numbers = vec![NONE; parents.len()];
        order.iter().zip(0..).for_each(|(&vertex, number)| numbers[vertex as usize] = number);

        self.edges.retain(|&[a, b]| parents[a as usize] != b && parents[b as usize] != a);
        let children = order.iter().filter(|&&vertex| ![vertex, NONE].contains(&parents[vertex as usize]));
        let in_trees = children.map(|&child| [parents[child as usize], child]);
        let renumbered = in_trees.chain(self.edges.iter().copied()).map(|edge| edge.map(|end| numbers[end as usize]));
        self.edges = renumbered.map(|[a, b]| [a.min(b), a.max(b)]).collect();
        self.vertices = order.iter().map(|&vertex| self.vertices[vertex as usize]).collect();
        self.radii = order.iter().map(|&vertex| self.radii[vertex as usize]).collect();
    }
}
