//! What a forge may note beside a tree, and how that outlasts the clean-up.

use std::collections::VecDeque;

use foldhash::HashMap;

use crate::graph::{Adjacency, NONE};
use crate::{Skeleton, VolumeVoxel};

/// Notes on the vertices of one skeleton.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Marks {
    /// Each vertex's cross-sectional area, or nothing.
    pub areas: Vec<f32>,
    /// The vertices that the skeleton must keep, once for each of the user's points.
    pub targets: Vec<u32>,
}

impl Marks {
    /// Whether nothing is noted.
    pub fn is_empty(&self) -> bool {
        self.areas.is_empty() && self.targets.is_empty()
    }

    /// Whether these could be the notes on `count` vertices.
    pub(crate) fn fit(&self, count: usize) -> bool {
        [0, count].contains(&self.areas.len()) && self.targets.iter().all(|&target| (target as usize) < count)
    }
}

impl Skeleton {
    /// Puts back the paths of `traced` that lead from this skeleton to its `targets`, and counts the targets that it
    /// then has. Those of a tree that is gone altogether stay gone.
    pub(crate) fn restore_targets(&mut self, traced: &Self, targets: &[u32]) -> u64 {
        if targets.is_empty() {
            return 0;
        }
        let mut numbers: HashMap<VolumeVoxel, u32> = self.vertices.iter().copied().zip(0..).collect();
        let is_kept = |vertex: u32| numbers.contains_key(&traced.vertices[vertex as usize]);
        let ways_back = towards(traced, is_kept);
        // Fusing leaves all the edges of twins to one of them.
        let lost = (0..traced.vertices.len()).filter(|&vertex| ways_back[vertex] != NONE);
        let lost: HashMap<VolumeVoxel, usize> = lost.map(|vertex| (traced.vertices[vertex], vertex)).collect();
        let mut reached = 0;
        for &target in targets {
            let voxel = traced.vertices[target as usize];
            let mut path = Vec::new();
            let mut next = lost.get(&voxel).copied();
            while let Some(vertex) = next.filter(|&vertex| !numbers.contains_key(&traced.vertices[vertex])) {
                path.push(vertex);
                next = Some(ways_back[vertex] as usize);
            }
            let mut parent = next.map_or(NONE, |vertex| numbers[&traced.vertices[vertex]]);
            for vertex in path.into_iter().rev() {
                let number = self.vertices.len() as u32;
                numbers.insert(traced.vertices[vertex], number);
                self.vertices.push(traced.vertices[vertex]);
                self.radii.push(traced.radii[vertex]);
                self.edges.push([std::mem::replace(&mut parent, number), number]);
            }
            reached += u64::from(numbers.contains_key(&voxel));
        }
        reached
    }

    /// Each vertex's value in `traced`. A vertex that was added since takes that of the nearest one along the edges.
    pub(crate) fn inherit(&self, traced: &Self, values: &[f32]) -> Vec<f32> {
        let known: HashMap<VolumeVoxel, f32> = traced.vertices.iter().copied().zip(values.iter().copied()).collect();
        let found: Vec<_> = self.vertices.iter().map(|voxel| known.get(voxel).copied()).collect();
        let ways = towards(self, |vertex| found[vertex as usize].is_some());
        let nearest = |vertex: usize| {
            let way = std::iter::successors(Some(vertex), |&at| (ways[at] != NONE).then_some(ways[at] as usize));
            way.filter_map(|at| found[at]).next().unwrap_or(0.0)
        };
        (0..found.len()).map(nearest).collect()
    }
}

/// For each vertex that is no goal, its next step to the goal that is the fewest edges away.
fn towards(skeleton: &Skeleton, is_goal: impl Fn(u32) -> bool) -> Vec<u32> {
    let count = skeleton.vertices.len();
    let mut is_seen: Vec<_> = (0..count as u32).map(is_goal).collect();
    let mut steps = vec![NONE; count];
    if !is_seen.contains(&false) {
        return steps;
    }
    let adjacency = Adjacency::new(count, &skeleton.edges);
    let mut queue: VecDeque<_> = (0..count as u32).filter(|&vertex| is_seen[vertex as usize]).collect();
    while let Some(vertex) = queue.pop_front() {
        for (_, next) in adjacency.at(vertex) {
            if !std::mem::replace(&mut is_seen[next as usize], true) {
                steps[next as usize] = vertex;
                queue.push_back(next);
            }
        }
    }
    steps
}
