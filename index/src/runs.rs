//! Puts more entries in order than fit in memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;

use skeleton::{Label, packed};

use crate::{Entry, Error, Result};

const BUFFER: u64 = 32 << 10;

/// Runs of packed entries, one after another in a temporary file.
pub struct SortedRuns {
    file: File,
    runs: Vec<Run>,
}

struct Run {
    unread: Range<u64>,
    buffer: Vec<u8>,
    used: usize,
}

impl SortedRuns {
    /// Keeps them in this empty file.
    pub fn new(file: File) -> Self {
        Self { file, runs: Vec::new() }
    }

    /// Adds entries that are in the order in which they will be asked for.
    pub fn add(&mut self, entries: &[u8]) -> Result<()> {
        let start = self.file.stream_position()?;
        self.file.write_all(entries)?;
        self.runs.push(Run { unread: start..start + entries.len() as u64, buffer: Vec::new(), used: 0 });
        Ok(())
    }

    /// All entries, in the order of `key`.
    pub fn merged<K: Ord>(mut self, key: impl Fn(Label) -> K) -> Result<impl Iterator<Item = Result<Entry>>> {
        let mut heads = self.runs.iter_mut().map(|run| run.next(&self.file)).collect::<Result<Vec<_>>>()?;
        let place = move |head: &Option<Entry>, run| head.as_ref().map(|entry| Reverse((key(entry.label), run)));
        let mut order: BinaryHeap<_> = heads.iter().enumerate().filter_map(|(run, head)| place(head, run)).collect();
        Ok(std::iter::from_fn(move || {
            let Reverse((_, run)) = order.pop()?;
            let entry = self.runs[run].next(&self.file).map(|next| std::mem::replace(&mut heads[run], next));
            order.extend(place(&heads[run], run).filter(|_| entry.is_ok()));
            entry.transpose()
        }))
    }
}

impl Run {
    fn next(&mut self, mut file: &File) -> Result<Option<Entry>> {
        loop {
            let mut rest = &self.buffer[self.used..];
            if let Some(entry) = packed::take(&mut rest) {
                self.used = self.buffer.len() - rest.len();
                return Ok(Some(entry));
            }
            if self.unread.is_empty() {
                return rest.is_empty().then_some(None).ok_or(Error::MalformedEntries);
            }
            self.buffer.drain(..std::mem::take(&mut self.used));
            let (held, more) = (self.buffer.len(), BUFFER.min(self.unread.end - self.unread.start));
            self.buffer.resize(held + more as usize, 0);
            file.seek(SeekFrom::Start(self.unread.start))?;
            file.read_exact(&mut self.buffer[held..])?;
            self.unread.start += more;
        }
    }
}
