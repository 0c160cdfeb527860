//! Zarr 3's shards: many chunks in one object, with a table of where each lies.
//!
//! See <https://zarr-specs.readthedocs.io/en/latest/v3/codecs/sharding-indexed/index.html>.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;
use store::{Cache, Extent, Store};

use super::layers::{Layers, name_of};
use crate::part::download_all;
use crate::{Error, Result, codec};

/// The most chunks in one shard: its table then takes 64 MiB.
const MOST_CHUNKS: u64 = 1 << 22;

/// Where each chunk of a shard lies. Empty if there is no such shard.
type Table = Arc<[Option<Range<u64>>]>;

pub(super) struct Shards {
    /// Each dimension, slowest first, with a shard's chunks along it.
    counts: Vec<(usize, u64)>,
    chunks: usize,
    layers: Layers,
    stored_size: u64,
    big_endian: bool,
    is_at_start: bool,
    tables: Cache<String, Table>,
}

impl Shards {
    pub fn new(settings: &Value, outer: &[u64], inner: &[u64], order: &[usize]) -> Result<Self, String> {
        let counts: Vec<_> = order.iter().map(|&index| (index, outer[index] / inner[index])).collect();
        let chunks = counts.iter().fold(1u64, |product, (_, count)| product.saturating_mul(*count));
        if chunks > MOST_CHUNKS || outer.iter().zip(inner).any(|(outer, inner)| outer % inner != 0) {
            return Err(format!("its shards, {outer:?}, are not from 1 to 2²² whole chunks of {inner:?}"));
        }
        let codecs = settings["index_codecs"].as_array().and_then(|codecs| codecs.split_first());
        let (bytes, checksums) = codecs
            .filter(|(first, rest)| name_of(first) == "bytes" && rest.iter().all(|codec| name_of(codec) == "crc32c"))
            .ok_or("its shards' index codecs are not bytes and crc32c")?;
        Ok(Self {
            counts,
            chunks: chunks as usize,
            layers: Layers::new(checksums)?,
            stored_size: 16 * chunks + 4 * checksums.len() as u64,
            big_endian: bytes["configuration"]["endian"] == "big",
            is_at_start: settings["index_location"] == "start",
            tables: store::cache(),
        })
    }

    /// The position of the shard that holds a chunk, and the chunk's slot in its table.
    pub fn place(&self, chunk: &[u64]) -> (Vec<u64>, usize) {
        let (mut shard, mut slot) = (chunk.to_vec(), 0);
        for &(index, count) in &self.counts {
            shard[index] /= count;
            slot = slot * count + chunk[index] % count;
        }
        (shard, slot as usize)
    }

    /// Where the chunks in these slots of these shards lie.
    pub async fn locate(&self, store: &Store, places: &[(String, usize)]) -> Result<Vec<Option<Extent>>> {
        let keys: BTreeSet<&String> = places.iter().map(|(key, _)| key).collect();
        let tables =
            download_all(keys.iter().map(|key| self.table(store, key)).collect(), self.stored_size as usize).await?;
        let tables: BTreeMap<_, _> = keys.into_iter().zip(tables).collect();
        let locate =
            |(key, slot): &(String, usize)| Some(Extent { range: tables[key].get(*slot)?.clone()?, key: key.clone() });
        Ok(places.iter().map(locate).collect())
    }

    async fn table(&self, store: &Store, key: &String) -> Result<Table> {
        if let Some((table, _)) = self.tables.get(key) {
            return Ok(table);
        }
        let stored = match self.is_at_start {
            true => store.get_slice(key, 0..self.stored_size).await?,
            false => store.get_tail(key, self.stored_size).await?,
        };
        let table = stored.map_or(Ok(Table::default()), |stored| self.decode(&stored.bytes, stored.object_size));
        let table = table
            .map_err(|cause| Error::Corrupt { chunk: format!("the index of {}", store.location().join(key)), cause })?;
        self.tables.insert(key.clone(), (table.clone(), size_of_val(&table[..])));
        Ok(table)
    }

    fn decode(&self, stored: &[u8], shard_size: u64) -> codec::Result<Table> {
        if stored.len() as u64 != self.stored_size {
            return Err(codec::Error::CutOff);
        }
        let mut buffer = Vec::new();
        let bytes = self.layers.peel(stored, 16 * self.chunks, usize::MAX, &mut buffer)?;
        let number = if self.big_endian { u64::from_be_bytes } else { u64::from_le_bytes };
        let entry = |pair: &[[u8; 8]; 2]| match pair.map(number) {
            [u64::MAX, u64::MAX] => Ok(None),
            [start, size] if start.saturating_add(size) <= shard_size => Ok(Some(start..start + size)),
            _ => Err(codec::Error::CutOff),
        };
        bytes.as_chunks().0.as_chunks().0.iter().map(entry).collect()
    }
}
