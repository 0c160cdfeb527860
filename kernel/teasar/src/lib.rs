//! Labels in memory to skeletons: multi-label TEASAR, as Kimimaro defines it. No I/O.
//!
//! ```
//! use skelfleet_teasar::{Cutout, Params, Request, Skeletonizer};
//!
//! let rod = Cutout::from_fn([100, 9, 9], |[_, y, z]| u64::from(y.abs_diff(4) < 3 && z.abs_diff(4) < 3))?;
//! let pieces = Skeletonizer::default().skeletonize(&Request::new(&rod, [16.0; 3], &Params::default()))?;
//! assert_eq!(pieces[0].skeleton.vertices.len(), 100);
//! # Ok::<(), skelfleet_teasar::Error>(())
//! ```

mod assemble;
mod block;
mod border;
mod brick;
mod contacts;
mod depth;
mod extent;
mod graph;
mod memory;
mod nodes;
mod noise;
mod objects;
mod params;
mod skeletonizer;
mod soma;
mod surface;
mod trace;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

pub use assemble::assemble;
pub use contacts::part_contacts;
pub use cutout::Cutout;
pub use params::{Params, voxel_size};
pub use skeleton::Piece;
pub use skeletonizer::Skeletonizer;
pub use soma::find_somata;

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
    /// The cutout, or a face of it with its frame, is past the limit.
    #[error(transparent)]
    TooLarge(#[from] cutout::TooLarge),
    /// One label has more pieces than the graph can number.
    #[error("one label falls into more than 134 million separate pieces of bricks; use a smaller cutout")]
    TooIntricate,
    /// The system refused the memory for the depth of each voxel.
    #[error("no memory for the {bytes} bytes that a cutout of this shape needs; use a smaller one")]
    OutOfMemory {
        /// How much was asked for.
        bytes: usize,
    },
    /// No path joins two voxels.
    #[error("{start:?} and {end:?} are not in one connected piece of one label")]
    NotConnected {
        /// One of the voxels.
        start: [usize; 3],
        /// The other.
        end: [usize; 3],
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
    /// The cutout's first voxel, counted from the first of all tasks, so that their masks share one grid.
    pub origin: [usize; 3],
    /// Whether each patch of an object on a face of the cutout gets a path. Tasks meet only if it does.
    pub fix_borders: bool,
    /// Whether a path goes to the nearest part of the skeleton. Otherwise it heads for the root until it meets it.
    pub fix_branching: bool,
    /// Voxels that get a path before the farthest voxels do. Those in background, in dust or outside are left out.
    pub targets_before: &'a [[usize; 3]],
    /// Voxels that get a path once all is covered, under the same rule.
    pub targets_after: &'a [[usize; 3]],
    /// Counts up to 1,000 as labels are traced.
    pub progress: Option<&'a AtomicUsize>,
    /// Counts the objects that are noise, and so are traced coarsely or left out.
    pub noisy_objects: Option<&'a AtomicUsize>,
    /// Stops the work soon after it is set.
    pub cancel: Option<&'a AtomicBool>,
}

impl<'a> Request<'a> {
    /// Every label of a cutout that stands alone.
    pub fn new(cutout: &'a Cutout, resolution: [f64; 3], params: &'a Params) -> Self {
        Self {
            cutout,
            resolution,
            params,
            seams: [[false; 2]; 3],
            origin: [0; 3],
            fix_borders: true,
            fix_branching: true,
            targets_before: &[],
            targets_after: &[],
            progress: None,
            noisy_objects: None,
            cancel: None,
        }
    }

    fn count_noisy(&self, objects: usize) {
        if let Some(count) = self.noisy_objects {
            count.fetch_add(objects, Ordering::Relaxed);
        }
    }

    fn check_cancelled(&self) -> Result<(), Error> {
        if self.cancel.is_some_and(|cancel| cancel.load(Ordering::Relaxed)) { Err(Error::Cancelled) } else { Ok(()) }
    }
}

/// The id of a voxel's label, unless it is background or outside.
fn id_at(cutout: &Cutout, voxel: [usize; 3]) -> Option<u32> {
    (0..3).all(|axis| voxel[axis] < cutout.shape()[axis]).then(|| cutout.id_at(voxel)).filter(|&id| id != 0)
}

#[cfg(test)]
mod tests;
