//! Boxes of voxels.

use std::array::from_fn;
use std::fmt;

use serde::{Deserialize, Serialize};

/// A box in a volume's own voxel coordinates, which include its offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Region {
    /// The first voxel.
    pub min: [i64; 3],
    /// Just past the last voxel.
    pub max: [i64; 3],
}

impl Region {
    /// The box of this shape whose first voxel is `min`.
    pub fn new(min: [i64; 3], shape: [usize; 3]) -> Self {
        Self { min, max: from_fn(|axis| min[axis].saturating_add_unsigned(shape[axis] as u64)) }
    }

    /// Voxels along x, y and z.
    pub fn shape(self) -> [usize; 3] {
        from_fn(|axis| self.max[axis].saturating_sub(self.min[axis]).max(0) as usize)
    }

    /// How many voxels it has.
    pub fn voxels(self) -> u64 {
        self.shape().iter().fold(1, |product, &side| product.saturating_mul(side as u64))
    }

    /// Whether it has no voxel.
    pub fn is_empty(self) -> bool {
        self.shape().contains(&0)
    }

    /// Whether all of `other` lies within it.
    pub fn contains(self, other: Self) -> bool {
        self.intersection(other) == other
    }

    /// The voxels that both boxes have.
    pub fn intersection(self, other: Self) -> Self {
        Self {
            min: from_fn(|axis| self.min[axis].max(other.min[axis])),
            max: from_fn(|axis| self.max[axis].min(other.max[axis])),
        }
    }

    /// The smallest box around both.
    pub(crate) fn hull(self, other: Self) -> Self {
        Self {
            min: from_fn(|axis| self.min[axis].min(other.min[axis])),
            max: from_fn(|axis| self.max[axis].max(other.max[axis])),
        }
    }

    /// Where its first voxel lies in `outer`, which contains it.
    pub(crate) fn offset_in(self, outer: Self) -> [usize; 3] {
        from_fn(|axis| (self.min[axis] - outer.min[axis]) as usize)
    }
}

/// As precomputed names its chunks: `X0-X1_Y0-Y1_Z0-Z1`.
impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { min: [x0, y0, z0], max: [x1, y1, z1] } = self;
        write!(f, "{x0}-{x1}_{y0}-{y1}_{z0}-{z1}")
    }
}
