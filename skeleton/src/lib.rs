//! The skeleton type: fuse, prune, measure and encode. No I/O.

use serde::{Deserialize, Serialize};

/// The id of a segment. 0 is background.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Label(pub u64);

/// A voxel's x, y and z index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Voxel(pub [i32; 3]);

/// A graph whose vertices have a position of type `P` and a radius.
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
