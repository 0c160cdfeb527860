//! Finds the connected regions of a slice from bitmaps, 64 voxels at a time. Compresso and crackle both need them.
//!
//! A row falls into pieces of one label. Each piece has one probe: a voxel where it takes the region of the piece
//! above, or else starts a new one. Few pieces touch a second region, so union-find has little left to do.

use cutout::Builder;

use super::{Result, set_bits};

/// The pieces of some rows. Bitmaps hold each row in whole words.
#[derive(Default)]
pub(super) struct Pieces {
    /// The first voxel of each piece.
    starts: Vec<u64>,
    /// How many pieces start before each word.
    pieces_before: Vec<u32>,
    /// Each piece's region. Past the last piece there is slack.
    regions: Vec<u32>,
    /// Each region points to an earlier one that it is connected with, or to itself.
    parents: Vec<u32>,
    /// Pairs of voxels whose regions are connected: two words and a bit.
    joins: Vec<(usize, usize, usize)>,
    labels: Vec<u64>,
}

/// How far the pieces have been found.
#[derive(Default)]
pub(super) struct Progress {
    started: usize,
    probed: usize,
}

/// One word of a row.
pub(super) struct Word {
    pub starts: u64,
    /// One voxel of each piece. It may lie in a later word than the piece's start.
    pub probes: u64,
    /// The probes that start a new region.
    pub fresh: u64,
    /// Further voxels whose piece is connected with the one above.
    pub contacts: u64,
}

impl Pieces {
    pub fn reset(&mut self, words: usize) -> Progress {
        self.starts.resize(words, 0);
        self.pieces_before.resize(words, 0);
        self.parents.clear();
        Progress::default()
    }

    #[inline(always)]
    pub fn starts(&self, word: usize) -> u64 {
        self.starts[word]
    }

    /// Takes the next word. In a slice's first row, `above` is the word itself, and no probe looks up.
    #[inline(always)]
    pub fn add(&mut self, progress: &mut Progress, index: usize, above: usize, word: Word) {
        if self.regions.len() < progress.probed + 72 {
            self.regions.resize(2 * progress.probed + 72, 0);
        }
        (self.starts[index], self.pieces_before[index]) = (word.starts, progress.started as u32);
        let (above_starts, above_before) = (self.starts[above], self.pieces_before[above]);
        let regions = &mut self.regions[..];

        // Four at a time, so that the loop mostly runs once. What is written past the last probe is slack.
        let (mut rest, mut piece) = (word.probes, progress.probed);
        loop {
            let mut inherited = [0; 4];
            for region in &mut inherited {
                let up_to_probe = rest ^ rest.wrapping_sub(1);
                rest &= rest.wrapping_sub(1);
                let pieces = above_before + (above_starts & up_to_probe).count_ones();
                *region = regions.get(pieces.wrapping_sub(1) as usize).copied().unwrap_or(0);
            }
            regions[piece..piece + 4].copy_from_slice(&inherited);
            piece += 4;
            if rest == 0 {
                break;
            }
        }
        if word.fresh | word.contacts != 0 {
            for bit in set_bits(word.fresh) {
                let region = self.parents.len() as u32;
                self.parents.push(region);
                regions[progress.probed + (word.probes & !(!0 << bit)).count_ones() as usize] = region;
            }
            self.connect(index, above, word.contacts);
        }
        progress.started += word.starts.count_ones() as usize;
        progress.probed += word.probes.count_ones() as usize;
    }

    /// Says that these voxels of two words are connected.
    #[inline(always)]
    pub fn connect(&mut self, word: usize, other: usize, bits: u64) {
        self.joins.extend(set_bits(bits).map(|bit| (word, other, bit)));
    }

    /// Asks for the label of each connected component, in the order of their first voxels.
    #[inline(always)]
    pub fn label(&mut self, mut next: impl FnMut() -> Result<u64>) -> Result<()> {
        while let Some((word, other, bit)) = self.joins.pop() {
            let [a, b] = [self.region_at(word, bit), self.region_at(other, bit)].map(|mut region| {
                while self.parents[region as usize] != region {
                    let grandparent = self.parents[self.parents[region as usize] as usize];
                    self.parents[region as usize] = grandparent;
                    region = grandparent;
                }
                region
            });
            self.parents[a.max(b) as usize] = a.min(b);
        }
        self.labels.clear();
        for (region, &parent) in self.parents.iter().enumerate() {
            self.labels.push(if parent as usize == region { next()? } else { self.labels[parent as usize] });
        }
        Ok(())
    }

    #[inline(always)]
    pub fn label_at(&self, word: usize, bit: usize) -> u64 {
        self.labels[self.region_at(word, bit) as usize]
    }

    /// Gives the piece at a voxel a label of its own.
    #[inline(always)]
    pub fn set_label(&mut self, word: usize, bit: usize, label: u64) {
        let piece = self.piece_at(word, bit);
        self.regions[piece] = self.labels.len() as u32;
        self.labels.push(label);
    }

    /// The label of each region.
    pub fn labels_mut(&mut self) -> &mut [u64] {
        &mut self.labels
    }

    /// Appends the row that starts at the word `first`, from the voxel `from` on.
    #[inline(always)]
    pub fn push_row(&self, first: usize, from: usize, builder: &mut Builder) {
        let mut piece = self.piece_at(first + from / 64, from % 64);
        let (regions, labels) = (&self.regions[..], &self.labels[..]);
        builder.push_row(&self.starts[first..], from, |_| {
            piece += 1;
            labels[regions[piece - 1] as usize]
        });
    }

    #[inline(always)]
    fn region_at(&self, word: usize, bit: usize) -> u32 {
        self.regions[self.piece_at(word, bit)]
    }

    #[inline(always)]
    fn piece_at(&self, word: usize, bit: usize) -> usize {
        (self.pieces_before[word] + (self.starts[word] << (63 - bit)).count_ones()) as usize - 1
    }
}
