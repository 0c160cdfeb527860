//! TEASAR on one object: trace a path from the next target to the skeleton, cover around it, and repeat.

mod balls;
mod coarse;
mod cover;
mod distances;
mod field;
mod fine;
mod penalty;
mod targets;
mod thick;
mod tree;
mod voxel_distances;

use cutout::CutoutVoxel;
use fearless_simd::{Level, dispatch};
use penalty::Penalty;
use skeleton::{Marks, Piece};
use tree::Tree;

use crate::depth::Depths;
use crate::graph::{Graph, NodeId};
use crate::soma::bodies::BALL_RADIUS;
use crate::{Error, Request, brick, noise};

/// The largest object that is measured voxel by voxel, which takes 256 bytes a node.
const MOST_REFINED_NODES: usize = 1 << 15;

/// Up to this size one branch more or less is much of a skeleton, so covering takes no shortcut.
const SMALL_OBJECT_NODES: usize = 1 << 9;

/// A patch on a seam is narrow if it is less wide than this share of its object's widest.
const NARROW: f32 = 0.25;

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
    pub fn node_of(&self, voxel: CutoutVoxel) -> NodeId {
        self.graph.node_at(voxel).expect("targets and paths lie in the label")
    }

    /// The deepest voxel of some nodes, and its depth.
    pub fn deepest(&self, nodes: impl Iterator<Item = NodeId>) -> ([usize; 3], f32) {
        let node = nodes.max_by_key(|&node| self.graph.nodes[node].peak().to_bits()).expect("an object has a node");
        let voxel = self.graph.voxel(node, 1 << self.graph.nodes[node].deepest());
        (voxel, self.depths.squared(voxel).sqrt())
    }
}

/// Why a voxel gets a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    /// It is a border target on an outer face.
    Border,
    /// It is a border target where tasks meet, so no limit on paths drops it.
    Seam,
    /// It was asked for, before or after the farthest voxels.
    Before,
    After,
}

/// A voxel to trace a path from.
#[derive(Clone, Copy)]
pub struct Target {
    pub voxel: CutoutVoxel,
    pub reason: Reason,
    /// A border target's depth within its face, or else 0.
    pub width: f32,
}

impl Target {
    pub fn is_on_border(&self) -> bool {
        matches!(self.reason, Reason::Border | Reason::Seam)
    }
}

/// What one object's skeleton must have.
pub struct ObjectToTrace<'a> {
    /// The deepest voxel, and its depth.
    pub deepest: ([usize; 3], f32),
    /// Border targets come first, from the widest down. The object was found from the first of those.
    pub targets: &'a [Target],
}

/// An object's skeleton while it is traced.
struct Growth {
    tree: Tree,
    penalty: Penalty,
    paths_left: u32,
    /// The least radius of a ball, once the object has proved to be noise.
    least_ball: Option<f32>,
    /// How far a ball may reach beyond its vertex's depth.
    most_beyond: f32,
}

impl Growth {
    fn into_piece(self, object: &ObjectToTrace) -> Piece {
        let asked_for = object.targets.iter().filter(|target| !target.is_on_border());
        let targets = asked_for.map(|target| self.tree.vertex(target.voxel)).collect();
        Piece { skeleton: self.tree.skeleton, marks: Marks { targets, areas: Vec::new() }, ..Piece::default() }
    }
}

/// One thread's buffers. Most have an entry for each node of the label.
#[derive(Default)]
pub struct Tracer {
    from_root: distances::RootDistances,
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
        self.from_root.reset(scene.graph.nodes.len(), scene.size);
        self.cover.reset(scene);
        self.goals.clear();
        self.goals.resize(scene.graph.nodes.len(), 0);
    }

    /// Whether a node is in an object that has been found.
    pub fn has_found(&self, node: NodeId) -> bool {
        self.from_root.has_found(node)
    }

    /// Turns to the object that holds a node, unless it has been found before.
    pub fn find_object(&mut self, scene: Scene, node: NodeId) -> bool {
        let is_new = !self.from_root.has_found(node);
        if is_new {
            self.from_root.search(scene.graph, node);
        }
        is_new
    }

    /// The nodes of the current object.
    pub fn object(&self) -> &[u32] {
        &self.from_root.order
    }

    /// Traces the current object. The piece gets its tree, and the notes on that.
    pub fn trace(&mut self, scene: Scene, request: &Request, object: &ObjectToTrace) -> Result<Piece, Error> {
        let (root, targets) = self.choose_root(scene, object);
        let penalty = Penalty::new(request.params, object.deepest.1, self.from_root.farthest());
        dispatch!(scene.level, simd => self.coarse.reset(simd, scene.graph, &self.from_root, penalty));
        if !request.fix_branching {
            self.coarse.search_all(scene.graph, scene.node_of(root));
        }
        let mut growth = self.start(scene, request, root, penalty);

        // One task would have no target on a narrow patch of a seam, so its path must not cover the true tips.
        let narrow = NARROW * object.targets.first().map_or(0.0, |widest| widest.width);
        let is_late =
            |target: &&Target| target.reason == Reason::After || target.reason == Reason::Seam && target.width < narrow;
        let tip = self.tip_beyond_seams(scene, object);
        for target in targets.iter().filter(|target| !is_late(target)) {
            if target.reason != Reason::Border || growth.paths_left > 0 {
                self.add_path(scene, request, &mut growth, target.voxel)?;
            }
        }
        let is_covered = |&tip: &CutoutVoxel| self.cover.uncovered[scene.node_of(tip)] >> brick::bit_of(tip) & 1 == 0;
        let covered_tip = tip.filter(is_covered);
        if growth.paths_left > 0 && self.needs_exact_tips() {
            self.from_root.refine(scene, root);
        }
        self.add_farthest_paths(scene, request, &mut growth)?;
        request.count_noisy(growth.least_ball.is_some().into());
        let late = targets.iter().filter(is_late).map(|target| target.voxel);
        for target in covered_tip.filter(|_| growth.paths_left > 0).into_iter().chain(late) {
            self.add_path(scene, request, &mut growth, target)?;
        }

        Ok(growth.into_piece(object))
    }

    /// Traces the object that was last traced once more, from the same root, for the case that it has a soma.
    ///
    /// A soma's balls would swallow whole neurites, and leave slivers at their edge that each get a path. So here its
    /// thick part is covered from the start, and no ball reaches far beyond its vertex's depth.
    pub fn trace_for_soma(
        &mut self,
        scene: Scene,
        request: &Request,
        object: &ObjectToTrace,
        root: CutoutVoxel,
    ) -> Result<Piece, Error> {
        let (params, nodes) = (request.params, &self.from_root.order);
        let least = params.soma_detect.max(BALL_RADIUS * object.deepest.1);
        let most_beyond = params.soma_reach();
        nodes.iter().for_each(|&node| self.goals[node as NodeId] = 0);
        self.cover.undo(scene, nodes);
        let mut rim =
            dispatch!(scene.level, simd => thick::cover(simd, scene, nodes, least, most_beyond, &mut self.cover));

        let penalty = Penalty::new(params, object.deepest.1, self.from_root.farthest());
        let mut growth = Growth { most_beyond, ..self.start(scene, request, root, penalty) };
        for target in object.targets.iter().filter(|target| target.voxel != root) {
            if target.reason != Reason::Border || growth.paths_left > 0 {
                self.add_path(scene, request, &mut growth, target.voxel)?;
            }
        }
        let (firm, paths_left, mut seen) = (growth.tree.skeleton.vertices.len(), growth.paths_left, 0);
        // The thick part is covered, but it may be a trunk that needs a path, and the tree must lead into the soma.
        loop {
            let tree = &growth.tree.skeleton;
            thick::drop_near_paths(
                &mut rim,
                tree,
                std::mem::replace(&mut seen, tree.vertices.len()),
                least,
                scene.size,
            );
            let Some(farthest) = rim.pop() else { break };
            self.add_path(scene, request, &mut growth, farthest)?;
        }
        growth.paths_left = paths_left;
        self.add_farthest_paths(scene, request, &mut growth)?;
        let for_soma = Some((growth.tree.skeleton.vertices.len() - firm) as u32);
        Ok(Piece { for_soma, ..growth.into_piece(object) })
    }

    /// The far end of an object that comes in through several patches of seams, and ends in this task. One task would
    /// have traced it, but here the paths between those patches may cover it.
    fn tip_beyond_seams(&mut self, scene: Scene, object: &ObjectToTrace) -> Option<CutoutVoxel> {
        let on_border = || object.targets.iter().filter(|target| target.is_on_border());
        let to_seams =
            on_border().map(|target| self.from_root.of_node(scene.node_of(target.voxel))).fold(0.0, f32::max);
        let ends_here = on_border().count() > 1
            && on_border().all(|target| target.reason == Reason::Seam)
            && self.from_root.farthest() > to_seams + object.deepest.1;
        ends_here.then(|| self.targets.reset(&self.from_root))?;
        self.farthest_uncovered(scene)
    }

    /// A tree that is only its root.
    fn start(&mut self, scene: Scene, request: &Request, root: CutoutVoxel, penalty: Penalty) -> Growth {
        self.goals[scene.node_of(root)] |= 1 << brick::bit_of(root);
        let paths_left = request.params.max_paths.unwrap_or(u32::MAX);
        Growth { tree: Tree::new(scene, root), penalty, paths_left, least_ball: None, most_beyond: f32::INFINITY }
    }

    /// Traces from the farthest uncovered voxel, again and again.
    fn add_farthest_paths(&mut self, scene: Scene, request: &Request, growth: &mut Growth) -> Result<(), Error> {
        self.targets.reset(&self.from_root);
        for paths in 0..growth.paths_left as usize {
            let Some(target) = self.farthest_uncovered(scene) else { break };
            if request.noisy_objects.is_some() && growth.least_ball.is_none() {
                growth.least_ball = noise::least_ball(paths, self.targets.passed(&self.from_root), scene.size);
            }
            self.add_path(scene, request, growth, target)?;
        }
        Ok(())
    }

    /// Traces from a target to the skeleton, and covers around the path.
    fn add_path(
        &mut self,
        scene: Scene,
        request: &Request,
        growth: &mut Growth,
        target: CutoutVoxel,
    ) -> Result<(), Error> {
        request.check_cancelled()?;
        growth.paths_left = growth.paths_left.saturating_sub(1);
        if request.fix_branching {
            self.coarse.search(scene.graph, scene.node_of(target), &self.goals);
        } else {
            self.coarse.head_for_start(scene.graph, scene.node_of(target), &self.goals);
        }
        let (from_root, goals, coarse) = (&self.from_root, &self.goals, &self.coarse.path);
        let route = fine::Route { scene, from_root, penalty: growth.penalty, goals, coarse };
        dispatch!(scene.level, simd => self.fine.search(simd, route, target));
        growth.tree.graft(scene, &self.fine.path);

        self.balls.clear();
        for &voxel in &self.fine.path {
            let (node, depth) = (scene.node_of(voxel), scene.depths.squared(voxel).sqrt());
            self.goals[node] |= 1 << brick::bit_of(voxel);
            let radius = (request.params.scale * depth + request.params.constant).min(depth + growth.most_beyond);
            self.balls.push((voxel, node, growth.least_ball.map_or(radius, |least| least.max(radius))));
        }
        let is_exact = self.from_root.is_refined || self.from_root.order.len() <= SMALL_OBJECT_NODES;
        dispatch!(scene.level, simd => self.cover.flood(simd, scene, &self.balls, is_exact));
        Ok(())
    }

    /// Whether much is left for the farthest voxels to decide, as in sheets and small objects. Only there does it pay
    /// to measure voxel by voxel, which doubles the object's time.
    fn needs_exact_tips(&self) -> bool {
        let nodes = &self.from_root.order;
        let uncovered = nodes.iter().filter(|&&node| self.cover.uncovered[node as NodeId] != 0).count();
        nodes.len() <= MOST_REFINED_NODES && uncovered * 8 > nodes.len()
    }

    /// Leaves `from_root` measured from the root, and returns the root and the other targets.
    fn choose_root<'a>(&mut self, scene: Scene, object: &ObjectToTrace<'a>) -> ([usize; 3], &'a [Target]) {
        let root = match object.targets {
            [first, others @ ..] if first.is_on_border() => return (first.voxel, others),
            _ => {
                if self.needs_exact_tips() {
                    let first = self.from_root.order[0] as NodeId;
                    self.from_root.refine(scene, scene.graph.voxel(first, scene.graph.nodes[first].mask));
                }
                self.targets.reset(&self.from_root);
                self.farthest_uncovered(scene).unwrap_or(object.deepest.0)
            }
        };
        if self.from_root.is_refined || self.from_root.order[0] as NodeId != scene.node_of(root) {
            self.from_root.search_again(scene.graph, scene.node_of(root));
        }
        (root, object.targets)
    }

    fn farthest_uncovered(&mut self, scene: Scene) -> Option<CutoutVoxel> {
        dispatch!(scene.level, simd => self.targets.farthest(simd, scene.graph, &self.from_root, &self.cover.uncovered))
    }
}
