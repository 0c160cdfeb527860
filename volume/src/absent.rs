//! Finds where tissue meets absent chunks. [`crate::find_cut`] judges whether chance explains that.

use std::array::from_fn;
use std::cmp::Reverse;
use std::sync::Arc;

use cutout::{Components, Cutout, GlobalBox, Touching, other_axes};
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::grid::Cell;
use crate::{Info, Part};

/// A smaller patch is what a rounded surface leaves where it only touches a face.
const LEAST_PIXELS: u64 = 4;
/// How many patches are noted for one face.
const MOST_PATCHES: usize = 8;

/// The absent chunks of a box that was read. It counts in stored voxels, even if the box was downsampled.
#[derive(Clone)]
pub struct AbsentChunks {
    pub(crate) region: GlobalBox,
    /// Each with the label that it stands for.
    pub(crate) cells: Vec<(Cell, u64)>,
    /// How many other chunks the box has.
    pub(crate) present: u64,
    pub(crate) downsampled: Option<Arc<StoredPlanes>>,
}

/// A downsampled cutout no longer shows what touches a chunk's face, so the stored voxels there are kept.
pub(crate) struct StoredPlanes {
    pub info: Info,
    /// By [`Face::key`], unless it is all background.
    pub planes: HashMap<([u64; 3], usize, bool), (GlobalBox, Cutout)>,
}

/// Where an absent chunk meets one that exists.
pub(crate) struct Face {
    cell: Cell,
    fill: u64,
    axis: usize,
    is_above: bool,
    /// The position of the chunk that exists.
    pub next: [u64; 3],
    /// Its voxels that touch the face.
    pub beside: GlobalBox,
}

impl Face {
    pub fn key(&self) -> ([u64; 3], usize, bool) {
        (self.cell.index, self.axis, self.is_above)
    }
}

/// A face of an absent chunk that tissue touches, or the part of it that one task saw.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contact {
    /// The absent chunk's position, counted in chunks.
    pub chunk: [u32; 3],
    /// The axis across the face.
    pub axis: usize,
    /// Whether the tissue lies on the chunk's high side.
    pub is_above: bool,
    /// How many separate patches of tissue end on it.
    pub ends: u32,
    /// The share of the whole face that tissue covers.
    pub cover: f32,
    /// The largest patches of labels that the job traces: each one's pixels and label.
    pub patches: Vec<(u64, u64)>,
}

impl Contact {
    pub(crate) fn is_traced(&self) -> bool {
        !self.patches.is_empty()
    }

    /// Whether this label more than touches the face.
    pub(crate) fn has(&self, label: u64) -> bool {
        let patches = self.patches.iter().filter(|patch| patch.1 == label);
        patches.fold(0, |sum, patch| patch.0.saturating_add(sum)) >= LEAST_PIXELS
    }
}

impl AbsentChunks {
    pub(crate) fn among(parts: &[Part], region: GlobalBox) -> Self {
        let cells: Vec<_> = parts.iter().filter_map(|part| Some((part.cell, part.fill()?))).collect();
        Self { region, present: (parts.len() - cells.len()) as u64, cells, downsampled: None }
    }

    fn stored(&self, voxels: GlobalBox) -> GlobalBox {
        self.downsampled.as_ref().map_or(voxels, |downsampled| downsampled.info.stored(voxels))
    }

    /// How many have their first voxel in `own`. Tasks whose own voxels do not overlap count each once.
    pub fn count_in(&self, own: GlobalBox) -> u64 {
        let own = self.stored(own);
        self.cells.iter().filter(|(cell, _)| own.contains(cell.chunk.inclusive_min)).count() as u64
    }

    /// The faces, as far as the voxels on their low side are among these.
    pub(crate) fn faces(&self, own: GlobalBox) -> impl Iterator<Item = Face> {
        let absent: HashSet<_> = self.cells.iter().map(|(cell, _)| cell.index).collect();
        let faces = self.cells.iter().flat_map(|cell| (0..6).map(move |face| (cell, face / 2, face % 2 == 1)));
        faces.filter_map(move |(&(cell, fill), axis, is_above)| {
            let (mut next, mut beside) = (cell.index, cell.chunk.intersection(own));
            next[axis] = next[axis].wrapping_add_signed(if is_above { 1 } else { -1 });
            let at = if is_above { cell.chunk.exclusive_max[axis] } else { cell.chunk.inclusive_min[axis] - 1 };
            (beside.inclusive_min[axis], beside.exclusive_max[axis]) = (at, at + 1);
            let is_own = (own.inclusive_min[axis]..own.exclusive_max[axis]).contains(&(at - i64::from(is_above)));
            let is_seen = is_own && !beside.is_empty() && self.region.encloses(beside);
            (is_seen && !absent.contains(&next)).then_some(Face { cell, fill, axis, is_above, next, beside })
        })
    }

    /// The faces that tissue touches in the decoded box, as far as they lie beside its `own` voxels.
    ///
    /// In a downsampled box the labels are those that are stored, whatever has since been done to `cutout`.
    pub fn contacts(&self, cutout: &Cutout, own: GlobalBox, is_traced: impl Fn(u64) -> bool) -> Vec<Contact> {
        let contact = |face: Face| {
            let (voxels, labels) = match &self.downsampled {
                Some(stored) => stored.planes.get(&face.key()).map(|(voxels, labels)| (*voxels, labels))?,
                None => (self.region, cutout),
            };
            let Face { cell, fill, axis, is_above, beside, .. } = face;
            let plane = labels.crop(voxels.offset_of(beside.inclusive_min), beside.shape());
            let plane = Some(plane).filter(|plane| !plane.is_background())?;
            let patches = Components::find(&plane, Touching::FacesEdgesOrCorners);
            // A patch that reaches a low edge is counted in the face beyond that edge.
            let is_on_low_edge = patches.reaching(from_fn(|other| [other != axis && cell.index[other] > 0, false]));
            let tissue = patches.members().filter(|run| run.id != 0 && plane.label(run.id) != fill);
            let patches: HashMap<_, _> =
                tissue.map(|run| (run.component, (run.voxels, plane.label(run.id), is_on_low_edge(&run)))).collect();
            let mut patches: Vec<_> = patches.into_values().collect();
            patches.sort_unstable_by_key(|&patch| Reverse(patch));
            let traced = patches.iter().filter(|patch| is_traced(patch.1));
            let area = other_axes(axis).iter().map(|&other| cell.chunk.shape()[other] as f32).product::<f32>();
            Some(Contact {
                chunk: cell.index.map(|at| at as u32),
                axis,
                is_above,
                ends: patches.iter().filter(|patch| patch.0 >= LEAST_PIXELS && !patch.2).count() as u32,
                cover: patches.iter().map(|patch| patch.0).sum::<u64>() as f32 / area,
                patches: traced.map(|patch| (patch.0, patch.1)).take(MOST_PATCHES).collect(),
            })
        };
        self.faces(self.stored(own)).filter_map(contact).filter(|contact| contact.cover > 0.0).collect()
    }
}
