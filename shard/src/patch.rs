//! Changes some values of a shard, and moves no byte that a reader may have the offset of.
//!
//! New values and indexes go to the file's end, or into space that has been unused for a week. The file ends with a list
//! of its unused ranges, which other readers ignore: each one's start, end and time of release, and then their count, the
//! number of the last change and `SKFLGAP1`. All are little-endian and have 8 bytes.

use std::ops::Range;

use store::Bytes;

use crate::read::decode_minishard;
use crate::{Spec, write};

/// For this many seconds a reader may go on using offsets that it has cached.
const GRACE_SECONDS: u64 = 7 * 24 * 3600;
const MAGIC: u64 = u64::from_le_bytes(*b"SKFLGAP1");

/// Names one change to a folder of shards.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    /// Higher than that of any earlier one.
    pub number: u64,
    /// When it is made, in Unix seconds.
    pub time: u64,
}

/// A range's start and end, and since when it has been unused.
type Gap = [u64; 3];

struct Space {
    file: Vec<u8>,
    gaps: Vec<Gap>,
    now: u64,
}

impl Space {
    fn release(&mut self, range: Range<u64>) {
        self.gaps.extend((!range.is_empty()).then_some([range.start, range.end, self.now]));
    }

    fn store(&mut self, bytes: &[u8]) -> Range<u64> {
        let size = bytes.len() as u64;
        let fits = |gap: &&mut Gap| gap[1] - gap[0] >= size && gap[2].saturating_add(GRACE_SECONDS) <= self.now;
        let start = match self.gaps.iter_mut().filter(fits).min_by_key(|gap| gap[1] - gap[0]) {
            Some([start, ..]) => std::mem::replace(start, *start + size),
            None => self.file.len() as u64,
        };
        self.file.resize(self.file.len().max((start + size) as usize), 0);
        self.file[start as usize..][..bytes.len()].copy_from_slice(bytes);
        start..start + size
    }
}

/// The file with these values, where `None` removes an id. It gives `None` if the file has had this change already.
pub fn patch(
    spec: &Spec,
    file: &[u8],
    values: &[(u64, Option<Vec<u8>>)],
    change: Change,
) -> Result<Option<Vec<u8>>, String> {
    let (body, mut gaps, last) = split(spec, file).ok_or("it is cut off, or its list of unused bytes is damaged")?;
    if last >= change.number {
        return Ok(None);
    }
    let is_free = |gap: &Gap| gap[2].saturating_add(GRACE_SECONDS) <= change.time;
    gaps.sort_unstable();
    gaps.dedup_by(|next, gap| (gap[1] == next[0] && is_free(gap) && is_free(next)).then(|| gap[1] = next[1]).is_some());
    let mut space = Space { file: body.to_vec(), gaps, now: change.time };

    let mut values: Vec<_> =
        values.iter().map(|(id, value)| (spec.place(*id).minishard as usize, *id, value)).collect();
    values.sort_unstable();
    for values in values.chunk_by(|a, b| a.0 == b.0) {
        let entry = body[16 * values[0].0..].as_chunks().0;
        let [start, end] =
            [entry[0], entry[1]].map(|offset| u64::from_le_bytes(offset).saturating_add(spec.index_size()));
        let index = body.get(start as usize..end as usize).ok_or("an index lies outside the file")?;
        let mut entries = match index {
            [] => Vec::new(),
            _ => decode_minishard(spec, &Bytes::copy_from_slice(index), body.len() as u64)
                .map_err(|it| format!("an index {it}"))?,
        };
        space.release(start..end);
        let is_replaced = |entry: &mut (u64, _)| values.binary_search_by_key(&entry.0, |value| value.1).is_ok();
        entries.extract_if(.., is_replaced).for_each(|(_, range)| space.release(range));
        entries.extend(values.iter().filter_map(|(_, id, value)| Some((*id, space.store(value.as_ref()?)))));
        entries.sort_unstable_by_key(|entry| entry.1.start);
        let index = space.store(&if entries.is_empty() { Vec::new() } else { write::index(spec, &entries) });
        write::point_at_index(spec, &mut space.file, values[0].0, index);
    }
    let Space { mut file, mut gaps, .. } = space;
    gaps.retain(|gap| gap[0] < gap[1]);
    gaps.push([gaps.len() as u64, change.number, MAGIC]);
    file.extend(gaps.as_flattened().iter().flat_map(|word| word.to_le_bytes()));
    Ok(Some(file))
}

/// The file without its list of gaps, that list, and the number of its last change.
fn split<'a>(spec: &Spec, file: &'a [u8]) -> Option<(&'a [u8], Vec<Gap>, u64)> {
    let rows = |bytes: &[u8]| -> Vec<Gap> {
        bytes.as_chunks().0.as_chunks().0.iter().map(|row| row.map(u64::from_le_bytes)).collect()
    };
    let (body, gaps, last) = match file.split_last_chunk::<24>().map(|(rest, end)| (rest, rows(end)[0])) {
        Some((rest, [count, last, MAGIC])) => {
            let (body, gaps) = rest.split_at(rest.len().checked_sub((count as usize).checked_mul(24)?)?);
            (body, rows(gaps), last)
        }
        _ => (file, Vec::new(), 0),
    };
    let is_within = |gap: &Gap| [spec.index_size(), gap[0], gap[1], body.len() as u64].is_sorted();
    (body.len() as u64 >= spec.index_size() && gaps.iter().all(is_within)).then_some((body, gaps, last))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::{Encoding, Format, Hash, Reader};

    #[tokio::test]
    async fn readers_of_the_last_week_get_whole_values_and_the_file_stops_growing() {
        let spec = Spec {
            format: Format::V1,
            preshift_bits: 0,
            hash: Hash::Murmur3,
            minishard_bits: 2,
            shard_bits: 0,
            minishard_index_encoding: Encoding::Gzip,
            data_encoding: Encoding::Raw,
        };
        let (mut random, folder) = (fastrand::Rng::with_seed(1), store::Store::in_memory());
        let value = |random: &mut fastrand::Rng| vec![random.u8(..); random.usize(1..2000)];
        let mut values: BTreeMap<_, _> = (0..30).map(|id| (id, value(&mut random))).collect();
        let (mut file, mut readers, mut sizes) = (crate::encode(&spec, values.clone()), Vec::new(), Vec::new());
        for day in 1..=300 {
            let changes: BTreeMap<_, _> =
                (0..4).map(|_| (random.u64(..40), (random.u32(..4) > 0).then(|| value(&mut random)))).collect();
            for (&id, value) in &changes {
                values.remove(&id);
                values.extend(value.clone().map(|value| (id, value)));
            }
            let (changes, change) = (Vec::from_iter(changes), Change { number: day, time: day * 24 * 3600 });
            file = patch(&spec, &file, &changes, change).unwrap().unwrap();
            assert_eq!(patch(&spec, &file, &changes, change), Ok(None));
            folder.put("0.shard", file.clone()).await.unwrap();
            sizes.push(file.len());
            readers.push((Reader::new(spec), values.clone()));
            for (reader, values) in readers.iter().rev().take(8) {
                for id in 0..40 {
                    assert_eq!(
                        reader.get(&folder, id, 9999).await.unwrap().as_deref(),
                        values.get(&id).map(|it| &it[..])
                    );
                }
            }
        }
        // About 30 kB are in use, and a week replaces as much. All the days together replace 1,200 kB.
        assert!(sizes[299] < 100_000, "{sizes:?}");
    }
}
