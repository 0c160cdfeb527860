//! What the forge read, and whether that is whole and still current. No job merges until both hold.

use std::collections::BTreeSet;

use forge::Notes;
use futures::{StreamExt, TryStreamExt};
use merge::Merger;
use serde::{Deserialize, Serialize};
use tasks::{read_json, to_json};
use volume::{GlobalBox, Scope, Volume};

use crate::{Error, Job, Result};

/// In the merge's folder.
const TOTALS: &str = "forged.json";
/// A listing only suggests that a task's input has changed. Up to this many are downloaded to make sure.
const MOST_CONFIRMED: usize = 8;

/// The sum of the forge's notes.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ForgeTotals {
    pub absent_chunks: u64,
    pub empty_tasks: u64,
    pub placed_targets: Option<u64>,
    pub stray_targets: u64,
    pub noisy_objects: u64,
    pub noisy_tasks: Vec<u32>,
    /// See [`version_of_all`].
    pub input_version: Option<String>,
}

/// What a look at the volume says of some tasks that have been forged.
pub(crate) enum Currency {
    /// They read what is there now.
    Current,
    /// These did not, or may have read the chunks of one that did not.
    Changed(BTreeSet<u32>),
    /// The store cannot tell.
    Unknown,
}

fn parse(notes: &[u8]) -> Notes {
    serde_json::from_slice(notes).unwrap_or_default()
}

fn cutout_of(job: &Job, task: u32) -> GlobalBox {
    let geometry = job.spec().forge.geometry;
    geometry.global(geometry.task_box(task).voxels)
}

/// One word for the versions that all tasks read.
fn version_of_all(mut versions: impl Iterator<Item = Option<u64>>) -> Option<String> {
    versions.try_fold(0_u64, |sum, version| Some(sum.wrapping_add(version?))).map(|sum| format!("{sum:016x}"))
}

/// The word that a job would record if it ran now.
pub(crate) async fn current_version(job: &Job) -> Result<Option<String>> {
    let cutouts: Vec<_> = (0..job.spec().forge.geometry.task_count() as u32).map(|task| cutout_of(job, task)).collect();
    Ok(version_of_all(job.volume().await?.current_versions(&cutouts).await?.into_iter()))
}

/// Looks at these tasks' fragments and at the volume. A damaged fragment is left for the merge to make again.
pub(crate) async fn currency(job: &Job, merger: &Merger, tasks: Vec<u32>) -> Result<Currency> {
    let (mut read, mut notes) = (Vec::new(), merger.notes(tasks));
    while let Some(next) = notes.next().await {
        match next {
            Err(merge::Error::DamagedFragment { .. }) => {}
            next => read.push(next.map(|(task, notes)| (task, parse(&notes).input_version))?),
        }
    }
    compare(job, &read).await
}

async fn compare(job: &Job, read: &[(u32, Option<u64>)]) -> Result<Currency> {
    let cutouts: Vec<_> = read.iter().map(|&(task, _)| cutout_of(job, task)).collect();
    let current = job.volume().await?.current_versions(&cutouts).await?;
    let differing = read.iter().zip(&current).filter(|((_, read), now)| read.zip(**now).is_some_and(|(a, b)| a != b));
    let differing: Vec<_> = differing.map(|(&read, _)| read).collect();
    if differing.is_empty() {
        let is_known = read.iter().all(|read| read.1.is_some()) && !current.contains(&None);
        return Ok(if is_known { Currency::Current } else { Currency::Unknown });
    }
    // Opened anew, so that nothing is cached.
    let volume = Volume::open(&job.spec().source).await?;
    for &(task, version) in differing.iter().step_by(differing.len().div_ceil(MOST_CONFIRMED)) {
        // A chunk that cannot be read has changed too.
        if !volume.fetch(cutout_of(job, task)).await.is_ok_and(|fetched| fetched.version == version) {
            let (forge, changed) = (&job.spec().forge, differing.iter().map(|&(task, _)| task));
            return Ok(Currency::Changed(
                changed.flat_map(|task| forge.geometry.tasks_near(task, forge.margin())).collect(),
            ));
        }
    }
    Ok(Currency::Unknown)
}

/// Sums the notes of all tasks. With `is_checked`, it refuses input that has changed, is cut, or is not there at all.
async fn sum_notes(job: &Job, merger: &Merger, is_checked: bool) -> Result<ForgeTotals> {
    let geometry = job.spec().forge.geometry;
    let (mut totals, mut has_chunks, mut read, mut contacts) = (ForgeTotals::default(), false, Vec::new(), Vec::new());
    let mut all = merger.notes((0..geometry.task_count() as u32).collect());
    while let Some((task, notes)) = all.try_next().await? {
        let notes = parse(&notes);
        has_chunks |= notes.present_chunks > 0;
        totals.absent_chunks += notes.absent_chunks;
        totals.placed_targets = notes.placed_targets.map(|placed| placed + totals.placed_targets.unwrap_or(0));
        totals.stray_targets += notes.stray_targets;
        totals.noisy_objects += notes.noisy_objects;
        totals.noisy_tasks.extend((notes.noisy_objects > 0).then_some(task));
        totals.empty_tasks += u64::from(!notes.has_labels);
        read.push((task, notes.input_version));
        contacts.extend(notes.contacts);
    }
    if !is_checked {
        return Ok(totals);
    }
    match compare(job, &read).await? {
        Currency::Current => totals.input_version = version_of_all(read.into_iter().map(|(_, version)| version)),
        Currency::Changed(tasks) => return Err(Error::ChangedMeanwhile(tasks.len())),
        Currency::Unknown => {}
    }
    // A store that cannot be listed shows only now that it has no chunk.
    if !has_chunks && job.spec().source.location.is_read_only() && job.spec().is_whole_volume() {
        return Err(Error::NoChunks);
    }
    if !contacts.is_empty()
        && let waivers = job.read_waivers().await?
        && !waivers.fill_missing
    {
        let (info, voxels) = (job.volume().await?.info(), geometry.global(geometry.forged));
        let scope = if waivers.masked_edges { Scope::MaskedJob(voxels) } else { Scope::Job(voxels) };
        volume::find_cut(&contacts, info, scope).map_or(Ok(()), Err)?;
    }
    Ok(totals)
}

/// Checks what the forge read, and stores its totals for the report. Borrowed fragments were checked by their own job.
pub(crate) async fn check(job: &Job, merger: &Merger) -> Result {
    let totals = sum_notes(job, merger, job.spec().borrowed_fragments.is_none()).await?;
    Ok(merger.work.put(TOTALS, to_json(&totals)).await?)
}

/// The totals that [`check`] stored. A job that an earlier build published has none, so they are summed now.
pub(crate) async fn totals(job: &Job, merger: &Merger) -> Result<ForgeTotals> {
    match read_json(&merger.work, TOTALS).await? {
        Some(totals) => Ok(totals),
        None => sum_notes(job, merger, false).await,
    }
}
