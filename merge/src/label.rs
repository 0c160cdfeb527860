//! One label's records to its finished skeleton.

use index::{Body, Entry, NanometreBox};
use skeleton::{Finished, Finishing, Label, Pieces};

use crate::{Cells, MOST_VERTICES_CLEANED, MOST_VERTICES_KEPT, MOST_VERTICES_TRACED, Merger, Report};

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

/// Why a label has no result.
pub enum Failure {
    Malformed,
    TooLarge(Label),
}

impl Merger {
    /// Merges records with this many vertices in all.
    pub(crate) fn merge_label(&self, label: Label, vertices: u64, records: Vec<u8>) -> Result<Merged, Failure> {
        let mut merged = Merged::default();
        if records.is_empty() && vertices == 0 {
            let is_asked =
                self.chosen.binary_search(&label.0).is_ok() && self.excluded.binary_search(&label.0).is_err();
            merged.report.absent_labels.extend(is_asked.then_some(label));
            return Ok(merged);
        }
        let (settings, mut tracing) = (&self.settings, self.teasar.tracing());
        let (resolution, simplify) =
            (self.geometry.resolution.map(|size| size as f32), settings.simplify.unwrap_or(0.0));
        let is_giant = vertices > if simplify > 0.0 { MOST_VERTICES_CLEANED } else { MOST_VERTICES_KEPT };
        let pieces = match is_giant {
            true => Pieces::unpack_giant(&records, MOST_VERTICES_CLEANED, resolution),
            false => Pieces::unpack(&records),
        };
        drop(records);
        let pieces = pieces.ok_or(Failure::Malformed)?;
        if vertices > MOST_VERTICES_TRACED || is_giant && pieces.vertices > MOST_VERTICES_CLEANED {
            return Err(Failure::TooLarge(label));
        }
        merged.report.giants.extend(is_giant.then_some(label));
        merged.report.version_1_labels = pieces.has_version_1.into();
        if self.dust_global && pieces.voxels() <= std::mem::take(&mut tracing.dust_threshold) {
            merged.report.dust_labels = 1;
            return Ok(merged);
        }
        let somata = teasar::find_somata(&pieces.masks, self.geometry.forged, resolution, &self.teasar)
            .or(Err(Failure::Malformed))?;
        let fused = pieces.fuse(resolution, tracing, somata);
        let (is_dust, locate) = (fused.is_dust, fused.locator());
        let volume = fused.voxels as f64 * self.geometry.resolution.iter().product::<f64>();
        let is_too_large = fused.skeleton.vertices.len() as u64 > MOST_VERTICES_CLEANED && !is_dust
            || settings.max_cable_length.is_some_and(|most| fused.skeleton.measure(locate).cable_length > most);
        merged.report.uncleaned.extend(is_too_large.then_some(label));
        let (clean_up, soma_points) = ((!is_too_large).then(|| settings.clean_up()), Some((&*self.soma_points, label)));
        let Finished { skeleton, areas, somata, targets_reached, soma_points, links } =
            fused.finish(Finishing { clean_up, heal: settings.heal, soma_points, simplify });
        merged.report = Report {
            somata,
            targets_reached,
            soma_points,
            several_somata: Vec::from_iter((somata > 1).then_some(label)),
            healing_links: links.len() as u64,
            healing_length: links.iter().fold(0.0, |sum, &length| sum + f64::from(length)),
            ..merged.report
        };
        let (cells, boxes): (Vec<_>, Vec<_>) = Cells::of(&self.geometry).boxes_of(&skeleton).into_iter().unzip();
        let Some(bounds) = boxes.iter().copied().reduce(NanometreBox::union) else {
            (merged.report.dust_labels, merged.report.short_labels) = (is_dust.into(), (!is_dust).into());
            return Ok(merged);
        };
        let measures = skeleton.measure(locate);
        let soma = (somata > 0).then(|| self.geometry.centre(&skeleton.vertices[0]));
        let body = Some(Body { volume, max_radius: skeleton.radii.iter().copied().fold(0.0, f32::max), soma });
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
        let entry = Entry { label, measures, bounds, files: cells.into_iter().map(|cell| cell + 1).collect(), body };
        merged.skeleton = Some(Encoded { bytes, entry, boxes });
        Ok(merged)
    }
}
