//! The boxes of one `.spatial` file, packed as differences so that most numbers take two bytes.

use skeleton::{Label, packed};

use crate::NanometreBox;

pub fn pack(boxes: &[(Label, NanometreBox)]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let (mut previous_label, mut previous_min) = (0, [0; 3]);
    for &(Label(label), NanometreBox { inclusive_min: min, exclusive_max: max }) in boxes {
        let less = |a: [i64; 3], b: [i64; 3]| [0, 1, 2].map(|axis| a[axis].wrapping_sub(b[axis]));
        packed::put(&(label.wrapping_sub(previous_label), less(min, previous_min), less(max, min)), &mut bytes);
        (previous_label, previous_min) = (label, min);
    }
    bytes
}

/// `None` if the bytes are malformed.
pub fn unpack(mut bytes: &[u8], mut visit: impl FnMut(Label, NanometreBox)) -> Option<()> {
    let (mut label, mut min) = (0_u64, [0; 3]);
    while !bytes.is_empty() {
        let plus = |a: [i64; 3], b: [i64; 3]| [0, 1, 2].map(|axis| a[axis].wrapping_add(b[axis]));
        let (gap, shift, size) = packed::take(&mut bytes)?;
        (label, min) = (label.wrapping_add(gap), plus(min, shift));
        visit(Label(label), NanometreBox { inclusive_min: min, exclusive_max: plus(min, size) });
    }
    Some(())
}
