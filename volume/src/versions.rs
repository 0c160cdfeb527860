//! Which version of the volume a box was read from: one number, made of the versions of the objects that hold it.

use futures::{StreamExt, TryStreamExt, stream};
use machine::{Sorter, Threads};
use store::{Compression, ErrorKind, Store, Version, stable_hash};

use crate::{Error, GlobalBox, Result, Volume};

/// A page of a listing costs as much as asking for this share of the objects on it one by one.
const LISTING_SHARE: u64 = 80;
/// The most objects that are asked for one by one.
const MOST_ASKED: usize = 1 << 18;
const IN_FLIGHT: usize = 64;

/// What one object adds to the number, or `None` if the store cannot tell.
fn term(key: &str, version: Version) -> Option<u64> {
    match version {
        Version::Absent => Some(0),
        Version::Known(version) => Some(stable_hash(&[key.as_bytes(), &version.to_le_bytes()].concat())),
        Version::Unknown => None,
    }
}

impl Volume {
    fn objects(&self, region: GlobalBox) -> Vec<String> {
        self.reader.objects(self.info.stored(region))
    }

    /// The version of a box that was read through `store`.
    pub(crate) fn version_seen(&self, store: &Store, region: GlobalBox) -> Option<u64> {
        if store.has_found_nothing() {
            return Some(0);
        }
        self.objects(region).iter().try_fold(0_u64, |sum, key| {
            let names = self.reader.suffixes().into_iter().map(|suffix| format!("{key}{suffix}"));
            let found = names.filter_map(|name| store.version_seen(&name)).find(|&it| it != Version::Absent);
            Some(sum.wrapping_add(term(key, found.unwrap_or(Version::Absent))?))
        })
    }

    /// The version that [`crate::Fetched::version`] would now give for each box, found without downloading a chunk.
    /// It is `None` where the store cannot tell.
    pub async fn current_versions(&self, regions: &[GlobalBox]) -> Result<Vec<Option<u64>>> {
        let chunks: u64 = regions.iter().map(|&region| self.chunks_in(region)).sum();
        let is_most = chunks.saturating_mul(LISTING_SHARE) >= self.chunks_in(self.info.bounds);
        let may_list = self.info.format != crate::Format::File && !self.location.is_read_only();
        if may_list && (is_most || !self.info.sharded && chunks > MOST_ASKED as u64) {
            match self.listed_versions(regions).await {
                Err(Error::Store(error)) if error.kind() == ErrorKind::Denied => {}
                listed => return listed,
            }
        }
        let (store, mut keys) = (self.store.noting_versions(), std::collections::HashSet::new());
        for &region in regions {
            keys.extend(self.objects(region));
            if keys.len() > MOST_ASKED {
                return Ok(vec![None; regions.len()]);
            }
        }
        let ask = |key: String| {
            let (store, suffixes) = (store.clone(), self.reader.suffixes());
            async move {
                for suffix in suffixes {
                    match store.head(&format!("{key}{suffix}")).await {
                        Ok(Some(_)) => break,
                        // Some servers refuse what they do not have.
                        Err(error) if error.kind() != ErrorKind::Denied => return Err(error),
                        _ => {}
                    }
                }
                Ok(())
            }
        };
        stream::iter(keys).map(ask).buffer_unordered(IN_FLIGHT).try_collect::<()>().await?;
        Ok(regions.iter().map(|&region| self.version_seen(&store, region)).collect())
    }

    async fn listed_versions(&self, regions: &[GlobalBox]) -> Result<Vec<Option<u64>>> {
        // Rows of a key's hash, and either 0 and its term or the number of a box that has it, from 1. Ten petavoxels
        // have hundreds of millions.
        let (mut rows, mut pushed) = (Sorter::<3>::default(), Ok(()));
        let no_room = |cause| Error::invalid(&self.location, format!("cannot sort its listing in TMPDIR: {cause}"));
        let splits = regions.iter().step_by((regions.len() / IN_FLIGHT).max(64) | 1).skip(1);
        let splits = splits.filter_map(|&region| self.objects(region).pop()).collect();
        let visit = |name: &str, version| {
            let key = Compression::without_suffix(name);
            if pushed.is_ok() {
                pushed = rows.push([stable_hash(key.as_bytes()), 0, term(key, version).unwrap_or(0)]);
            }
        };
        self.store.list_versions(splits, visit).await?;
        pushed.map_err(no_room)?;
        for (number, &region) in (1..).zip(regions) {
            let keys = self.objects(region);
            keys.iter().try_for_each(|key| rows.push([stable_hash(key.as_bytes()), number, 0])).map_err(no_room)?;
            tokio::task::yield_now().await;
        }
        let mut sums = vec![0_u64; regions.len()];
        let add_up = move || {
            let mut listed = None;
            for row in rows.sorted() {
                match (row?, listed) {
                    ([key, 0, term], _) => listed = Some((key, term)),
                    ([key, number, _], Some((found, term))) if found == key => {
                        sums[number as usize - 1] = sums[number as usize - 1].wrapping_add(term);
                    }
                    _ => {}
                }
            }
            Ok(sums.into_iter().map(Some).collect())
        };
        Threads::default().compute(move |_| add_up()).await.map_err(no_room)
    }
}
