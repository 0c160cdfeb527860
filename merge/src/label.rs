//! One label's records to its finished skeleton.

use index::{Entry, NanometreBox};
use skeleton::{Label, Pieces};

use crate::{Cells, MOST_VERTICES_CLEANED, Merger, Report};

/// Higher levels take several times as long, and save a few percent.
const GZIP_LEVEL: u8 = 1;

/// What became of one label.
#[derive(Default)]
pub(crate) struct Merged {
    pub report: Report,
    pub skeleton: Option<Encoded>,
}

pub(crate) struct Encoded {
    /// The skeleton as it is stored.
    pub bytes: Vec<u8>,
    pub entry: Entry,
    /// Its box in each file of `entry`.
    pub boxes: Vec<NanometreBox>,
}

impl Merger {
    /// `None` if a record is malformed.
    pub(crate) fn merge_label(&self, label: Label, records: Vec<u8>) -> Option<Merged> {
        let mut merged = Merged::default();
        let (settings, mut tracing) = (&self.settings, self.teasar.tracing());
        let pieces = Pieces::unpack(&records)?;
        drop(records);
        merged.report.version_1_labels = pieces.has_version_1.into();
        if self.dust_global && pieces.voxels() <= std::mem::take(&mut tracing.dust_threshold) {
            merged.report.dust_labels = 1;
            return Some(merged);
        }
        let resolution = self.geometry.resolution.map(|size| size as f32);
        let somata = teasar::find_somata(&pieces.masks, self.geometry.forged, resolution, &self.teasar).ok()?;
        let fused = pieces.fuse(resolution, tracing, somata);
        let (is_dust, locate) = (fused.is_dust, fused.locator());
        let is_too_large = fused.skeleton.vertices.len() as u64 > MOST_VERTICES_CLEANED && !is_dust
            || settings.max_cable_length.is_some_and(|most| fused.skeleton.measure(locate).cable_length > most);
        merged.report.uncleaned.extend(is_too_large.then_some(label));
        let clean_up = settings.clean_up();
        let skeleton::Finished { skeleton, areas, somata, targets_reached } =
            fused.finish((!is_too_large).then_some(&clean_up), settings.simplify.unwrap_or(0.0));
        (merged.report.somata, merged.report.targets_reached) = (somata, targets_reached);
        let (cells, boxes): (Vec<_>, Vec<_>) = Cells(&self.geometry).boxes_of(&skeleton).into_iter().unzip();
        let Some(bounds) = boxes.iter().copied().reduce(NanometreBox::union) else {
            (merged.report.dust_labels, merged.report.short_labels) = (is_dust.into(), (!is_dust).into());
            return Some(merged);
        };
        let measures = skeleton.measure(locate);
        let mut bytes = skeleton.to_precomputed(|voxel| self.geometry.centre(voxel));
        bytes.extend(areas.into_iter().flat_map(f32::to_le_bytes));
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
        merged.skeleton = Some(Encoded { bytes, entry, boxes });
        Some(merged)
    }
}
