//! Jobs in words.

use std::time::Duration;

use indicatif::{HumanBytes, HumanCount};
use tasks::{Job, Link, Outcome, Progress, Report, Status, Usage};

/// How many failures are named before "and N more".
const MOST_NAMED: usize = 5;

/// A number with its noun: "1 task", "2,000 tasks".
pub(crate) fn count(number: impl Into<u64>, noun: &str) -> String {
    let number = number.into();
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

pub(crate) fn duration(seconds: f64) -> String {
    match Duration::try_from_secs_f64(seconds).unwrap_or_default().as_secs() {
        0..10 => format!("{seconds:.2} s"),
        whole @ 10..120 => format!("{whole} s"),
        whole @ 120..7200 => format!("{} min", whole / 60),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

pub(crate) fn progress_line(progress: &Progress) -> String {
    let done = HumanCount(progress.done.min(progress.tasks).into());
    let mut line = format!("{}: {done} of {}", progress.phase, count(progress.tasks, "task"));
    if progress.failed > 0 {
        line += &format!(", {} failed", progress.failed);
    }
    if let Some((rate, eta)) = progress.rate_and_eta().filter(|&(_, eta)| eta > 0.0) {
        line += &format!(", {rate:.2} a second, ETA {}", duration(eta));
    }
    line
}

/// Says what one file a label will cost, if the job writes those.
pub(crate) fn state_unsharded_cost(job: &Job) {
    let (spec, geometry) = (job.spec(), &job.spec().geometry);
    if spec.merge.unsharded {
        let voxels: f64 =
            (0..3).map(|axis| f64::from(geometry.exclusive_max[axis] - geometry.inclusive_min[axis])).product();
        let objects = (voxels / (spec.teasar.dust_threshold as f64 + 1.0)) as u64;
        let dollars_a_put =
            cost::Prices::with_overrides("").map_or(0.0, |prices| prices.stores["aws"].put_thousand / 1e3);
        let most = spec.labels.as_ref().map_or(objects, |labels| objects.min(labels.len() as u64));
        crate::note!(
            "--unsharded makes one PUT request a label, {} at most: on S3, ${:.0} a million and ${:.2} at most.",
            HumanCount(most),
            dollars_a_put * 1e6,
            dollars_a_put * most as f64,
        );
    }
}

/// What a finished job made, and whatever the user should know about it.
pub(crate) fn result_lines(job: &Job, report: &Report) -> Vec<String> {
    let result = &report.result;
    let mut lines = vec![format!(
        "{} ({:.3} mm of cable, {} {}, {}) from {} in {}",
        count(result.skeletons, "skeleton"),
        result.cable_length / 1e6,
        HumanCount(result.somata),
        if result.somata == 1 { "soma" } else { "somata" },
        HumanBytes(result.bytes),
        count(report.forge_tasks, "task"),
        job.location(),
    )];
    let mut left_out = Vec::new();
    if result.dust_labels > 0 {
        left_out.push(format!("{} under --dust-threshold", count(result.dust_labels, "label")));
    }
    if result.short_labels > 0 {
        left_out.push(format!("{} under --min-cable-length", count(result.short_labels, "label")));
    }
    if result.skeletons > 0 && !left_out.is_empty() {
        lines.push(format!("Left out: {}.", left_out.join(", ")));
    }
    match (report.empty_tasks == report.forge_tasks, &report.spec.labels) {
        (true, None) => lines.push("There is no skeleton: every voxel is background.".into()),
        (true, Some(_)) => lines.push("There is no skeleton: no voxel has any of --labels.".into()),
        // It would blame the dust threshold.
        (false, _) if result.skeletons + result.short_labels == 0 && report.noisy_objects > 0 => {}
        (false, _) => lines.extend(result.warnings()),
    }
    if let Some([x, y, z]) = report.noisy_cutouts.first() {
        lines.push(format!(
            "Traced coarsely or left out, as noise: {}, the first in the cutout from voxel {x},{y},{z}. \
             Check that the volume is a segmentation there.",
            count(report.noisy_objects, "object")
        ));
    }
    lines.extend(report.targets.map(targets_line));
    if report.absent_chunks > 0 {
        lines.push(format!("{} counted as background.", count(report.absent_chunks, "absent chunk")));
    }
    lines.extend(link_line(&report.link));
    lines.extend(report.cost.as_ref().map(crate::money::account_line));
    lines
}

fn targets_line(counts: tasks::TargetCounts) -> String {
    let tasks::TargetCounts { given, reached, outside_volume, outside_labels } = counts;
    let rest = given.saturating_sub(reached + outside_volume + outside_labels);
    let causes = [
        (outside_volume, "outside the volume"),
        (outside_labels, "outside any label that was traced"),
        (rest, "in objects that were left out"),
    ];
    let causes = causes.iter().filter(|cause| cause.0 > 0).map(|(n, cause)| format!("; {} {cause}", HumanCount(*n)));
    format!("Reached {} of {}{}.", HumanCount(reached), count(given, "target"), causes.collect::<String>())
}

fn link_line(link: &Link) -> Option<String> {
    match link {
        Link::Untouched => None,
        Link::Set => Some("The volume's info points at these skeletons.".into()),
        Link::PointsElsewhere(key) => Some(format!("The volume's info still points at {key}; --link changes that.")),
        Link::Failed(cause) => Some(format!("The volume's info was not updated: {cause}. --link tries again.")),
    }
}

pub(crate) fn time_line(usage: &Usage) -> String {
    let stages = usage.seconds.stages().map(|(stage, seconds)| format!("{stage} {}", duration(seconds)));
    format!("Time in tasks: {}", stages.join(", "))
}

/// Why a job ended short, or which tasks an open one has set aside.
pub(crate) fn failure_lines(status: &Status) -> Vec<String> {
    let named = status.failures.iter().map(|failure| format!("{}: {}", failure.task, failure.cause));
    let more = (status.tasks_failed as usize).checked_sub(MOST_NAMED).filter(|&more| more > 0);
    status.cause.iter().cloned().chain(named.take(MOST_NAMED)).chain(more.map(|n| format!("and {n} more"))).collect()
}

/// The error of a local run that ended short.
pub(crate) fn ending(job: &Job, status: &Status) -> String {
    let (out, causes) = (job.location(), failure_lines(status));
    match (status.outcome, &causes[..]) {
        (Some(Outcome::Cancelled), _) => format!("the job was cancelled; `skelfleet retry {out}` goes on with it"),
        (Some(Outcome::OverBudget), _) => causes.join("\n"),
        (_, [cause]) => format!("{cause}\nThe job in {out} is unfinished. Mend that, and the same command resumes it."),
        _ => format!(
            "tasks failed:\n  {}\nThe job in {out} is unfinished. Mend them, and the same command resumes it.",
            causes.join("\n  ")
        ),
    }
}
