//! Runs a step's tasks. Each returns the bytes of the one file that marks it as done, having written the rest.

mod indexing;
mod merging;
mod planning;
mod properties;
mod publishing;
mod regrouping;
mod storing;

use std::collections::BTreeSet;

use futures::TryStreamExt;
pub(crate) use merging::Gathered;
pub use planning::PLAN_SAMPLES;
pub use properties::PROPERTIES_FOLDER;

use crate::{Error, Merger, Result, Step, files};

impl Merger {
    /// How many tasks a step has, which may be 0. For any step but the first, the plan must exist.
    pub async fn task_count(&self, step: Step) -> Result<u32> {
        match step {
            Step::Plan | Step::Publish => Ok(1),
            _ => Ok(self.plan().await?.task_count(step)),
        }
    }

    /// The tasks of a step whose output does not exist yet, in order. Costs about a request for each thousand.
    pub async fn missing(&self, step: Step) -> Result<Vec<u32>> {
        let mut missing: BTreeSet<u32> = (0..self.task_count(step).await?).collect();
        match files::folder(step) {
            _ if missing.is_empty() => {}
            Some(folder) => {
                let mut entries = self.work.list_stream(folder);
                while let Some(entry) = entries.try_next().await? {
                    if let Some(task) = entry.key.rsplit('/').next().and_then(|name| name.parse().ok()) {
                        missing.remove(&task);
                    }
                }
            }
            None if self.is_done(step, 0).await? => missing.clear(),
            None => {}
        }
        Ok(missing.into_iter().collect())
    }

    /// Runs one task, unless its output exists.
    pub async fn run(&self, step: Step, task: u32) -> Result<()> {
        if !self.is_done(step, task).await?
            && let Some(bytes) = self.repairing(|| self.produce(step, task)).await?
        {
            let (store, key) = self.output(step, task);
            store.create(&key, bytes).await?;
        }
        Ok(())
    }

    /// Makes each damaged intermediate that `attempt` meets again, once.
    async fn repairing<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        let mut repaired = BTreeSet::new();
        let mut to_repair: Vec<(Step, u32)> = Vec::new();
        loop {
            let error = match to_repair.last() {
                None => match attempt().await {
                    Err(error) => error,
                    done => return done,
                },
                Some(&(step, task)) => match self.produce(step, task).await {
                    Err(error) => error,
                    Ok(bytes) => {
                        let (store, key) = self.output(step, task);
                        store.put(&key, bytes.unwrap_or_default()).await?;
                        to_repair.pop();
                        continue;
                    }
                },
            };
            match error {
                Error::Damaged { step, task, .. } if repaired.insert((step, task)) => to_repair.push((step, task)),
                error => return Err(error),
            }
        }
    }

    async fn produce(&self, step: Step, task: u32) -> Result<Option<Vec<u8>>> {
        if step == Step::Plan {
            return self.make_plan().await.map(Some);
        }
        let plan = self.plan().await?;
        if task >= plan.task_count(step) {
            return Err(Error::NoSuchTask(step, task));
        }
        match step {
            Step::Regroup => self.regroup(&plan, task).await.map(Some),
            Step::Collate => self.collate(&plan).await.map(Some),
            Step::Merge => self.merge(&plan, task).await.map(Some),
            Step::Spatial => self.write_spatial(&plan, task).await.map(Some),
            Step::Publish => self.publish(&plan).await.map(Some),
            Step::Index if let Some(update) = &self.update => {
                self.edit_index(&plan, update).await.map(|()| Some(Vec::new()))
            }
            // The index is too large to pass through memory.
            Step::Plan | Step::Index => self.build_index(&plan).await.map(|()| None),
        }
    }
}
