//! The last task of a job: link the volume, and write down what ran and what it took.

use cost::Account;
use cutout::GlobalVoxel;
use forge::Notes;
use merge::Merger;
use serde::{Deserialize, Serialize};
use tasks::{FORMAT_VERSION, JobId, PROGRAM, Time, Usage, read_json, to_json};

use crate::{Error, Job, Link, Result, Spec};

pub(crate) const REPORT_FILE: &str = "report.json";
const MOST_NOISY_CUTOUTS: usize = 1000;

/// A finished job's provenance and totals, stored as `report.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The version of this file's format.
    pub version: u64,
    /// The job's id.
    pub id: JobId,
    /// The program that finished the job.
    pub program: String,
    /// When the job was planned.
    pub created: Time,
    /// When it finished.
    pub finished: Time,
    /// How many cutouts the volume was cut into.
    pub forge_tasks: u64,
    /// How many of them held no label.
    pub empty_tasks: u64,
    /// Chunks that do not exist, and so were background.
    pub absent_chunks: u64,
    /// Whether that held even for chunks that cut an object.
    pub fill_missing: bool,
    /// Objects that are noise, and so were traced coarsely or left out.
    pub noisy_objects: u64,
    /// The first voxel of each cutout that has any, up to a thousand cutouts.
    pub noisy_cutouts: Vec<GlobalVoxel>,
    /// The skeletons.
    pub result: merge::Report,
    /// What became of the points of `--targets`.
    pub targets: Option<TargetCounts>,
    /// What became of the volume's `skeletons` key.
    pub link: Link,
    /// Where time and requests went.
    pub usage: Usage,
    /// What it cost, beside what was expected, if it was estimated or had a budget.
    pub cost: Option<Account>,
    /// The input and every parameter.
    pub spec: Spec,
}

/// What became of a job's points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TargetCounts {
    /// All of them.
    pub given: u64,
    /// Those that are vertices of the result.
    pub reached: u64,
    /// Those outside the job's box.
    pub outside_volume: u64,
    /// Those in background, or in a label that was not asked for.
    pub outside_labels: u64,
}

/// The sum of the forge's notes.
#[derive(Default)]
pub(crate) struct ForgeTotals {
    pub has_chunks: bool,
    absent_chunks: u64,
    empty_tasks: u64,
    stray_targets: u64,
    noisy_objects: u64,
    noisy_tasks: Vec<u32>,
}

pub(crate) async fn sum_notes(merger: &Merger) -> Result<ForgeTotals> {
    let mut totals = ForgeTotals::default();
    let visit = |task, notes: &[u8]| {
        let notes: Notes = serde_json::from_slice(notes).unwrap_or_default();
        totals.has_chunks |= notes.present_chunks > 0;
        totals.absent_chunks += notes.absent_chunks;
        totals.stray_targets += notes.stray_targets;
        totals.noisy_objects += notes.noisy_objects;
        totals.noisy_tasks.extend((notes.noisy_objects > 0).then_some(task));
        totals.empty_tasks += u64::from(!notes.has_labels);
    };
    merger.notes(visit).await?;
    Ok(totals)
}

pub(crate) async fn write(job: &Job, merger: &Merger) -> Result {
    let (folder, geometry) = (&job.folder, job.spec().forge.geometry);
    let gets_before = folder.out.counts().gets;
    let (totals, result) = (sum_notes(merger).await?, merger.report().await?);
    let (link, mut usage, fill_missing, billing) =
        tokio::try_join!(job.link(), async { Ok(Usage::read(folder).await?) }, job.has_fill_missing(), job.billing())?;
    // No ledger has this task's own reads.
    usage.output.gets += folder.out.counts().gets - gets_before;
    let first_voxel = |&task: &u32| geometry.global(geometry.task_box(task).voxels).inclusive_min;
    let report = Report {
        version: FORMAT_VERSION,
        id: job.id(),
        program: PROGRAM.into(),
        created: folder.created,
        finished: Time::now(),
        forge_tasks: geometry.task_count(),
        empty_tasks: totals.empty_tasks,
        absent_chunks: totals.absent_chunks,
        fill_missing,
        noisy_objects: totals.noisy_objects,
        noisy_cutouts: totals.noisy_tasks.iter().take(MOST_NOISY_CUTOUTS).map(first_voxel).collect(),
        targets: job.spec().forge.targets.as_ref().map(|targets| TargetCounts {
            given: targets.inside() + targets.outside,
            reached: result.targets_reached,
            outside_volume: targets.outside,
            outside_labels: totals.stray_targets,
        }),
        result,
        link,
        cost: billing.map(|billing| billing.account(&usage, folder.created.elapsed())),
        usage,
        spec: job.spec().clone(),
    };
    folder.out.create(REPORT_FILE, to_json(&report)).await?;
    Ok(())
}

/// The report, once the job has finished.
pub(crate) async fn read(job: &Job) -> Result<Option<Report>> {
    Ok(read_json(&job.folder.out, REPORT_FILE).await?)
}

/// The report of a job that is done, or an error if someone has since deleted its result.
pub(crate) async fn read_finished(job: &Job) -> Result<Report> {
    let cause = "its job is done, but files of the result are gone; run `skelfleet clean --results` and start again";
    job.folder
        .out
        .head("info")
        .await?
        .and(read(job).await?)
        .ok_or_else(|| Error::damaged(job.location().clone(), cause))
}
