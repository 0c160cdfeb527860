//! Where a dataset's chunks lie, from any of HDF5's six kinds of index.

use hdf5_reader::btree_v1::{BTreeV1Key, collect_btree_v1_leaves_storage};
use hdf5_reader::chunk_index::{self, ChunkEntry};
use hdf5_reader::extensible_array::collect_extensible_array_chunk_entries_storage;
use hdf5_reader::fixed_array::collect_fixed_array_chunk_entries_storage;
use hdf5_reader::messages::layout::{ChunkIndexing, DataLayout};

use super::{Found, damaged};

/// The shape of a chunk, and each chunk that was written, with its offset in the file for its address.
pub(super) fn chunks(found: &Found, value_bytes: usize) -> Result<(Vec<u64>, Vec<ChunkEntry>), String> {
    let (storage, superblock, shape) = (found.file.storage(), found.file.superblock(), found.dataset.shape());
    let (offsets, lengths, rank) = (superblock.offset_size, superblock.length_size, shape.len());
    let DataLayout::Chunked { address, dims, chunk_indexing, .. } = &found.layout else {
        return Err("it has no chunks".into());
    };
    // Newer layouts have the bytes of a value for one more side.
    let (address, sides) = (*address, dims.get(..rank).filter(|sides| !sides.contains(&0)));
    let sides = sides.ok_or_else(|| format!("its chunks, {dims:?}, do not fit its shape, {shape:?}"))?;
    let chunk_shape: Vec<u64> = sides.iter().map(|&side| side.into()).collect();
    if found.offset_of(address).is_none() {
        return Ok((chunk_shape, Vec::new()));
    }
    // An array has a slot for each chunk that the dataset may grow to.
    let largest = found.dataset.max_dims().unwrap_or(shape);
    let mut chunks = match chunk_indexing {
        None => collect_btree_v1_leaves_storage(storage, address, offsets, lengths, Some(rank as u32), sides, None)
            .map(|leaves| {
                let entry = |(key, address)| match key {
                    BTreeV1Key::RawData { chunk_size, filter_mask, offsets } => {
                        Some(ChunkEntry { address, size: chunk_size.into(), filter_mask, offsets })
                    }
                    BTreeV1Key::Group { .. } => None,
                };
                leaves.into_iter().filter_map(entry).collect()
            }),
        Some(ChunkIndexing::SingleChunk { filtered_size, filters }) => {
            Ok(vec![chunk_index::single_chunk_entry(address, *filtered_size, *filters, rank)])
        }
        Some(ChunkIndexing::Implicit) => {
            chunk_index::collect_implicit_chunk_entries(address, largest, sides, value_bytes, None, storage.len())
        }
        Some(ChunkIndexing::FixedArray { .. }) => {
            collect_fixed_array_chunk_entries_storage(storage, address, offsets, lengths, largest, sides, None)
        }
        Some(ChunkIndexing::ExtensibleArray { .. }) => collect_extensible_array_chunk_entries_storage(
            storage,
            address,
            offsets,
            lengths,
            shape,
            Some(largest),
            sides,
            None,
        ),
        Some(ChunkIndexing::BTreeV2) => {
            chunk_index::collect_v2_chunk_entries_storage(storage, address, offsets, lengths, rank as u32, sides, None)
        }
    }
    .map_err(damaged)?;
    let whole_size = chunk_shape.iter().fold(value_bytes as u64, |product, &side| product.saturating_mul(side));
    for chunk in &mut chunks {
        chunk.offsets.resize(rank, 0);
        // Most indexes leave out the size of a chunk that has no filter.
        chunk.size = if found.filters.is_empty() { whole_size } else { chunk.size };
        if chunk.address.saturating_add(chunk.size) > storage.len() {
            return Err("it is cut off: some of its chunks lie past its end".into());
        }
        chunk.address += superblock.base_address;
    }
    Ok((chunk_shape, chunks))
}
