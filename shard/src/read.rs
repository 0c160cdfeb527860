//! Finds ids in shard files. The indexes are cached, so that ids near earlier ones take no request to find.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use store::{Bytes, Cache, Compression, Extent, Location, Slice, Store};

use crate::{Place, Spec};

/// A shard index is read in pages of this many minishards.
const PAGE: u64 = 4096;
/// The most bytes in one minishard's index: 11 million ids.
const LARGEST_INDEX: usize = 256 << 20;
const REQUESTS_AT_ONCE: usize = 32;

/// Why a shard cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    /// A request failed.
    #[error(transparent)]
    Store(#[from] store::Error),
    /// A file is not what the format prescribes.
    #[error("{file} is damaged or cut off: {cause}")]
    Damaged {
        /// The shard.
        file: Location,
        /// What is wrong with it.
        cause: String,
    },
}

/// The ids of one minishard in rising order, each with its bytes in the file.
pub type Minishard = Vec<(u64, Range<u64>)>;

/// Reads the shards in one folder.
#[derive(Debug)]
pub struct Reader {
    spec: Spec,
    /// By shard and page. `None` if there is no such file.
    pages: Cache<(u64, u64), Option<Slice>>,
    minishards: Cache<Place, Arc<Minishard>>,
}

impl Reader {
    /// A reader with nothing cached. The spec must be valid, and every call must be given the same folder.
    pub fn new(spec: Spec) -> Self {
        Self { spec, pages: store::cache(), minishards: store::cache() }
    }

    /// Where each id's value is stored, still in the spec's `data_encoding`. `None` for an id that is absent.
    pub async fn locate(&self, folder: &Store, ids: &[u64]) -> Result<Vec<Option<Extent>>, ReadError> {
        let minishards = self.minishards(folder, ids.iter().map(|&id| self.spec.place(id)).collect()).await?;
        let locate = |&id: &u64| {
            let place = self.spec.place(id);
            let minishard = &minishards[&place];
            let index = minishard.binary_search_by_key(&id, |(id, _)| *id).ok()?;
            Some(Extent { key: self.spec.file_name(place.shard), range: minishard[index].1.clone() })
        };
        Ok(ids.iter().map(locate).collect())
    }

    /// One id's value, which may have up to `limit` bytes.
    pub async fn get(&self, folder: &Store, id: u64, limit: usize) -> Result<Option<Bytes>, ReadError> {
        let Some(Extent { key, range }) = self.locate(folder, &[id]).await?.remove(0) else { return Ok(None) };
        let damaged =
            |cause| ReadError::Damaged { file: folder.location().join(&key), cause: format!("id {id}: {cause}") };
        let stored = folder.get_range(&key, range).await?;
        stored
            .map(|bytes| Compression::from(self.spec.data_encoding).decompress(&bytes, limit).map_err(damaged))
            .transpose()
    }

    /// The indexes of these minishards. Those of a file that does not exist are empty.
    pub async fn minishards(
        &self,
        folder: &Store,
        places: BTreeSet<Place>,
    ) -> Result<BTreeMap<Place, Arc<Minishard>>, ReadError> {
        let (mut found, mut unknown) = (BTreeMap::new(), Vec::new());
        for place in places {
            match self.minishards.get(&place) {
                Some((minishard, _)) => drop(found.insert(place, minishard)),
                None => unknown.push(place),
            }
        }
        let page_of = |place: &Place| (place.shard, place.minishard / PAGE);
        let pages: Vec<_> = unknown
            .iter()
            .map(page_of)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(|page| self.page(folder, page))
            .collect();
        let pages: BTreeMap<_, _> = stream::iter(pages).buffered(REQUESTS_AT_ONCE).try_collect().await?;

        let mut extents = Vec::new();
        for (number, place) in unknown.iter().enumerate() {
            found.insert(*place, Arc::default());
            let Some(page) = &pages[&page_of(place)] else { continue };
            let entry = &page.bytes[(place.minishard % PAGE) as usize * 16..].as_chunks().0;
            let [start, end] =
                [entry[0], entry[1]].map(|offset| u64::from_le_bytes(offset).saturating_add(self.spec.index_size()));
            if start > end || (start < end && end > page.object_size) || end - start > LARGEST_INDEX as u64 {
                return Err(self.damaged(folder, *place, "lies outside the file".into()));
            } else if start < end {
                extents.push((number, Extent { key: self.spec.file_name(place.shard), range: start..end }));
            }
        }
        let requests: Vec<_> =
            folder.join_extents(extents).into_iter().map(|request| folder.get_joined(request)).collect();
        let mut answers = stream::iter(requests).buffered(REQUESTS_AT_ONCE);
        while let Some(answer) = answers.try_next().await? {
            for (number, bytes) in answer {
                let place = unknown[number];
                let file_size = pages[&page_of(&place)].as_ref().map_or(0, |page| page.object_size);
                let minishard = decode_minishard(&self.spec, &bytes, file_size);
                let minishard = Arc::new(minishard.map_err(|cause| self.damaged(folder, place, cause))?);
                self.minishards.insert(place, (minishard.clone(), size_of_val(&minishard[..])));
                found.insert(place, minishard);
            }
        }
        Ok(found)
    }

    async fn page(&self, folder: &Store, key: (u64, u64)) -> Result<((u64, u64), Option<Slice>), ReadError> {
        if let Some((page, _)) = self.pages.get(&key) {
            return Ok((key, page));
        }
        let (name, start) = (self.spec.file_name(key.0), key.1 * PAGE * 16);
        let page = folder.get_slice(&name, start..self.spec.index_size().min(start + PAGE * 16)).await?;
        if page.as_ref().is_some_and(|page| page.object_size < self.spec.index_size()) {
            return Err(ReadError::Damaged {
                file: folder.location().join(&name),
                cause: "it is shorter than its index".into(),
            });
        }
        self.pages.insert(key, (page.clone(), page.as_ref().map_or(0, |page| page.bytes.len())));
        Ok((key, page))
    }

    fn damaged(&self, folder: &Store, place: Place, cause: String) -> ReadError {
        let file = folder.location().join(&self.spec.file_name(place.shard));
        ReadError::Damaged { file, cause: format!("the index of minishard {} {cause}", place.minishard) }
    }
}

/// Decodes a minishard's index, as it is stored in a file of `file_size` bytes.
pub(crate) fn decode_minishard(spec: &Spec, stored: &Bytes, file_size: u64) -> Result<Minishard, String> {
    let bytes = Compression::from(spec.minishard_index_encoding).decompress(stored, LARGEST_INDEX);
    let bytes = bytes.map_err(|cause| format!("cannot be read: {cause}"))?;
    if !bytes.len().is_multiple_of(24) {
        return Err("is not a table of three rows".into());
    }
    let (cells, count) = (bytes.as_chunks().0, bytes.len() / 24);
    let (mut minishard, mut id, mut end) = (Vec::with_capacity(count), 0u64, spec.index_size());
    for column in 0..count {
        // Writers may list the values in any order, and the differences then wrap around.
        let [id_step, gap, size] = [0, 1, 2].map(|row| u64::from_le_bytes(cells[row * count + column]));
        let start = end.wrapping_add(gap);
        id = id.wrapping_add(id_step);
        end = start.checked_add(size).filter(|&end| end <= file_size).ok_or("points outside the file")?;
        minishard.push((id, start..end));
    }
    minishard.sort_by_key(|(id, _)| *id);
    Ok(minishard)
}
