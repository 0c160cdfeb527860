//! Finds where a row of voxels changes, a vector at a time.

use fearless_simd::{Simd, prelude::*, u8x32, u8x64, u16x32, u32x16, u64x8};

/// Sets bit x of `starts` where `row[x]` differs from `row[x - 1]`, as [`crate::Builder::push_row`] takes it.
///
/// A voxel has 1, 2, 4 or 8 bytes.
#[inline(always)]
pub fn mark_changes<const N: usize>(simd: impl Simd, row: &[[u8; N]], starts: &mut [u64]) {
    let lanes = (64 / N).min(32);
    if row.len() <= lanes {
        starts[0] = (1..row.len()).fold(0, |bits, x| bits | u64::from(row[x] != row[x - 1]) << x);
        return;
    }
    // The first vector has nothing before it, and the last may not be whole, so those two are moved inwards.
    let (last, every_lane) = (row.len() - lanes, !(!0 << lanes));
    for (word, bits) in starts[..row.len().div_ceil(64)].iter_mut().enumerate() {
        *bits = 0;
        for lane in (0..64 / lanes).map(|vector| vector * lanes) {
            let x = word * 64 + lane;
            let from = x.clamp(1, last);
            let changes = !equal_to_previous(simd, &row[from - 1..from + lanes]) & every_lane;
            *bits |= (changes << usize::from(x == 0) >> x.saturating_sub(from).min(63)) << lane;
        }
    }
}

/// Compares one vector of voxels, from the second on, with the vector that starts at the first.
#[inline(always)]
fn equal_to_previous<S: Simd, const N: usize>(simd: S, voxels: &[[u8; N]]) -> u64 {
    let bytes = voxels.as_flattened();
    if N == 1 {
        return u8x32::from_slice(simd, &bytes[..32]).simd_eq(u8x32::from_slice(simd, &bytes[1..33])).to_bitmask();
    }
    let (previous, these) = (u8x64::from_slice(simd, &bytes[..64]), u8x64::from_slice(simd, &bytes[N..N + 64]));
    match N {
        2 => previous.bitcast::<u16x32<S>>().simd_eq(these.bitcast::<u16x32<S>>()).to_bitmask(),
        4 => previous.bitcast::<u32x16<S>>().simd_eq(these.bitcast::<u32x16<S>>()).to_bitmask(),
        _ => previous.bitcast::<u64x8<S>>().simd_eq(these.bitcast::<u64x8<S>>()).to_bitmask(),
    }
}
