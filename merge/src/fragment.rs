//! The file that a forge task leaves: one section of records, and then the task's notes.

use libdeflater::crc32;
use skeleton::Piece;
use skeleton::packed::{Cutout, Record};
use store::Bytes;

use crate::container::{self, CHECKSUM, CUT_OFF, Fault, Section};

/// The most bytes of notes that a fragment holds.
pub const NOTES_SIZE: usize = 1024;
/// The notes' checksum and length, and the padded notes. Its size is fixed, since the plan reads files' sizes.
pub(crate) const TRAILER_SIZE: usize = 8 + NOTES_SIZE;

/// Where a forge task's cutout lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cut {
    /// The task's number, from 0.
    pub task: u32,
    /// The cutout's first voxel, counted from the volume's first.
    pub origin: [u32; 3],
    /// The cutout's size, with its overlap.
    pub size: [u32; 3],
    /// For each axis, whether the low and the high face are shared with another task.
    pub seams: [[bool; 2]; 3],
}

/// A task's pieces, packed and compressed.
pub struct Fragment(Vec<u8>);

impl Fragment {
    /// Packs pieces that are in the cutout's own voxel indices.
    pub fn new(cut: &Cut, pieces: &[Piece]) -> Self {
        let cutout = Cutout {
            inclusive_min: cut.origin.map(u32::cast_signed),
            inclusive_max: std::array::from_fn(|axis| (cut.origin[axis] + cut.size[axis]).cast_signed() - 1),
            seams: cut.seams,
        };
        let mut records = Section { bytes: Vec::new(), items: pieces.len() as u64 };
        pieces.iter().for_each(|piece| Record::pack(piece, &cutout, &mut records.bytes));
        Self(container::encode(cut.task, vec![records]))
    }

    /// The file's bytes, with notes that no result depends on. What exceeds [`NOTES_SIZE`] is cut off.
    pub fn with_notes(self, notes: &[u8]) -> Vec<u8> {
        let notes = &notes[..notes.len().min(NOTES_SIZE)];
        let mut file = self.0;
        let end = file.len() + TRAILER_SIZE;
        file.extend([crc32(notes), notes.len() as u32].into_iter().flat_map(u32::to_le_bytes));
        file.extend(notes);
        file.resize(end, 0);
        file
    }
}

/// Checks a whole file, and returns its records and its notes.
pub(crate) fn decode(file: &Bytes, task: u32) -> Result<(Bytes, Vec<u8>), Fault> {
    let extent = container::table(file, task, 1)?[0];
    let stored = extent.within(file).ok_or(CUT_OFF)?;
    let trailer = &file[(extent.start + extent.size) as usize..];
    Ok((extent.unpack(&stored)?, notes(trailer)?.to_vec()))
}

/// The notes in the last [`TRAILER_SIZE`] bytes of a file.
pub(crate) fn notes(trailer: &[u8]) -> Result<&[u8], Fault> {
    let words = trailer.as_chunks().0.first_chunk().filter(|_| trailer.len() == TRAILER_SIZE);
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
