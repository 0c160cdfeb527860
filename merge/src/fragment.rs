//! The file that a forge task leaves.

use skeleton::Piece;

/// The most bytes of notes that a fragment holds.
pub const NOTES_SIZE: usize = 1024;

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
pub struct Fragment {}

impl Fragment {
    /// Packs pieces that are in the cutout's own voxel indices.
    pub fn new(_cut: &Cut, _pieces: &[Piece]) -> Self {
        unimplemented!("fragments")
    }

    /// The file's bytes, with notes that no result depends on. What exceeds [`NOTES_SIZE`] is cut off.
    pub fn with_notes(self, _notes: &[u8]) -> Vec<u8> {
        unimplemented!("fragments")
    }
}

/// The name of a task's file within the folder of fragments.
pub fn key(task: u32) -> String {
    format!("{task}.frag")
}

/// The task that a file of this name belongs to.
pub fn task_of(key: &str) -> Option<u32> {
    key.strip_suffix(".frag")?.parse().ok().filter(|&task| self::key(task) == key)
}
