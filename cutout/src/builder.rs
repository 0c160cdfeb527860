//! Fills a cutout run by run.

use foldhash::HashMap;

use crate::{Cutout, FIRST_WIDE_ID, Run, TooLarge, check_shape};

/// Takes a cutout's voxels in order: x fastest, then y, then z.
pub struct Builder {
    cutout: Cutout,
    wide_ids: HashMap<u64, u32>,
    x: usize,
}

impl Builder {
    /// Starts at the first voxel of a box of this shape.
    pub fn new(shape: [usize; 3]) -> Result<Self, TooLarge> {
        check_shape(shape)?;
        let cutout = Cutout { shape, row_starts: vec![0], runs: Vec::new(), wide_labels: Vec::new() };
        Ok(Self { cutout, wide_ids: HashMap::default(), x: 0 })
    }

    /// The id that stands for `label` in this cutout.
    #[inline]
    pub fn id_of(&mut self, label: u64) -> u32 {
        if label < FIRST_WIDE_ID.into() {
            return label as u32;
        }
        let labels = &mut self.cutout.wide_labels;
        *self.wide_ids.entry(label).or_insert_with(|| {
            labels.push(label);
            FIRST_WIDE_ID + (labels.len() - 1) as u32
        })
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

    /// The cutout, once every voxel has been pushed.
    pub fn finish(self) -> Cutout {
        let [width, height, depth] = self.cutout.shape;
        assert!(width == 0 || self.cutout.row_starts.len() == height * depth + 1, "every row must be filled");
        self.cutout
    }
}
