//! The cost of stepping onto a voxel, which is least along the object's centre line.

use fearless_simd::{f32x16, prelude::*};

use crate::Params;

/// Keeps every cost positive and clear of slow, subnormal numbers.
const LEAST: f32 = 1e-6;
/// Binary places of the exponent that count.
const PLACES: u32 = 10;
/// Beside a soma's depth, all of a neurite is shallow, and its paths would cut corners. So a thick object is penalized
/// as if it were only `soma_detect` deep, plus this share of the usual penalty, which centres paths in its thick parts.
const THICK_SHARE: f32 = 1.0 / 16.0;

#[derive(Clone, Copy)]
pub struct Penalty {
    scale: f32,
    /// In fixed point.
    exponent: u32,
    per_depth: f32,
    /// In a thick object, the same for a depth of `soma_detect`.
    per_thin_depth: Option<f32>,
    per_distance: f32,
}

impl Penalty {
    pub fn new(params: &Params, deepest: f32, farthest: f32) -> Self {
        Self {
            scale: params.pdrf_scale,
            exponent: (params.pdrf_exponent * (1 << PLACES) as f32).round() as u32,
            // The platform's own `pow` may differ in the last bit from one machine to the next.
            per_depth: 1.0 / libm::powf(deepest, 1.01).max(deepest),
            per_thin_depth: (deepest > params.soma_detect).then(|| params.soma_detect.recip()),
            per_distance: 1.0 / farthest,
        }
    }

    /// The costs of voxels with these squared depths and distances from the root.
    #[inline(always)]
    pub fn of<S: Simd>(&self, squared: f32x16<S>, from_root: f32x16<S>) -> f32x16<S> {
        let depth = squared.sqrt();
        let mut penalty = self.power((-depth * self.per_depth + 1.0).max(0.0));
        if let Some(per_depth) = self.per_thin_depth {
            penalty = penalty * THICK_SHARE + self.power((-depth * per_depth + 1.0).max(0.0));
        }
        penalty + (from_root * self.per_distance + LEAST)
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
