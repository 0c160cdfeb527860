//! What the forge read, and whether that is whole and still current. No job merges until both hold.

use std::collections::BTreeSet;

use forge::Notes;
use fragment::{File, Geometry, Name};
use futures::{StreamExt, TryStreamExt};
use machine::Threads;
use serde::{Deserialize, Serialize};
use tasks::{read_json, to_json};
use volume::{GlobalBox, Scope, Volume};

use crate::catalog::Catalog;
use crate::update::Changes;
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

fn parse(notes: Vec<(Name, Vec<u8>)>) -> Vec<(Name, Notes)> {
    notes.into_iter().map(|(name, notes)| (name, serde_json::from_slice(&notes).unwrap_or_default())).collect()
}

/// The boxes that a task reads.
fn boxes_of(job: &Job, task: u32) -> (GlobalBox, Vec<GlobalBox>) {
    let forge = &job.spec().forge;
    let cutout = forge.geometry.global(forge.geometry.task_box(task).voxels);
    (cutout, forge.boxes_read(cutout))
}

fn sum(mut versions: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    versions.try_fold(0_u64, |sum, version| Some(sum.wrapping_add(version?)))
}

/// One word for the versions that all tasks read.
fn version_of_all(versions: impl IntoIterator<Item = Option<u64>>) -> Option<String> {
    sum(versions.into_iter()).map(|sum| format!("{sum:016x}"))
}

/// The version that each of these tasks would read now.
async fn current_versions(job: &Job, tasks: impl Iterator<Item = u32>) -> Result<Vec<Option<u64>>> {
    let (boxes, volume): (Vec<_>, _) = (tasks.map(|task| boxes_of(job, task).1).collect(), job.volume().await?);
    // The labels may have come into chunks that the job does not read.
    if let Some((geometry, version)) = job.spec().forge.only_chunks.as_ref().and_then(|it| it.known_from.as_ref())
        && version_of_all(volume.current_versions(&all_cutouts(geometry)).await?).as_ref() != Some(version)
    {
        return Err(Error::Outdated(job.location().clone()));
    }
    let mut versions = volume.current_versions(&boxes.concat()).await?.into_iter();
    Ok(boxes.iter().map(|boxes| sum(Vec::from_iter(versions.by_ref().take(boxes.len())).into_iter())).collect())
}

fn all_cutouts(geometry: &Geometry) -> Vec<GlobalBox> {
    (0..geometry.task_count() as u32).map(|task| geometry.global(geometry.task_box(task).voxels)).collect()
}

/// The word that a job would record if it ran now.
pub(crate) async fn current_version(job: &Job) -> Result<Option<String>> {
    Ok(version_of_all(current_versions(job, job.spec().forge.tasks().into_iter()).await?))
}

/// Looks at these fragments and at the volume. A damaged one is left for the merge to make again.
pub(crate) async fn currency(job: &Job, files: Vec<File>) -> Result<Currency> {
    let (merger, mut read) = (job.merger(Threads::default()).await?, Vec::new());
    let mut notes = merger.notes(files);
    while let Some(next) = notes.next().await {
        match next {
            Err(merge::Error::DamagedFragment { .. }) => {}
            next => read.extend(parse(next?)),
        }
    }
    compare(job, &read).await
}

pub(crate) async fn compare(job: &Job, fragments: &[(Name, Notes)]) -> Result<Currency> {
    let read: Vec<_> = fragments.iter().map(|(name, notes)| (name.task, notes.input_version)).collect();
    let current = current_versions(job, read.iter().map(|read| read.0)).await?;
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
        let (cutout, boxes) = boxes_of(job, task);
        if !volume.fetch_only(cutout, boxes).await.is_ok_and(|fetched| fetched.version == version) {
            let (forge, changed) = (&job.spec().forge, differing.iter().map(|&(task, _)| task));
            return Ok(Currency::Changed(
                changed.flat_map(|task| forge.geometry.tasks_near(task, forge.margin())).collect(),
            ));
        }
    }
    Ok(Currency::Unknown)
}

async fn read_notes(job: &Job) -> Result<Vec<(Name, Notes)>> {
    let (merger, files) = (job.merger(Threads::default()).await?, job.files().await?.to_vec());
    let mut notes = merger.notes(files).map_ok(parse).try_concat().await?;
    notes.sort_unstable_by_key(|notes| notes.0);
    Ok(notes)
}

fn sum_notes(fragments: &[(Name, Notes)]) -> ForgeTotals {
    let mut totals = ForgeTotals::default();
    for (name, notes) in fragments {
        totals.absent_chunks += notes.absent_chunks;
        totals.placed_targets = notes.placed_targets.map(|placed| placed + totals.placed_targets.unwrap_or(0));
        totals.stray_targets += notes.stray_targets;
        totals.noisy_objects += notes.noisy_objects;
        totals.noisy_tasks.extend((notes.noisy_objects > 0).then_some(name.task));
        totals.empty_tasks += u64::from(!notes.has_labels);
    }
    totals
}

/// Refuses input that has changed, is cut, is not there at all, or does not fit its table. Returns its version.
async fn refuse_partial(job: &Job, fragments: &[(Name, Notes)]) -> Result<Option<String>> {
    let (spec, notes) = (job.spec(), || fragments.iter().map(|fragment| &fragment.1));
    let version = match compare(job, fragments).await? {
        Currency::Current => version_of_all(notes().map(|notes| notes.input_version)),
        Currency::Changed(tasks) => return Err(Error::ChangedMeanwhile(tasks.len())),
        Currency::Unknown => None,
    };
    let is_whole = spec.is_whole_volume() && spec.forge.only_chunks.is_none();
    // A store that cannot be listed shows only now that it has no chunk.
    if notes().all(|notes| notes.present_chunks == 0) && spec.source.location.is_read_only() && is_whole {
        return Err(Error::NoChunks);
    }
    // A part of the volume may well have no id that was edited, if the user has said what becomes of the others.
    let must_match = spec.forge.mapping.is_some()
        && (is_whole || spec.forge.unmapped().is_none() && spec.forge.only_chunks.is_none());
    if must_match && spec.graph().is_none() && !notes().any(|notes| notes.has_known_id) {
        return Err(Error::NoIdMapped);
    }
    let contacts: Vec<_> = notes().flat_map(|notes| notes.contacts.clone()).collect();
    if !contacts.is_empty()
        && let waivers = job.read_waivers().await?
        && !waivers.fill_missing
    {
        let (info, voxels) = (job.volume().await?.info(), spec.forge.geometry.global(spec.forge.geometry.forged));
        let scope = if waivers.masked_edges { Scope::MaskedJob(voxels) } else { Scope::Job(voxels) };
        volume::find_cut(&contacts, info, scope).map_or(Ok(()), Err)?;
    }
    Ok(version)
}

/// Checks what the forge read, and stores what the later phases need of it. Borrowed fragments were checked by their own job.
pub(crate) async fn check(job: &Job) -> Result {
    let (spec, work, kept) = (job.spec(), job.merge_folder()?, &job.folder.kept_fragments);
    if job.changes().await?.is_some() {
        return Ok(());
    }
    let (mut catalog, mut changes) = (Catalog::new(read_notes(job).await?), None);
    if let Some(update) = spec.update {
        let forged = std::mem::replace(&mut catalog.fragments, Catalog::read(kept, update.base).await?.fragments);
        changes = Some(Changes::find(job, &mut catalog, forged).await?);
    }
    let input_version =
        if spec.borrowed_fragments.is_none() { refuse_partial(job, &catalog.fragments).await? } else { None };
    if spec.keep_fragments {
        catalog.write(kept, job.folder.round).await?;
    }
    work.put(TOTALS, to_json(&ForgeTotals { input_version, ..sum_notes(&catalog.fragments) })).await?;
    match changes {
        Some(changes) => changes.write(&work).await,
        None => Ok(()),
    }
}

/// The totals that [`check`] stored. A job that an earlier build published has none, so they are summed now.
pub(crate) async fn totals(job: &Job) -> Result<ForgeTotals> {
    match read_json(&job.merge_folder()?, TOTALS).await? {
        Some(totals) => Ok(totals),
        None => Ok(sum_notes(&read_notes(job).await?)),
    }
}
