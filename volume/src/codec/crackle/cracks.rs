//! Draws one slice's paths, and cuts its rows into pieces along them.
//!
//! A path moves between the corners of voxels: up, right, down or left. Each move is stored as a number of quarter turns
//! from the one before. A move and its reverse draw nothing: up or left first marks a fork, and down or right first
//! goes back to the last fork, or ends the path.

use super::Header;
use crate::codec::pieces::{Pieces, Word};
use crate::codec::{Cursor, Error, Result, width_of};

const UP: u8 = 0;
const LEFT: u8 = 3;
const ASTRAY: Error = Error::Damaged("a boundary leaves its slice");

pub(super) struct Cracks<'a> {
    header: &'a Header,
    /// Five bits for each history of turns: which ordering of the four turns ranks them from the likeliest down.
    model: &'a [u8],
    /// The 24 orderings, in lexicographic order.
    orderings: Vec<[u8; 4]>,
    moves: Vec<u8>,
    forks: Vec<usize>,
    /// Words in a row of corners.
    stride: usize,
    /// Two bitmaps: the cracks at the left of each voxel, then those above it.
    drawn: Vec<u64>,
}

impl<'a> Cracks<'a> {
    pub fn new(header: &'a Header, model: &'a [u8]) -> Self {
        let orderings = (0..=255u8).map(|digits| [6, 4, 2, 0].map(|shift| digits >> shift & 3));
        let orderings = orderings.filter(|turns| (0..4).all(|turn| turns.contains(&turn))).collect();
        let stride = header.shape[0] / 64 + 1;
        let drawn = vec![0; 2 * stride * (header.shape[1] + 1)];
        Self { header, model, orderings, moves: Vec::new(), forks: Vec::new(), stride, drawn }
    }

    #[inline(always)]
    pub fn draw(&mut self, code: &[u8]) -> Result<()> {
        let [width, height, _] = self.header.shape;
        let mut code = Cursor(code);
        let length = code.size(4)?;
        let mut starts = Cursor(code.take(length)?);
        self.unpack(code.0)?;
        self.drawn.fill(0);

        let (x_bytes, y_bytes) = (width_of(width + 1), width_of(height + 1));
        let (mut y, mut next_move) = (0, 0);
        for _ in 0..starts.size(y_bytes)? {
            y += starts.size(y_bytes)?;
            let mut x = 0;
            for _ in 0..starts.size(x_bytes)? {
                x += starts.size(x_bytes)?;
                if x > width || y > height {
                    return Err(ASTRAY);
                }
                next_move = self.follow(y * self.stride * 64 + x, next_move)?;
            }
        }
        // Only the padding of the last byte may be left.
        if self.moves.len() - next_move < 8 { Ok(()) } else { Err(Error::Damaged("a boundary ends too soon")) }
    }

    #[inline(always)]
    fn unpack(&mut self, packed: &[u8]) -> Result<()> {
        self.moves.clear();
        let mut direction = 0u8;
        let mut turn = |quarters: u8| {
            direction = direction.wrapping_add(quarters);
            direction & 3
        };
        let order = self.header.markov_order;
        if order == 0 {
            self.moves.resize(4 * packed.len(), 0);
            for (moves, byte) in self.moves.as_chunks_mut().0.iter_mut().zip(packed) {
                *moves = [turn(*byte), turn(byte >> 2), turn(byte >> 4), turn(byte >> 6)];
            }
            return Ok(());
        }
        let bits_at = |bytes: &[u8], bit: usize| {
            u16::from_le_bytes([bytes[bit / 8], bytes.get(bit / 8 + 1).copied().unwrap_or(0)]) >> (bit % 8)
        };
        let Some(first) = packed.first() else { return Ok(()) };
        let (mut quarters, mut history, mut bit) = (first & 3, 0, 2);
        loop {
            self.moves.push(turn(quarters));
            if bit >= 8 * packed.len() {
                return Ok(());
            }
            history = history >> 2 | usize::from(quarters) << (2 * order - 2);
            // The ranks are coded 0, 10, 110 and 111.
            let rank = (bits_at(packed, bit) & 7).trailing_ones() as usize;
            bit += (rank + 1).min(3);
            let Some(ordering) = self.orderings.get(usize::from(bits_at(self.model, 5 * history) & 31)) else {
                return Err(Error::Damaged("its Markov model is impossible"));
            };
            quarters = ordering[rank];
        }
    }

    /// Draws the path that starts at a corner with the move `next`. Returns the move after its last.
    #[inline(always)]
    fn follow(&mut self, mut corner: usize, mut next: usize) -> Result<usize> {
        let (row, bitmap) = (self.stride * 64, self.drawn.len() * 32);
        let steps = [row.wrapping_neg(), 1, row, usize::MAX];
        let cracks = [row.wrapping_neg(), bitmap, 0, bitmap - 1];
        let (moves, drawn) = (&self.moves[..], &mut self.drawn[..]);
        self.forks.clear();
        loop {
            let Some(&[direction, following]) = moves.get(next..next + 2) else { return Err(Error::CutOff) };
            if direction ^ following == 2 {
                next += 2;
                if direction == UP || direction == LEFT {
                    self.forks.push(corner);
                } else if let Some(fork) = self.forks.pop() {
                    corner = fork;
                } else {
                    return Ok(next);
                }
                continue;
            }
            let crack = corner.wrapping_add(cracks[usize::from(direction & 3)]);
            corner = corner.wrapping_add(steps[usize::from(direction & 3)]);
            let Some(word) = drawn.get_mut(crack / 64).filter(|_| corner < bitmap) else { return Err(ASTRAY) };
            *word |= 1 << (crack % 64);
            next += 1;
        }
    }

    #[inline(always)]
    pub fn find_pieces(&self, pieces: &mut Pieces) {
        let [width, height, _] = self.header.shape;
        let (words, last_voxel) = (width.div_ceil(64), 1u64 << ((width - 1) % 64));
        let invert = if self.header.draws_joints { !0 } else { 0 };
        let (left, top) = self.drawn.split_at(self.drawn.len() / 2);
        let mut progress = pieces.reset(words * height);
        for (y, (left, top)) in
            left.chunks_exact(self.stride).zip(top.chunks_exact(self.stride)).take(height).enumerate()
        {
            let (up, has_above) = if y > 0 { (words, !0) } else { (0, 0) };
            let (mut left_contact, mut carry) = (0, false);
            for x in 0..words {
                let (valid, last) = match x + 1 == words {
                    true => ((last_voxel << 1).wrapping_sub(1), last_voxel),
                    false => (!0, (left[x + 1] ^ invert) << 63),
                };
                let starts = (left[x] ^ invert | u64::from(x == 0)) & valid;
                let contact = !(top[x] ^ invert) & valid & has_above;
                // A piece's probe is its first voxel that is joined to the one above, or else its last voxel.
                let adrift = !contact & !(starts >> 1 | last) & valid;
                let sum;
                (sum, carry) = adrift.carrying_add(starts, carry);
                let (probes, word) = (sum & !adrift, y * words + x);
                let contacts = contact & !probes & (!(contact << 1 | left_contact) | pieces.starts(word - up));
                left_contact = contact >> 63;
                pieces.add(&mut progress, word, word - up, Word { starts, probes, fresh: probes & !contact, contacts });
            }
        }
    }
}
