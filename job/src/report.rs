//! The last task of a job: link the volume, and write down what ran and what it took.

use cost::Account;
use cutout::GlobalVoxel;
use forge::Waivers;
use merge::Merger;
use serde::{Deserialize, Serialize};
use tasks::{FORMAT_VERSION, Job as _, JobId, PROGRAM, Time, Usage, read_json, to_json};

use crate::{Error, Job, Link, Result, Spec, UpdateCounts, input, job::LINK, link::link};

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
    /// What the job was told to go on with.
    #[serde(flatten)]
    pub waivers: Waivers,
    /// Changes whenever a chunk that the job read does. It is `None` if that is not known.
    #[serde(default)]
    pub input_version: Option<String>,
    /// Changes whenever a file of the result is lost or gets another size.
    #[serde(default)]
    pub result_version: Option<String>,
    /// Objects that are noise, and so were traced coarsely or left out.
    pub noisy_objects: u64,
    /// The first voxel of each cutout that has any, up to a thousand cutouts.
    pub noisy_cutouts: Vec<GlobalVoxel>,
    /// The skeletons.
    pub result: merge::Report,
    /// What the last update did, if there has been one. The times and the cost are then that update's too.
    #[serde(default)]
    pub update: Option<UpdateCounts>,
    /// What became of the points of `--targets`.
    pub targets: Option<TargetCounts>,
    /// What became of the points of `--somas`.
    #[serde(default)]
    pub somas: Option<SomaCounts>,
    /// What became of the volume's `skeletons` key.
    pub link: Link,
    /// What that key was, if the job replaced it.
    #[serde(default)]
    pub replaced_link: Option<String>,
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
    /// Those in background, in a label that is not traced, or too far from the label that they name.
    pub outside_labels: u64,
}

/// What became of a job's points in cell bodies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SomaCounts {
    /// All of them.
    pub given: u64,
    /// Those outside the job's box.
    pub outside_volume: u64,
    /// Those of the rest that found no skeleton: each one's voxel, and the label that it names or 0.
    pub without_label: Vec<(GlobalVoxel, u64)>,
}

fn soma_counts(spec: &Spec, result: &merge::Report) -> Option<SomaCounts> {
    let (somas, offset) = (spec.somas.as_ref()?, spec.forge.geometry.voxel_offset);
    let lost = spec.soma_points().filter(|point| result.soma_points.binary_search(&point.0).is_err());
    let without_label =
        lost.map(|(voxel, label)| ([0, 1, 2].map(|a| offset[a] + i64::from(voxel[a])), label)).collect();
    Some(SomaCounts { given: somas.inside() + somas.outside, outside_volume: somas.outside, without_label })
}

pub(crate) async fn write(job: &Job, merger: &Merger) -> Result {
    let (folder, geometry) = (&job.folder, job.spec().forge.geometry);
    let before = folder.out.counts();
    job.abort_uploads().await;
    let (totals, mut result, changes) = (input::totals(job).await?, merger.report().await?, job.changes().await?);
    let (link, replaced_link) = match changes.zip(job.spec().update) {
        Some((changes, update)) => {
            result = changes.update.totals(changes.before.clone(), result);
            changes.delete_the_outdated(job, update).await?;
            read(job).await?.map_or((Link::Untouched, None), |before| (before.link, before.replaced_link))
        }
        None => link(job.spec(), job.location(), folder.state.head(LINK).await?.is_some()).await?,
    };
    let (mut usage, waivers, billing, (result_version, _)) = tokio::try_join!(
        async { Ok(Usage::read(folder).await?) },
        job.read_waivers(),
        job.billing(),
        result_files(job)
    )?;
    // No ledger has this task's own reads.
    usage.output.gets += folder.out.counts().gets - before.gets;
    usage.output.lists += folder.out.counts().lists - before.lists;
    let first_voxel = |&task: &u32| geometry.global(geometry.task_box(task).voxels).inclusive_min;
    let report = Report {
        version: FORMAT_VERSION,
        id: job.id(),
        program: PROGRAM.into(),
        created: folder.created,
        finished: Time::now(),
        forge_tasks: job.spec().forge.tasks().len() as u64,
        empty_tasks: totals.empty_tasks,
        absent_chunks: totals.absent_chunks,
        waivers,
        input_version: totals.input_version,
        result_version: Some(result_version),
        noisy_objects: totals.noisy_objects,
        noisy_cutouts: totals.noisy_tasks.iter().take(MOST_NOISY_CUTOUTS).map(first_voxel).collect(),
        targets: job.spec().forge.targets.as_ref().map(|targets| TargetCounts {
            given: targets.inside() + targets.outside,
            reached: result.targets_reached,
            outside_volume: targets.outside,
            outside_labels: totals
                .placed_targets
                .map_or(totals.stray_targets, |placed| targets.inside().saturating_sub(placed)),
        }),
        somas: soma_counts(job.spec(), &result),
        result,
        update: changes.map(|changes| changes.counts),
        link,
        replaced_link,
        cost: billing.map(|billing| billing.account(&usage, folder.created.elapsed())),
        usage,
        spec: job.spec().clone(),
    };
    match changes {
        Some(_) => folder.out.put(REPORT_FILE, to_json(&report)).await?,
        None => drop(folder.out.create(REPORT_FILE, to_json(&report)).await?),
    }
    job.return_fragments().await;
    Ok(())
}

/// The report, once the job has finished.
pub(crate) async fn read(job: &Job) -> Result<Option<Report>> {
    Ok(read_json(&job.folder.out, REPORT_FILE).await?)
}

/// One word for the names and sizes of the result's files, and the bytes of those that hold skeletons.
async fn result_files(job: &Job) -> Result<(String, u64)> {
    let mut files = job.folder.out.list_folder("").await?.files;
    files.retain(|file| job.is_result(&file.key) && file.key != REPORT_FILE);
    let words = files.iter().map(|file| store::stable_hash(format!("{} {}", file.key, file.size).as_bytes()));
    let skeletons = files.iter().filter(|file| file.key.ends_with(".shard") || file.key.parse::<u64>().is_ok());
    Ok((format!("{:016x}", words.fold(0, u64::wrapping_add)), skeletons.map(|file| file.size).sum()))
}

/// The report of a job that was done before, or an error if its result has since changed.
pub(crate) async fn read_whole(job: &Job) -> Result<Report> {
    let (out, (version, bytes)) = (job.location(), result_files(job).await?);
    // A report of version 1 has only the bytes to go by.
    let is_whole =
        |report: &Report| report.result_version.as_ref().map_or(bytes >= report.result.bytes, |it| *it == version);
    let (true, Some(report)) = (job.is_published().await?, read(job).await?.filter(is_whole)) else {
        return Err(Error::Refused(format!(
            "the job in {out} is done, but files of its result are gone or have changed; run `skelfleet clean --results \
             {out}` and start again"
        )));
    };
    Ok(report)
}

/// The same, and an error too if its input has changed. Also says whether the input could be checked. It links the
/// volume if that is due.
pub(crate) async fn read_if_current(job: &Job) -> Result<(Report, bool)> {
    let (out, mut report) = (job.location(), read_whole(job).await?);
    let current = if report.input_version.is_some() { input::current_version(job).await? } else { None };
    if current.is_some() && current != report.input_version {
        return Err(Error::Outdated(out.clone()));
    }
    (report.link, report.replaced_link) = link(job.spec(), out, job.is_to_link).await?;
    if report.replaced_link.is_some() {
        job.folder.out.put(REPORT_FILE, to_json(&report)).await?;
    }
    Ok((report, current.is_some() || job.spec().borrowed_fragments.is_some()))
}
