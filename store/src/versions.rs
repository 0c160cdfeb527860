//! Tells one version of an object from another, without reading it.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, future::ready, stream};
use object_store::{ObjectMeta, path::Path};
use parking_lot::Mutex;

use crate::location::Scheme;
use crate::{Location, Result, Store};

/// The keys that one LIST request returns.
pub(crate) const PAGE: usize = 1000;

/// What a store says of an object's content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// There is no such object.
    Absent,
    /// A number that changes whenever the object does.
    Known(u64),
    /// The server gives neither an ETag nor a date.
    Unknown,
}

/// The version that each path had when it was first asked for.
pub(crate) type Seen = Arc<Mutex<HashMap<Path, Version>>>;

/// A hash that is the same on every machine and in every release.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes)
}

impl Store {
    /// The same folder, which from now on notes the version of each object that it is asked for.
    pub fn noting_versions(&self) -> Self {
        Self { seen: Some(Seen::default()), ..self.clone() }
    }

    /// The version that an object had when it was first asked for, or `None` if none was noted.
    pub fn version_seen(&self, key: &str) -> Option<Version> {
        self.seen.as_ref()?.lock().get(&self.path(key).ok()?).copied()
    }

    /// Whether no object that was asked for exists.
    pub fn has_found_nothing(&self) -> bool {
        self.seen.iter().all(|seen| seen.lock().values().all(|&version| version == Version::Absent))
    }

    /// The objects that were asked for and exist, sorted.
    pub fn objects_found(&self) -> Vec<Location> {
        let seen = self.seen.iter().flat_map(|seen| seen.lock().clone());
        let mut found: Vec<_> = seen.filter(|seen| seen.1 != Version::Absent).map(|seen| seen.0).collect();
        found.sort_unstable();
        found.into_iter().map(|path| Location { path: path.into(), ..self.location.clone() }).collect()
    }

    pub(crate) fn note_version(&self, path: Path, version: Version) {
        if let Some(seen) = &self.seen {
            seen.lock().entry(path).or_insert(version);
        }
    }

    pub(crate) fn version_of(&self, found: &ObjectMeta) -> Version {
        let modified = found.last_modified.timestamp_nanos_opt().unwrap_or(0);
        // A file's tag holds its inode, which a restored backup or another mount changes.
        let text = match found.e_tag.as_deref().filter(|_| self.location.scheme != Scheme::File) {
            // Listings and compressed replies write the same tag in other ways.
            Some(tag) => tag.trim_start_matches("W/").trim_matches('"').trim_end_matches("-gzip").to_owned(),
            None if self.location.scheme == Scheme::File => format!("{modified} {}", found.size),
            None if modified != 0 => modified.to_string(),
            None => return Version::Unknown,
        };
        Version::Known(stable_hash(text.as_bytes()))
    }

    /// Visits every object with its version, in any order. In S3 and Google Cloud, where pages of a listing come one
    /// after another, the keys between `splits` are listed side by side.
    pub async fn list_versions(&self, mut splits: Vec<String>, mut visit: impl FnMut(&str, Version)) -> Result<()> {
        splits.retain(|_| matches!(self.location.scheme, Scheme::S3 | Scheme::Google));
        splits.sort_unstable();
        splits.dedup();
        let (folder, splits) = (self.path_to("list", "")?, splits.iter().map(|key| self.path(key)));
        let splits = splits.collect::<Result<Vec<_>>>()?;
        let part = |number: usize| {
            let found = match number.checked_sub(1) {
                Some(before) => self.objects.list_with_offset(Some(&folder), &splits[before]),
                None => self.objects.list(Some(&folder)),
            };
            let last = splits.get(number).cloned();
            found.try_take_while(move |found| ready(Ok(last.as_ref().is_none_or(|last| found.location <= *last))))
        };
        self.counter.add(|counts| counts.lists += splits.len() as u64 + 1);
        let mut all = stream::select_all((0..=splits.len()).map(part)).enumerate();
        while let Some((number, found)) = all.next().await {
            let found = found.map_err(|cause| self.error("list", "", cause))?;
            if number % PAGE == PAGE - 1 {
                self.counter.add(|counts| counts.lists += 1);
            }
            visit(&self.key_of(&found.location), self.version_of(&found));
        }
        Ok(())
    }
}
