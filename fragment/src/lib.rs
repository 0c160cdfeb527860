//! What passes from the forge to the merge: how the volume is cut into tasks, and the file that each task leaves.
//!
//! That file, a fragment, has one section of records, and then the task's notes.

pub mod container;
mod geometry;

use container::{CHECKSUM, CUT_OFF, Fault, Section};
pub use geometry::Geometry;
use libdeflater::crc32;
use skeleton::Piece;
use skeleton::packed::Record;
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
        let mut records = Section { bytes: Vec::new(), items: pieces.len() as u64 };
        pieces.iter().for_each(|piece| Record::pack(piece, task_box, &mut records.bytes));
        Self(container::encode(task, vec![records]))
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
    let extent = container::table(file, task, 1)?[0];
    let stored = extent.within(file).ok_or(CUT_OFF)?;
    let trailer = &file[(extent.start + extent.size) as usize..];
    Ok((extent.unpack(&stored)?, notes(trailer)?.to_vec()))
}

/// The notes in a file's end. It fails for the last [`TRAILER_SIZE`] bytes of a file whose notes are longer.
pub fn notes(trailer: &[u8]) -> Result<&[u8], Fault> {
    let words = trailer.as_chunks().0.first_chunk().filter(|_| trailer.len() >= TRAILER_SIZE);
    let [checksum, length] = words.ok_or(CUT_OFF)?.map(u32::from_le_bytes);
    trailer[8..].get(..length as usize).filter(|notes| crc32(notes) == checksum).ok_or(CHECKSUM)
}

/// The name of a task's file within the folder of fragments.
pub fn key(task: u32) -> String {
    format!("{task}.frag")
}

/// The task that a file of this name belongs to.
pub fn task_of(key: &str) -> Option<u32> {
    key.strip_suffix(".frag")?.parse().ok().filter(|&task| self::key(task) == key)
}
