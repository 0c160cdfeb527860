//! Sorts more rows of numbers than fit in memory.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};

use itertools::Itertools;
use rayon::slice::ParallelSliceMut;

/// This much is sorted in memory at a time.
const RUN_BYTES: usize = if cfg!(test) { 16_000 } else { 256 << 20 };

/// Takes rows in any order, and keeps those that do not fit in temporary files.
#[derive(Default)]
pub struct Sorter<const N: usize> {
    unsorted: Vec<[u64; N]>,
    /// Each with its count of rows.
    runs: Vec<(File, usize)>,
}

impl<const N: usize> Sorter<N> {
    /// Adds a row. Equal ones may be taken for one.
    #[inline]
    pub fn push(&mut self, row: [u64; N]) -> io::Result<()> {
        if self.unsorted.last() != Some(&row) {
            self.unsorted.push(row);
        }
        if self.unsorted.len() >= RUN_BYTES / size_of_val(&row) {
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
        self.unsorted.par_sort_unstable();
        self.unsorted.dedup();
    }

    /// Every row, in order.
    pub fn sorted(mut self) -> impl Iterator<Item = io::Result<[u64; N]>> {
        self.sort();
        let read = |(file, count)| {
            let mut file = BufReader::with_capacity(1 << 20, file);
            let next = move |_| {
                let mut row = [0; N];
                file.read_exact(bytemuck::cast_slice_mut(&mut row)).map(|()| row)
            };
            itertools::Either::Left((0..count).map(next))
        };
        let runs = self.runs.into_iter().map(read).chain([itertools::Either::Right(self.unsorted.into_iter().map(Ok))]);
        runs.kmerge_by(|a, b| a.as_ref().ok() < b.as_ref().ok())
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    #[test]
    fn rows_come_back_in_order_through_many_files() {
        let (mut random, mut sorter) = (fastrand::Rng::with_seed(1), super::Sorter::default());
        let rows: Vec<_> = (0..9500).map(|_| [random.u64(..300), random.u64(..30)]).collect();
        rows.iter().for_each(|&row| sorter.push(row).unwrap());
        assert!(
            sorter.runs.len() > 5 && sorter.sorted().map(Result::unwrap).dedup().eq(rows.into_iter().sorted().dedup())
        );
    }
}
