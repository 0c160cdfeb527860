//! What the floods from the kept paths would cover, as far as the trees can tell without the voxels.

use super::Scene;
use super::routes::Routes;
use crate::Tracing;
use crate::graph::NONE;

pub struct Cover<'a> {
    scene: &'a Scene<'a>,
    pub routes: Routes,
    /// For each kept vertex, the next along its path. A path's tip and a root have themselves.
    heirs: Vec<u32>,
    /// For each kept vertex, whether it was uncovered when its path was traced. Only those spread a ball.
    spreads: Vec<bool>,
}

impl<'a> Cover<'a> {
    /// Keeps the roots, which cover nothing by themselves.
    pub fn new(scene: &'a Scene, routes: Routes) -> Self {
        let heir = |(&parent, vertex)| if parent == vertex { vertex } else { NONE };
        let heirs = routes.parents.iter().zip(0..).map(heir).collect();
        Self { scene, spreads: vec![false; routes.parents.len()], routes, heirs }
    }

    pub fn is_kept(&self, vertex: u32) -> bool {
        self.heirs[vertex as usize] != NONE
    }

    /// Keeps or gives up one vertex, once no more paths will come.
    pub fn set_kept(&mut self, vertex: u32, is_kept: bool) {
        self.heirs[vertex as usize] = if is_kept { vertex } else { NONE };
    }

    /// Keeps the path from `tip` to what is kept already.
    pub fn keep_path(&mut self, tip: u32) {
        let (mut junction, mut heir) = (tip, tip);
        while !self.is_kept(junction) {
            self.heirs[junction as usize] = heir;
            (junction, heir) = (self.routes.parents[junction as usize], junction);
        }
        let covered = if self.is_root(junction) { 0.0 } else { self.ball(junction) };
        let mut vertex = tip;
        while vertex != junction {
            self.spreads[vertex as usize] |= self.scene.distance(junction, vertex) >= covered;
            vertex = self.routes.parents[vertex as usize];
        }
    }

    /// The radius of a vertex's ball.
    pub fn ball(&self, vertex: u32) -> f32 {
        let Tracing { scale, constant, .. } = self.scene.tracing;
        if self.scene.is_hub(vertex) { 0.0 } else { scale * self.scene.radii[vertex as usize] + constant }
    }

    /// Whether `tip` is on the body of a kept vertex, or that vertex's flood takes all that `tip` covered by
    /// its depth. `constant` is left out of that, since it is the size of detail that the user does not want.
    /// Of each path, only the nearest vertex can take a voxel.
    pub fn takes(&self, vertex: u32, tip: u32) -> bool {
        let (scene, distance) = (self.scene, self.scene.distance(vertex, tip));
        let (parent, heir) = (self.routes.parents[vertex as usize], self.heirs[vertex as usize]);
        let is_nearer = |other| scene.distance(other, tip) < distance;
        let floods = || {
            self.spreads[vertex as usize]
                && distance + scene.tracing.scale * scene.radii[tip as usize] < self.ball(vertex)
                && !(is_nearer(heir) || self.heirs[parent as usize] == vertex && is_nearer(parent))
        };
        !self.is_root(vertex) && (scene.touch(vertex, tip) || floods()) && self.holds(vertex, tip)
    }

    /// Whether `tip` lies in the ball of a kept vertex, with no gap in the object between them. That is certain if
    /// their own spheres touch, or if the tree leads from one to the other within the ball and not through a soma.
    pub fn holds(&self, vertex: u32, tip: u32) -> bool {
        let (scene, ball, distance) = (self.scene, self.ball(vertex), self.scene.distance(vertex, tip));
        if distance >= ball || scene.part(vertex).object != scene.part(tip).object {
            return false;
        }
        if scene.touch(vertex, tip) {
            return true;
        }
        let mut ends = [vertex, tip];
        while ends[0] != ends[1] {
            let farther = usize::from(self.routes.reaches[ends[0] as usize] < self.routes.reaches[ends[1] as usize]);
            let parent = self.routes.parents[ends[farther] as usize];
            if parent == ends[farther] || scene.is_hub(parent) || scene.distance(vertex, parent) >= ball {
                return false;
            }
            ends[farther] = parent;
        }
        true
    }

    pub fn is_root(&self, vertex: u32) -> bool {
        self.routes.parents[vertex as usize] == vertex
    }
}
