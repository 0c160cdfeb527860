//! Goes on with a stored job. Only a user's own command comes here, so only that ever discards work.

use std::sync::Arc;

use machine::Threads;
use mapping::Unmapped;
use store::Location;
use tasks::{Job as _, Outcome};

use super::{Client, Event};
use crate::input::{self, Currency};
use crate::{Additions, BUILD, CostOptions, Error, Job, Result, SharedQueue, budget};

impl Client {
    /// Reopens a job that ended short, for [`Self::run`] or [`Self::submit`]. The `budget` covers the whole job, with
    /// what it has spent.
    pub async fn retry(&self, job: Job, additions: &Additions, budget: Option<f64>) -> Result<Arc<Job>> {
        if job.folder.state().await?.outcome() == Some(Outcome::Done) {
            return Ok(job.into());
        }
        budget::replace(&job, budget).await?;
        let job = self.bring_up_to_date(job.with(additions).await?, additions).await?;
        tasks::reopen(&job.folder).await?;
        Ok(job)
    }

    /// Stores a job in `out` that merges the kept fragments of `from` with other settings, and perhaps other somata.
    ///
    /// Unless `costs` say otherwise, it has the prices and the budget of `from`.
    pub async fn begin_merge(
        &self,
        from: &Job,
        out: &Location,
        settings: (merge::Settings, Option<&forge::Points>),
        additions: &Additions,
        (costs, queue): (&CostOptions, Option<&SharedQueue>),
    ) -> Result<Arc<Job>> {
        queue.iter().try_for_each(|queue| queue.check_access(from.location(), out))?;
        let billing = from.billing().await?;
        let budget_usd = costs.budget.or(billing.as_ref().and_then(|billing| billing.budget_usd));
        let scenario = self.scenario(from.location(), out, costs, Some(SharedQueue::target(queue)), queue)?;
        let billing = match billing.filter(|billing| costs.prices.is_none() && billing.target == scenario.target) {
            Some(billing) => cost::Billing { estimate: None, ..billing },
            None => costs.billing(&scenario, None)?,
        };
        let job = from.begin_merge(out, settings, additions).await?;
        if budget_usd.is_some() && job.billing().await?.is_none() {
            job.set_billing(&cost::Billing { budget_usd, ..billing }).await?;
        }
        self.resume(job, additions, costs.budget).await
    }

    /// What the job's own command does when it is given again.
    pub(super) async fn resume(&self, job: Job, additions: &Additions, budget: Option<f64>) -> Result<Arc<Job>> {
        if job.is_new {
            return Ok(job.into());
        }
        if budget.is_some() && budget::replace(&job, budget).await? {
            tasks::reopen(&job.folder).await?;
        }
        match job.folder.state().await?.outcome() {
            Some(Outcome::Done) => Ok(job.into()),
            Some(Outcome::Cancelled | Outcome::OverBudget) if !job.folder.is_restarting().await? => Ok(job.into()),
            _ => self.bring_up_to_date(job, additions).await,
        }
    }

    /// Starts a new round if the job is from an earlier build, if its input has changed, or if `additions` change it.
    async fn bring_up_to_date(&self, job: Job, additions: &Additions) -> Result<Arc<Job>> {
        let (folder, spec) = (&job.folder, job.spec().adding(&additions.exclude_labels, additions.unmapped));
        if folder.build > BUILD {
            return Err(Error::LaterBuild(job.location().clone()));
        }
        if additions.unmapped.is_some_and(|asked| Some(asked) != spec.forge.unmapped()) {
            return Err(Error::Flag("unmapped", "is only for a job that maps its ids, and cannot be changed".into()));
        } else if spec.update.is_some() {
            return if spec == *job.spec() { Ok(job.into()) } else { Err(job.other_job(&spec)) };
        }
        let (is_older, merger, mut forged) =
            (folder.build < BUILD, job.merger(Threads::default()).await?, job.forged().await?);
        let (count, drops_ids) =
            (forged.len(), spec.forge.unmapped() == Some(Unmapped::Drop) && job.spec().forge.unmapped().is_none());
        if !is_older && !drops_ids && count > 0 {
            match input::currency(&job, forged.clone()).await? {
                Currency::Changed(tasks) => forged.retain(|file| file.names.iter().any(|it| tasks.contains(&it.task))),
                Currency::Current => forged.clear(),
                Currency::Unknown => {
                    self.tell(Event::Warning(Error::CANNOT_TELL.into()));
                    forged.clear();
                }
            }
        }
        let stale = forged;
        if job.is_published().await? {
            // Only the index and the report are left, which no build makes in another way.
            return match (is_older, stale.is_empty(), spec == *job.spec()) {
                (.., false) => Err(job.other_job(&spec)),
                (true, ..) => {
                    let folder = folder.rewrite(folder.round, BUILD, &spec).await?;
                    Ok(job.in_round(folder, spec).into())
                }
                (_, false, _) => Err(Error::Outdated(job.location().clone())),
                _ => Ok(job.into()),
            };
        }
        let cause = match stale.len() {
            _ if is_older => {
                format!("an earlier build began this job, so its {count} forged tasks and its merge are redone")
            }
            _ if drops_ids => format!("ids with no object are now background, so {count} forged tasks are redone"),
            0 if spec != *job.spec() => "its flags have been added to, so the merge is redone".into(),
            0 if folder.is_restarting().await? => "a restart of this job was cut short, so its merge is redone".into(),
            0 => return Ok(job.into()),
            changed => format!("the volume has changed, so {changed} of {count} forged tasks and the merge are redone"),
        };
        self.tell(Event::Warning(cause));
        let discard = async {
            merger.work.delete(merger.work.list("").await?.iter().map(|file| &file.key)).await?;
            Ok(merger.fragments.delete(stale.iter().map(fragment::File::key)).await?)
        };
        let folder = tasks::restart(&job, &spec, BUILD, discard).await?;
        Ok(job.in_round(folder, spec).into())
    }
}
