//! Samples a label that may have a soma, one voxel to a cell.

use std::array::from_fn;

use cutout::{Bounds, Components, Cutout, CutoutVoxel, Touching, other_axes};
use foldhash::HashSet;
use skeleton::Mask;

use super::rings::{Ring, least_wide_pixels};
use super::voids::{Crop, inner_faces};
use crate::{Error, Request, brick::SIDE, depth::Depths, nodes::Share, object_size::is_on_seam};

/// On a seam, a label that is this share of `soma_detect` deep may be the edge of a soma in the next task.
pub const EDGE_DEPTH: f32 = 0.4;

/// A label that may have a soma, or a part of one, in this cutout.
pub struct PossibleSoma {
    pub mask: Mask,
    /// Its deep objects with their voids filled, if they have any.
    pub filled: Option<Crop>,
}

/// `None` for nearly every label: one that is not deep, and that none of its `rings` shows to be a shell.
pub fn examine(
    request: &Request,
    size: [f32; 3],
    depths: Depths,
    shares: &[Share],
    rings: &[Ring],
) -> Result<Option<PossibleSoma>, Error> {
    let (detect, mut is_deep, mut is_edge) = (request.params.soma_detect, false, false);
    let nodes = shares.iter().flat_map(|share| share.1);
    for node in nodes.filter(|node| node.peak() > (EDGE_DEPTH * detect).powi(2)) {
        // A node knows its peak to five digits.
        is_deep |= node.peak() * 1.0001 > detect * detect;
        is_edge |= is_on_seam(request, Bounds::new(depths.grid.corner(node.cell), [SIDE; 3]));
    }
    if !is_deep && !is_edge && rings.is_empty() {
        return Ok(None);
    }
    // A cell all round shows where the label ends.
    let cell_shape = request.params.cell_shape(size);
    let label = Crop::of_label(request.cutout, depths, shares, cell_shape.into_iter().fold(1, u16::max).into())?;
    let regions = (!rings.is_empty()).then(|| Components::find(&label.cutout, Touching::Faces));
    let is_closed = |regions: &Components, ring: &Ring| {
        let region = |voxel: &CutoutVoxel| regions.at(label.bounds.offset_of(*voxel));
        ring.iter().any(|voxel| region(voxel) != region(&ring[0]))
    };
    let regions = regions.filter(|regions| rings.iter().any(|ring| is_closed(regions, ring)));
    if !is_deep && !is_edge && regions.is_none() {
        return Ok(None);
    }
    let filled = is_deep.then(|| label.deep_and_filled(depths, detect)).flatten();
    let shell = regions.map(|regions| Shell::new(request, size, &label, regions)).transpose()?;

    let (steps, origin) = (cell_shape.map(usize::from), request.origin);
    let cell = |voxel: CutoutVoxel| from_fn(|axis| (origin[axis] + voxel[axis]).div_ceil(steps[axis]) as i32);
    let cells =
        Bounds { inclusive_min: cell(label.bounds.inclusive_min), exclusive_max: cell(label.bounds.exclusive_max) };
    let mut runs = vec![0];
    for cell in cells.points() {
        let voxel = from_fn(|axis| cell[axis] as usize * steps[axis] - origin[axis]);
        let is_inside = label.locate(voxel).is_some()
            || filled.as_ref().is_some_and(|filled| filled.locate(voxel).is_some())
            || shell.as_ref().is_some_and(|shell| shell.lies_beside(label.bounds.offset_of(voxel), steps));
        if is_inside == (runs.len() % 2 == 1) {
            runs.push(0);
        }
        *runs.last_mut().expect("there is a run") += 1;
    }
    Ok(Some(PossibleSoma { mask: Mask { cell_shape, cells, may_hold_hub: is_deep || shell.is_some(), runs }, filled }))
}

/// A label that parts the rest of its box into regions. It may be thinner than a cell, so samples alone would leak.
struct Shell<'a> {
    regions: Components<'a>,
    label: &'a Cutout,
    /// For each axis, the low and the high face if they are seams.
    seams: [[bool; 2]; 3],
    /// The voxels of those faces that lie in narrow regions. The next task may see too little there to know the shell.
    narrow: HashSet<CutoutVoxel>,
}

impl<'a> Shell<'a> {
    fn new(request: &Request, size: [f32; 3], label: &'a Crop, regions: Components<'a>) -> Result<Self, Error> {
        let (shape, inner) = (label.bounds.shape(), inner_faces(label.bounds, request.cutout.bounds()));
        let seams: [[bool; 2]; 3] = from_fn(|axis| from_fn(|side| request.seams[axis][side] && !inner[axis][side]));
        let mut narrow = HashSet::default();
        for (axis, side) in (0..6).map(|face| (face / 2, face % 2)).filter(|&(axis, side)| seams[axis][side]) {
            let (at, [u, v]) = (side * (shape[axis] - 1), other_axes(axis));
            let face = label.cutout.plane(axis, at, 0)?;
            let in_face = Components::find(&face, Touching::Faces);
            let (goes_on, least) =
                (in_face.reaching([inner[u], inner[v], [false; 2]]), least_wide_pixels(request, size, axis));
            for run in in_face.members().filter(|run| run.id == 0 && run.voxels < least && !goes_on(run)) {
                narrow.extend(run.x.map(|x| cutout::voxel_in_plane(axis, at, [x, run.y])));
            }
        }
        Ok(Self { regions, label: &label.cutout, seams, narrow })
    }

    /// Whether the shell lies between a voxel that is outside the label and the next sample, or a seam before that.
    fn lies_beside(&self, voxel: CutoutVoxel, steps: [usize; 3]) -> bool {
        let region = self.regions.at(voxel);
        (0..3).any(|axis| {
            let moved = |at: usize| from_fn(|other| if other == axis { at } else { voxel[other] });
            let is_shut = |on_seam| self.regions.at(on_seam) != region || self.narrow.contains(&on_seam);
            let (next, last) = (voxel[axis] + steps[axis], self.label.shape()[axis] - 1);
            let is_before_seam = self.seams[axis][0] && voxel[axis] < steps[axis] && is_shut(moved(0));
            is_before_seam
                || match next <= last {
                    true => self.label.id_at(moved(next)) == 0 && self.regions.at(moved(next)) != region,
                    false => self.seams[axis][1] && is_shut(moved(last)),
                }
        })
    }
}
