//! One label's records to its finished skeleton.

use index::{Bounds, Entry};
use skeleton::{CleanUp, Fused, Label, Skeleton};

use crate::{Merger, Report, Settings};

/// A label with more vertices is kept without clean-up, which would not fit in memory.
pub const MOST_VERTICES_CLEANED: u64 = 5_000_000;
/// A label with more vertices gets no skeleton.
pub const MOST_VERTICES_KEPT: u64 = 12_000_000;

/// Higher levels take several times as long, and save a few percent.
const GZIP_LEVEL: u8 = 1;

/// What became of one label.
#[derive(Default)]
pub(crate) struct Merged {
    pub report: Report,
    pub skeleton: Option<Finished>,
}

pub(crate) struct Finished {
    /// The skeleton as it is stored.
    pub bytes: Vec<u8>,
    pub entry: Entry,
    /// Its box in each file of `entry`.
    pub boxes: Vec<Bounds>,
}

impl Merger {
    /// `None` if a record is malformed.
    pub(crate) fn merge_label(&self, label: Label, records: Vec<u8>) -> Option<Merged> {
        let mut merged = Merged::default();
        let (threshold, is_global) = (self.tracing.dust_threshold, self.extras.dust_global);
        let mut fused = Fused::new(&records, if is_global { 0 } else { threshold })?;
        drop(records);
        if is_global && fused.voxels() <= threshold {
            merged.report.dust_labels = 1;
            return Some(merged);
        }
        let marks = std::mem::take(&mut fused.marks);
        let traced = if marks.is_empty() { Skeleton::default() } else { fused.skeleton.clone() };
        let (settings, is_dust) = (&self.settings, fused.is_dust);
        let resolution = self.geometry.resolution.map(|size| size as f32);
        let locate = fused.skeleton.locator(resolution);
        if fused.skeleton.vertices.len() as u64 > MOST_VERTICES_CLEANED && !is_dust
            || settings.max_cable_length.is_some_and(|most| fused.skeleton.measure(locate).cable_length > most)
        {
            merged.report.uncleaned.push(label);
            fused.skeleton.drop_loose_vertices();
        } else {
            let Settings { min_cable_length, tick_threshold, .. } = *settings;
            fused.mend(resolution, &self.tracing);
            fused.skeleton.clean(locate, &CleanUp { min_cable_length, tick_threshold });
        }
        let mut skeleton = fused.skeleton;
        merged.report.targets_reached = skeleton.restore_targets(&traced, &marks.targets);
        let (cells, boxes): (Vec<_>, Vec<_>) = self.geometry.boxes_by_cell(&skeleton.vertices).into_iter().unzip();
        let Some(bounds) = boxes.iter().copied().reduce(Bounds::union) else {
            (merged.report.dust_labels, merged.report.short_labels) = (is_dust.into(), (!is_dust).into());
            return Some(merged);
        };
        let measures = skeleton.measure(locate);
        let mut bytes = skeleton.to_precomputed(|voxel| self.geometry.centre(voxel));
        if self.extras.has_areas {
            bytes.extend(skeleton.inherit(&traced, &marks.areas).into_iter().flat_map(f32::to_le_bytes));
        }
        drop((skeleton, traced));
        if !settings.unsharded {
            bytes = store::compression::gzip(&bytes, GZIP_LEVEL);
            bytes.shrink_to_fit();
        }
        merged.report.skeletons = 1;
        merged.report.vertices = measures.vertices.into();
        merged.report.cable_length = measures.cable_length;
        merged.report.bytes = bytes.len() as u64;
        let entry = Entry { label, measures, bounds, files: cells.into_iter().map(|cell| cell + 1).collect() };
        merged.skeleton = Some(Finished { bytes, entry, boxes });
        Some(merged)
    }
}
