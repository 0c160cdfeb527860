//! The layout of every intermediate file: a table, and then sections that can each be fetched and checked alone.
//!
//! All numbers are little-endian. The table has `SKFL`, the version, the number of the task that wrote the file, and
//! the count of sections, in four bytes each; an [`SectionEntry`] for each section; and the CRC-32 of all that.

use libdeflater::crc32;
use serde::{Deserialize, Serialize};
use skeleton::Piece;
use skeleton::packed::{Record, TaskBox};
use store::{Bytes, Compression, Store};

const MAGIC: [u8; 4] = *b"SKFL";
/// Version 2 has the same layout as version 1, and adds to what a record and a report may hold.
const VERSIONS: [u32; 2] = [1, 2];
const PREAMBLE_SIZE: usize = 16;
const EXTENT_SIZE: usize = 40;
/// A tenth smaller than the lowest qualities. Higher ones save little more, and take many times as long.
const BROTLI_QUALITY: u8 = 2;
/// This much is fetched along with a table, which spares a small file a second request.
const READ_AHEAD: u64 = 32 << 10;

/// Why a file cannot be read.
#[derive(Debug, derive_more::From)]
pub enum Fault {
    /// A request failed.
    #[from]
    Store(store::Error),
    /// It is damaged in this way.
    Damaged(&'static str),
    /// It has this version, from a later release.
    Version(u32),
}

/// The file is absent.
pub const MISSING: Fault = Fault::Damaged("it does not exist");
/// It ends too soon.
pub const CUT_OFF: Fault = Fault::Damaged("it is cut off");
/// Its bytes have changed.
pub const CHECKSUM: Fault = Fault::Damaged("its checksum is wrong");
/// Its bytes make no sense.
pub const MALFORMED: Fault = Fault::Damaged("its content is malformed");

/// A section before it is compressed.
#[derive(Clone, Default)]
pub struct Section {
    /// Its records.
    pub bytes: Vec<u8>,
    /// How many records it holds.
    pub items: u64,
}

impl Section {
    /// The records of pieces that are in the cutout's own voxel indices.
    pub fn of_pieces(pieces: &[Piece], task_box: &TaskBox) -> Self {
        let mut records = Self { bytes: Vec::new(), items: pieces.len() as u64 };
        pieces.iter().for_each(|piece| Record::pack(piece, task_box, &mut records.bytes));
        records
    }

    /// Adds a record.
    pub fn push(&mut self, item: &impl Serialize) {
        skeleton::packed::put(item, &mut self.bytes);
        self.items += 1;
    }
}

/// Where a section lies in its file, and what it holds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SectionEntry {
    pub(crate) start: u64,
    pub(crate) size: u64,
    /// Its bytes once it is decompressed.
    pub unpacked_size: u64,
    /// Its records.
    pub items: u64,
    checksum: u64,
}

impl SectionEntry {
    /// Checks and decompresses the section's stored bytes.
    pub fn unpack(&self, stored: &Bytes) -> Result<Bytes, Fault> {
        if u64::from(crc32(stored)) != self.checksum {
            return Err(CHECKSUM);
        }
        if self.unpacked_size == 0 {
            return Ok(Bytes::new());
        }
        Compression::Brotli.decompress(stored, self.unpacked_size as usize).map_err(|_| MALFORMED)
    }

    /// The section's stored bytes, if the start of its file has them all.
    pub fn within(&self, file: &Bytes) -> Option<Bytes> {
        let end = self.start.checked_add(self.size).filter(|&end| end <= file.len() as u64)?;
        Some(file.slice(self.start as usize..end as usize))
    }

    /// Fetches the section's stored bytes.
    pub async fn fetch(&self, store: &Store, key: &str) -> Result<Bytes, Fault> {
        if self.size == 0 {
            return Ok(Bytes::new());
        }
        fetch_at_least(store, key, self.start, self.size, 0).await
    }
}

/// The size of the table of a file with this many sections.
pub const fn table_size(sections: usize) -> usize {
    PREAMBLE_SIZE + EXTENT_SIZE * sections + 4
}

/// Lays out a file, and frees each section as soon as it is compressed.
pub fn encode(task: u32, sections: Vec<Section>) -> Vec<u8> {
    let mut file = vec![0; table_size(sections.len())];
    let mut table =
        [MAGIC, VERSIONS[1].to_le_bytes(), task.to_le_bytes(), (sections.len() as u32).to_le_bytes()].concat();
    for Section { bytes, items } in sections {
        let stored = if bytes.is_empty() { Vec::new() } else { store::compression::brotli(&bytes, BROTLI_QUALITY) };
        let extent = [file.len() as u64, stored.len() as u64, bytes.len() as u64, items, crc32(&stored).into()];
        table.extend(extent.into_iter().flat_map(u64::to_le_bytes));
        file.extend(stored);
    }
    table.extend(crc32(&table).to_le_bytes());
    file[..table.len()].copy_from_slice(&table);
    file
}

/// Reads the table at the start of `file`, which `task` must have written with this many sections, or one more.
pub fn table(file: &[u8], task: u32, sections: usize) -> Result<Vec<SectionEntry>, Fault> {
    let &[magic, version, writer, count] = file.as_chunks().0.first_chunk().ok_or(CUT_OFF)?;
    if magic != MAGIC {
        return Err(Fault::Damaged("it is not one of skelfleet's files"));
    }
    let sections = sections + usize::from(u32::from_le_bytes(count) as usize == sections + 1);
    let table = file.get(..table_size(sections)).and_then(<[u8]>::split_last_chunk);
    let (table, checksum) = table.ok_or(CUT_OFF)?;
    let has_checksum =
        |version: u32| crc32(&[&MAGIC, &version.to_le_bytes(), &table[8..]].concat()).to_le_bytes() == *checksum;
    // A version that was merely hit by damage leaves the checksum of one of ours.
    match (u32::from_le_bytes(version), VERSIONS.into_iter().find(|&ours| has_checksum(ours))) {
        (version, Some(ours)) if version == ours => {}
        (version, None) if !VERSIONS.contains(&version) => return Err(Fault::Version(version)),
        _ => return Err(CHECKSUM),
    }
    if writer != task.to_le_bytes() {
        return Err(Fault::Damaged("it belongs to another task"));
    }
    let extents = table[PREAMBLE_SIZE..].as_chunks().0.as_chunks().0.iter().map(|words: &[[u8; 8]; 5]| {
        let [start, size, unpacked_size, items, checksum] = words.map(u64::from_le_bytes);
        SectionEntry { start, size, unpacked_size, items, checksum }
    });
    Ok(extents.collect())
}

/// Fetches a file's table, and the first bytes of the file.
pub async fn fetch_table(
    store: &Store,
    key: &str,
    task: u32,
    sections: usize,
) -> Result<(Vec<SectionEntry>, Bytes), Fault> {
    let start = fetch_at_least(store, key, 0, table_size(sections) as u64, READ_AHEAD).await?;
    Ok((table(&start, task, sections)?, start))
}

pub(crate) async fn fetch_at_least(store: &Store, key: &str, start: u64, size: u64, more: u64) -> Result<Bytes, Fault> {
    match store.get_slice(key, start..start.saturating_add(size).saturating_add(more)).await {
        Ok(Some(slice)) if slice.bytes.len() as u64 >= size => Ok(slice.bytes),
        Ok(Some(_)) => Err(CUT_OFF),
        Ok(None) => Err(MISSING),
        // Stores differ in how they refuse a range that starts past the end.
        Err(_) if store.head(key).await?.is_some_and(|end| end <= start) => Err(CUT_OFF),
        Err(error) => Err(error.into()),
    }
}

/// Visits each item of a section.
pub fn items<'a, T: Deserialize<'a>>(mut bytes: &'a [u8]) -> impl Iterator<Item = Result<(T, &'a [u8]), Fault>> {
    std::iter::from_fn(move || {
        let all = std::mem::take(&mut bytes);
        let mut rest = Some(all).filter(|all| !all.is_empty())?;
        let Some(item) = skeleton::packed::take(&mut rest) else { return Some(Err(MALFORMED)) };
        bytes = rest;
        Some(Ok((item, &all[..all.len() - rest.len()])))
    })
}
