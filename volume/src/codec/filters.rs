//! The filters of HDF5 that are not general-purpose compressors. Each fills a buffer that many chunks share.

use super::{Error, Result};

/// Three bytes of LZF stand for at most 264.
pub(crate) const BEST_LZF_RATIO: usize = 88;

/// Puts the `width` bytes of each value side by side again. Bytes that make no whole value were left at the end.
pub(crate) fn unshuffle(shuffled: &[u8], width: usize, values: &mut [u8]) {
    fn interleave<const N: usize>(shuffled: &[u8], values: &mut [u8]) {
        let values = values.as_chunks_mut::<N>().0;
        let planes: [&[u8]; N] = std::array::from_fn(|byte| &shuffled[byte * values.len()..][..values.len()]);
        for (index, value) in values.iter_mut().enumerate() {
            *value = std::array::from_fn(|byte| planes[byte][index]);
        }
    }
    let (count, whole) = (shuffled.len() / width, shuffled.len() / width * width);
    match width {
        2 => interleave::<2>(shuffled, values),
        4 => interleave::<4>(shuffled, values),
        8 => interleave::<8>(shuffled, values),
        _ => (0..whole).for_each(|at| values[at] = shuffled[at % width * count + at / width]),
    }
    values[whole..].copy_from_slice(&shuffled[whole..]);
}

/// Decompresses LZF, and says how many bytes of `out` that filled.
///
/// Labels are long repeats of a few bytes. The crates copy those a byte at a time, which is no faster than h5py.
/// See <http://oldhome.schmorp.de/marc/liblzf.html>.
pub(crate) fn unlzf(mut stream: &[u8], out: &mut [u8]) -> Result<usize> {
    const TOO_LONG: Error = Error::Damaged("its LZF stream holds more than a chunk");
    let mut filled = 0;
    while let Some(&control) = stream.split_off_first() {
        let (kind, low) = (usize::from(control >> 5), usize::from(control & 31));
        if kind == 0 {
            let literal = stream.split_off(..=low).ok_or(Error::CutOff)?;
            out.get_mut(filled..=filled + low).ok_or(TOO_LONG)?.copy_from_slice(literal);
            filled += literal.len();
            continue;
        }
        let mut next = || stream.split_off_first().map(|&byte| usize::from(byte)).ok_or(Error::CutOff);
        let end = filled + 2 + kind + if kind == 7 { next()? } else { 0 };
        let from = filled.checked_sub((low << 8) + next()? + 1);
        let from = from.ok_or(Error::Damaged("its LZF stream refers to bytes before its start"))?;
        if end > out.len() {
            return Err(TOO_LONG);
        }
        // A repeat may overlap itself, so each step can copy twice as much as the last.
        while filled < end {
            let length = (filled - from).min(end - filled);
            out.copy_within(from..from + length, filled);
            filled += length;
        }
    }
    Ok(filled)
}

/// The bytes before a Fletcher-32 checksum, if it is right.
pub(crate) fn check_fletcher32(stored: &[u8]) -> Result<&[u8]> {
    let (bytes, stated) = stored.split_last_chunk::<4>().ok_or(Error::CutOff)?;
    let (mut low, mut high) = (0_u64, 0_u64);
    for piece in bytes.chunks(1 << 16) {
        for word in piece.chunks(2) {
            low += u64::from(u16::from_be_bytes([word[0], word.get(1).copied().unwrap_or(0)]));
            high += low;
        }
        (low, high) = (low % 0xffff, high % 0xffff);
    }
    let stated = u64::from(u32::from_le_bytes(*stated));
    match [stated & 0xffff, stated >> 16].map(|sum| sum % 0xffff) == [low, high] {
        true => Ok(bytes),
        false => Err(Error::Damaged("its Fletcher-32 checksum is wrong")),
    }
}
