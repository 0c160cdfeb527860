//! The one type of voxel and the one type of box. Each frame of coordinates has its own kind of integer, so the compiler
//! refuses to mix them.

use std::{array::from_fn, fmt};

use num_traits::{AsPrimitive, PrimInt};
use serde::{Deserialize, Serialize};

/// A voxel's x, y and z.
pub type Voxel<T> = [T; 3];
/// Counted from the first voxel of a cutout.
pub type CutoutVoxel = Voxel<usize>;
/// Counted from the first voxel of the volume.
pub type VolumeVoxel = Voxel<i32>;
/// As a viewer shows it, which is with the volume's offset.
pub type GlobalVoxel = Voxel<i64>;

/// A box with whole coordinates along x, y and z.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Bounds<T> {
    /// Its first point.
    pub inclusive_min: Voxel<T>,
    /// Just past its last point.
    pub exclusive_max: Voxel<T>,
}

/// A box of [`CutoutVoxel`]s.
pub type CutoutBox = Bounds<usize>;
/// A box of [`VolumeVoxel`]s.
pub type VolumeBox = Bounds<i32>;
/// A box of [`GlobalVoxel`]s.
pub type GlobalBox = Bounds<i64>;

impl<T: PrimInt + AsPrimitive<usize>> Bounds<T> {
    /// The box with this first point and these sides.
    #[inline]
    pub fn new(inclusive_min: Voxel<T>, shape: [usize; 3]) -> Self {
        let side = |axis: usize| T::from(shape[axis]).unwrap_or(T::max_value());
        Self { inclusive_min, exclusive_max: from_fn(|axis| inclusive_min[axis].saturating_add(side(axis))) }
    }

    /// The length of each side, which is 0 where the box ends before it starts.
    #[inline]
    pub fn shape(&self) -> [usize; 3] {
        from_fn(|axis| self.exclusive_max[axis].saturating_sub(self.inclusive_min[axis]).max(T::zero()).as_())
    }

    /// How many points it holds.
    pub fn count(&self) -> u64 {
        self.shape().into_iter().fold(1, |count, side| count.saturating_mul(side as u64))
    }

    /// Whether it holds no point.
    pub fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    /// Whether it holds this point.
    #[inline]
    pub fn contains(&self, point: Voxel<T>) -> bool {
        (0..3).all(|axis| self.inclusive_min[axis] <= point[axis] && point[axis] < self.exclusive_max[axis])
    }

    /// Whether it holds all of `other`.
    pub fn encloses(&self, other: Self) -> bool {
        self.intersection(other) == other
    }

    /// The least box that holds both.
    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self {
            inclusive_min: from_fn(|axis| self.inclusive_min[axis].min(other.inclusive_min[axis])),
            exclusive_max: from_fn(|axis| self.exclusive_max[axis].max(other.exclusive_max[axis])),
        }
    }

    /// The points that both hold.
    #[inline]
    pub fn intersection(self, other: Self) -> Self {
        Self {
            inclusive_min: from_fn(|axis| self.inclusive_min[axis].max(other.inclusive_min[axis])),
            exclusive_max: from_fn(|axis| self.exclusive_max[axis].min(other.exclusive_max[axis])),
        }
    }

    /// The box with a margin on every side, as far as `T` reaches.
    pub fn grown(self, margin: T) -> Self {
        Self {
            inclusive_min: self.inclusive_min.map(|at| at.saturating_sub(margin)),
            exclusive_max: self.exclusive_max.map(|at| at.saturating_add(margin)),
        }
    }

    /// A point within, counted from the box's first.
    #[inline]
    pub fn offset_of(&self, point: Voxel<T>) -> [usize; 3] {
        from_fn(|axis| (point[axis] - self.inclusive_min[axis]).as_())
    }

    /// Every point, with x fastest.
    pub fn points(self) -> impl Iterator<Item = Voxel<T>> {
        let along = move |axis: usize| {
            std::iter::successors(Some(self.inclusive_min[axis]), |at| at.checked_add(&T::one()))
                .take_while(move |&at| at < self.exclusive_max[axis])
        };
        along(2).flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])))
    }

    /// The first point and then the end.
    pub fn to_array(self) -> [T; 6] {
        from_fn(|at| [self.inclusive_min, self.exclusive_max][at / 3][at % 3])
    }
}

/// As Neuroglancer names a chunk: `X0-X1_Y0-Y1_Z0-Z1`.
impl<T: fmt::Display> fmt::Display for Bounds<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let ([x0, y0, z0], [x1, y1, z1]) = (&self.inclusive_min, &self.exclusive_max);
        write!(f, "{x0}-{x1}_{y0}-{y1}_{z0}-{z1}")
    }
}
