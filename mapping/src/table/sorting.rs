//! Sorts more pairs than fit in memory.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};

use itertools::Itertools;
use rayon::slice::ParallelSliceMut;

use super::file::Pair;

/// This many are sorted in memory at a time: 256 MiB.
const RUN_PAIRS: usize = if cfg!(test) { 1000 } else { 1 << 24 };

#[derive(Default)]
pub struct Sorter {
    unsorted: Vec<Pair>,
    /// Each with its count of pairs.
    runs: Vec<(File, usize)>,
}

impl Sorter {
    #[inline]
    pub fn push(&mut self, pair: Pair) -> io::Result<()> {
        if self.unsorted.last() != Some(&pair) {
            self.unsorted.push(pair);
        }
        if self.unsorted.len() == RUN_PAIRS {
            self.sort();
            let mut file = tempfile::tempfile()?;
            file.write_all(bytemuck::cast_slice(&self.unsorted))?;
            file.rewind()?;
            self.runs.push((file, self.unsorted.len()));
            self.unsorted.clear();
        }
        Ok(())
    }

    fn sort(&mut self) {
        self.unsorted.par_sort_unstable_by_key(|&[key, value]| (key, value));
        self.unsorted.dedup();
    }

    /// Every pair in order. Equal ones may repeat.
    pub fn sorted(mut self) -> io::Result<impl Iterator<Item = io::Result<Pair>>> {
        self.sort();
        let read = |(file, count)| {
            let mut file = BufReader::with_capacity(1 << 20, file);
            let next = move |_| {
                let mut pair = Pair::default();
                file.read_exact(bytemuck::cast_slice_mut(&mut pair)).map(|()| pair)
            };
            itertools::Either::Left((0..count).map(next))
        };
        let runs = self.runs.into_iter().map(read).chain([itertools::Either::Right(self.unsorted.into_iter().map(Ok))]);
        Ok(runs.kmerge_by(|a, b| a.as_ref().ok() < b.as_ref().ok()))
    }
}
