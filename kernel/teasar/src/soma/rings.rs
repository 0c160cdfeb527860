//! Finds the labels that may be the shell around a nucleus, however thin, from a few planes of the cutout.
//!
//! A nucleus that a seam cuts shows on that seam, as a wide region that its cell parts from the rest of the face.
//! Any other shows as a hole in one of the slices, or in an outer face.

use cutout::{
    Bounds, Components, Cutout, CutoutBox, CutoutVoxel, Member, RowRun, Touching, other_axes, voxel_in_plane,
};
use foldhash::HashMap;
use rayon::prelude::*;

use crate::{Error, Request};

/// Slices are this share of a soma's least radius apart, so that some slice cuts each nucleus.
const SLICE_SPACING: f32 = 0.5;
/// At a coarse mip, smaller holes are everywhere.
const LEAST_PIXELS: u64 = 4;
/// A region that is one part in this many of its plane is wide, since a small task sees only a little of a nucleus.
const FACE_SHARE: u64 = 256;

/// One voxel of each of the wide regions that a label parts a plane into.
pub type Ring = Vec<CutoutVoxel>;

/// The fewest pixels of a wide region in a plane across `axis`.
pub fn least_wide_pixels(request: &Request, size: [f32; 3], axis: usize) -> u64 {
    let ([u, v], shape) = (other_axes(axis), request.cutout.shape());
    let pixels = request.params.least_nucleus_side().powi(2) / size[u] / size[v];
    (pixels as u64).min((shape[u] * shape[v]) as u64 / FACE_SHARE).max(LEAST_PIXELS)
}

/// Each label's rings, by its id.
pub fn find(request: &Request, size: [f32; 3]) -> Result<HashMap<u32, Vec<Ring>>, Error> {
    let (cutout, shape) = (request.cutout, request.cutout.shape());
    let spacing = ((SLICE_SPACING * request.params.least_soma_radius() / size[2]) as usize).max(1);
    let faces =
        (0..3).flat_map(|axis| (0..2).map(move |side| (axis, side * (shape[axis] - 1), request.seams[axis][side])));
    let slices = (0..shape[2] - 1).step_by(spacing).skip(1).map(|z| (2, z, false));
    let planes: Vec<_> = faces.chain(slices).collect();
    let in_planes = planes.into_par_iter().map(|(axis, at, is_seam)| {
        let (plane, least) = (cutout.plane(axis, at, 0)?, least_wide_pixels(request, size, axis));
        let mut rings = Vec::new();
        for (id, bounds, runs) in open_patches(&plane, least) {
            let pixels = wide_regions(&plane, bounds, runs, least, is_seam)?;
            let ring: Ring = pixels.into_iter().map(|pixel| voxel_in_plane(axis, at, pixel)).collect();
            rings.extend((ring.len() > 1).then(|| (plane.label(id) as u32, ring)));
        }
        Ok(rings)
    });
    let mut rings = HashMap::<_, Vec<_>>::default();
    for (id, ring) in in_planes.collect::<Result<Vec<_>, Error>>()?.into_iter().flatten() {
        rings.entry(id).or_default().push(ring);
    }
    Ok(rings)
}

/// The id, box and runs of each patch whose box has room for a wide region.
fn open_patches(plane: &Cutout, least: u64) -> impl Iterator<Item = (u32, CutoutBox, Vec<RowRun>)> {
    let components = Components::find(plane, Touching::FacesEdgesOrCorners);
    let mut runs: Vec<_> = components.members().filter(|run| run.id != 0).collect();
    runs.sort_by_key(|run| run.component);
    let open = |patch: &[Member]| {
        let boxes = patch.iter().map(|run| Bounds::new([run.x.start, run.y, 0], [run.x.len(), 1, 1]));
        let bounds = boxes.reduce(Bounds::union).filter(|bounds| bounds.count() >= patch[0].voxels + least)?;
        Some((patch[0].id, bounds, patch.iter().map(|run| (0, run.y, run.x.clone())).collect()))
    };
    runs.chunk_by(|a, b| a.component == b.component).filter_map(open).collect::<Vec<_>>().into_iter()
}

/// A pixel of each wide region around a patch. Only on a seam do several count that the plane's rim cuts open.
fn wide_regions(
    plane: &Cutout,
    bounds: CutoutBox,
    runs: Vec<RowRun>,
    least: u64,
    is_seam: bool,
) -> Result<Vec<[usize; 2]>, Error> {
    let bounds = bounds.grown(1).intersection(plane.bounds());
    let [left, top, _] = bounds.inclusive_min;
    let runs = runs.into_iter().map(|(z, y, x)| (z, y - top, x.start - left..x.end - left));
    let patch = Cutout::from_runs(bounds.shape(), runs)?;
    let regions = Components::find(&patch, Touching::Faces);
    let goes_on = regions.reaching(super::voids::inner_faces(bounds, plane.bounds()));
    let is_cut_open = regions.reaching([[true; 2], [true; 2], [false; 2]]);
    let (mut pixels, mut has_hole) = (HashMap::default(), false);
    // A shell that runs nearly along a seam has a large patch, and may leave only a narrow region at the rim.
    let is_large = is_seam && regions.members().any(|run| run.id != 0 && run.voxels >= least);
    let counts = |run: &Member| run.voxels >= least || goes_on(run) || is_large && is_cut_open(run);
    for run in regions.members().filter(|run| run.id == 0 && counts(run)) {
        // Only a pixel beside the patch is sure not to lie beyond another patch of the same label.
        let beside =
            |x: usize| [[x.wrapping_sub(1), run.y], [x + 1, run.y], [x, run.y.wrapping_sub(1)], [x, run.y + 1]];
        let is_patch = |[x, y]: [usize; 2]| patch.bounds().contains([x, y, 0]) && patch.id_at([x, y, 0]) != 0;
        if let Some(x) = [run.x.start, run.x.end - 1].into_iter().find(|&x| beside(x).into_iter().any(is_patch)) {
            pixels.entry(run.component).or_insert([left + x, top + run.y]);
            has_hole |= !is_cut_open(&run);
        }
    }
    Ok(if is_seam || has_hole { pixels.into_values().collect() } else { Vec::new() })
}
