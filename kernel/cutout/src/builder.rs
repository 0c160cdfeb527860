//! Fills a cutout run by run.

use foldhash::HashMap;

use crate::{Cutout, FIRST_WIDE_ID, Run, TooLarge, check_shape};

/// How many wide labels are found again without a hash table.
const RECENT: usize = 256;
/// The most runs in a tile's row that is copied in one step.
const SHORT_ROW: usize = 16;

/// Which 16-bit words of a short row are the runs' ends.
const ENDS: [u16; 3 * SHORT_ROW] = {
    let (mut ends, mut run) = ([0; 3 * SHORT_ROW], 0);
    while run < SHORT_ROW {
        (ends[3 * run + 2], run) = (u16::MAX, run + 1);
    }
    ends
};

struct WideIds {
    all: HashMap<u64, u32>,
    recent: [(u64, u32); RECENT],
}

/// Takes a cutout's voxels in order: x fastest, then y, then z.
pub struct Builder {
    cutout: Cutout,
    wide_ids: WideIds,
    x: usize,
}

impl Builder {
    /// Starts at the first voxel of a box of this shape.
    pub fn new(shape: [usize; 3]) -> Result<Self, TooLarge> {
        check_shape(shape)?;
        let cutout = Cutout { shape, row_starts: vec![0], runs: Vec::new(), wide_labels: Vec::new() };
        Ok(Self { cutout, wide_ids: WideIds { all: HashMap::default(), recent: [(0, 0); RECENT] }, x: 0 })
    }

    /// The id that stands for `label` in this cutout.
    #[inline]
    pub fn id_of(&mut self, label: u64) -> u32 {
        id_of(label, &mut self.wide_ids, &mut self.cutout.wide_labels)
    }

    /// Appends `length` voxels of `label`: at least one, and no more than the row has left.
    #[inline]
    pub fn push(&mut self, label: u64, length: usize) {
        let id = self.id_of(label);
        self.push_id(id, length);
    }

    /// Like [`Self::push`], with an id from [`Self::id_of`].
    #[inline]
    pub fn push_id(&mut self, id: u32, length: usize) {
        let Cutout { shape, row_starts, runs, .. } = &mut self.cutout;
        let starts_row = self.x == 0;
        self.x += length;
        assert!(length > 0 && self.x <= shape[0], "a run must lie within its row");
        match runs.last_mut() {
            Some(last) if !starts_row && last.id == id => last.end = self.x as u16,
            _ => runs.push(Run { id, end: self.x as u16 }),
        }
        if self.x == shape[0] {
            self.x = 0;
            row_starts.push(runs.len() as u32);
        }
    }

    /// Appends a whole row, cut from a longer one at `from`.
    ///
    /// Bit x of `starts` says that the label may change between x − 1 and x. `label_at` is asked, in order, for `from`
    /// and for each such x within the row.
    #[inline(always)]
    pub fn push_row(&mut self, starts: &[u64], from: usize, mut label_at: impl FnMut(usize) -> u64) {
        let Self { cutout: Cutout { shape, row_starts, runs, wide_labels }, wide_ids, x } = self;
        assert!(*x == 0 && shape[0] > 0, "a whole row must start at its first voxel");
        let mut id_at = |x| id_of(label_at(x), wide_ids, wide_labels);
        let last = from + shape[0] - 1;
        runs.reserve(shape[0]);
        let (room, mut count) = (runs.spare_capacity_mut(), 0);
        let mut id = id_at(from);
        let mut wanted = !1 << (from % 64);
        for (word, &bits) in starts[..=last / 64].iter().enumerate().skip(from / 64) {
            let mut bits = bits & wanted & if word == last / 64 { !(!1 << (last % 64)) } else { !0 };
            wanted = !0;
            while bits != 0 {
                let x = word * 64 + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                let next = id_at(x);
                // Where the label stays the same, this is overwritten: cheaper than a branch that cannot be predicted.
                room[count].write(Run { id, end: (x - from) as u16 });
                count += usize::from(next != id);
                id = next;
            }
        }
        room[count].write(Run { id, end: shape[0] as u16 });
        // SAFETY: `count` only ever moves past a slot that was just written, and the slot at `count` is written too.
        unsafe { runs.set_len(runs.len() + count + 1) };
        row_starts.push(runs.len() as u32);
    }

    /// Appends whole slices from tiles of equal depth. Each strip spans x with tiles of equal height; the strips span y.
    pub fn push_tiles(&mut self, strips: &[&[Cutout]]) {
        let Self { cutout: Cutout { shape, row_starts, runs, wide_labels }, wide_ids, x } = self;
        let tiles = || strips.iter().copied().flatten();
        let depth = tiles().next().map_or(0, |tile| tile.shape[2]);
        let spans_x = |strip: &&[Cutout]| {
            strip.iter().all(|tile| tile.shape[0] > 0 && tile.shape[1..] == [strip[0].shape[1], depth])
                && strip.iter().map(|tile| tile.shape[0]).sum::<usize>() == shape[0]
        };
        let height = || strips.iter().map(|strip| strip[0].shape[1]).sum::<usize>();
        assert!(*x == 0 && strips.iter().all(spans_x) && height() == shape[1], "the tiles must cover the slices");

        runs.reserve(tiles().map(|tile| tile.runs.len()).sum::<usize>() + SHORT_ROW);
        // Wide labels are numbered as they are met, so their ids do not depend on how the cutout was tiled.
        let unmet = |strip: &&[Cutout]| strip.iter().map(|tile| vec![0; tile.wide_labels.len()]).collect();
        let mut new_ids: Vec<Vec<Vec<u32>>> = strips.iter().map(unmet).collect();
        for z in 0..depth {
            for (strip, new_ids) in strips.iter().zip(&mut new_ids) {
                for y in 0..strip[0].shape[1] {
                    let mut left = 0;
                    for (tile, new_ids) in strip.iter().zip(&mut *new_ids) {
                        let mut renumber = |id: u32| {
                            let Some(new) = new_ids.get_mut(id.wrapping_sub(FIRST_WIDE_ID) as usize) else { return id };
                            if *new == 0 {
                                *new = id_of(tile.label(id), wide_ids, wide_labels);
                            }
                            *new
                        };
                        let row = tile.row(y, z);
                        let goes_on = left > 0 && { runs[runs.len() - 1].id } == renumber(row[0].id);
                        runs.truncate(runs.len() - usize::from(goes_on));
                        let (length, moved) = (runs.len() + row.len(), |run: Run| Run { end: run.end + left, ..run });
                        let shifts = ENDS.map(|mask| mask & left);
                        match tile.runs[tile.row_starts[y + tile.shape[1] * z] as usize..].first_chunk::<SHORT_ROW>() {
                            // Copying too much and cutting it off is cheaper than a loop whose end cannot be predicted.
                            Some(short) if row.len() <= SHORT_ROW && tile.wide_labels.is_empty() => {
                                let words: [u16; 3 * SHORT_ROW] = bytemuck::cast(*short);
                                let words: [u16; 3 * SHORT_ROW] =
                                    std::array::from_fn(|at| words[at].wrapping_add(shifts[at]));
                                runs.extend_from_slice(bytemuck::cast_slice(&words));
                                runs.truncate(length);
                            }
                            _ => runs.extend(row.iter().map(|&run| Run { id: renumber(run.id), ..moved(run) })),
                        }
                        left += tile.shape[0] as u16;
                    }
                    row_starts.push(runs.len() as u32);
                }
            }
        }
    }

    /// The cutout, once every voxel has been pushed.
    pub fn finish(self) -> Cutout {
        let [width, height, depth] = self.cutout.shape;
        assert!(width == 0 || self.cutout.row_starts.len() == height * depth + 1, "every row must be filled");
        self.cutout
    }
}

#[inline(always)]
fn id_of(label: u64, ids: &mut WideIds, labels: &mut Vec<u64>) -> u32 {
    if label < FIRST_WIDE_ID.into() {
        return label as u32;
    }
    let recent = &mut ids.recent[(label.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize % RECENT];
    if recent.0 != label {
        *recent = (label, look_up(label, &mut ids.all, labels));
    }
    recent.1
}

#[inline(never)]
fn look_up(label: u64, ids: &mut HashMap<u64, u32>, labels: &mut Vec<u64>) -> u32 {
    *ids.entry(label).or_insert_with(|| {
        labels.push(label);
        FIRST_WIDE_ID + (labels.len() - 1) as u32
    })
}
