//! Makes the pieces of a giant label smaller, one by one, so that the whole label fits in memory.

use foldhash::{HashMap, HashSet};

use crate::packed::TaskBox;
use crate::{Piece, Point, Skeleton, graph};

/// From this level on, end branches go too: those of fewer steps than 2 to the power of the level.
const FIRST_LEVEL_WITHOUT_TWIGS: u32 = 3;

impl Piece {
    /// Simplifies the tree. Each level above 0 doubles the tolerance, and the higher ones remove ever longer twigs.
    /// Vertices on seams and targets stay, so pieces still fuse.
    pub(crate) fn coarsen(&mut self, task: Option<TaskBox>, level: u32, resolution: [f32; 3]) {
        let Self { skeleton: tree, marks, .. } = self;
        let targets: Vec<_> = marks.targets.iter().map(|&target| tree.vertices[target as usize]).collect();
        let target_set: HashSet<_> = targets.iter().copied().collect();
        let is_fixed =
            |voxel| task.is_some_and(|it| it.steps_to_seams(voxel).contains(&0)) || target_set.contains(&voxel);
        let traced = if marks.areas.is_empty() { Skeleton::default() } else { tree.clone() };
        tree.put_roots_first(&[0][..tree.vertices.len().min(1)]);
        if !marks.areas.is_empty() {
            marks.areas = tree.inherit(&traced, &marks.areas);
        }
        if level >= FIRST_LEVEL_WITHOUT_TWIGS {
            // For each vertex, the steps to its farthest tip and its child on that way.
            let mut ways: Vec<_> =
                tree.vertices.iter().map(|&at| (if is_fixed(at) { u32::MAX } else { 0 }, 0)).collect();
            for &[parent, child] in tree.edges.iter().rev() {
                ways[parent as usize] = ways[parent as usize].max((ways[child as usize].0.saturating_add(1), child));
            }
            let mut is_kept = vec![true; ways.len()];
            for &[parent, child] in &tree.edges {
                let is_twig = ways[parent as usize].1 != child && ways[child as usize].0 < 1 << level;
                is_kept[child as usize] = is_kept[parent as usize] && !is_twig;
            }
            tree.edges.retain(|edge| is_kept[edge[1] as usize]);
            tree.retain_vertices(&is_kept);
            graph::retain_numbered(&mut marks.areas, |vertex| is_kept[vertex]);
        }
        // One pass makes edges of only so many steps.
        for _ in 0..=level.min(1) {
            let on_seams = (0..).zip(&tree.vertices).filter(|(_, voxel)| is_fixed(**voxel)).map(|(vertex, _)| vertex);
            let fixed: Vec<_> = on_seams.collect();
            let slack = (1 << level) as f32;
            tree.simplify(1.2 * slack, resolution.map(|size| size * slack), &mut marks.areas, &fixed);
        }
        // A copy frees the room that every voxel took.
        (*tree, marks.areas) = (tree.clone(), marks.areas.clone());
        if !targets.is_empty() {
            let numbers: HashMap<_, _> = tree.vertices.iter().zip(0..).collect();
            marks.targets = targets.iter().map(|voxel| numbers[voxel]).collect();
        }
        self.for_soma = self.for_soma.map(|_| 0);
    }
}

/// Cuts the shortest edge of each loop, so that a net of vessels keeps its cable.
pub(crate) fn open_loops(points: &[Point], edges: &mut Vec<graph::Edge>) {
    let mut longest_first: Vec<_> = (0..edges.len()).collect();
    longest_first.sort_by_cached_key(|&edge| std::cmp::Reverse(graph::length(points, edges[edge]).to_bits()));
    let (mut sets, mut is_kept) = (graph::Sets::new(points.len()), vec![false; edges.len()]);
    longest_first.into_iter().for_each(|edge| is_kept[edge] = sets.unite(edges[edge]));
    graph::retain_numbered(edges, |edge| is_kept[edge]);
}
