//! A file of sorted pairs, in which a key is found with one small read.
//!
//! It has the pairs, then the first key and the hash of each block of them, and last their count and `SKFLTAB1`. All
//! numbers are little-endian and have 8 bytes.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use store::{Bytes, Extent, Store, stable_hash};

use crate::{Error, Result};

/// A key and its value.
pub type Pair = [u64; 2];

const MAGIC: u64 = u64::from_le_bytes(*b"SKFLTAB1");
const PAIR_BYTES: u64 = 16;
const BLOCK_PAIRS: u64 = 256;
const REQUESTS_AT_ONCE: usize = 8;
/// When two files are compared, this many blocks are read at a time.
const BLOCKS_AT_ONCE: usize = 1024;

fn encode(pairs: &[Pair]) -> Vec<u8> {
    pairs.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn decode(bytes: &[u8]) -> impl ExactSizeIterator<Item = Pair> {
    bytes.as_chunks().0.as_chunks().0.iter().map(|pair: &[[u8; 8]; 2]| pair.map(u64::from_le_bytes))
}

/// Writes sorted pairs, each once, and returns a hash of them all. `None` if there is none.
pub fn write(path: &Path, sorted: impl Iterator<Item = io::Result<Pair>>) -> Result<Option<u64>> {
    let (mut file, mut index, mut count) = (BufWriter::with_capacity(1 << 20, File::create(path)?), Vec::new(), 0);
    let (mut block, mut last, mut sorted) = (Vec::new(), None, sorted.peekable());
    while let Some(pair @ [id, object]) = sorted.next().transpose()? {
        match last.replace(pair) {
            Some(earlier) if earlier == pair => {}
            Some([earlier, other]) if earlier == id => return Err(Error::TwoWays { id, objects: [other, object] }),
            _ => block.push(pair),
        }
        if block.len() as u64 == BLOCK_PAIRS || sorted.peek().is_none() && !block.is_empty() {
            let bytes = encode(&block);
            index.push([block[0][0], stable_hash(&bytes)]);
            file.write_all(&bytes)?;
            count += block.len() as u64;
            block.clear();
        }
    }
    index.push([count, MAGIC]);
    let index = encode(&index);
    file.write_all(&index).and_then(|()| file.flush())?;
    Ok((count > 0).then(|| stable_hash(&index)))
}

#[derive(derive_more::Debug)]
#[debug("{key}")]
pub struct SortedFile {
    folder: Store,
    key: String,
    count: u64,
    /// The first key and the hash of each block.
    blocks: Vec<Pair>,
}

impl SortedFile {
    pub async fn open(folder: Store, key: String) -> Result<Self> {
        let mut file = Self { folder, key, count: 0, blocks: Vec::new() };
        let end = file.folder.get_tail(&file.key, PAIR_BYTES).await?.ok_or_else(|| file.damaged())?;
        let Some([count, MAGIC]) = decode(&end.bytes).next() else { return Err(file.damaged()) };
        if count.saturating_add(count.div_ceil(BLOCK_PAIRS) + 1).checked_mul(PAIR_BYTES) != Some(end.object_size) {
            return Err(file.damaged());
        }
        let index = file.read(count * PAIR_BYTES..end.object_size - PAIR_BYTES).await?;
        (file.count, file.blocks) = (count, decode(&index).collect());
        if file.blocks.is_sorted() { Ok(file) } else { Err(file.damaged()) }
    }

    fn damaged(&self) -> Error {
        Error::Damaged(self.folder.location().join(&self.key))
    }

    async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.folder.get_range(&self.key, range).await?.ok_or_else(|| self.damaged())
    }

    fn bytes_of(&self, blocks: Range<usize>) -> Range<u64> {
        let [start, end] =
            [blocks.start, blocks.end].map(|block| self.count.min(block as u64 * BLOCK_PAIRS) * PAIR_BYTES);
        start..end
    }

    fn checked<'a>(&self, block: usize, bytes: &'a [u8]) -> Result<&'a [u8]> {
        let is_whole = [decode(bytes).next().unwrap_or_default()[0], stable_hash(bytes)] == self.blocks[block];
        if is_whole { Ok(bytes) } else { Err(self.damaged()) }
    }

    /// The value of each of these sorted keys.
    pub async fn get(&self, keys: &[u64]) -> Result<Vec<Option<u64>>> {
        let block_of = |&at: &usize| self.blocks.partition_point(|block| block[0] <= keys[at]).saturating_sub(1);
        let wanted: Vec<(usize, Vec<usize>)> =
            (0..keys.len()).chunk_by(block_of).into_iter().map(|(block, places)| (block, places.collect())).collect();
        let mut values = vec![None; keys.len()];
        let mut search = |(block, places): &(usize, Vec<usize>), bytes: &[u8]| {
            let pairs = self.checked(*block, bytes)?.as_chunks::<8>().0.as_chunks::<2>().0;
            for &at in places {
                let found = pairs.binary_search_by_key(&keys[at], |pair| u64::from_le_bytes(pair[0]));
                values[at] = found.ok().map(|found| u64::from_le_bytes(pairs[found][1]));
            }
            Ok::<_, Error>(())
        };
        // On disk, opening the file for each block would take longer than all the rest.
        if let Some(file) = self.folder.location().join(&self.key).local_path().and_then(|path| File::open(path).ok()) {
            let mut bytes = Vec::new();
            for wanted in &wanted {
                let range = self.bytes_of(wanted.0..wanted.0 + 1);
                bytes.resize((range.end - range.start) as usize, 0);
                file.read_exact_at(&mut bytes, range.start).map_err(|_| self.damaged())?;
                search(wanted, &bytes)?;
                tokio::task::coop::consume_budget().await;
            }
            return Ok(values);
        }
        let extents =
            wanted.iter().map(|&(block, _)| Extent { key: self.key.clone(), range: self.bytes_of(block..block + 1) });
        let requests = self.folder.join_extents(extents.enumerate().collect());
        let requests: Vec<_> = requests.into_iter().map(|request| self.folder.get_joined(request)).collect();
        let mut answers = stream::iter(requests).buffer_unordered(REQUESTS_AT_ONCE);
        while let Some(answer) = answers.try_next().await? {
            answer.iter().try_for_each(|(number, bytes)| search(&wanted[*number], bytes))?;
        }
        Ok(values)
    }

    /// Visits each key whose value differs in `later`, with its value here, for as long as `visit` returns true.
    pub async fn differences(&self, later: &Self, mut visit: impl FnMut(u64, Option<u64>) -> bool) -> Result<()> {
        // Proofreading leaves nearly all blocks as they were, and those need not be read.
        let (mut old, mut new) = (self.blocks_not_in(later), later.blocks_not_in(self));
        loop {
            let goes_on = match (old.peek().await?, new.peek().await?) {
                (None, None) => false,
                (Some(a), Some(b)) if a[0] == b[0] => {
                    (_, _) = (old.pairs.pop(), new.pairs.pop());
                    a[1] == b[1] || visit(a[0], Some(a[1]))
                }
                (Some(a), b) if b.is_none_or(|b| a[0] < b[0]) => old.pairs.pop().is_some() && visit(a[0], Some(a[1])),
                _ => new.pairs.pop().is_some_and(|b| visit(b[0], None)),
            };
            if !goes_on {
                return Ok(());
            }
        }
    }

    fn blocks_not_in(&self, other: &Self) -> Cursor<'_> {
        let blocks =
            (0..self.blocks.len()).rev().filter(|&block| other.blocks.binary_search(&self.blocks[block]).is_err());
        Cursor { file: self, blocks: blocks.collect(), pairs: Vec::new() }
    }
}

/// Reads some blocks of a file in order. Both lists have what comes next at their end.
struct Cursor<'a> {
    file: &'a SortedFile,
    blocks: Vec<usize>,
    pairs: Vec<Pair>,
}

impl Cursor<'_> {
    async fn peek(&mut self) -> Result<Option<Pair>> {
        if self.pairs.is_empty()
            && let Some(first) = self.blocks.pop()
        {
            let mut end = first + 1;
            while end - first < BLOCKS_AT_ONCE && self.blocks.pop_if(|block| *block == end).is_some() {
                end += 1;
            }
            let bytes = self.file.read(self.file.bytes_of(first..end)).await?;
            for (block, bytes) in (first..).zip(bytes.chunks((BLOCK_PAIRS * PAIR_BYTES) as usize)) {
                self.pairs.extend(decode(self.file.checked(block, bytes)?));
            }
            self.pairs.reverse();
        }
        Ok(self.pairs.last().copied())
    }
}
