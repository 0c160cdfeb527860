//! Labels the voxels from the bitmap of boundaries.
//!
//! A boundary voxel is one whose next neighbour in x or y (or, if six-connected, z) has another label. The rest are
//! inner voxels. So an inner voxel passes its label to the right and down, and a row falls into these pieces:
//! - a stretch of inner voxels, with the boundary voxel that ends it;
//! - boundary voxels below one stretch of inner voxels;
//! - a lone boundary voxel, whose label a code gives.

use cutout::Builder;

use crate::codec::pieces::{Pieces, Word};
use crate::codec::{Error, Result, Uints, set_bits};

const MISMATCH: Error = Error::Damaged("its boundaries do not match its labels");

/// A group of slices.
#[derive(Default)]
pub(super) struct Boundaries {
    width: usize,
    height: usize,
    /// Words in a row.
    words: usize,
    six_connected: bool,
    /// Drawn as boundary voxels, then inverted.
    inner: Vec<u64>,
    /// The words that have lone voxels, with those. Past `lone_count` there is slack.
    lone: Vec<(usize, u64)>,
    lone_count: usize,
    pieces: Pieces,
}

impl Boundaries {
    pub fn new([width, height, _]: [usize; 3], six_connected: bool) -> Self {
        Self { width, height, words: width.div_ceil(64), six_connected, ..Default::default() }
    }

    /// An empty bitmap to draw the boundary voxels in.
    pub fn blank(&mut self, slices: usize) -> &mut [u64] {
        self.inner.clear();
        self.inner.resize(self.words * self.height * slices, 0);
        &mut self.inner
    }

    /// Cuts the rows into pieces, and finds which of them are connected.
    #[inline(always)]
    pub fn find_pieces(&mut self) {
        let (words, bitmap) = (self.words, &mut self.inner[..]);
        let last_voxel = 1u64 << ((self.width - 1) % 64);
        let (mut progress, mut lone_count) = (self.pieces.reset(bitmap.len()), 0);
        self.lone.resize(bitmap.len(), (0, 0));
        for (row, y) in (0..bitmap.len()).step_by(words).zip((0..self.height).cycle()) {
            let (up, has_above) = if y > 0 { (words, !0) } else { (0, 0) };
            // What the previous word of this row hands on.
            let (mut left_inner, mut left_above, mut carry) = (0, 0, false);
            for word in row..row + words {
                let last = if word + 1 == row + words { last_voxel } else { 0 };
                let valid = (last << 1).wrapping_sub(1);
                let (inner, above) = (!bitmap[word] & valid, bitmap[word - up] & has_above);
                bitmap[word] = inner;
                let (after_inner, after_above) = (inner << 1 | left_inner, above << 1 | left_above);
                (left_inner, left_above) = (inner >> 63, above >> 63);
                let starts = !after_inner & (inner | !(above & after_above)) & valid;

                // A stretch's probe is its first voxel below an inner one, or else the piece's last voxel. The addition
                // carries each start along the inner voxels that touch nothing.
                let (contact, adrift) = (inner & above, inner & !above & !last);
                let sum;
                (sum, carry) = adrift.carrying_add(starts & inner, carry);
                let of_stretches = sum & !adrift;
                let probes = of_stretches | starts & !inner;
                let contacts = contact & !(after_inner & after_above) & !probes;
                self.pieces.add(
                    &mut progress,
                    word,
                    word - up,
                    Word { starts, probes, fresh: of_stretches & !contact, contacts },
                );

                let lone = starts & !inner & !above;
                self.lone[lone_count] = (word, lone);
                lone_count += usize::from(lone != 0);
            }
        }
        self.lone_count = lone_count;
        if self.six_connected {
            let slice = words * self.height;
            for word in slice..bitmap.len() {
                let contact = bitmap[word] & bitmap[word - slice];
                self.pieces.connect(word, word - slice, contact & !(contact << 1));
            }
        }
    }

    /// Labels the regions from `ids`, and the lone voxels up to the end of `last_row` from `codes`.
    #[inline(always)]
    pub fn label(&mut self, mut ids: Uints, mut codes: Uints, last_row: usize) -> Result<()> {
        self.pieces.label(|| ids.pop().ok_or(MISMATCH))?;
        let (slice, end) = (self.words * self.height, (last_row + 1) * self.words);
        for &(word, lone) in self.lone[..self.lone_count].iter().take_while(|(word, _)| *word < end) {
            for bit in set_bits(lone) {
                let is_implied = self.six_connected && word >= slice && self.inner[word - slice] >> bit & 1 == 1;
                let label = match if is_implied { Some(4) } else { codes.pop() } {
                    Some(direction @ 0..6) => self.neighbours_label(word, bit, direction),
                    Some(6) => codes.pop(),
                    code => code.map(|code| code - 7),
                };
                let Some(label) = label else { return Err(MISMATCH) };
                self.pieces.set_label(word, bit, label);
            }
        }
        if ids.len() > 0 || (end == self.inner.len() && codes.len() > 0) { Err(MISMATCH) } else { Ok(()) }
    }

    /// The label of the voxel at −x, +x, −y, +y, −z or +z, if that voxel exists and has its label by now.
    #[inline(always)]
    fn neighbours_label(&self, word: usize, bit: usize, direction: u64) -> Option<u64> {
        let (row_bits, is_ahead) = (self.words * 64, direction % 2 == 1);
        let strides = [1, row_bits, row_bits * self.height, self.inner.len() * 64];
        let (step, span) = (strides[direction as usize / 2], strides[direction as usize / 2 + 1]);
        let here = word * 64 + bit;
        let there = if is_ahead { here + step } else { here.checked_sub(step)? };
        let is_known = here / span == there / span && (!is_ahead || self.inner[there / 64] >> (there % 64) & 1 == 1);
        is_known.then(|| self.pieces.label_at(there / 64, there % 64))
    }

    #[inline(always)]
    pub fn push_row(&self, row: usize, from: usize, builder: &mut Builder) {
        self.pieces.push_row(row * self.words, from, builder);
    }
}
