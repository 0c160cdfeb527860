//! Where each task's output lies, and how later steps read it.

use futures::{Stream, StreamExt};
use store::{Bytes, Store};

use crate::{Error, Merger, Result, Step};
use fragment::Name;
use fragment::container::{self, Fault, MISSING, SectionEntry};

/// Requests that one task has in flight.
pub const IN_FLIGHT: usize = 32;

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
    tasks: std::ops::Range<u32>,
    in_flight: usize,
    mut fetch: impl FnMut(u32) -> F,
) -> impl Stream<Item = Result<(u32, T)>> + Unpin {
    let numbered = move |task| {
        let fetched = fetch(task);
        async move { Ok((task, fetched.await?)) }
    };
    futures::stream::iter(tasks).map(numbered).buffered(in_flight)
}

impl Merger {
    pub(crate) fn forge_tasks(&self) -> u32 {
        self.names.len() as u32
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
            Fault::Version(version) => {
                Error::Version { file: self.fragments.location().join(&name.key()).to_string(), version }
            }
        }
    }

    /// The records and the notes of a forge task.
    pub(crate) async fn read_fragment(&self, name: Name) -> Result<(Bytes, Vec<u8>)> {
        let file = self.fragments.get(&name.key()).await?;
        let decoded = self.threads.compute(move |_| fragment::decode(&file.ok_or(MISSING)?, name.task)).await;
        decoded.map_err(|fault| self.blame_fragment(name, fault))
    }

    /// The notes of these fragments, in order, at one request each.
    pub fn notes(&self, names: Vec<Name>) -> impl Stream<Item = Result<(Name, Vec<u8>)>> + Unpin {
        let read = move |name: Name| async move {
            let end = self.fragments.get_tail(&name.key(), fragment::TRAILER_SIZE as u64).await;
            match end.as_ref().ok().and_then(|end| fragment::notes(&end.as_ref()?.bytes).ok()) {
                Some(notes) => Ok((name, notes.to_vec())),
                None => Ok((name, self.read_fragment(name).await?.1)),
            }
        };
        futures::stream::iter(names).map(read).buffered(NOTES_IN_FLIGHT)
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
