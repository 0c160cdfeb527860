//! Neuroglancer's compressed_segmentation: small blocks, each a palette and packed indices into it.
//!
//! See <https://github.com/google/neuroglancer/blob/master/src/sliceview/compressed_segmentation/README.md>.

use std::ops::Range;

use cutout::{Builder, Cutout, mark_changes};
use fearless_simd::{Level, Simd, dispatch, prelude::*, u32x8};

use super::{Error, Result, Window};

/// For indices of 0 to 4 bits: where each of eight starts in a word, and the mask of one.
static SMALL_INDICES: [([u32; 8], u32); 5] = {
    const fn of(bits: u32) -> ([u32; 8], u32) {
        ([0, bits, 2 * bits, 3 * bits, 4 * bits, 5 * bits, 6 * bits, 7 * bits], (1 << bits) - 1)
    }
    [of(0), of(1), of(2), of(3), of(4)]
};

/// Decodes one channel whose labels have `label_bytes`, 4 or 8, in blocks of the shape `block`.
pub fn decode(bytes: &[u8], label_bytes: usize, block: [usize; 3], window: Window) -> Result<Cutout> {
    let start = bytes.first_chunk().map(|&words| u32::from_le_bytes(words) as usize * 4);
    let channel = start.and_then(|start| bytes.get(start..)).ok_or(Error::CutOff)?;
    if !bytes.len().is_multiple_of(4) || channel.len() == bytes.len() {
        return Err(Error::Damaged("it is not a compressed_segmentation chunk"));
    }
    let chunk = Chunk { channel, label_words: label_bytes as u32 / 4, block, window };
    dispatch!(Level::new(), simd => chunk.decode(simd))
}

struct Chunk<'a> {
    channel: &'a [u8],
    label_words: u32,
    block: [usize; 3],
    window: Window,
}

struct Block<'a> {
    /// Where its palette starts in the channel, in words.
    palette: u32,
    bits: usize,
    /// Starts with its indices, and goes on to the end of the channel.
    indices: &'a [u8],
}

impl<'a> Chunk<'a> {
    /// Finds each voxel's entry in a palette, one row at a time. Only where that changes is a label looked up.
    #[inline(always)]
    fn decode(&self, simd: impl Simd) -> Result<Cutout> {
        let Self { block: [block_x, block_y, block_z], window, .. } = *self;
        let blocks_along = |axis: usize| {
            let voxels = window.along(axis);
            voxels.start / self.block[axis]..voxels.end.div_ceil(self.block[axis])
        };
        let (xs, ys) = (blocks_along(0), blocks_along(1));
        let mut builder = Builder::new(window.shape)?;
        let mut entries = vec![0u32; xs.len() * block_x];
        let mut starts = vec![0; entries.len().div_ceil(64)];
        let (mut layer, mut is_outside) = (Vec::new(), false);
        for z in window.along(2) {
            if z == window.from[2] || z % block_z == 0 {
                self.read_layer(&xs, &ys, z / block_z, &mut layer)?;
            }
            let (mut row_in_block, slice) = (window.from[1] % block_y, z % block_z * block_y);
            let mut strip = &layer[..];
            for _ in window.along(1) {
                let (blocks, first) = (&strip[..xs.len()], (slice + row_in_block) * block_x);
                if block_x == 8 {
                    for (block, entries) in blocks.iter().zip(entries.as_chunks_mut().0) {
                        *entries = block.eight_entries(simd, first, self.label_words);
                    }
                } else {
                    for (block, entries) in blocks.iter().zip(entries.chunks_exact_mut(block_x)) {
                        for (voxel, entry) in (first..).zip(entries) {
                            *entry = block.entry(voxel, self.label_words);
                        }
                    }
                }
                mark_changes::<4>(simd, bytemuck::cast_slice(&entries), &mut starts);
                builder.push_row(&starts, window.from[0] - xs.start * block_x, |x| {
                    self.label(entries[x]).unwrap_or_else(|| {
                        is_outside = true;
                        0
                    })
                });
                row_in_block += 1;
                if row_in_block == block_y {
                    (row_in_block, strip) = (0, &strip[xs.len()..]);
                }
            }
        }
        if is_outside { Err(Error::CutOff) } else { Ok(builder.finish()) }
    }

    fn read_layer(&self, xs: &Range<usize>, ys: &Range<usize>, z: usize, layer: &mut Vec<Block<'a>>) -> Result<()> {
        let [across, down] = [0, 1].map(|axis| self.window.chunk[axis].div_ceil(self.block[axis]));
        let voxels: usize = self.block.iter().product();
        layer.clear();
        for y in ys.clone() {
            for x in xs.clone() {
                let header = self.channel.as_chunks().0.get(x + across * (y + down * z)).ok_or(Error::CutOff)?;
                let header = u64::from_le_bytes(*header);
                let bits = usize::from((header >> 24) as u8);
                if !matches!(bits, 0 | 1 | 2 | 4 | 8 | 16 | 32) {
                    return Err(Error::Damaged("a block has an impossible number of bits"));
                }
                let start = if bits == 0 { 0 } else { (header >> 32) as usize * 4 };
                let indices = self.channel.get(start..).filter(|indices| indices.len() * 8 >= voxels * bits);
                layer.push(Block { palette: header as u32 & 0xff_ffff, bits, indices: indices.ok_or(Error::CutOff)? });
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn label(&self, entry: u32) -> Option<u64> {
        let bytes = self.channel.get(entry as usize * 4..)?;
        match self.label_words {
            1 => bytes.first_chunk().map(|&label| u32::from_le_bytes(label).into()),
            _ => bytes.first_chunk().map(|&label| u64::from_le_bytes(label)),
        }
    }
}

impl Block<'_> {
    /// Where one voxel's label is in the channel, in words.
    fn entry(&self, voxel: usize, label_words: u32) -> u32 {
        let bit = voxel * self.bits;
        let word = self.indices.as_chunks().0.get(bit / 32).map_or(0, |&word| u32::from_le_bytes(word));
        let index = word >> (bit % 32) & !u32::MAX.unbounded_shl(self.bits as u32);
        self.palette.saturating_add(index.saturating_mul(label_words))
    }

    /// The same for eight voxels from a multiple of eight on. With up to four bits each, one word holds them all.
    #[inline(always)]
    fn eight_entries(&self, simd: impl Simd, first: usize, label_words: u32) -> [u32; 8] {
        match self.indices.get(first / 8 * self.bits..).and_then(<[u8]>::first_chunk) {
            Some(&word) if self.bits <= 4 => {
                let (shifts, mask) = &SMALL_INDICES[self.bits];
                let indices = u32x8::splat(simd, u32::from_le_bytes(word)) >> u32x8::from_slice(simd, shifts) & *mask;
                ((indices << (label_words - 1)) + self.palette).into()
            }
            _ => std::array::from_fn(|x| self.entry(first + x, label_words)),
        }
    }
}
