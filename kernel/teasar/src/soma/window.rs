//! A label's masks put together in one box, with their voids filled.

use cutout::{Bounds, Components, Cutout, RowRun, Touching};
use foldhash::HashMap;
use skeleton::Mask;

use super::voids::inner_faces;
use crate::Error;

/// Cells of the masks' grid.
pub type CellBox = Bounds<i32>;

pub struct Window {
    pub cells: CellBox,
    /// The label and all that it encloses, as label 1.
    pub solid: Cutout,
    /// The voids that are too small to be a nucleus.
    pub pores: Vec<RowRun>,
    /// The cells of each mask. Of any other cell, it is only known that the label is not deep there.
    pub known: Vec<CellBox>,
}

impl Window {
    /// `job` has the cells of the whole job, and a nucleus has at least `nucleus_cells`.
    ///
    /// A void counts as enclosed if it is open to one outer face of the job at most, since a face may cut a nucleus.
    pub fn new(masks: &[&Mask], cells: CellBox, job: CellBox, nucleus_cells: u64) -> Result<Self, Error> {
        let mut runs: Vec<_> = masks.iter().flat_map(|mask| runs_within(mask, cells)).collect();
        runs.sort_unstable_by_key(|(z, y, x)| (*z, *y, x.start));
        let label = Cutout::from_runs(cells.shape(), runs)?;
        let regions = Components::find(&label, Touching::Faces);
        let leaves_window = regions.reaching(inner_faces(cells, job));
        let mut faces = HashMap::<usize, u8>::default();
        for run in regions.members().filter(|run| run.id == 0 && !leaves_window(run)) {
            for face in 0..6 {
                let only = [0, 1, 2].map(|axis| [0, 1].map(|side| 2 * axis + side == face));
                if run.is_on(only, label.shape()) {
                    *faces.entry(run.component).or_default() |= 1 << face;
                }
            }
        }
        let mut pores = Vec::new();
        let solid = regions.relabel(|run| {
            let is_open = || leaves_window(run) || faces.get(&run.component).is_some_and(|it| it.count_ones() > 1);
            let is_void = run.id == 0 && !is_open();
            pores.extend((is_void && run.voxels < nucleus_cells).then(|| (run.z, run.y, run.x.clone())));
            (run.id != 0 || is_void).into()
        });
        Ok(Self { cells, solid, pores, known: masks.iter().map(|mask| mask.cells).collect() })
    }
}

/// The runs of a mask that are inside its label and in `window`, counted from the window's first cell.
fn runs_within(mask: &Mask, window: CellBox) -> Vec<RowRun> {
    let (shared, [width, height, _]) = (mask.cells.intersection(window), mask.cells.shape().map(|side| side as u64));
    let [left, top, front] = mask.cells.offset_of(shared.inclusive_min).map(|at| at as u64);
    let [to_left, to_top, to_front] = window.offset_of(shared.inclusive_min);
    let ends: Vec<_> =
        mask.runs.iter().scan(0, |end, &length| Some(*end + u64::from(length)).inspect(|new| *end = *new)).collect();
    let ([length, rows, slices], mut runs) = (shared.shape(), Vec::new());
    for (z, y) in (0..slices).flat_map(|z| (0..rows).map(move |y| (z, y))) {
        let first = (front + z as u64).saturating_mul(height * width).saturating_add((top + y as u64) * width + left);
        // Every second run is inside, and lies between two of the ends.
        let inside = ends.as_chunks::<2>().0;
        let later = &inside[inside.partition_point(|&[_, end]| end <= first)..];
        let in_row = later.iter().map(|run| run.map(|at| at.saturating_sub(first).min(length as u64) as usize));
        let in_row = in_row.take_while(|&[start, _]| start < length);
        runs.extend(in_row.map(|[start, end]| (to_front + z, to_top + y, to_left + start..to_left + end)));
    }
    runs
}
