//! One label's records to its finished skeleton.

use index::{Bounds, Entry};
use skeleton::{CleanUp, Fused, Label, Voxel};

use crate::{Merger, Report};

/// A label with more vertices is kept without clean-up, which would not fit in memory.
pub const MOST_VERTICES_CLEANED: u64 = 6_000_000;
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
        let Fused { mut skeleton, is_dust, .. } = Fused::new(&records, self.tracing.dust_threshold)?;
        drop(records);
        // Lengths are taken near the origin, where floats are fine enough for any offset.
        let origin = skeleton.vertices.first().map_or([0; 3], |voxel| voxel.0);
        let resolution = self.geometry.resolution.map(|size| size as f32);
        let locate =
            |voxel: &Voxel| [0, 1, 2].map(|axis| voxel.0[axis].wrapping_sub(origin[axis]) as f32 * resolution[axis]);
        let settings = &self.settings;
        if skeleton.vertices.len() as u64 > MOST_VERTICES_CLEANED && !is_dust
            || settings.max_cable_length.is_some_and(|most| skeleton.measure(locate).cable_length > most)
        {
            merged.report.uncleaned.push(label);
            skeleton.drop_loose_vertices();
        } else {
            let clean_up =
                CleanUp { min_cable_length: settings.min_cable_length, tick_threshold: settings.tick_threshold };
            skeleton.clean(locate, &clean_up);
        }
        let (cells, boxes): (Vec<_>, Vec<_>) = self.geometry.boxes_by_cell(&skeleton.vertices).into_iter().unzip();
        let Some(bounds) = boxes.iter().copied().reduce(Bounds::union) else {
            (merged.report.dust_labels, merged.report.short_labels) = (is_dust.into(), (!is_dust).into());
            return Some(merged);
        };
        let measures = skeleton.measure(locate);
        let mut bytes = skeleton.to_precomputed(|voxel| self.geometry.centre(voxel));
        drop(skeleton);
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
