//! The skeleton of one object as it grows.

use cutout::CutoutVoxel;
use foldhash::HashMap;
use skeleton::{Skeleton, VolumeVoxel};

use super::Scene;

pub struct Tree {
    pub skeleton: Skeleton<VolumeVoxel>,
    vertex_at: HashMap<[u16; 3], u32>,
}

impl Tree {
    pub fn new(scene: Scene, root: CutoutVoxel) -> Self {
        let mut tree = Self { skeleton: Skeleton::default(), vertex_at: HashMap::default() };
        tree.add(scene, root);
        tree
    }

    /// The number of the vertex at a voxel that is known to have one.
    pub fn vertex(&self, voxel: CutoutVoxel) -> u32 {
        self.vertex_at[&key(voxel)]
    }

    /// Adds a path that starts on the tree.
    pub fn graft(&mut self, scene: Scene, path: &[CutoutVoxel]) {
        let mut parent = self.vertex(path[0]);
        for &voxel in &path[1..] {
            let vertex = self.add(scene, voxel);
            self.skeleton.edges.push([std::mem::replace(&mut parent, vertex), vertex]);
        }
    }

    fn add(&mut self, scene: Scene, voxel: CutoutVoxel) -> u32 {
        let vertex = self.skeleton.vertices.len() as u32;
        self.skeleton.vertices.push(voxel.map(|at| at as i32));
        self.skeleton.radii.push(scene.depths.squared(voxel).sqrt());
        self.vertex_at.insert(key(voxel), vertex);
        vertex
    }
}

fn key(voxel: CutoutVoxel) -> [u16; 3] {
    voxel.map(|at| at as u16)
}
