//! Tells a chunk that was left out because it is empty from one that was lost.
//!
//! An absent chunk is background, unless one label meets it on two opposite faces. A face may lie outside the box that
//! is being read, so those planes are downloaded too.

use std::collections::{BTreeMap, BTreeSet};

use cutout::Cutout;
use store::Store;

use crate::part::assemble;
use crate::{Error, GlobalBox, Part, Result, Volume};

/// The absent chunks of a box that may cut an object.
#[derive(Default)]
pub(crate) struct Gaps {
    /// Each chunk's name, and the voxels just below and just above it along one axis.
    suspects: Vec<(String, [GlobalBox; 2])>,
    /// The planes outside the box that hold some of those.
    planes: Vec<(GlobalBox, Vec<Part>)>,
}

impl Gaps {
    pub async fn survey(volume: &Volume, store: &Store, region: GlobalBox, parts: &[Part]) -> Result<Self> {
        let absent_parts = || parts.iter().filter(|part| part.is_absent());
        let absent: foldhash::HashSet<[u64; 3]> = absent_parts().map(|part| part.cell.index).collect();
        let mut gaps = Self::default();
        let mut planes = BTreeMap::new();
        for Part { cell, name, .. } in absent_parts() {
            // A chunk that the box only grazes with its last plane is the next task's to check.
            let is_grazed = |axis: usize| {
                let first = cell.chunk.inclusive_min[axis];
                first > region.inclusive_min[axis]
                    && first + 1 == region.exclusive_max[axis]
                    && cell.chunk.shape()[axis] > 1
            };
            if (0..3).any(is_grazed) {
                continue;
            }
            for axis in 0..3 {
                let is_absent = |step| {
                    let mut index = cell.index;
                    index[axis] = index[axis].wrapping_add_signed(step);
                    absent.contains(&index)
                };
                let faces = [cell.chunk.inclusive_min[axis] - 1, cell.chunk.exclusive_max[axis]].map(|at| {
                    let mut face = cell.wanted;
                    (face.inclusive_min[axis], face.exclusive_max[axis]) = (at, at + 1);
                    face
                });
                if is_absent(-1) || is_absent(1) || !faces.iter().all(|&face| volume.info.bounds.encloses(face)) {
                    continue;
                }
                for face in faces.into_iter().filter(|&face| !region.encloses(face)) {
                    let plane = planes.entry((axis, face.inclusive_min[axis])).or_insert(face);
                    *plane = face.union(*plane);
                }
                gaps.suspects.push((name.clone(), faces));
            }
        }
        for plane in planes.into_values() {
            gaps.planes.push((plane, volume.reader.fetch(store, plane).await?));
        }
        Ok(gaps)
    }

    /// Fails if a label that is to be kept meets an absent chunk on two opposite faces.
    pub fn check(self, region: GlobalBox, cutout: Option<&Cutout>, keep: impl Fn(u64) -> bool) -> Result<()> {
        let decode = |(plane, parts)| Ok((plane, assemble(plane, parts)?));
        let planes = self.planes.into_iter().map(decode).collect::<Result<Vec<_>>>()?;
        let labels_on = |face: GlobalBox| {
            let mut boxes = planes.iter().map(|(plane, cutout)| (*plane, cutout.as_ref())).chain([(region, cutout)]);
            match boxes.find(|(outer, _)| outer.encloses(face)) {
                Some((outer, Some(cutout))) => labels_in(cutout, outer.offset_of(face.inclusive_min), face.shape()),
                _ => BTreeSet::new(),
            }
        };
        for (chunk, faces) in self.suspects {
            let [below, above] = faces.map(labels_on);
            if let Some(&label) = below.intersection(&above).find(|&&label| label != 0 && keep(label)) {
                return Err(Error::Missing { chunk, label });
            }
        }
        Ok(())
    }
}

fn labels_in(cutout: &Cutout, from: [usize; 3], shape: [usize; 3]) -> BTreeSet<u64> {
    let mut labels = BTreeSet::new();
    for z in from[2]..from[2] + shape[2] {
        for y in from[1]..from[1] + shape[1] {
            let row = cutout.row(y, z);
            let run_at = |x| row.partition_point(|run| usize::from(run.end) <= x);
            labels.extend(row[run_at(from[0])..=run_at(from[0] + shape[0] - 1)].iter().map(|run| cutout.label(run.id)));
        }
    }
    labels
}
