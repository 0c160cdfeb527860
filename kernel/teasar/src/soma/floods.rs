//! Floods through the cells of a box, each of which knows whether it has met an earlier one.

use std::{array::from_fn, collections::VecDeque};

use cutout::{CutoutBox, CutoutVoxel};

/// Which cells of a box earlier floods have come to, and which the current one has.
pub struct Floods {
    cells: CutoutBox,
    earlier: Vec<u64>,
    current: Vec<u64>,
}

impl Floods {
    pub fn new(cells: CutoutBox) -> Self {
        let words = cells.count().div_ceil(64) as usize;
        Self { cells, earlier: vec![0; words], current: vec![0; words] }
    }

    /// Spreads from `start` through the cells that pass `is_open`, and returns those at the rim and those that pass `is_wanted`. `None` if it meets an
    /// earlier flood.
    pub fn flood(
        &mut self,
        start: CutoutVoxel,
        is_open: impl Fn([usize; 3]) -> bool,
        is_wanted: impl Fn([usize; 3]) -> bool,
    ) -> Option<Vec<CutoutVoxel>> {
        let (cells, [width, height, _]) = (self.cells, self.cells.shape());
        let place = |cell| {
            let [x, y, z] = cells.offset_of(cell);
            let bit = x + width * (y + height * z);
            (bit / 64, 1_u64 << (bit % 64))
        };
        let (mut queue, mut words, mut rim) = (VecDeque::new(), Vec::new(), Vec::new());
        let mut meets_earlier = false;
        let mut enter = |cell, queue: &mut VecDeque<_>| {
            let (word, bit) = place(cell);
            meets_earlier |= self.earlier[word] & bit != 0;
            if (self.earlier[word] | self.current[word]) & bit == 0 {
                words.extend((self.current[word] == 0).then_some(word));
                self.current[word] |= bit;
                queue.push_back(cell);
            }
        };
        enter(start, &mut queue);
        while let Some(cell) = queue.pop_front() {
            let mut is_rim = false;
            for (axis, step) in (0..3).flat_map(|axis| [(axis, -1), (axis, 1)]) {
                let next = from_fn(|other| cell[other].wrapping_add_signed(if other == axis { step } else { 0 }));
                if cells.contains(next) && is_open(next) {
                    enter(next, &mut queue);
                } else {
                    is_rim = true;
                }
            }
            rim.extend((is_rim || is_wanted(cell)).then_some(cell));
        }
        words.into_iter().for_each(|word| self.earlier[word] |= std::mem::take(&mut self.current[word]));
        (!meets_earlier).then_some(rim)
    }
}
