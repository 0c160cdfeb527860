//! Lets tasks that run side by side, or soon after one another, download what they have in common only once.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use crate::absences::Absences;
use crate::{Compression, Extent, Object, Result, Store, Version};

/// What an entry takes besides its bytes.
const OVERHEAD: u64 = 400;
/// Requests run side by side up to this many, and up to this many bytes.
const IN_FLIGHT: (u64, u64) = (32, 256 << 20);

/// An object's key, and the part of it unless it is the whole.
type Key = (String, Option<Range<u64>>);
/// Whoever downloads it holds the lock meanwhile, and leaves it empty if that fails.
type Slot = Arc<tokio::sync::Mutex<Option<(Option<Object>, Version)>>>;

/// What has lately been read from one folder, and what it is known not to have. It never looks again, so make a new one
/// whenever the folder may have changed.
#[derive(derive_more::Debug)]
#[debug("shared reads")]
pub struct SharedReads {
    capacity: u64,
    kept: Mutex<Kept>,
    pub(crate) absences: Absences,
}

#[derive(Default)]
struct Kept {
    slots: HashMap<Key, (Slot, u64)>,
    oldest_first: VecDeque<Key>,
    bytes: u64,
}

impl SharedReads {
    /// It keeps the latest downloads, up to this many bytes.
    pub fn new(capacity: u64) -> Arc<Self> {
        Arc::new(Self { capacity, kept: Mutex::default(), absences: Absences::default() })
    }

    fn slot(&self, key: &Key) -> Slot {
        let mut kept = self.kept.lock();
        if let Some((slot, _)) = kept.slots.get(key) {
            return slot.clone();
        }
        let slot = Slot::default();
        kept.slots.insert(key.clone(), (slot.clone(), 0));
        kept.oldest_first.push_back(key.clone());
        drop(kept);
        self.count(key, OVERHEAD);
        slot
    }

    fn count(&self, key: &Key, bytes: u64) {
        let kept = &mut *self.kept.lock();
        if let Some((_, size)) = kept.slots.get_mut(key) {
            (*size, kept.bytes) = (*size + bytes, kept.bytes + bytes);
        }
        while kept.bytes > self.capacity
            && let Some(oldest) = kept.oldest_first.pop_front()
        {
            kept.bytes -= kept.slots.remove(&oldest).map_or(0, |slot| slot.1);
        }
    }
}

impl Store {
    /// The same folder, whose [`Self::get_object`], [`Self::get_extents`] and [`Self::is_known_absent`] use `reads`.
    pub fn sharing(&self, reads: &Arc<SharedReads>) -> Self {
        Self { shared: Some(reads.clone()), ..self.clone() }
    }

    /// Whether it does.
    pub fn is_sharing(&self) -> bool {
        self.shared.is_some()
    }

    /// Like [`Self::get`], but leaves decompression to the caller.
    pub async fn get_object(&self, key: &str) -> Result<Option<Object>> {
        let Some(reads) = &self.shared else { return Ok(self.download_object(key).await?.0) };
        let key = (key.to_owned(), None);
        let mut slot = reads.slot(&key).lock_owned().await;
        if let Some((object, version)) = &*slot {
            self.note_version(self.path(&key.0)?, *version);
            return Ok(object.clone());
        }
        let (object, _) = slot.insert(self.download_object(&key.0).await?);
        reads.count(&key, object.as_ref().map_or(0, |object| object.bytes.len() as u64));
        Ok(object.clone())
    }

    /// Downloads parts of objects that must exist, neighbours together. `take` gets each one's number and bytes as they come.
    pub async fn get_extents<T>(
        &self,
        extents: Vec<(usize, Extent)>,
        take: impl Fn(usize, Bytes) -> T,
    ) -> Result<Vec<T>> {
        let (mut own, mut locked, mut others) = (Vec::new(), HashMap::new(), Vec::new());
        for (number, extent) in extents {
            let key = (extent.key.clone(), Some(extent.range.clone()));
            match self.shared.as_ref().map(|reads| reads.slot(&key)).map(|slot| (slot.clone().try_lock_owned(), slot)) {
                Some((Ok(slot), _)) if slot.is_none() => drop(locked.insert(number, (key, slot))),
                Some((_, slot)) => {
                    others.push((number, extent, slot));
                    continue;
                }
                None => {}
            }
            own.push((number, extent));
        }
        let mut taken = self
            .download_extents(own, |number, bytes| {
                if let Some(((key, mut slot), reads)) = locked.remove(&number).zip(self.shared.as_ref()) {
                    reads.count(&key, bytes.len() as u64);
                    *slot =
                        Some((Some(Object { bytes: bytes.clone(), compression: Compression::None }), Version::Unknown));
                }
                take(number, bytes)
            })
            .await?;
        // Only now, since a task that waited while it held locks could wait for one that waits for it.
        let mut failed = Vec::new();
        for (number, extent, slot) in others {
            let object = slot.lock().await.clone().and_then(|read| read.0);
            match object {
                Some(object) => taken.push(take(number, object.bytes)),
                None => failed.push((number, extent)),
            }
        }
        taken.extend(self.download_extents(failed, take).await?);
        Ok(taken)
    }

    async fn download_extents<T>(
        &self,
        extents: Vec<(usize, Extent)>,
        mut take: impl FnMut(usize, Bytes) -> T,
    ) -> Result<Vec<T>> {
        let (requests, mut taken) = (self.join_extents(extents), Vec::new());
        let longest = requests.iter().map(|request| request.size()).fold(1, u64::max);
        let requests: Vec<_> = requests.into_iter().map(|request| self.get_joined(request)).collect();
        let mut answers =
            stream::iter(requests).buffer_unordered((IN_FLIGHT.1 / longest).clamp(1, IN_FLIGHT.0) as usize);
        while let Some(answer) = answers.try_next().await? {
            taken.extend(answer.into_iter().map(|(number, bytes)| take(number, bytes)));
        }
        Ok(taken)
    }
}

#[cfg(test)]
mod tests {
    use futures::future::try_join_all;

    use super::*;

    #[tokio::test]
    async fn what_is_read_together_or_lately_is_downloaded_once() {
        let plain = Store::in_memory();
        try_join_all(["a", "b", "c"].map(|key| plain.put(key, key.repeat(100_000)))).await.unwrap();
        let store = plain.sharing(&SharedReads::new(250_000));
        let read = async |keys: &[&str]| {
            let (counted, before) = (store.noting_versions(), store.counts().gets);
            let objects = try_join_all(keys.iter().map(|key| counted.get_object(key))).await.unwrap();
            assert!(keys.iter().zip(objects).all(|(key, object)| object.unwrap().bytes == key.repeat(100_000)));
            assert!(keys.iter().all(|key| matches!(counted.version_seen(key), Some(Version::Known(_)))));
            store.counts().gets - before
        };
        assert_eq!([read(&["a", "a", "b"]).await, read(&["a", "c"]).await, read(&["b", "a"]).await], [2, 1, 1]);

        let extents = |starts: [u64; 2]| starts.map(|at| Extent { key: "c".into(), range: at..at + 10 }).into_iter();
        let before = store.counts().bytes_read;
        let reads =
            [[0, 10], [10, 20]].map(|it| store.get_extents(extents(it).enumerate().collect(), |_, it| it.len()));
        assert_eq!(try_join_all(reads).await.unwrap(), [[10; 2]; 2]);
        assert_eq!(store.counts().bytes_read - before, 30);
    }
}
