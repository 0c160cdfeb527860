//! NumPy's `.npy`, indexed x, y, z as Kimimaro takes it.
//!
//! See <https://numpy.org/doc/stable/reference/generated/numpy.lib.format.html>.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::{Contents, flat::Flat};
use crate::axes::{Axes, Unnamed};
use crate::metadata;

/// A header this long describes no array of integers.
const LONGEST_HEADER: u64 = 1 << 16;

pub(super) fn open(file: File, size: u64) -> Result<Contents, String> {
    let mut head = vec![0; size.min(LONGEST_HEADER) as usize];
    file.read_exact_at(&mut head, 0).map_err(|cause| cause.to_string())?;
    let (start, data_type, is_fortran, sides) = parse_header(&head).ok_or("its NumPy header is damaged or cut off")?;
    let element = metadata::numpy_element(data_type)?;
    let shape = Axes::find(&sides, &[], Unnamed::Xyz)?.pick(&sides, 1);
    let needed = shape.iter().fold(element.bytes as u64, |product, &side| product.saturating_mul(side));
    if needed > size - start {
        return Err(format!("it is cut off: its shape, {sides:?}, takes {needed} bytes, and it has {}", size - start));
    }
    let order = if is_fortran { [0, 1, 2] } else { [2, 1, 0] };
    let plane = needed / shape[order[2]].max(1);
    let plane_start = Box::new(move |number| start + number as u64 * plane);
    Ok(Flat { file, element, order, plane_start }.into_contents(shape.map(|side| side as usize)))
}

/// Reads `{'descr': '<u4', 'fortran_order': False, 'shape': (1, 2, 3), }`, and says where the data starts.
fn parse_header(head: &[u8]) -> Option<(u64, &str, bool, Vec<u64>)> {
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
    Some((start as u64 + u64::from(length), data_type, is_fortran, sides))
}
