//! TEASAR once more, on the fused graph in place of voxels: take the farthest tip that the paths so far do not cover,
//! and keep its path. A covered tip retreats along its branch.
//!
//! Tasks had the voxels, so their verdicts stand: a tip that a task traced can be covered only by another piece.

use std::collections::BinaryHeap;

use super::Scene;
use super::cover::Cover;
use super::routes::{self, Routes};
use crate::graph::{Adjacency, Edge, NONE};
use crate::nearby::{self, Nearby};

/// Leaves in `edges` what one task would have traced, and returns the links that are needed as well.
pub fn retrace(scene: &Scene, edges: &mut Vec<Edge>, links: Vec<Edge>) -> Vec<Edge> {
    let first_link = edges.len();
    edges.extend(links);
    let adjacency = Adjacency::new(scene.points.len(), edges);
    let roots = scene.hubs.iter().copied().chain(routes::roots(scene, &adjacency));
    let routes = Routes::new(scene, &adjacency, first_link, roots);
    let vertices: Vec<_> = (0..scene.points.len() as u32).filter(|&at| routes.parents[at as usize] != NONE).collect();
    let mut tracer = Retracer::new(scene, Cover::new(scene, routes), &vertices);

    let parents = &tracer.cover.routes.parents;
    let runs = nearby::runs(&vertices, |&a, &b| parents[b as usize] == a || parents[a as usize] == b);
    let balls = Nearby::new(scene.points, runs, |vertex| tracer.cover.ball(vertex));
    while let Some((kind, _, tip)) = tracer.tips.pop() {
        if tracer.cover.is_kept(tip) {
            continue;
        }
        match tracer.witness(&balls, tip, kind) {
            // It is in the queue once more as an ordinary vertex, or will be.
            Some(_) if kind == Kind::Target => {}
            Some(witness) => tracer.retreat(tip, witness),
            None => tracer.keep(tip, &adjacency, first_link),
        }
    }

    for &vertex in &vertices {
        if tracer.cover.is_root(vertex) && !scene.is_hub(vertex) && scene.target_face(vertex).is_none() {
            tracer.drop_root_if_covered(vertex, &balls, &adjacency);
        }
    }

    let (cover, mut links) = (tracer.cover, Vec::new());
    let Routes { parents, is_linked, .. } = &cover.routes;
    let has_edge = |vertex: u32| {
        let parent = parents[vertex as usize];
        parent != vertex && cover.is_kept(vertex) && cover.is_kept(parent)
    };
    edges.truncate(first_link);
    edges.retain(|edge| parents[edge[0] as usize] == NONE);
    for vertex in vertices.iter().copied().filter(|&vertex| has_edge(vertex)) {
        if is_linked[vertex as usize] { &mut links } else { &mut *edges }.push([parents[vertex as usize], vertex]);
    }
    links
}

/// Why a path might end at a vertex. Later kinds are taken first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// A seam, a cut cycle or a retreat left it a tip.
    Bare,
    /// A task found it uncovered.
    Traced,
    /// It is on an outer face of the job.
    Target,
}

struct Retracer<'a> {
    scene: &'a Scene<'a>,
    cover: Cover<'a>,
    /// For each vertex, its children that have not been given up.
    children: Vec<u32>,
    /// Within a kind, the deepest target or the farthest tip comes first.
    tips: BinaryHeap<(Kind, u32, u32)>,
}

impl<'a> Retracer<'a> {
    fn new(scene: &'a Scene, cover: Cover<'a>, vertices: &[u32]) -> Self {
        let mut children = vec![0; scene.points.len()];
        for &vertex in vertices {
            children[cover.routes.parents[vertex as usize] as usize] += 1;
        }
        let mut tracer = Self { scene, cover, children, tips: BinaryHeap::new() };
        for &vertex in vertices {
            if scene.target_face(vertex).is_some() {
                tracer.tips.push((Kind::Target, scene.radii[vertex as usize].to_bits(), vertex));
            }
            if tracer.children[vertex as usize] == 0 {
                tracer.queue(vertex);
            }
        }
        tracer
    }

    fn queue(&mut self, tip: u32) {
        self.tips.push((self.kind(tip), self.cover.routes.reaches[tip as usize].to_bits(), tip));
    }

    /// A target counts as bare here, since it comes this far only if another has taken its place.
    fn kind(&self, tip: u32) -> Kind {
        let scene = self.scene;
        let is_traced = scene.is_traced_tip[tip as usize] && scene.target_face(tip).is_none();
        if is_traced && !scene.is_on_seam(tip) { Kind::Traced } else { Kind::Bare }
    }

    /// A kept vertex that makes `tip` needless.
    fn witness(&self, balls: &Nearby, tip: u32, kind: Kind) -> Option<u32> {
        let Self { scene, cover, .. } = self;
        let face = scene.target_face(tip).filter(|_| kind == Kind::Target);
        let is_traced = scene.is_traced_tip[tip as usize] && face == scene.target_face(tip);
        let candidates = balls.meeting(nearby::ball(scene.points[tip as usize], 0.0)).flatten().copied();
        let is_heard = |&vertex: &u32| {
            !is_traced
                || scene.part_of[vertex as usize] != scene.part_of[tip as usize]
                // To the task, the seam was a surface, and what lies on it may be the other side's too.
                || scene.touch(vertex, tip) && (scene.is_on_seam(tip) || scene.is_on_seam(vertex))
        };
        candidates.filter(|&vertex| cover.is_kept(vertex)).filter(is_heard).find(|&vertex| match face {
            // One task would have had one target for a patch that a seam cuts in two.
            Some(face) => scene.is_on(face, vertex) && cover.holds(vertex, tip),
            None => cover.takes(vertex, tip),
        })
    }

    /// Gives up `tip`, and what leads to it as long as that is still nearer to the witness.
    fn retreat(&mut self, tip: u32, witness: u32) {
        let (mut vertex, gap) = (tip, self.scene.distance(witness, tip));
        while let Some(bare) = self.detach(vertex) {
            vertex = bare;
            if self.scene.distance(witness, vertex) > gap {
                return self.queue(vertex);
            }
        }
    }

    /// Takes a vertex from its parent, and returns the parent if that leaves it a tip.
    fn detach(&mut self, vertex: u32) -> Option<u32> {
        let parent = self.cover.routes.parents[vertex as usize];
        self.children[parent as usize] -= 1;
        (self.children[parent as usize] == 0 && !self.cover.is_kept(parent)).then_some(parent)
    }

    /// Keeps the route from `tip` until it comes next to what is kept already.
    fn keep(&mut self, tip: u32, adjacency: &Adjacency, first_link: usize) {
        let mut vertex = tip;
        while let parent = self.cover.routes.parents[vertex as usize]
            && !self.cover.is_kept(parent)
        {
            if let Some((edge, kept)) = adjacency.at(vertex).find(|step| self.cover.is_kept(step.1)) {
                if let Some(bare) = self.detach(vertex) {
                    self.queue(bare);
                }
                self.cover.routes.parents[vertex as usize] = kept;
                self.children[kept as usize] += 1;
                self.cover.routes.is_linked[vertex as usize] = edge >= first_link;
                break;
            }
            vertex = parent;
        }
        self.cover.keep_path(tip);
    }

    /// A root is kept before anything could cover it. So this gives up its branch if the finished tree does.
    fn drop_root_if_covered(&mut self, root: u32, balls: &Nearby, adjacency: &Adjacency) {
        let (mut branch, mut end) = (Vec::new(), root);
        // A root counts among its own children.
        while self.children[end as usize] == 1 + u32::from(end == root) {
            let is_child = |&next: &u32| self.cover.is_kept(next) && self.cover.routes.parents[next as usize] == end;
            let Some(child) = adjacency.at(end).map(|step| step.1).find(is_child) else { return };
            branch.push(std::mem::replace(&mut end, child));
        }
        let is_short = |&vertex: &u32| self.scene.distance(vertex, end) < self.cover.ball(end);
        if branch.is_empty() || self.children[end as usize] == 0 || !branch.iter().all(is_short) {
            return;
        }
        branch.iter().for_each(|&vertex| self.cover.set_kept(vertex, false));
        if self.witness(balls, root, self.kind(root)).is_none() {
            branch.iter().for_each(|&vertex| self.cover.set_kept(vertex, true));
        }
    }
}
