//! One number for each voxel of a brick, in four vectors of sixteen lanes.
//!
//! Only operations that IEEE 754 defines exactly are used, and no fused multiply-add, so every instruction set
//! gives the same bits.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{f32x16, mask32x16, prelude::*};

/// Sixteen numbers on one cache line.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [f32; 16]);

impl Line {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn of<S: Simd>(vector: f32x16<S>) -> Self {
        Self(vector.to_array())
    }
}

/// A brick's numbers in memory, one line for each z.
pub type Stored = [Line; 4];

/// The number of one voxel.
#[inline(always)]
pub fn lane(stored: &Stored, bit: usize) -> f32 {
    stored[bit / 16 % 4].0[bit % 16]
}

/// Evaluates an expression for each z of a brick. A closure would not always be compiled for the caller's SIMD level.
macro_rules! planes {
    ($z:ident => $value:expr) => {
        [
            {
                let $z = 0;
                $value
            },
            {
                let $z = 1;
                $value
            },
            {
                let $z = 2;
                $value
            },
            {
                let $z = 3;
                $value
            },
        ]
    };
}
pub(crate) use planes;

/// A brick's numbers in registers.
#[derive(Clone, Copy)]
pub struct Block<S: Simd>(pub [f32x16<S>; 4]);

impl<S: Simd> Block<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self([f32x16::splat(simd, value); 4])
    }

    #[inline(always)]
    pub fn load(simd: S, stored: &Stored) -> Self {
        Self(planes!(z => stored[z].load(simd)))
    }

    #[inline(always)]
    pub fn stored(self) -> Stored {
        planes!(z => Line::of(self.0[z]))
    }

    /// Each voxel's offset from a point along x, y and z, given the first voxel's offset and the voxel size.
    #[inline(always)]
    pub fn offsets(simd: S, first: [f32; 3], size: [f32; 3]) -> (f32x16<S>, f32x16<S>, [f32; 4]) {
        const X: Line = Line([0., 1., 2., 3., 0., 1., 2., 3., 0., 1., 2., 3., 0., 1., 2., 3.]);
        const Y: Line = Line([0., 0., 0., 0., 1., 1., 1., 1., 2., 2., 2., 2., 3., 3., 3., 3.]);
        (
            X.load(simd) * size[0] + first[0],
            Y.load(simd) * size[1] + first[1],
            planes!(z => z as f32 * size[2] + first[2]),
        )
    }

    /// Each voxel's squared distance from a point, with arguments as for [`Self::offsets`].
    #[inline(always)]
    pub fn squared_distances(simd: S, first: [f32; 3], size: [f32; 3]) -> Self {
        let (x, y, heights) = Self::offsets(simd, first, size);
        let in_plane = x * x + y * y;
        Self(planes!(z => in_plane + heights[z] * heights[z]))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self(planes!(z => self.0[z].min(other.0[z])))
    }

    /// These numbers at the voxels of `mask`, and `other`'s elsewhere.
    #[inline(always)]
    pub fn at_or(self, mask: u64, other: Self) -> Self {
        let simd = self.0[0].simd;
        Self(planes!(z => mask32x16::from_bitmask(simd, mask >> (16 * z)).select(self.0[z], other.0[z])))
    }

    /// The voxels where this number is less than the other.
    #[inline(always)]
    pub fn below(self, other: Self) -> u64 {
        mask_of(planes!(z => self.0[z].simd_lt(other.0[z])))
    }

    /// The greatest number among the voxels of `mask`, which must have one, and the voxels that hold it.
    #[inline(always)]
    pub fn peak(self, mask: u64) -> (f32, u64) {
        let values = self.at_or(mask, Self::splat(self.0[0].simd, f32::NEG_INFINITY)).0;
        let peak = values[0].max(values[1]).max(values[2].max(values[3])).reduce_max();
        (peak, mask & mask_of(planes!(z => values[z].simd_eq(peak))))
    }
}

/// Four planes' comparisons as a brick's mask.
#[inline(always)]
pub fn mask_of<S: Simd>(planes: [mask32x16<S>; 4]) -> u64 {
    planes[0].to_bitmask() | planes[1].to_bitmask() << 16 | planes[2].to_bitmask() << 32 | planes[3].to_bitmask() << 48
}
