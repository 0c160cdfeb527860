//! Labels the voxels from the bitmap of boundaries, 64 at a time.
//!
//! A boundary voxel is one whose next neighbour in x or y (or, if six-connected, z) has another label. The rest are
//! inner voxels. So an inner voxel passes its label to the right and down, and a row falls into pieces of one label:
//! - a stretch of inner voxels, with the boundary voxel that ends it;
//! - boundary voxels below one stretch of inner voxels;
//! - a lone boundary voxel, whose label a code gives.

use cutout::Builder;

use crate::codec::{Components, Error, Result, Uints, set_bits};

const MISMATCH: Error = Error::Damaged("its boundaries do not match its labels");

#[derive(Default)]
pub(super) struct Pieces {
    width: usize,
    height: usize,
    /// Words in a row. Each bitmap has them for all rows of a group of slices.
    words: usize,
    six_connected: bool,
    /// Drawn as boundary voxels, then inverted.
    inner: Vec<u64>,
    /// The first voxel of each piece.
    starts: Vec<u64>,
    /// How many pieces start before each word.
    pieces_before: Vec<u32>,
    /// The words that have lone voxels, with those.
    lone: Vec<(usize, u64)>,
    /// For each piece, the region that it was first taken for. Past the last piece there is slack.
    regions: Vec<u32>,
    components: Components,
    region_labels: Vec<u64>,
    /// How much of `lone` is in use.
    lone_count: usize,
}

impl Pieces {
    pub fn new([width, height, _]: [usize; 3], six_connected: bool) -> Self {
        Self { width, height, words: width.div_ceil(64), six_connected, ..Default::default() }
    }

    pub fn blank_boundaries(&mut self, slices: usize) -> &mut [u64] {
        let length = self.words * self.height * slices;
        self.starts.resize(length, 0);
        self.pieces_before.resize(length, 0);
        self.lone.resize(length + 1, (0, 0));
        self.inner.clear();
        self.inner.resize(length, 0);
        &mut self.inner
    }

    /// Cuts the rows into pieces, and finds which of them are connected.
    #[inline(always)]
    pub fn find(&mut self) {
        let words = self.words;
        let last_voxel = 1u64 << ((self.width - 1) % 64);
        let (mut count, mut joins) = (0, Vec::new());
        self.lone_count = 0;
        for row in 0..self.inner.len() / words {
            let has_above = row % self.height > 0;
            if self.regions.len() < count + 64 * (words + 1) {
                self.regions.resize(2 * count + 64 * (words + 1), 0);
            }
            // What the previous word of this row hands on.
            let (mut left_inner, mut left_above, mut carry, mut probed) = (0, 0, false, count);
            for word in row * words..(row + 1) * words {
                let last = if word + 1 == (row + 1) * words { last_voxel } else { 0 };
                let valid = (last << 1).wrapping_sub(1);
                let inner = !self.inner[word] & valid;
                let (above, above_starts, above_before) = match has_above {
                    true => (self.inner[word - words], self.starts[word - words], self.pieces_before[word - words]),
                    false => (0, 0, 0),
                };
                let (after_inner, after_above) = (inner << 1 | left_inner, above << 1 | left_above);
                (left_inner, left_above) = (inner >> 63, above >> 63);
                let starts = !after_inner & (inner | !(above & after_above)) & valid;
                (self.inner[word], self.starts[word], self.pieces_before[word]) = (inner, starts, count as u32);
                count += starts.count_ones() as usize;

                // Each piece has one probe: its first voxel below an inner one, or else its last. An addition carries
                // each start along the inner voxels that touch nothing.
                let contact = inner & above;
                let adrift = inner & !above & !last;
                let (sum, carried) = adrift.carrying_add(starts & inner, carry);
                carry = carried;
                let probes = sum & !adrift | starts & !inner;
                let inherits = contact | starts & above;
                let probe_count = probes.count_ones() as usize;

                // Eight at a time, so that the loop mostly runs once. What is written past the last probe is slack.
                let (mut rest, mut piece) = (probes, probed);
                loop {
                    let regions: [u32; 8] = std::array::from_fn(|_| {
                        let up_to_probe = rest ^ rest.wrapping_sub(1);
                        rest &= rest.wrapping_sub(1);
                        let pieces = above_before + (above_starts & up_to_probe).count_ones();
                        self.regions[(pieces as usize).saturating_sub(1)]
                    });
                    self.regions[piece..piece + 8].copy_from_slice(&regions);
                    piece += 8;
                    if rest == 0 {
                        break;
                    }
                }
                let lone = starts & !inner & !above;
                self.lone[self.lone_count] = (word, lone);
                self.lone_count += usize::from(lone != 0);

                let (fresh, further_contacts) =
                    (probes & !inherits & !lone, contact & !(after_inner & after_above) & !probes);
                if fresh | further_contacts != 0 {
                    for bit in set_bits(fresh) {
                        self.regions[probed + (probes & !(!0 << bit)).count_ones() as usize] = self.components.add();
                    }
                    joins.extend(set_bits(further_contacts).map(|bit| (word, word - words, bit)));
                }
                probed += probe_count;
            }
        }
        if self.six_connected {
            let slice = words * self.height;
            for word in slice..self.inner.len() {
                let contact = self.inner[word] & self.inner[word - slice];
                joins.extend(set_bits(contact & !(contact << 1)).map(|bit| (word, word - slice, bit)));
            }
        }
        for (word, other, bit) in joins {
            self.components.join(self.regions[self.piece_at(word, bit)], self.regions[self.piece_at(other, bit)]);
        }
    }

    /// Labels the regions from `ids`, and the lone voxels up to the end of `last_row` from `codes`.
    #[inline(always)]
    pub fn label(&mut self, mut ids: Uints, mut codes: Uints, last_row: usize) -> Result<()> {
        self.components.resolve(&mut self.region_labels, || ids.pop().ok_or(MISMATCH))?;
        let (slice, end) = (self.words * self.height, (last_row + 1) * self.words);
        for index in 0..self.lone_count {
            let (word, lone) = self.lone[index];
            if word >= end {
                break;
            }
            for bit in set_bits(lone) {
                let is_implied = self.six_connected && word >= slice && self.inner[word - slice] >> bit & 1 == 1;
                let region = match if is_implied { 4 } else { codes.pop().ok_or(MISMATCH)? } {
                    direction @ 0..6 => self.neighbours_region(word, bit, direction).ok_or(MISMATCH)?,
                    code => {
                        self.region_labels.push(if code == 6 { codes.pop().ok_or(MISMATCH)? } else { code - 7 });
                        self.region_labels.len() as u32 - 1
                    }
                };
                let piece = self.piece_at(word, bit);
                self.regions[piece] = region;
            }
        }
        if ids.len() > 0 || (end == self.inner.len() && codes.len() > 0) { Err(MISMATCH) } else { Ok(()) }
    }

    /// The region of the voxel at −x, +x, −y, +y, −z or +z, if that voxel exists and has its label by now.
    #[inline(always)]
    fn neighbours_region(&self, word: usize, bit: usize, direction: u64) -> Option<u32> {
        let (row_bits, is_ahead) = (self.words * 64, direction % 2 == 1);
        let (step, span) = match direction / 2 {
            0 => (1, row_bits),
            1 => (row_bits, row_bits * self.height),
            _ => (row_bits * self.height, self.inner.len() * 64),
        };
        let here = word * 64 + bit;
        let there = if is_ahead { here + step } else { here.checked_sub(step)? };
        let is_known = here / span == there / span && (!is_ahead || self.inner[there / 64] >> (there % 64) & 1 == 1);
        is_known.then(|| self.regions[self.piece_at(there / 64, there % 64)])
    }

    #[inline(always)]
    pub fn push_row(&self, row: usize, from: usize, builder: &mut Builder) {
        let first = row * self.words;
        let mut piece = self.piece_at(first + from / 64, from % 64);
        let (regions, labels) = (&self.regions[..], &self.region_labels[..]);
        builder.push_row(&self.starts[first..first + self.words], from, |_| {
            piece += 1;
            labels[regions[piece - 1] as usize]
        });
    }

    #[inline(always)]
    fn piece_at(&self, word: usize, bit: usize) -> usize {
        (self.pieces_before[word] + (self.starts[word] << (63 - bit)).count_ones()) as usize - 1
    }
}
