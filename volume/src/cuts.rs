//! Tells chunks that were left out because they are empty from chunks that were lost.
//!
//! A neurite may happen to end on a chunk's face. Several that end on the same chunks, or one that goes on beyond
//! them, are a cut.

use std::array::from_fn;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use cutout::{Bounds, GlobalBox, other_axes};

use crate::grid::Grid;
use crate::{Contact, Error, Info};

/// Chance does not explain this many ends on one chunk, or on the 27 chunks around one...
const MANY_ENDS: [u32; 2] = [4, 6];
/// ...nor this many whole faces of tissue...
const MUCH_COVER: [f32; 2] = [1.5, 3.0];
/// ...nor half a face on one chunk, if that is of two patches or more...
const COVER_OF_SEVERAL: f32 = 0.5;
/// ...nor this many ends on one plane of the job, if that is this many times the mean of the planes parallel to it.
const PLANE_ENDS: [u32; 2] = [8, 10];

/// A row of chunks along an axis, and a plane between two of them. Plane `n` is the low face of chunk `n`.
type Face = (usize, [u32; 2], u32);

/// Where a job's contacts may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// These are all that one task saw.
    Task,
    /// These are all that the job saw, in this box.
    Job(GlobalBox),
    /// The same, and the tissue may end flat on its outside.
    MaskedJob(GlobalBox),
}

/// The error for the first absent chunk that cuts tissue which the job traces, if there is one.
pub fn find_cut(contacts: &[Contact], info: &Info, scope: Scope) -> Option<Error> {
    let (faces, grid) = (join(contacts), Grid::of(info));
    let cut = unexplained(&faces, info, scope);
    // Each run of absent chunks with tissue at both ends.
    let pairs = faces.iter().zip(faces.iter().skip(1));
    let gaps = pairs.filter(|((low, below), (high, above))| {
        (low.0, low.1) == (high.0, high.1) && !below.is_above && above.is_above
    });
    let gaps: BTreeMap<Face, _> = gaps.map(|((&low, below), (&high, above))| (low, (below, high, above))).collect();
    let error = |contact: &Contact, evidence: String, is_hole| {
        let first = from_fn(|axis| {
            grid.bounds.inclusive_min[axis] + i64::from(contact.chunk[axis]) * grid.chunk_shape[axis] as i64
        });
        Error::Cut { chunk: GlobalBox::new(first, grid.chunk_shape).intersection(grid.bounds), evidence, is_hole }
    };

    let is_between = |axis: usize, chunk: [u32; 3]| {
        let row = other_axes(axis).map(|other| chunk[other]);
        gaps.range((axis, row, 0)..=(axis, row, chunk[axis])).next_back().is_some_and(|(_, gap)| gap.1.2 > chunk[axis])
    };
    // For each axis, the layers of chunks that have tissue, as far as their cut sides show.
    let sides = cut.iter().flat_map(|face| other_axes(face.0).map(|other| (other, faces[face].chunk[other])));
    let layers_with_tissue: BTreeSet<_> = sides.collect();
    for (&(axis, row, first), &(below, high, above)) in &gaps {
        if let Some((_, label)) = below.patches.iter().find(|patch| below.has(patch.1) && above.has(patch.1)) {
            return Some(error(below, format!("label {label} ends flat on both sides of the gap there"), true));
        }
        let is_enclosed =
            [below, above].iter().any(|end| other_axes(axis).iter().any(|&other| is_between(other, end.chunk)));
        let parts_tissue = (first..high.2).any(|layer| !layers_with_tissue.contains(&(axis, layer)));
        let is_cut = [(axis, row, first), high].iter().any(|face| cut.contains(face));
        if is_cut && (below.is_traced() || above.is_traced()) && (is_enclosed || parts_tissue) {
            return Some(error(below, "tissue ends flat on both sides of the gap there".into(), true));
        }
    }
    let first = cut.iter().map(|face| &faces[face]).find(|contact| contact.is_traced());
    let edge = first.filter(|_| !matches!(scope, Scope::MaskedJob(_)));
    edge.map(|contact| error(contact, "more tissue ends flat against it than chance explains".into(), false))
}

/// Adds up the parts of each face that several tasks saw.
fn join(contacts: &[Contact]) -> BTreeMap<Face, Contact> {
    let mut faces = BTreeMap::<Face, Contact>::new();
    for part in contacts.iter().filter(|part| part.axis < 3) {
        let plane = part.chunk[part.axis].saturating_add(part.is_above.into());
        let add = |whole: &mut Contact| {
            (whole.ends, whole.cover) = (whole.ends.saturating_add(part.ends), whole.cover + part.cover);
            whole.patches.extend(&part.patches);
        };
        let face = (part.axis, other_axes(part.axis).map(|other| part.chunk[other]), plane);
        faces.entry(face).and_modify(add).or_insert_with(|| part.clone());
    }
    faces
}

/// The faces with more tissue on and around them than chance explains.
fn unexplained(faces: &BTreeMap<Face, Contact>, info: &Info, scope: Scope) -> BTreeSet<Face> {
    let (mut on_chunk, mut on_plane, mut on_axis) = (HashMap::new(), HashMap::new(), [0_u64; 3]);
    for (&(axis, _, plane), contact) in faces {
        let (ends, cover) = on_chunk.entry(contact.chunk).or_insert((0_u32, 0.0));
        (*ends, *cover) = (ends.saturating_add(contact.ends), *cover + contact.cover);
        *on_plane.entry((axis, plane)).or_insert(0) += u64::from(contact.ends);
        on_axis[axis] += u64::from(contact.ends);
    }
    let stands_out = |axis: usize, plane: u32| {
        let (Scope::Job(voxels) | Scope::MaskedJob(voxels)) = scope else { return false };
        let planes = (info.stored(voxels).shape()[axis] / Grid::of(info).chunk_shape[axis]) as u64;
        let ends = on_plane[&(axis, plane)];
        ends >= PLANE_ENDS[0].into() && ends * planes >= u64::from(PLANE_ENDS[1]) * (on_axis[axis] - ends)
    };
    let is_unexplained = |&(&(axis, _, plane), contact): &(&Face, &Contact)| {
        let around = Bounds::new(contact.chunk, [1; 3]).grown(1).points().filter_map(|chunk| on_chunk.get(&chunk));
        let around = around.fold((0_u32, 0.0), |sum, one| (sum.0.saturating_add(one.0), sum.1 + one.1));
        let (ends, cover) = on_chunk[&contact.chunk];
        (ends >= MANY_ENDS[0] || cover >= MUCH_COVER[0] || ends > 1 && cover >= COVER_OF_SEVERAL)
            || (around.0 >= MANY_ENDS[1] || around.1 >= MUCH_COVER[1])
            || stands_out(axis, plane)
    };
    faces.iter().filter(is_unexplained).map(|(&face, _)| face).collect()
}
