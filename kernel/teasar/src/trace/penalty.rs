//! The cost of stepping onto a voxel, which is least along the object's centre line.

use fearless_simd::{f32x16, prelude::*};

use crate::Params;

/// Keeps every cost positive and clear of slow, subnormal numbers.
const LEAST: f32 = 1e-6;
/// Binary places of the exponent that count.
const PLACES: u32 = 10;

#[derive(Clone, Copy)]
pub struct Penalty {
    scale: f32,
    /// In fixed point.
    exponent: u32,
    per_depth: f32,
    per_reach: f32,
}

impl Penalty {
    pub fn new(params: &Params, deepest: f32, farthest: f32) -> Self {
        Self {
            scale: params.pdrf_scale,
            exponent: (params.pdrf_exponent * (1 << PLACES) as f32).round() as u32,
            // The platform's own `pow` may differ in the last bit from one machine to the next.
            per_depth: 1.0 / libm::powf(deepest, 1.01).max(deepest),
            per_reach: 1.0 / farthest,
        }
    }

    /// The costs of voxels with these squared depths and distances from the root.
    #[inline(always)]
    pub fn of<S: Simd>(&self, squared: f32x16<S>, reach: f32x16<S>) -> f32x16<S> {
        let base = (-squared.sqrt() * self.per_depth + 1.0).max(0.0);
        self.power(base) + (reach * self.per_reach + LEAST)
    }

    /// `scale` × `base` ^ `exponent`, by squares for the whole part and square roots for the fraction.
    #[inline(always)]
    fn power<S: Simd>(&self, base: f32x16<S>) -> f32x16<S> {
        let mut product = f32x16::splat(base.simd, self.scale);
        let (mut whole, mut square) = (self.exponent >> PLACES, base);
        while whole != 0 {
            if whole & 1 == 1 {
                product *= square;
            }
            (whole, square) = (whole >> 1, square * square);
        }
        let (mut fraction, mut root) = (self.exponent << (32 - PLACES), base);
        while fraction != 0 {
            root = root.sqrt();
            if fraction >> 31 == 1 {
                product *= root;
            }
            fraction <<= 1;
        }
        product
    }
}
