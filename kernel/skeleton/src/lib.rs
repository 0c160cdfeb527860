//! The skeleton type: fuse, prune, measure and encode. No I/O.

mod clean;
mod directions;
mod fuse;
mod graph;
mod marks;
mod measure;
mod mend;
mod nearby;
pub mod packed;
mod precomputed;
mod swc;

pub use clean::CleanUp;
pub use fuse::Fused;
pub use marks::Marks;
pub use measure::Measures;
pub use mend::Tracing;
use serde::{Deserialize, Serialize};

/// A position in nanometres.
pub type Point = [f32; 3];

/// The id of a segment. 0 is background.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Label(pub u64);

/// A voxel's x, y and z index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Voxel(pub [i32; 3]);

/// A graph whose vertices have a position of type `P` and a radius.
///
/// Methods that need lengths take a function that locates a `P`, so a `P` may carry other attributes along.
#[derive(Clone, Debug, PartialEq)]
pub struct Skeleton<P = Voxel> {
    /// Each vertex's position.
    pub vertices: Vec<P>,
    /// Each vertex's distance to the object's surface, in nanometres.
    pub radii: Vec<f32>,
    /// Pairs of indices into `vertices`.
    pub edges: Vec<[u32; 2]>,
}

impl<P> Default for Skeleton<P> {
    fn default() -> Self {
        Self { vertices: Vec::new(), radii: Vec::new(), edges: Vec::new() }
    }
}

impl<P: Copy> Skeleton<P> {
    /// Removes the vertices that no edge uses. The rest keep their order.
    pub fn drop_loose_vertices(&mut self) {
        let mut numbers = vec![graph::NONE; self.vertices.len()];
        for &vertex in self.edges.as_flattened() {
            numbers[vertex as usize] = 0;
        }
        if !numbers.contains(&graph::NONE) {
            return;
        }
        let mut kept = 0;
        for (old, number) in numbers.iter_mut().enumerate().filter(|(_, number)| **number != graph::NONE) {
            (self.vertices[kept], self.radii[kept]) = (self.vertices[old], self.radii[old]);
            *number = kept as u32;
            kept += 1;
        }
        self.vertices.truncate(kept);
        self.radii.truncate(kept);
        for vertex in self.edges.as_flattened_mut() {
            *vertex = numbers[*vertex as usize];
        }
    }

    fn points(&self, locate: impl Fn(&P) -> Point) -> Vec<Point> {
        self.vertices.iter().map(locate).collect()
    }
}

impl Skeleton {
    /// Locates voxels of this size from the first vertex, where floats are fine enough whatever the offset.
    pub fn locator(&self, resolution: [f32; 3]) -> impl Fn(&Voxel) -> Point + Copy + use<> {
        let origin = self.vertices.first().map_or([0; 3], |voxel| voxel.0);
        move |voxel| std::array::from_fn(|axis| voxel.0[axis].wrapping_sub(origin[axis]) as f32 * resolution[axis])
    }
}

/// The tree of one object in one cutout: one 26-connected piece of a label.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    /// The object's label.
    pub label: Label,
    /// Its voxels, less those on a high seam, which the next task counts.
    pub voxels: u64,
    /// The lowest index of its voxels along each axis.
    pub inclusive_min: Voxel,
    /// The highest index of its voxels along each axis.
    pub inclusive_max: Voxel,
    /// Whether the root is the hub of a soma.
    pub is_soma: bool,
    /// The tree, in the cutout's own voxel indices. Vertex 0 is the root, and edge `i` is `[parent, i + 1]`.
    pub skeleton: Skeleton<Voxel>,
    /// Voxels just outside the label and near a seam, which bound the radii on the seam's other side.
    pub shore: Vec<Voxel>,
}
