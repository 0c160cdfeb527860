//! Draws the bitmap of boundary voxels, which is stored as small windows from a table, with runs of the first.

use std::ops::Range;

use crate::codec::{Error, Result, Uints};

pub(super) struct Windows<'a> {
    shape: [usize; 3],
    steps: [usize; 3],
    table: Vec<u64>,
    /// An even code is twice a place in the table. An odd one is a run of its first window.
    codes: Uints<'a>,
    /// The windows of one layer, x fastest.
    layer: Vec<u64>,
    layers_read: usize,
    /// How far the last run reached into the next layer.
    overhang: usize,
}

impl<'a> Windows<'a> {
    pub fn new(shape: [usize; 3], steps: [usize; 3], table: Uints, codes: &'a [u8]) -> Self {
        let codes = Uints { bytes: codes, width: table.width };
        Self { shape, steps, table: table.iter().collect(), codes, layer: Vec::new(), layers_read: 0, overhang: 0 }
    }

    /// Draws slices, in rising order, into zeroed rows of whole words. Bits past a row's end mean nothing.
    #[inline(always)]
    pub fn draw(&mut self, slices: Range<usize>, bitmap: &mut [u64]) -> Result<()> {
        let [step_x, step_y, step_z] = self.steps;
        let (across, words) = (self.shape[0].div_ceil(step_x), self.shape[0].div_ceil(64));
        for (z, slice) in slices.zip(bitmap.chunks_exact_mut(words * self.shape[1])) {
            while self.layers_read <= z / step_z {
                match self.codes.width {
                    2 => self.read_layer(2)?,
                    width => self.read_layer(width)?,
                }
            }
            for (rows, windows) in slice.chunks_mut(words * step_y).zip(self.layer.chunks_exact(across)) {
                if self.steps == [4, 4, 1] {
                    draw_4x4(windows, rows, words);
                    continue;
                }
                for (y, row) in rows.chunks_exact_mut(words).enumerate() {
                    let shift = step_x * (y + step_y * (z % step_z));
                    for (x, window) in (0..).step_by(step_x).zip(windows) {
                        let bits = u128::from(window >> shift & u64::MAX >> (64 - step_x)) << (x % 64);
                        row[x / 64] |= bits as u64;
                        if let Some(next) = row.get_mut(x / 64 + 1) {
                            *next |= (bits >> 64) as u64;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn read_layer(&mut self, code_width: usize) -> Result<()> {
        let count = self.shape[0].div_ceil(self.steps[0]) * self.shape[1].div_ceil(self.steps[1]);
        self.layer.clear();
        self.layer.resize(count, *self.table.first().ok_or(Error::CutOff)?);
        let (mut codes, mut at) = (Uints { width: code_width, ..self.codes }, self.overhang);
        let (layer, table) = (&mut self.layer[..], &self.table[..]);
        while let Some(window) = layer.get_mut(at) {
            let code = codes.pop().ok_or(Error::CutOff)? as usize;
            let run = code >> 1 & (code & 1).wrapping_neg();
            *window = *table.get((code >> 1) - run).ok_or(Error::Damaged("a window is not in its table"))?;
            at += run + (!code & 1);
        }
        (self.codes, self.overhang) = (codes, at - count);
        self.layers_read += 1;
        Ok(())
    }
}

/// Sixteen windows of 4×4 make one word of each of four rows.
#[inline(always)]
fn draw_4x4(windows: &[u64], rows: &mut [u64], words: usize) {
    let (whole, rest) = windows.as_chunks::<16>();
    let mut padded = [0; 16];
    padded[..rest.len()].copy_from_slice(rest);
    for word in 0..words {
        let windows = whole.get(word).unwrap_or(&padded);
        // Lane k of quad q starts as window 4k + q. Swapping nibbles between the quads leaves a row in each.
        let [a, b, c, d] =
            [0, 1, 2, 3].map(|q| windows[q] | windows[4 + q] << 16 | windows[8 + q] << 32 | windows[12 + q] << 48);
        let swap = |low: u64, high: u64, shift: u32, mask: u64| {
            let moved = (low >> shift ^ high) & mask;
            (low ^ moved << shift, high ^ moved)
        };
        let ((a, b), (c, d)) = (swap(a, b, 4, 0x0f0f_0f0f_0f0f_0f0f), swap(c, d, 4, 0x0f0f_0f0f_0f0f_0f0f));
        let ((a, c), (b, d)) = (swap(a, c, 8, 0x00ff_00ff_00ff_00ff), swap(b, d, 8, 0x00ff_00ff_00ff_00ff));
        for (y, bits) in [a, b, c, d].into_iter().enumerate() {
            if let Some(slot) = rows.get_mut(y * words + word) {
                *slot = bits;
            }
        }
    }
}
