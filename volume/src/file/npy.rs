//! NumPy's `.npy`, indexed x, y, z as Kimimaro takes it, unless the user says otherwise.
//!
//! See <https://numpy.org/doc/stable/reference/generated/numpy.lib.format.html>.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::array::Packed;
use super::{Array, disk};
use crate::axes::Unnamed;
use crate::data_type::DataType;

/// A header this long describes no array of integers.
pub(super) const LONGEST_HEADER: u64 = 1 << 16;

pub(super) struct Header<'a> {
    /// Its own bytes, which the voxels follow.
    pub size: u64,
    pub data_type: &'a str,
    pub is_fortran: bool,
    pub shape: Vec<u64>,
}

/// Opens the array that lies from `start` to `end` of a file, or to its own end.
pub(super) fn open(file: File, start: u64, end: Option<u64>) -> Result<Array, String> {
    let mut head = vec![0; disk::size_of(&file)?.saturating_sub(start).min(LONGEST_HEADER) as usize];
    file.read_exact_at(&mut head, start).map_err(|cause| cause.to_string())?;
    let Header { size, data_type, is_fortran, shape } = Header::parse(&head)?;
    let voxels =
        Packed { file, start: start + size, data_type: DataType::from_numpy(data_type)?, is_fortran, detached: None };
    Array::packed(shape, Unnamed::Xyz, voxels, end)
}

impl<'a> Header<'a> {
    pub fn parse(head: &'a [u8]) -> Result<Self, String> {
        parse_header(head).ok_or_else(|| "its NumPy header is damaged or cut off".into())
    }
}

/// Reads `{'descr': '<u4', 'fortran_order': False, 'shape': (1, 2, 3), }`.
fn parse_header(head: &[u8]) -> Option<Header<'_>> {
    let (start, length) = match *head.strip_prefix(b"\x93NUMPY")? {
        [1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d])),
        _ => return None,
    };
    let text = str::from_utf8(head.get(start..start + length as usize)?).ok()?;
    let value = |key| Some(text.split_once(key)?.1.split_once(':')?.1.trim_start());
    let data_type =
        value("descr")?.strip_prefix(['\'', '"']).map_or(Some("records"), |rest| rest.split(['\'', '"']).next())?;
    let is_fortran = ["False", "True"]
        .iter()
        .position(|word| value("fortran_order").is_some_and(|value| value.starts_with(word)))?
        == 1;
    let sides =
        value("shape")?.strip_prefix('(')?.split_once(')')?.0.split(',').map(str::trim).filter(|side| !side.is_empty());
    // Python 2 wrote `512L`.
    let sides = sides.map(|side| side.trim_end_matches('L').parse().ok()).collect::<Option<_>>()?;
    Some(Header { size: start as u64 + u64::from(length), data_type, is_fortran, shape: sides })
}
