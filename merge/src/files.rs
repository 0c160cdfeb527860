//! Where each task's output lies, and how later steps read it.

use std::ops::Range;

use futures::{Stream, StreamExt, TryStreamExt, stream};
use store::{Bytes, Store};

use crate::{Error, Merger, Result, Step};
use fragment::container::{self, Fault, SectionEntry};
use fragment::{File, Name};

/// Requests that one task has in flight.
pub const IN_FLIGHT: usize = 32;

/// Fewer of these, since a fragment is held whole.
const FRAGMENTS_IN_FLIGHT: usize = 8;

/// More of these, since they are small and the whole fleet waits for them.
pub const NOTES_IN_FLIGHT: usize = 256;

/// The folder of a step that has many outputs.
pub fn folder(step: Step) -> Option<&'static str> {
    match step {
        Step::Regroup => Some("groups"),
        Step::Merge => Some("merged"),
        Step::Spatial => Some("spatial"),
        Step::Plan | Step::Collate | Step::Publish | Step::Index => None,
    }
}

/// Runs `fetch` for each task, a few at a time, and yields the results in order.
pub fn in_order<T, F: Future<Output = Result<T>>>(
    tasks: Range<u32>,
    in_flight: usize,
    mut fetch: impl FnMut(u32) -> F,
) -> impl Stream<Item = Result<(u32, T)>> + Unpin {
    let numbered = move |task| {
        let fetched = fetch(task);
        async move { Ok((task, fetched.await?)) }
    };
    stream::iter(tasks).map(numbered).buffered(in_flight)
}

impl Merger {
    /// How many fragments it merges.
    pub(crate) fn cutouts(&self) -> u64 {
        self.files.iter().map(|file| file.names.len() as u64).sum()
    }

    /// The file whose existence says that a task is done.
    pub(crate) fn output(&self, step: Step, task: u32) -> (&Store, String) {
        match (step, folder(step)) {
            (_, Some(folder)) => (&self.work, format!("{folder}/{task}")),
            (Step::Publish, _) if self.update.is_some() => (&self.work, "published".into()),
            (Step::Index, _) if self.update.is_some() => (&self.work, "indexed".into()),
            (Step::Publish, _) => (&self.out, "info".into()),
            (Step::Index, _) => (&self.out, index::FILE_NAME.into()),
            (Step::Plan, _) => (&self.work, "plan.json".into()),
            _ => (&self.work, "extents".into()),
        }
    }

    pub(crate) async fn is_done(&self, step: Step, task: u32) -> Result<bool> {
        let (store, key) = self.output(step, task);
        Ok(store.head(&key).await?.is_some())
    }

    /// Names the output of a task as the one at fault.
    pub(crate) fn blame(&self, step: Step, task: u32, fault: Fault) -> Error {
        let (store, key) = self.output(step, task);
        let file = store.location().join(&key).to_string();
        match fault {
            Fault::Store(error) => error.into(),
            Fault::Damaged(cause) => Error::Damaged { step, task, file, cause },
            Fault::Version(version) => Error::Version { file, version },
        }
    }

    pub(crate) fn blame_fragment(&self, name: Name, fault: Fault) -> Error {
        match fault {
            Fault::Store(error) => error.into(),
            Fault::Damaged(cause) => Error::DamagedFragment { task: name.task, cause },
            Fault::Version(version) => Error::Version {
                file: format!("the fragment of task {} in {}", name.task, self.fragments.location()),
                version,
            },
        }
    }

    /// The records of each fragment in this range of files, in order.
    pub(crate) fn records(&self, files: Range<u32>) -> impl Stream<Item = Result<(Name, Bytes)>> + Unpin {
        let files = &self.files[files.start as usize..files.end as usize];
        let largest = files.iter().map(|file| file.names.len()).fold(1, usize::max);
        let read = move |at: u32| async move {
            let file = &files[at as usize];
            let fragments =
                file.read(&self.fragments).await.map_err(|fault| self.blame_fragment(file.names[0], fault))?;
            Ok(file.names.iter().copied().zip(fragments).map(Ok).collect::<Vec<_>>())
        };
        let decode = move |(name, fragment): (Name, Bytes)| async move {
            let decoded = self.threads.compute(move |_| fragment::decode(&fragment, name.task)).await;
            Ok((name, decoded.map_err(|fault| self.blame_fragment(name, fault))?.0))
        };
        let files = in_order(0..files.len() as u32, (FRAGMENTS_IN_FLIGHT / largest).max(2), read);
        files.map_ok(|file| stream::iter(file.1)).try_flatten().map_ok(decode).try_buffered(FRAGMENTS_IN_FLIGHT)
    }

    /// The notes of the fragments in each of these files, in order, at one request a file.
    pub fn notes(&self, files: Vec<File>) -> impl Stream<Item = Result<Vec<(Name, Vec<u8>)>>> + Unpin {
        let read = move |file: File| async move {
            let notes = file.notes(&self.fragments).await.map_err(|fault| self.blame_fragment(file.names[0], fault))?;
            Ok(file.names.into_iter().zip(notes).collect())
        };
        stream::iter(files).map(read).buffered(NOTES_IN_FLIGHT)
    }

    /// Section `number` of `count` in a task's output.
    pub(crate) async fn read_section(&self, step: Step, task: u32, number: u32, count: u32) -> Result<Bytes> {
        let (store, key) = self.output(step, task);
        let table = container::fetch_table(store, &key, task, count as usize).await;
        let (table, start) = table.map_err(|fault| self.blame(step, task, fault))?;
        let extent = table[number as usize];
        self.read_extent(step, task, extent, extent.within(&start)).await
    }

    /// A section whose place is known, and whose stored bytes may be at hand.
    pub(crate) async fn read_extent(
        &self,
        step: Step,
        task: u32,
        extent: SectionEntry,
        at_hand: Option<Bytes>,
    ) -> Result<Bytes> {
        let (store, key) = self.output(step, task);
        let read = async {
            let stored = match at_hand {
                Some(stored) => stored,
                None => extent.fetch(store, &key).await?,
            };
            self.threads.compute(move |_| extent.unpack(&stored)).await
        };
        read.await.map_err(|fault| self.blame(step, task, fault))
    }
}
