//! Lays out one shard.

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
        // Three rows: each id less the one before it, each gap since the last value's end, and each size.
        let mut rows = vec![0; 3 * entries.len()];
        rows[entries.len()] = (file.len() - start) as u64;
        let mut previous_id = 0;
        for (column, (_, id, value)) in entries.iter().enumerate() {
            rows[column] = id - previous_id;
            rows[2 * entries.len() + column] = value.as_ref().len() as u64;
            previous_id = *id;
            file.extend_from_slice(value.as_ref());
        }
        let index: Vec<u8> = rows.into_iter().flat_map(u64::to_le_bytes).collect();
        let index_start = file.len();
        file.extend(match spec.minishard_index_encoding {
            Encoding::Raw => index,
            Encoding::Gzip => store::compression::gzip(&index, INDEX_GZIP_LEVEL),
        });
        let range = [index_start, file.len()].map(|offset| ((offset - start) as u64).to_le_bytes());
        file[16 * entries[0].0 as usize..][..16].copy_from_slice(range.as_flattened());
    }
    file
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
