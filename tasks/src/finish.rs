//! The last task of a job: link the volume, and write down what ran and what it took.

use merge::Merger;
use serde::{Deserialize, Serialize};

use crate::{
    Account, Error, Job, JobId, Link, Notes, Result, Spec, TargetCounts, Time, Usage,
    job::{FORMAT_VERSION, program, read_json, to_json},
};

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
    pub noisy_cutouts: Vec<[i64; 3]>,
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

/// The sum of the forge's notes.
#[derive(Default)]
pub(crate) struct Census {
    pub has_chunks: bool,
    absent_chunks: u64,
    empty_tasks: u64,
    stray_targets: u64,
    noisy_objects: u64,
    noisy_tasks: Vec<u32>,
}

pub(crate) async fn census(merger: &Merger) -> Result<Census> {
    let mut census = Census::default();
    let visit = |task, notes: &[u8]| {
        let notes: Notes = serde_json::from_slice(notes).unwrap_or_default();
        census.has_chunks |= notes.present_chunks > 0;
        census.absent_chunks += notes.absent_chunks;
        census.stray_targets += notes.stray_targets;
        census.noisy_objects += notes.noisy_objects;
        census.noisy_tasks.extend((notes.noisy_objects > 0).then_some(task));
        census.empty_tasks += u64::from(!notes.has_labels);
    };
    merger.notes(visit).await?;
    Ok(census)
}

impl Job {
    pub(crate) async fn finish(&self, merger: &Merger) -> Result<()> {
        let gets_before = self.out.counts().gets;
        let (census, result) = (census(merger).await?, merger.report().await?);
        let (link, mut usage, fill_missing, terms) =
            tokio::try_join!(self.link(), self.usage(), self.learn_fill_missing(), self.terms())?;
        // No ledger has this task's own reads.
        usage.output.gets += self.out.counts().gets - gets_before;
        let report = Report {
            version: FORMAT_VERSION,
            id: self.id(),
            program: program(),
            created: self.created(),
            finished: Time::now(),
            forge_tasks: self.spec().grid().count(),
            empty_tasks: census.empty_tasks,
            absent_chunks: census.absent_chunks,
            fill_missing,
            noisy_objects: census.noisy_objects,
            noisy_cutouts: census
                .noisy_tasks
                .iter()
                .take(MOST_NOISY_CUTOUTS)
                .map(|&task| self.spec().region(&self.spec().grid().cut(task)).min)
                .collect(),
            targets: self.spec().targets.as_ref().map(|targets| TargetCounts {
                given: targets.inside() + targets.outside,
                reached: result.targets_reached,
                outside_volume: targets.outside,
                outside_labels: census.stray_targets,
            }),
            result,
            link,
            cost: terms.map(|terms| terms.account(&usage, self.created().elapsed())),
            usage,
            spec: self.spec().clone(),
        };
        self.out.create(REPORT_FILE, to_json(&report)).await?;
        Ok(())
    }

    /// The report of a job that is done, or an error if someone has since deleted its result.
    pub async fn finished_report(&self) -> Result<Report> {
        let cause =
            "its job is done, but files of the result are gone; run `skelfleet clean --results` and start again";
        let report = self.out.head("info").await?.and(self.report().await?);
        report.ok_or_else(|| Error::Damaged(self.location().clone(), cause.into()))
    }

    /// The report, once the job has finished.
    pub async fn report(&self) -> Result<Option<Report>> {
        read_json(&self.out, REPORT_FILE).await
    }
}
