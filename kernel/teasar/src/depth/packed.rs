//! Squared depths in sixteen bits a voxel, as steps above the brick's least.
//!
//! Depth varies little within a brick, and a step is a power of two times the square of the voxel's shortest side. So
//! nothing is lost where the sides are in simple ratios, such as 16, 16 and 40, and about one part in 10,000 elsewhere.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{f32x16, i32x16, prelude::*};

use crate::block::{Block, planes};

/// A brick's steps, two to a word: the lower two planes in the low halves.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Steps([[i32; 16]; 2]);

impl Steps {
    #[inline(always)]
    pub fn prefetch(&self) {
        (0..2).for_each(|line| prefetch_index::prefetch_index(self.0.as_slice(), line));
    }
}

/// What a brick's steps mean.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Scale {
    least: f32,
    step: f32,
}

/// Packs a brick. Background, which is 0, comes back as some other number.
#[inline(always)]
pub fn pack<S: Simd>(simd: S, squared: Block<S>, greatest: f32, unit: f32) -> (Steps, Scale) {
    let unbounded = f32x16::splat(simd, f32::INFINITY);
    let inside = planes!(z => squared.0[z].simd_gt(0.0).select(squared.0[z], unbounded));
    let least = inside[0].min(inside[1]).min(inside[2].min(inside[3])).reduce_min();
    let finest = ((greatest - least) / (unit * 65_535.0)).max(1e-6);
    let step = unit * f32::from_bits((finest.to_bits() + 0x7f_ffff) & 0xff80_0000);
    let steps: [i32x16<S>; 4] = planes!(z => ((squared.0[z] - least).max(0.0) * step.recip() + 0.5).to_int());
    (Steps([(steps[0] | steps[2] << 16).to_array(), (steps[1] | steps[3] << 16).to_array()]), Scale { least, step })
}

/// A brick's squared depths.
#[inline(always)]
pub fn unpack<S: Simd>(simd: S, steps: &Steps, scale: Scale) -> Block<S> {
    Block(planes!(z => {
        let steps = i32x16::load_array_ref(simd, &steps.0[z % 2]) >> (z as u32 / 2 * 16) & 0xffff;
        steps.to_float::<f32x16<S>>() * scale.step + scale.least
    }))
}

/// One voxel's squared depth.
#[inline(always)]
pub fn unpack_one(steps: &Steps, scale: Scale, bit: usize) -> f32 {
    (steps.0[bit / 16 % 2][bit % 16] >> (bit / 32 * 16) & 0xffff) as f32 * scale.step + scale.least
}
