//! Begins an update of a finished job.

use std::collections::BTreeSet;
use std::sync::Arc;

use cost::{Estimate, Scenario};
use forge::Input;
use mapping::{Rule, Source, Unmapped};
use tasks::{Outcome, Phase};

use super::{Client, Event};
use crate::catalog::Catalog;
use crate::input::{self, Currency};
use crate::objects::{OpenRule, open_graph};
use crate::update::{Edits, Update};
use crate::{Additions, BUILD, CostOptions, Error, Job, Objects, Report, Result, SharedQueue, Spec, budget, report};

/// What an update is to change besides following rewritten chunks. The default is nothing, or on Graphene the moment.
#[derive(Clone, Debug, Default)]
pub struct UpdateRequest {
    /// A new table, or a later moment.
    pub objects: Objects,
    /// Another length of gap to heal. Every label is then merged again.
    pub heal: Option<f64>,
    /// Other points in cell bodies.
    pub somas: Option<forge::Points>,
    /// What the update goes on with.
    pub additions: Additions,
}

/// What [`Client::begin_update`] found to do.
pub enum Updating {
    /// Nothing: the result is current.
    Current(Box<Report>),
    /// This update, for [`Client::run`] or [`Client::submit`].
    Begun(Arc<Job>),
    /// An earlier update that was cut short. Run or submit it, and once it is done, ask again.
    Unfinished(Arc<Job>),
}

/// An update that has been worked out but not stored.
struct Planned {
    spec: Spec,
    base: u32,
    rule: Option<OpenRule>,
    edits: Edits,
    report: Report,
}

impl Client {
    /// Prices an update of a finished job. It writes nothing.
    pub async fn estimate_update(&self, job: &Job, request: &UpdateRequest, costs: &CostOptions) -> Result<Estimate> {
        if is_unfinished_update(job).await? && job.folder.is_whole(Phase::Plan).await? {
            return Err(Error::Refused(format!(
                "an update of {} is under way; `skelfleet update` finishes it",
                job.location()
            )));
        }
        let scenario = self.scenario(&job.spec().source.location, job.location(), costs, None, None)?;
        self.plan_update(job, request).await?.price(job, &scenario).await
    }

    /// Finds what has changed in a finished job's table, graph or chunks, and stores the update that follows from it.
    /// One that was cut short goes on. It is estimated only if it has a budget, a target or a queue.
    pub async fn begin_update(
        &self,
        job: Job,
        request: &UpdateRequest,
        (costs, queue): (&CostOptions, Option<&SharedQueue>),
    ) -> Result<Updating> {
        let UpdateRequest { objects, additions, .. } = request;
        queue.iter().try_for_each(|queue| queue.check_access(&job.spec().source.location, job.location()))?;
        let is_unfinished = is_unfinished_update(&job).await?;
        if is_unfinished && job.folder.is_whole(Phase::Plan).await? {
            return Ok(Updating::Unfinished(go_on(job, additions, costs).await?));
        }
        // An unfinished update keeps its moment, so that kills cannot stop it from ever ending. Another follows it to now.
        let is_behind = is_unfinished && objects.timestamp.is_none() && job.spec().graph().is_some();
        let begun = if is_behind { Updating::Unfinished } else { Updating::Begun };
        let planned = self.plan_update(&job, request).await?;
        if is_unfinished && planned.is_under_way(&job).await? {
            return Ok(begun(go_on(job, additions, costs).await?));
        } else if !is_unfinished && planned.changes_nothing() {
            return Ok(Updating::Current(planned.report.into()));
        }
        job.refuse_while_merged().await?;
        let mut billing = None;
        if costs.budget.is_some() || costs.target.is_some() || queue.is_some() {
            let scenario = self.scenario(
                &job.spec().source.location,
                job.location(),
                costs,
                Some(SharedQueue::target(queue)),
                queue,
            )?;
            let estimate = planned.price(&job, &scenario).await?;
            self.tell(Event::Estimated(&estimate));
            costs.check(&estimate)?;
            billing = Some(costs.billing(&scenario, Some(&estimate))?);
        }
        // Until its plan is whole, an update has changed nothing that a reader sees, so it can be given up.
        if is_unfinished && (job.cancel().await? == Outcome::Done || job.folder.is_whole(Phase::Plan).await?) {
            return Ok(Updating::Unfinished(go_on(job, additions, costs).await?));
        }
        let (update, job) = (Update { base: planned.base, id: fastrand::u32(..) }, job.with(additions).await?);
        let store = async {
            if let Some(rule) = &planned.rule {
                rule.store(&job).await?;
            }
            job.replace_billing(billing.as_ref()).await?;
            Ok(planned.edits.write(&job, update).await?)
        };
        let spec = Spec { update: Some(update), ..planned.spec.clone() };
        let folder = tasks::renew(&job, &spec, store).await?;
        Ok(begun(job.in_round(folder, spec).into()))
    }

    async fn plan_update(&self, job: &Job, request: &UpdateRequest) -> Result<Planned> {
        let UpdateRequest { objects, additions, .. } = request;
        let (spec, is_unfinished) = (job.spec(), is_unfinished_update(job).await?);
        if let Some(problem) = why_no_update(job, additions) {
            return Err(Error::Refused(format!(
                "the job in {} {problem}, so a full run is needed; name a new folder with -o",
                job.location()
            )));
        } else if !is_unfinished && tasks::tidy_if_ended(job).await?.outcome() != Some(Outcome::Done) {
            return Err(Error::Refused(format!("the job in {} is not done; finish it first", job.location())));
        }
        let base = spec.update.filter(|_| is_unfinished).map_or(job.folder.round, |update| update.base);
        let (report, catalog) =
            tokio::try_join!(report::read_whole(job), Catalog::read(&job.folder.kept_fragments, base))?;
        let stale = match input::compare(job, &catalog.fragments).await? {
            Currency::Changed(tasks) => tasks,
            Currency::Current => BTreeSet::new(),
            Currency::Unknown => {
                self.tell(Event::Warning(Error::CANNOT_TELL.into()));
                BTreeSet::new()
            }
        };
        let rule = later_rule(job, report.spec.forge.mapping.as_ref(), objects, additions).await?;
        let forge =
            forge::Settings { mapping: rule.as_ref().map(|it| it.rule.clone()), ..(*spec.forge).clone() }.into();
        let merge = merge::Settings { heal: request.heal.unwrap_or(spec.merge.heal), ..spec.merge.clone() };
        let spec = Spec { forge, merge, ..spec.clone() }.with_somas(request.somas.as_ref())?;
        spec.validate()?;
        let edits = Edits::find(job, &catalog, [&report.spec, &spec], rule.as_ref(), stale).await?;
        Ok(Planned { spec, base, rule, edits, report })
    }
}

impl Planned {
    /// A later moment with no edit is not worth recording, but a new table is.
    fn changes_nothing(&self) -> bool {
        let has_same_rule = self.spec.graph().is_some() || self.spec.forge == self.report.spec.forge;
        self.edits.tasks.is_empty() && has_same_rule && self.spec.somas == self.report.spec.somas
    }

    async fn price(&self, job: &Job, scenario: &Scenario) -> Result<Estimate> {
        let input =
            Input { volume: job.volume().await?.clone(), mapping: self.rule.as_ref().map(|rule| rule.mapping.clone()) };
        Ok(self.edits.forecast(job, (&self.spec, &input), &self.report).await?.price(scenario)?)
    }

    /// Whether the job's unfinished update is this one, and all that it has forged is still current.
    async fn is_under_way(&self, job: &Job) -> Result<bool> {
        Ok(self.spec == *job.spec()
            && job.edits().await? == Some(&self.edits)
            && !matches!(input::currency(job, job.forged().await?).await?, Currency::Changed(_)))
    }
}

async fn is_unfinished_update(job: &Job) -> Result<bool> {
    Ok(job.spec().update.is_some() && job.folder.state().await?.outcome() != Some(Outcome::Done))
}

async fn go_on(job: Job, additions: &Additions, costs: &CostOptions) -> Result<Arc<Job>> {
    budget::replace(&job, costs.budget).await?;
    tasks::reopen(&job.folder).await?;
    Ok(job.with(additions).await?.into())
}

fn why_no_update(job: &Job, additions: &Additions) -> Option<&'static str> {
    let (spec, unmapped) = (job.spec(), job.spec().forge.unmapped());
    let problems = [
        (job.folder.build != BUILD, "is from a build whose skeletons differ"),
        (spec.borrowed_fragments.is_some(), "merged the fragments of another"),
        (spec.forge.only_chunks.is_some(), "read only the chunks where its labels lay"),
        (!spec.keep_fragments, "ran without --keep-fragments"),
        (!additions.exclude_labels.is_empty(), "cannot exclude more labels once it is done"),
        (additions.unmapped.is_some_and(|asked| asked != unmapped.unwrap_or(Unmapped::Keep)), "has another --unmapped"),
    ];
    problems.into_iter().find(|problem| problem.0).map(|problem| problem.1)
}

/// The rule that the result is to have. What is not asked for is that of an unfinished update, or else as current as can be.
async fn later_rule(
    job: &Job,
    earlier: Option<&Rule>,
    objects: &Objects,
    additions: &Additions,
) -> Result<Option<OpenRule>> {
    let (latest, unmapped) = (job.spec().forge.mapping.as_ref(), job.spec().forge.unmapped().or(additions.unmapped));
    let needs = |flag, what: &str| Err(Error::Flag(flag, format!("is only for a job that was run {what}")));
    match (earlier.map(|rule| &rule.source), objects) {
        (None | Some(Source::Graphene { .. }), Objects { agglomeration: Some(_), .. }) => {
            needs("agglomeration", "with a table")
        }
        (None | Some(Source::Table { .. }), Objects { timestamp: Some(_), .. }) => needs("timestamp", "on graphene://"),
        (_, Objects { agglomeration: Some(table), .. }) => Ok(Some(OpenRule::of_table(table, unmapped).await?)),
        (Some(&Source::Graphene { ref graph, timestamp: past, fix_autapses }), _) => {
            let unfinished = job.spec().graph().map(|it| it.1).filter(|&latest| latest != past);
            if let Some(asked) = objects.timestamp.filter(|&asked| asked < past) {
                return Err(Error::Flag("timestamp", format!("is {asked}, but the result is already that of {past}")));
            }
            let open = open_graph(graph, additions.graph_rate.or(job.graph_rate().await?)).await?;
            let asked = objects.timestamp.or(unfinished).unwrap_or(open.pin(None).await?.max(past));
            Ok(Some(OpenRule::of_graph(graph, open, Some(asked), fix_autapses, unmapped).await?))
        }
        _ => match latest {
            Some(rule) => Ok(Some(OpenRule::of_job(job, Rule { unmapped, ..rule.clone() }).await?)),
            None => Ok(None),
        },
    }
}
