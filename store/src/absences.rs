//! Learns from listings which objects do not exist, so that empty space takes no request.
//!
//! A page of a listing costs as much as 12 GETs. So each absent object earns a credit, and each page spends 12: a dense
//! volume is listed once, and a sparse one never pays twice what asking for each object would.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;

use crate::location::Scheme;
use crate::versions::PAGE;
use crate::{Compression, Store, stable_hash};

const PAGE_PRICE: usize = 12;
/// Where pages can be chosen, credit is saved for no more than this many, so that dense tissue soon stops the listing.
const MOST_SAVED: usize = 20 * PAGE_PRICE;
/// The most keys that are remembered, at about 16 bytes each.
const MOST_KEYS: usize = 1 << 22;

#[derive(Default)]
pub(crate) struct Absences {
    known: Mutex<Known>,
    /// One listing at a time, since it may answer for those who wait.
    listing: tokio::sync::Mutex<()>,
}

struct Known {
    credit: usize,
    /// What the next listing costs.
    price: usize,
    /// The hashes of the keys that exist, without a suffix for their compression.
    present: HashSet<u64>,
    /// Every key after one of these is known, up to the second or to the end.
    listed: BTreeMap<String, Option<String>>,
}

impl Default for Known {
    fn default() -> Self {
        Self { credit: PAGE_PRICE, price: PAGE_PRICE, present: HashSet::new(), listed: BTreeMap::new() }
    }
}

impl Known {
    /// The end of the listed range that a key lies in.
    fn end_after(&self, key: &str) -> Option<&Option<String>> {
        use std::ops::Bound::{Included, Unbounded};
        self.listed.range::<str, _>((Unbounded, Included(key))).next_back().map(|range| range.1)
    }

    /// Whether a key is absent, unless it is time to list.
    fn answer(&mut self, key: &str) -> Option<bool> {
        // A key with a suffix sorts before the key with a slash.
        let is_listed = self.end_after(key).is_some_and(|end| end.as_ref().is_none_or(|end| *end > format!("{key}/")));
        let is_absent = is_listed && !self.present.contains(&stable_hash(key.as_bytes()));
        self.credit += usize::from(is_absent);
        (is_listed || self.credit < self.price).then_some(is_absent)
    }
}

impl Absences {
    pub fn note_absent(&self) {
        self.known.lock().credit += 1;
    }
}

impl Store {
    /// Whether a listing shows that there is no such object, with or without a suffix for its compression. It may make
    /// one. Without [`Self::sharing`], or where listing fails, nothing is known.
    pub async fn is_known_absent(&self, key: &str) -> bool {
        let Some(Absences { known, listing }) = self.shared.as_ref().map(|reads| &reads.absences) else { return false };
        if let Some(is_absent) = known.lock().answer(key) {
            return is_absent;
        }
        let _turn = listing.lock().await;
        if let Some(is_absent) = known.lock().answer(key) {
            return is_absent;
        }
        let has_pages = matches!(self.location.scheme, Scheme::S3 | Scheme::Google);
        // Chunks that differ only in their last number are asked for together.
        let row = key.rfind(['_', '.', '/']).filter(|_| has_pages).map_or("", |end| &key[..end]);
        let (after, most) = {
            let known = known.lock();
            let reached = known.end_after(row).and_then(Option::as_deref).filter(|&end| end > row && end < key);
            (reached.unwrap_or(row).to_owned(), known.price / PAGE_PRICE * PAGE)
        };
        let keys = self.keys_after(&after, most).await.filter(|keys| !has_pages || keys.is_sorted());

        let known = &mut *known.lock();
        known.credit = known.credit.saturating_sub(known.price).min(if has_pages { MOST_SAVED } else { usize::MAX });
        match keys {
            Some(keys) if has_pages || keys.len() < most => {
                if known.present.len() + keys.len() > MOST_KEYS {
                    (known.present, known.listed) = Default::default();
                }
                known.present.extend(keys.iter().map(|key| stable_hash(Compression::without_suffix(key).as_bytes())));
                known.listed.insert(after, keys.last().filter(|_| keys.len() == most).cloned());
            }
            // Keys come in no order, so only all of them tell anything.
            Some(_) if 2 * most <= MOST_KEYS => known.price *= 2,
            _ => known.price = usize::MAX,
        }
        known.answer(key).unwrap_or(false)
    }

    async fn keys_after(&self, after: &str, most: usize) -> Option<Vec<String>> {
        let folder = self.path_to("list", "").ok()?;
        let keys: Vec<_> = match self.location.local_path() {
            Some(path) => tokio::task::spawn_blocking(move || walk(path, most)).await.ok()??,
            None => {
                let found = match after {
                    "" => self.objects.list(Some(&folder)),
                    _ => self.objects.list_with_offset(Some(&folder), &self.path(after).ok()?),
                };
                found.take(most).map_ok(|found| self.key_of(&found.location)).try_collect().await.ok()?
            }
        };
        self.counter.add(|counts| counts.lists += keys.len().div_ceil(PAGE).max(1) as u64);
        Some(keys)
    }
}

/// Unlike a store's own listing, it asks for no file's size, and fails at a link that leads nowhere.
fn walk(folder: PathBuf, most: usize) -> Option<Vec<String>> {
    let files = walkdir::WalkDir::new(&folder).follow_links(true).into_iter();
    let files = files.filter(|file| !file.as_ref().is_ok_and(|file| file.file_type().is_dir()));
    files.take(most).map(|file| Some(file.ok()?.path().strip_prefix(&folder).ok()?.to_string_lossy().into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SharedReads;

    #[tokio::test]
    async fn no_object_is_taken_for_absent_and_empty_space_takes_few_requests() {
        for (scheme, seed) in [Scheme::Memory, Scheme::S3].into_iter().flat_map(|it| [0, 1, 2].map(|seed| (it, seed))) {
            let (mut random, mut plain) = (fastrand::Rng::with_seed(seed), Store::in_memory().child("s").unwrap());
            let separator = ['_', '.', '/'][seed as usize];
            let mut chunks: Vec<_> = (0..24_000)
                .map(|n| {
                    (format!("{}{separator}{}{separator}{}", n % 20, n / 20 % 30, n / 600), n % 20 < 3 && random.bool())
                })
                .collect();
            for (key, _) in chunks.iter().filter(|chunk| chunk.1) {
                plain.put(&format!("{key}{}", random.choice(Compression::SUFFIXES).unwrap().0), "").await.unwrap();
            }
            plain.location.scheme = scheme;
            let (store, mut asked) = (plain.counted_apart().sharing(&SharedReads::new(0)), 0);
            random.shuffle(&mut chunks);
            for (key, exists) in chunks {
                match store.is_known_absent(&key).await {
                    true => assert!(!exists, "{key}"),
                    false if !exists => asked += u64::from(store.head(&key).await.unwrap().is_none()),
                    false => {}
                }
            }
            assert!(asked + 12 * store.counts().lists < 400, "{asked} GETs and {:?}", store.counts());
        }
    }
}
