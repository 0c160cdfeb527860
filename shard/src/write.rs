//! Lays out one shard.

use std::ops::Range;

use crate::{Encoding, Spec};

/// Indexes are small, and every reader fetches them.
const INDEX_GZIP_LEVEL: u8 = 6;

/// The bytes of a shard file. The ids must differ and belong to one shard, and each value must already be
/// compressed as [`Spec::data_encoding`] says.
pub fn encode<V: AsRef<[u8]>>(spec: &Spec, values: impl IntoIterator<Item = (u64, V)>) -> Vec<u8> {
    let mut values: Vec<_> = values.into_iter().map(|(id, value)| (spec.place(id).minishard, id, value)).collect();
    values.sort_unstable_by_key(|&(minishard, id, _)| (minishard, id));
    let start = spec.index_size() as usize;
    let mut file = Vec::with_capacity(start + values.iter().map(|entry| entry.2.as_ref().len() + 32).sum::<usize>());
    file.resize(start, 0);
    for entries in values.chunk_by(|a, b| a.0 == b.0) {
        let mut append = |bytes: &[u8]| {
            file.extend_from_slice(bytes);
            (file.len() - bytes.len()) as u64..file.len() as u64
        };
        let placed: Vec<_> = entries.iter().map(|(_, id, value)| (*id, append(value.as_ref()))).collect();
        let index = append(&index(spec, &placed));
        point_at_index(spec, &mut file, entries[0].0 as usize, index);
    }
    file
}

/// A minishard's index of values that are in the order of their bytes.
pub(crate) fn index(spec: &Spec, entries: &[(u64, Range<u64>)]) -> Vec<u8> {
    // Three rows: each id less the one before it, each gap since the last value's end, and each size.
    let (mut rows, mut previous) = (vec![0; 3 * entries.len()], (0, spec.index_size()));
    for (column, (id, bytes)) in entries.iter().enumerate() {
        rows[column] = id.wrapping_sub(previous.0);
        rows[entries.len() + column] = bytes.start.wrapping_sub(previous.1);
        rows[2 * entries.len() + column] = bytes.end - bytes.start;
        previous = (*id, bytes.end);
    }
    let index: Vec<u8> = rows.into_iter().flat_map(u64::to_le_bytes).collect();
    match spec.minishard_index_encoding {
        Encoding::Raw => index,
        Encoding::Gzip => store::compression::gzip(&index, INDEX_GZIP_LEVEL),
    }
}

pub(crate) fn point_at_index(spec: &Spec, file: &mut [u8], minishard: usize, index: Range<u64>) {
    let range = [index.start, index.end].map(|offset| (offset - spec.index_size()).to_le_bytes());
    file[16 * minishard..][..16].copy_from_slice(range.as_flattened());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Format, Hash};

    #[test]
    fn lays_out_values_and_indexes_as_the_format_says() {
        let spec = Spec {
            format: Format::V1,
            preshift_bits: 0,
            hash: Hash::Identity,
            minishard_bits: 1,
            shard_bits: 0,
            minishard_index_encoding: Encoding::Raw,
            data_encoding: Encoding::Raw,
        };
        let words = |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
        let expected =
            [words(&[1, 25, 30, 78]), b"e".to_vec(), words(&[4, 0, 1]), b"abxyz".to_vec(), words(&[3, 4, 25, 0, 2, 3])];
        assert_eq!(encode(&spec, [(7, "xyz"), (4, "e"), (3, "ab")]), expected.concat());
    }
}
