//! What passes from the forge to the merge: how the volume is cut into cutouts, and what each leaves.
//!
//! That, a fragment, has a section of records, one of stored ids if those were mapped, and then the task's notes.

mod blocks;
pub mod container;
mod file;
mod geometry;

pub use blocks::Blocks;
use container::{CHECKSUM, CUT_OFF, Fault, Section, SectionEntry};
pub use file::{File, Listed};
pub use geometry::Geometry;
use libdeflater::crc32;
use serde::{Deserialize, Serialize};
use skeleton::Piece;
pub use skeleton::packed::TaskBox;
use store::Bytes;

/// The least size of a file's end: its notes' checksum and length, and the notes, padded. Nearly all notes fit in it,
/// so one request for a file's last bytes gets them.
pub const TRAILER_SIZE: usize = 8 + 1024;

/// A task's pieces, packed and compressed.
pub struct Fragment(Vec<u8>);

impl Fragment {
    /// Packs pieces that are in the cutout's own voxel indices.
    pub fn new(task: u32, task_box: &TaskBox, pieces: &[Piece]) -> Self {
        Self::of_sections(task, Section::of_pieces(pieces, task_box), None)
    }

    /// Compresses records, and the cutout's stored ids if there are any to keep.
    pub fn of_sections(task: u32, records: Section, stored_ids: Option<Section>) -> Self {
        Self(container::encode(task, std::iter::once(records).chain(stored_ids).collect()))
    }

    /// The file's bytes, with notes on what the task read.
    pub fn with_notes(self, notes: &[u8]) -> Vec<u8> {
        let mut file = self.0;
        let end = file.len() + TRAILER_SIZE;
        file.extend([crc32(notes), notes.len() as u32].into_iter().flat_map(u32::to_le_bytes));
        file.extend(notes);
        file.resize(end.max(file.len()), 0);
        file
    }
}

/// Checks a whole file, and returns its records and its notes.
pub fn decode(file: &Bytes, task: u32) -> Result<(Bytes, Vec<u8>), Fault> {
    let (records, notes) = contents(file, task)?;
    Ok((records.unpack(&records.within(file).ok_or(CUT_OFF)?)?, notes.to_vec()))
}

/// Where a fragment's records lie, and its notes.
fn contents(file: &[u8], task: u32) -> Result<(SectionEntry, &[u8]), Fault> {
    let table = container::table(file, task, 1)?;
    let last = table[table.len() - 1];
    Ok((table[0], notes(file.get(last.start.saturating_add(last.size) as usize..).ok_or(CUT_OFF)?)?))
}

/// The section of stored ids in a whole file, which is empty if it has none.
pub fn stored_ids(file: &Bytes, task: u32) -> Result<Bytes, Fault> {
    let section = container::table(file, task, 1)?.get(1).copied();
    section.map_or(Ok(Bytes::new()), |section| section.unpack(&section.within(file).ok_or(CUT_OFF)?))
}

/// The notes in a file's end. It fails for the last [`TRAILER_SIZE`] bytes of a file whose notes are longer.
fn notes(trailer: &[u8]) -> Result<&[u8], Fault> {
    let words = trailer.as_chunks().0.first_chunk().filter(|_| trailer.len() >= TRAILER_SIZE);
    let [checksum, length] = words.ok_or(CUT_OFF)?.map(u32::from_le_bytes);
    trailer[8..].get(..length as usize).filter(|notes| crc32(notes) == checksum).ok_or(CHECKSUM)
}

/// One version of a task's fragment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Name {
    /// The task.
    pub task: u32,
    /// The number of the update that wrote it, or 0.
    pub update: u32,
}

impl Name {
    /// The fragment that a task writes before any update.
    pub fn first(task: u32) -> Self {
        Self { task, update: 0 }
    }

    /// The folder of an update's fragments, within that of all.
    pub fn folder(update: u32) -> String {
        if update == 0 { String::new() } else { format!("{update}/") }
    }

    /// Its key within the folder of fragments, if it has a file of its own.
    pub fn key(self) -> String {
        format!("{}{}.frag", Self::folder(self.update), self.task)
    }
}
