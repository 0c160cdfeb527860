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
mod graph;
mod memory;
mod nodes;
mod noise;
mod object_size;
mod objects;
mod params;
mod skeletonizer;
mod soma;
mod surface;
mod trace;

use std::sync::atomic::{AtomicUsize, Ordering};

pub use assemble::assemble;
pub use contacts::part_contacts;
pub use cutout::Cutout;
use cutout::CutoutVoxel;
pub use params::{Params, voxel_size};
pub use skeleton::Piece;
pub use skeletonizer::Skeletonizer;
pub use soma::find_somata;

/// Why a cutout was not skeletonized.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages name the fields")]
pub enum Error {
    /// A setting has no meaning.
    #[error("{name} is {value}, but must be {rule}")]
    Parameter { name: &'static str, value: f64, rule: &'static str },
    /// The cutout, or a face of it with its frame, is past the limit.
    #[error(transparent)]
    TooLarge(#[from] cutout::TooLarge),
    /// One label has more pieces than the graph can number.
    #[error("one label falls into more than 134 million separate pieces of bricks; use a smaller cutout")]
    TooIntricate,
    /// The system refused the memory for the depth of each voxel.
    #[error("no memory for the {bytes} bytes that a cutout of this shape needs; use a smaller one")]
    OutOfMemory { bytes: usize },
    /// The labels around this voxel are random.
    #[error("the labels around voxel {0:?} are noise")]
    Noise(CutoutVoxel),
    /// No path joins two voxels.
    #[error("{start:?} and {end:?} are not in one connected piece of one label")]
    NotConnected { start: CutoutVoxel, end: CutoutVoxel },
    /// [`Request::is_cancelled`] said so.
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
    pub origin: CutoutVoxel,
    /// Whether each patch of an object on a face of the cutout gets a path. Tasks meet only if it does.
    pub fix_borders: bool,
    /// Whether a path goes to the nearest part of the skeleton. Otherwise it heads for the root until it meets it.
    pub fix_branching: bool,
    /// Voxels that get a path before the farthest voxels do. Those in background, in dust or outside are left out.
    pub targets_before: &'a [CutoutVoxel],
    /// Voxels that get a path once all is covered, under the same rule.
    pub targets_after: &'a [CutoutVoxel],
    /// Counts up to 1,000 as labels are traced.
    pub progress: Option<&'a AtomicUsize>,
    /// With this, a cutout that has noise is traced, and this counts the objects that are traced coarsely or left out
    /// for being noise. Without it, such a cutout is refused.
    pub noisy_objects: Option<&'a AtomicUsize>,
    /// Whether a label that is all dust gets a piece with no vertex, so that it can be counted.
    pub lists_dust: bool,
    /// Is asked now and then whether to stop.
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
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
            lists_dust: false,
            is_cancelled: &|| false,
        }
    }

    fn count_noisy(&self, objects: usize) {
        if let Some(count) = self.noisy_objects {
            count.fetch_add(objects, Ordering::Relaxed);
        }
    }

    fn check_cancelled(&self) -> Result<(), Error> {
        if (self.is_cancelled)() { Err(Error::Cancelled) } else { Ok(()) }
    }
}

/// The id of a voxel's label, unless it is background or outside.
fn id_at(cutout: &Cutout, voxel: CutoutVoxel) -> Option<u32> {
    (0..3).all(|axis| voxel[axis] < cutout.shape()[axis]).then(|| cutout.id_at(voxel)).filter(|&id| id != 0)
}

#[cfg(test)]
mod tests;
