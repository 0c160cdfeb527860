//! Extends squared distances along one more axis, sixteen lines of voxels at a time.
//!
//! A voxel looks k steps each way until k² alone exceeds every lane's best. Where the label changes, the number that
//! it sees is 0, so the loop needs no labels. That costs as much as the object is thick; a column that proves too thick
//! is done again by the linear method of Felzenszwalb and Huttenlocher.

use fearless_simd::{f32x16, mask32x16, prelude::*};
use fearless_simd_macros::simd;

use crate::block::{Block, Line, Stored, planes};

const UNBOUNDED: Line = Line([f32::INFINITY; 16]);
/// The mean number of steps at which looking costs as much as the linear method.
const MEAN_STEP_LIMIT: usize = 200;
/// Steps between two tests of whether to stop.
const STRIDE: usize = 4;

/// Sixteen parallel lines of voxels.
pub struct Column {
    length: usize,
    /// Unbounded entries before the first voxel and after the last.
    margin: usize,
    own: Vec<Line>,
    /// A voxel's number as the voxels before it and after it see it.
    from_before: Vec<Line>,
    from_after: Vec<Line>,
    /// The squared length of k steps.
    squares: Vec<f32>,
    spacing: f32,
}

impl Column {
    pub fn new(length: usize, spacing: f32) -> Self {
        let margin = length + 4 + STRIDE;
        Self {
            length,
            margin,
            own: vec![Line([0.0; 16]); length.next_multiple_of(4)],
            from_before: vec![UNBOUNDED; length + 2 * margin],
            from_after: vec![UNBOUNDED; length + 2 * margin],
            squares: (0..=margin).map(|k| (k as f32 * spacing).powi(2)).collect(),
            spacing,
        }
    }

    /// Sets voxel `at`, in order from 0. `changed` tells where its label differs from the voxel before.
    #[inline(always)]
    pub fn set<S: Simd>(&mut self, at: usize, squared: f32x16<S>, changed: mask32x16<S>) {
        let zero = f32x16::splat(squared.simd, 0.0);
        let slot = self.margin + at;
        self.own[at] = Line::of(squared);
        self.from_before[slot] = Line::of(changed.select(zero, squared));
        self.from_after[slot] = Line::of(squared);
        if at > 0 {
            self.from_after[slot - 1] = Line::of(changed.select(zero, self.own[at - 1].load(squared.simd)));
        }
    }

    /// Writes the squared distances, four voxels to an entry.
    #[simd]
    pub fn scan<S: Simd>(&self, simd: S, out: &mut [Stored]) {
        let mut steps_left = MEAN_STEP_LIMIT * out.len();
        for (index, own) in self.own.as_chunks::<4>().0.iter().enumerate() {
            let first = self.margin + 4 * index;
            let farthest = (4 * index + 3).max(self.length - 4 * index);
            let mut best = Block::load(simd, own).0;
            let mut k = 1;
            while k <= farthest && best[0].max(best[1]).max(best[2].max(best[3])).simd_gt(self.squares[k]).any_true() {
                let ahead = &self.from_before[first + k..][..3 + STRIDE];
                let behind = &self.from_after[first + 1 - k - STRIDE..][..3 + STRIDE];
                for (j, &square) in self.squares[k..][..STRIDE].iter().enumerate() {
                    best = planes!(i => {
                        let seen = ahead[i + j].load(simd).min(behind[i + STRIDE - 1 - j].load(simd));
                        best[i].min(seen + square)
                    });
                }
                k += STRIDE;
            }
            out[index] = Block(best).stored();
            let Some(left) = steps_left.checked_sub(k) else {
                return self.by_envelope(out.as_flattened_mut());
            };
            steps_left = left;
        }
    }

    /// The same distances from the lower envelope of parabolas, one lane and one direction at a time.
    #[cold]
    fn by_envelope(&self, out: &mut [Line]) {
        out.copy_from_slice(&self.own);
        let mut envelope = Envelope::default();
        let seen = self.margin..self.margin + self.length;
        for lane in 0..16 {
            let out = &mut out[..self.length];
            let behind = self.from_after[seen.clone()].iter().map(|line| line.0[lane]);
            envelope.lower(behind.zip(out.iter_mut().map(|line| &mut line.0[lane])), &self.squares, self.spacing);
            let ahead = self.from_before[seen.clone()].iter().map(|line| line.0[lane]);
            envelope.lower(ahead.zip(out.iter_mut().map(|line| &mut line.0[lane])).rev(), &self.squares, self.spacing);
        }
    }
}

/// The parabolas of earlier voxels that may yet be lowest, oldest first, as (position, height).
#[derive(Default)]
struct Envelope(Vec<(usize, f32)>);

impl Envelope {
    /// Lowers each voxel's best to the least, over earlier voxels, of their height plus the squared distance.
    fn lower<'a>(&mut self, voxels: impl Iterator<Item = (f32, &'a mut f32)>, squares: &[f32], spacing: f32) {
        let hull = &mut self.0;
        hull.clear();
        let mut oldest = 0;
        let lifted = |(at, height): (usize, f32)| f64::from(height) + (at as f64 * f64::from(spacing)).powi(2);
        for (at, (height, best)) in voxels.enumerate() {
            let value = |(from, height): (usize, f32)| height + squares[at - from];
            while oldest + 1 < hull.len() && value(hull[oldest + 1]) <= value(hull[oldest]) {
                oldest += 1;
            }
            if let Some(&lowest) = hull.get(oldest) {
                *best = best.min(value(lowest));
            }
            if height.is_finite() {
                while let [.., a, b] = hull[oldest..]
                    && (lifted(b) - lifted(a)) * (at - b.0) as f64
                        >= (lifted((at, height)) - lifted(b)) * (b.0 - a.0) as f64
                {
                    hull.pop();
                }
                hull.push((at, height));
            }
        }
    }
}
