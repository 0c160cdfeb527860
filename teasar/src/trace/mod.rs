//! TEASAR on one object: trace a path from the next target to the skeleton, cover around it, and repeat.

mod balls;
mod coarse;
mod cover;
mod fine;
mod penalty;
mod reach;
mod targets;
mod tree;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use skeleton::{Skeleton, Voxel};

use crate::{
    Error, Request,
    block::Block,
    brick,
    depth::Depths,
    graph::{Graph, NodeId},
};

/// The label that is being traced.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub level: Level,
    pub graph: &'a Graph,
    pub depths: Depths<'a>,
    /// A voxel's size.
    pub size: [f32; 3],
}

impl Scene<'_> {
    /// The node of a voxel that is known to be in the label.
    pub fn node_of(&self, voxel: [usize; 3]) -> NodeId {
        self.graph.node_at(voxel).expect("targets and paths lie in the label")
    }

    /// The deepest voxel of some nodes, and its depth.
    pub fn deepest(&self, nodes: impl Iterator<Item = NodeId>) -> ([usize; 3], f32) {
        let node = nodes.max_by_key(|&node| self.graph.nodes[node].peak().to_bits()).expect("an object has a node");
        let voxel = self.graph.voxel(node, 1 << self.graph.nodes[node].deepest());
        (voxel, self.depths.squared(voxel).sqrt())
    }
}

/// What one object's skeleton must have.
pub struct Brief<'a> {
    /// The deepest voxel, and its depth.
    pub deepest: ([usize; 3], f32),
    pub is_soma: bool,
    /// The object was found from the first of these.
    pub border_targets: &'a [[usize; 3]],
}

/// One thread's buffers. Most have an entry for each node of the label.
#[derive(Default)]
pub struct Tracer {
    reach: reach::Reach,
    targets: targets::Targets,
    coarse: coarse::Coarse,
    fine: fine::Fine,
    cover: cover::Cover,
    /// For each node, the voxels at which a path ends.
    goals: Vec<u64>,
    balls: Vec<([usize; 3], NodeId, f32)>,
}

impl Tracer {
    /// Starts on a label.
    pub fn reset(&mut self, scene: Scene) {
        self.reach.reset(scene.graph.nodes.len(), scene.size);
        self.cover.reset(scene);
        self.goals.clear();
        self.goals.resize(scene.graph.nodes.len(), 0);
    }

    /// Turns to the object that holds a node, unless it has been found before.
    pub fn find_object(&mut self, scene: Scene, node: NodeId) -> bool {
        let is_new = !self.reach.has_found(node);
        if is_new {
            self.reach.search(scene.graph, node);
        }
        is_new
    }

    /// The nodes of the current object.
    pub fn object(&self) -> &[u32] {
        &self.reach.order
    }

    /// Traces the current object.
    pub fn trace(&mut self, scene: Scene, request: &Request, brief: &Brief) -> Result<Skeleton<Voxel>, Error> {
        let params = request.params;
        let (root, border_targets) = self.choose_root(scene, brief);
        self.targets.reset(&self.reach);
        let last = self.reach.order[self.reach.order.len() - 1] as NodeId;
        let penalty = penalty::Penalty::new(params, brief.deepest.1, self.reach.bound(last));
        dispatch!(scene.level, simd => self.coarse.reset(simd, scene.graph, &self.reach, penalty));

        let mut tree = tree::Tree::new(scene, root);
        self.goals[scene.node_of(root)] |= 1 << brick::bit_of(root);
        if brief.is_soma {
            let radius = params.soma_scale * brief.deepest.1 + params.soma_const;
            dispatch!(scene.level, simd => self.cover_soma(simd, scene, root, radius));
        }
        let mut border_targets = border_targets.iter().copied();
        for _ in 0..params.max_paths.unwrap_or(u32::MAX) {
            request.check_cancelled()?;
            let Some(target) = border_targets.next().or_else(|| self.farthest_uncovered(scene)) else { break };
            self.coarse.search(scene.graph, scene.node_of(target), &self.goals);
            let route =
                fine::Route { scene, reach: &self.reach, penalty, goals: &self.goals, coarse: &self.coarse.path };
            dispatch!(scene.level, simd => self.fine.search(simd, route, target));
            self.fine.path.reverse();
            tree.graft(scene, &self.fine.path);

            self.balls.clear();
            for &voxel in &self.fine.path {
                let node = scene.node_of(voxel);
                self.goals[node] |= 1 << brick::bit_of(voxel);
                self.balls.push((voxel, node, params.scale * scene.depths.squared(voxel).sqrt() + params.constant));
            }
            dispatch!(scene.level, simd => self.cover.flood(simd, scene, &self.balls));
        }
        Ok(tree.skeleton)
    }

    /// Leaves `reach` measured from the root, and returns the root and the other border targets.
    fn choose_root<'a>(&mut self, scene: Scene, brief: &Brief<'a>) -> ([usize; 3], &'a [[usize; 3]]) {
        let root = match brief.border_targets {
            _ if brief.is_soma => brief.deepest.0,
            [first, others @ ..] => return (*first, others),
            [] => {
                self.targets.reset(&self.reach);
                self.farthest_uncovered(scene).unwrap_or(brief.deepest.0)
            }
        };
        if self.reach.order[0] as NodeId != scene.node_of(root) {
            self.reach.search_again(scene.graph, scene.node_of(root));
        }
        (root, brief.border_targets)
    }

    fn farthest_uncovered(&mut self, scene: Scene) -> Option<[usize; 3]> {
        dispatch!(scene.level, simd => self.targets.farthest(simd, scene.graph, &self.reach, &self.cover.uncovered))
    }

    /// Covers the ball around a soma's root, and lets paths end as they enter it.
    #[simd]
    fn cover_soma<S: Simd>(&mut self, simd: S, scene: Scene, root: [usize; 3], radius: f32) {
        for &node in &self.reach.order {
            let (node, corner) = (node as NodeId, scene.graph.corner(node as NodeId));
            let first = [0, 1, 2].map(|axis| (corner[axis] as f32 - root[axis] as f32) * scene.size[axis]);
            let ball = Block::squared_distances(simd, first, scene.size).below(Block::splat(simd, radius * radius));
            self.goals[node] |= ball & scene.graph.nodes[node].mask;
            self.cover.uncovered[node] &= !self.goals[node];
        }
    }
}
