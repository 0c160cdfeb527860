//! What is known of an open volume.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, Format, GlobalBox, Result, Source, codec, source};

/// What a volume's metadata says about the chosen mip, after any downsampling. Every triple is x, y, z.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Info {
    /// The format that was found.
    pub format: Format,
    /// The number of the chosen mip.
    pub mip: u32,
    /// The voxels that exist. Its first is the voxel offset.
    pub bounds: GlobalBox,
    /// The size of a voxel in nm.
    pub resolution: [f64; 3],
    /// Where the low corner of the first voxel lies, in nm. In a precomputed volume that is the offset at
    /// mip 0 times the resolution at mip 0.
    pub origin_nm: [f64; 3],
    /// The voxels in one chunk, rounded up if they are downsampled. Chunks start at the first voxel.
    pub chunk_shape: [usize; 3],
    /// Whether many chunks share a file.
    pub sharded: bool,
    /// The axes in the order of the stored array's dimensions, such as `z,y,x`. One that runs backwards is `-x`.
    #[serde(default)]
    pub axes: String,
    /// What is stored, if that is finer than what is read.
    #[serde(default)]
    pub downsampled: Option<Downsampled>,
}

/// The stored voxels of a volume that is downsampled as it is read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Downsampled {
    /// How many of them make one voxel.
    pub factors: [usize; 3],
    /// Those that exist.
    pub bounds: GlobalBox,
    /// Those in one chunk.
    pub chunk_shape: [usize; 3],
}

impl Info {
    /// Refuses what no real volume has.
    pub(crate) fn checked(self, source: &Source) -> Result<Self> {
        let Self { bounds, resolution, origin_nm, chunk_shape, .. } = &self;
        let product = |sides: [usize; 3]| sides.iter().map(|&side| side as f64).product::<f64>();
        let is_far = |at: &i64| i32::try_from(*at).is_err();
        let cause = if bounds.is_empty() {
            format!("it has no voxels: its bounds are {bounds}")
        } else if bounds.inclusive_min.iter().chain(&bounds.exclusive_max).any(is_far)
            || bounds.shape().iter().any(|&side| is_far(&(side as i64)))
            || product(bounds.shape()) > 2f64.powi(62)
        {
            format!("its bounds, {bounds}, are past the limit of ±2³¹ along an axis and 2⁶² voxels in all")
        } else if chunk_shape.contains(&0) || product(*chunk_shape) > codec::MOST_VOXELS as f64 {
            format!("its chunks are {chunk_shape:?}, but a chunk must have from 1 to 2³⁰ voxels")
        } else if !resolution.iter().all(|size| source::VOXEL_SIZES.contains(size)) {
            format!("its resolution is {resolution:?}, but a voxel must measure from 0.001 to 10⁹ nm")
        } else if !origin_nm.iter().all(|at| at.is_finite()) {
            "its origin is not a finite number".into()
        } else {
            return Ok(self);
        };
        Err(Error::invalid(&source.location, cause))
    }
}

/// All that decides where the skeletons will lie, for the user to check.
impl fmt::Display for Info {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fn sides<T: ToString>(sides: [T; 3]) -> String {
            sides.map(|side| side.to_string()).join("×")
        }
        let ([x, y, z], axes) = (self.origin_nm, &self.axes);
        write!(out, "{} voxels (x,y,z) of {} nm", sides(self.bounds.shape()), sides(self.resolution))?;
        if let Some(downsampled) = self.downsampled {
            write!(out, ", downsampled by {}", sides(downsampled.factors))?;
        }
        write!(out, ", stored in the order {axes}, with their low corner at {x},{y},{z} nm")
    }
}
