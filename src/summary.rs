//! Jobs in words.

use indicatif::{HumanBytes, HumanCount};
use job::{Job, Link, Report, SomaCounts, TargetCounts};
use tasks::{Progress, Usage};

use crate::words::{count, duration};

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
    let spec = &job.spec().forge;
    if job.spec().merge.unsharded && job.spec().update.is_none() {
        let objects = spec.geometry.forged.count() / spec.teasar.dust_threshold.saturating_add(1);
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
    lines.extend(
        report
            .spec
            .graph()
            .map(|(_, at)| format!("They are the roots of {at}. `skelfleet update` follows later edits.")),
    );
    lines.extend(report.update.map(|counts| {
        let [forged, labels] = [count(counts.forged_tasks, "task"), count(counts.changed_labels, "label")];
        format!(
            "The last update forged {forged} again, renamed pieces in {}, and changed {labels}.",
            HumanCount(counts.renamed_tasks)
        )
    }));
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
    if result.skeletons == 0 {
        lines.push(format!(
            "There is no skeleton: {}.",
            match (result.short_labels, &report.spec.forge.labels) {
                _ if report.empty_tasks == report.forge_tasks && !report.spec.forge.exclude_labels.is_empty() =>
                    "every voxel is background or excluded",
                (_, None) if report.empty_tasks == report.forge_tasks => "every voxel is background",
                (_, Some(_)) if report.empty_tasks == report.forge_tasks => "no voxel has any of --labels",
                (0, _) if report.noisy_objects > 0 => "every object is noise, or no larger than --dust-threshold",
                (0, _) => "no object is larger than --dust-threshold",
                _ => "each tree is shorter than --min-cable-length. Check the volume's resolution, or lower the flag",
            }
        ));
    }
    lines.extend(result.warnings());
    if let Some([x, y, z]) = report.noisy_cutouts.first() {
        lines.push(format!(
            "Traced coarsely or left out, as noise: {}, the first in the cutout from voxel {x},{y},{z}. \
             Check that the volume is a segmentation there.",
            count(report.noisy_objects, "object")
        ));
    }
    if report.spec.merge.heal > 0.0 {
        lines.push(format!(
            "Healing made {}, of {:.1} µm in all.",
            count(result.healing_links, "link"),
            result.healing_length / 1e3
        ));
    }
    lines.extend(report.somas.as_ref().map(somas_line));
    lines.extend(report.targets.map(targets_line));
    if report.absent_chunks > 0 {
        lines.push(format!("{} counted as background.", count(report.absent_chunks, "absent chunk")));
    }
    lines.extend(link_line(&report.link));
    lines.extend(report.replaced_link.as_ref().map(|key| format!("Until now it pointed at {key}.")));
    lines.extend(report.cost.as_ref().map(crate::money::account_line));
    lines
}

fn somas_line(SomaCounts { given, outside_volume, without_label }: &SomaCounts) -> String {
    let found = given.saturating_sub(outside_volume + without_label.len() as u64);
    let mut line = format!("{} of the {} of --somas found a skeleton", HumanCount(found), count(*given, "point"));
    if *outside_volume > 0 {
        line += &format!("; {} outside the volume", HumanCount(*outside_volume));
    }
    if let Some(([x, y, z], _)) = without_label.first() {
        line += &format!(
            "; {} with no label, such as the one at voxel {x},{y},{z}, and report.json lists them",
            HumanCount(without_label.len() as u64)
        );
    }
    line + "."
}

fn targets_line(counts: TargetCounts) -> String {
    let TargetCounts { given, reached, outside_volume, outside_labels } = counts;
    let rest = given.saturating_sub(reached + outside_volume + outside_labels);
    let causes = [
        (outside_volume, "outside the volume"),
        (outside_labels, "outside any label that was traced, or far from the one that they name"),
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
