//! The skeleton type: fuse, prune, measure and encode. No I/O.

mod box_tree;
mod clean;
mod directions;
mod finish;
mod fuse;
mod giants;
mod graph;
mod marks;
mod measure;
mod nearby;
mod order;
pub mod packed;
mod precomputed;
mod rooted;
mod seams;
mod simplify;
mod soma;
mod soma_points;
mod swc;

pub use clean::CleanUp;
pub use cutout::VolumeVoxel;
pub use finish::{Finished, Finishing, ROOT_RADIUS};
pub use fuse::{Fused, Pieces};
pub use marks::Marks;
pub use measure::Measures;
pub use rooted::{Node, Place, Rooted, Roots};
use serde::{Deserialize, Serialize};
pub use soma::{Mask, Soma};
pub use soma_points::SomaPoints;

/// A position in nanometres.
pub type Point = [f32; 3];

/// The id of a segment. 0 is background.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Label(pub u64);

impl Label {
    /// The first ten of these, for a message.
    pub fn name_some(labels: &[Self]) -> String {
        let names: Vec<_> = labels.iter().take(10).map(|label| label.0.to_string()).collect();
        let more = if labels.len() > 10 { format!(" and {} more", labels.len() - 10) } else { String::new() };
        format!("label {}{more}", names.join(", "))
    }
}

/// The forge's settings that the merge needs, to give what one task would have traced.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tracing {
    /// A path covers a ball of radius `scale` × depth + `constant` around each vertex.
    pub scale: f32,
    /// See [`Self::scale`].
    pub constant: f32,
    /// A branch of a soma is a neurite if it gets this far from the body.
    pub soma_margin: f32,
    /// An object of at most this many voxels, over all tasks, is dust.
    pub dust_threshold: u64,
}

/// A graph whose vertices have a position of type `P` and a radius.
///
/// Methods that need lengths take a function that locates a `P`, so a `P` may carry other attributes along.
#[derive(Clone, Debug, PartialEq)]
pub struct Skeleton<P = VolumeVoxel> {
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
    /// Adds another graph, which stays apart from this one.
    pub fn append(&mut self, other: &Self) {
        let first = self.vertices.len() as u32;
        self.vertices.extend(&other.vertices);
        self.radii.extend(&other.radii);
        self.edges.extend(other.edges.iter().map(|edge| edge.map(|end| end + first)));
    }

    /// Moves each vertex's edges to the vertex that `firsts` has for it, and drops loops and repeated edges.
    pub fn fuse_vertices(&mut self, firsts: &[u32]) {
        graph::move_edges(&mut self.edges, firsts);
    }

    /// Removes the vertices that no edge uses. The rest keep their order.
    pub fn drop_loose_vertices(&mut self) {
        let mut is_used = vec![false; self.vertices.len()];
        self.edges.as_flattened().iter().for_each(|&vertex| is_used[vertex as usize] = true);
        self.retain_vertices(&is_used);
    }

    /// No edge may use a vertex that goes.
    fn retain_vertices(&mut self, is_kept: &[bool]) {
        let number = |count: &mut u32, &is_kept| Some(std::mem::replace(count, *count + u32::from(is_kept)));
        let numbers: Vec<u32> = is_kept.iter().scan(0, number).collect();
        graph::retain_numbered(&mut self.vertices, |vertex| is_kept[vertex]);
        graph::retain_numbered(&mut self.radii, |vertex| is_kept[vertex]);
        self.edges.as_flattened_mut().iter_mut().for_each(|vertex| *vertex = numbers[*vertex as usize]);
    }

    fn points(&self, locate: impl Fn(&P) -> Point) -> Vec<Point> {
        self.vertices.iter().map(locate).collect()
    }
}

impl Skeleton {
    /// Locates voxels of this size from the first vertex, where floats are fine enough whatever the offset.
    pub fn locator(&self, resolution: [f32; 3]) -> impl Fn(&VolumeVoxel) -> Point + Copy + use<> {
        locator(self.vertices.first().copied(), resolution)
    }
}

/// Gives the position in nanometres of a voxel of this size, as seen from `origin`.
fn locator(origin: Option<VolumeVoxel>, resolution: [f32; 3]) -> impl Fn(&VolumeVoxel) -> Point + Copy {
    let origin = origin.unwrap_or_default();
    move |voxel| std::array::from_fn(|axis| voxel[axis].wrapping_sub(origin[axis]) as f32 * resolution[axis])
}

/// The tree of one object in one cutout: one 26-connected piece of a label.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Piece {
    /// The object's label.
    pub label: Label,
    /// Its voxels, less those on a high seam, which the next task counts.
    pub voxels: u64,
    /// Whether any of them lies on a seam.
    pub is_on_seam: bool,
    /// The tree, in the cutout's own voxel indices. Vertex 0 is the root, and edge `i` is `[parent, i + 1]`.
    pub skeleton: Skeleton<VolumeVoxel>,
    /// If it is there, this is a second tree of the piece before, to be taken in its place if the object has a soma.
    /// It counts the last vertices, whose paths were traced only because balls were kept small.
    pub for_soma: Option<u32>,
    /// What is noted on the vertices.
    pub marks: Marks,
    /// Voxels just outside the label and near a seam, which bound the radii on the seam's other side.
    pub surface: Vec<VolumeVoxel>,
    /// The label's mask, if it may have a soma here. Only one of its pieces has it.
    pub mask: Option<Mask>,
}
