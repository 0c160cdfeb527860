//! Moves points, such as synapses, onto their labels.

use std::ops::Range;

use cutout::{Cutout, CutoutVoxel, spans};
use foldhash::HashMap;

/// For each label and point, in voxels, the label's nearest voxel. `None` for background or a label that is absent.
pub fn nearest_voxels(cutout: &Cutout, points: &[(u64, [f64; 3])]) -> Vec<Option<CutoutVoxel>> {
    let mut runs: HashMap<u64, Vec<(Range<usize>, usize, usize)>> =
        points.iter().map(|point| (point.0, Vec::new())).collect();
    for (y, z) in cutout.rows().filter(|_| cutout.shape()[0] > 0) {
        for (id, x) in spans(cutout.row(y, z)).filter(|(id, _)| *id != 0) {
            if let Some(runs) = runs.get_mut(&cutout.label(id)) {
                runs.push((x, y, z));
            }
        }
    }
    let nearest = |(label, point): &(u64, [f64; 3])| {
        let voxels =
            runs[label].iter().map(|(x, y, z)| [(point[0].round() as usize).clamp(x.start, x.end - 1), *y, *z]);
        let squared = |voxel: CutoutVoxel| (0..3).map(|axis| (voxel[axis] as f64 - point[axis]).powi(2)).sum::<f64>();
        voxels.min_by_key(|&voxel| squared(voxel).to_bits())
    };
    points.iter().map(nearest).collect()
}
