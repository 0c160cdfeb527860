//! Labels in memory to skeletons.

mod params;

use std::sync::atomic::AtomicBool;

pub use cutout::Cutout;
pub use params::Params;
use skeleton::{Label, Skeleton, Voxel};

/// Why a cutout was not skeletonized.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting has no meaning.
    #[error("{name} is {value}, but must be {rule}")]
    Parameter {
        /// The setting's flag, without dashes in front.
        name: &'static str,
        /// What it was.
        value: f64,
        /// What it may be.
        rule: &'static str,
    },
    /// [`Request::cancel`] was set.
    #[error("cancelled")]
    Cancelled,
}

/// One cutout to skeletonize.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The labels.
    pub cutout: &'a Cutout,
    /// A voxel's size along x, y and z.
    pub resolution: [f64; 3],
    /// The settings.
    pub params: &'a Params,
    /// For each axis, whether the low and the high face are shared with another task. An object that touches
    /// such a face is traced even if it is small here, since only the merge knows its whole size.
    pub seams: [[bool; 2]; 3],
    /// The labels to trace, sorted, or `None` for all.
    pub only: Option<&'a [Label]>,
    /// Stops the work soon after it is set.
    pub cancel: Option<&'a AtomicBool>,
}

impl<'a> Request<'a> {
    /// Every label of a cutout that stands alone.
    pub fn new(cutout: &'a Cutout, resolution: [f64; 3], params: &'a Params) -> Self {
        Self { cutout, resolution, params, seams: [[false; 2]; 3], only: None, cancel: None }
    }
}

/// The tree of one object: one 26-connected piece of a label.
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
}

/// Holds the large buffers from one cutout to the next, since fresh memory is slow to touch.
#[derive(Default)]
pub struct Skeletonizer {}

impl Skeletonizer {
    /// Traces every object, on the current rayon pool. Pieces come sorted by label, and are the same for any
    /// number of threads and on any processor.
    pub fn skeletonize(&mut self, request: &Request) -> Result<Vec<Piece>, Error> {
        request.params.validate()?;
        unimplemented!("the kernel")
    }
}
