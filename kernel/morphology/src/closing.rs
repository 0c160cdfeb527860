//! Morphological closing by one voxel, which changes only background, and leaves the cutout's faces alone.

use std::ops::Range;

use cutout::{Cutout, Run, spans};

use crate::regions::{Push, rebuild};

/// The steps along y and z to a row and to those around it, the nearest last.
const AROUND: [[isize; 2]; 9] = [[-1, -1], [1, -1], [-1, 1], [1, 1], [0, -1], [0, 1], [-1, 0], [1, 0], [0, 0]];

/// Gives each background voxel the label of a neighbour, if it has one.
pub fn dilate(cutout: &Cutout) -> Cutout {
    let mut ids = Vec::new();
    rebuild(cutout, |y, z, push| {
        redo_gaps(cutout, cutout, y, z, push, |gap, push| {
            ids.clear();
            ids.resize(gap.len(), 0);
            around(cutout, y, z, &gap).filter(|(id, _)| *id != 0).for_each(|(id, x)| ids[x].fill(id));
            push.voxels(&ids);
        });
    })
}

/// Clears each voxel that was background `before` and has a neighbour unlike itself.
pub fn erode(grown: &Cutout, before: &Cutout) -> Cutout {
    let mut ids = Vec::new();
    rebuild(grown, |y, z, push| {
        redo_gaps(grown, before, y, z, push, |gap, push| {
            ids.clear();
            within(grown.row(y, z), gap.clone()).for_each(|(id, x)| ids.resize(x.end - gap.start, id));
            for (id, x) in around(grown, y, z, &gap) {
                ids[x].iter_mut().for_each(|own| *own = if *own == id { id } else { 0 });
            }
            push.voxels(&ids);
        });
    })
}

/// Copies a row, but leaves to `redo` each stretch that is background in `mask` and on no face.
fn redo_gaps(
    cutout: &Cutout,
    mask: &Cutout,
    y: usize,
    z: usize,
    push: &mut Push,
    mut redo: impl FnMut(Range<usize>, &mut Push),
) {
    let ([width, height, depth], row) = (cutout.shape(), cutout.row(y, z));
    let mut done = 0;
    if (1..height - 1).contains(&y) && (1..depth - 1).contains(&z) {
        for (_, gap) in within(mask.row(y, z), 1..width - 1).filter(|(id, _)| *id == 0) {
            push.runs(within(row, done..gap.start));
            done = gap.end;
            redo(gap, push);
        }
    }
    push.runs(within(row, done..width));
}

/// Each run that is next to some voxels of a gap, and those voxels, counted from the gap's start.
fn around(cutout: &Cutout, y: usize, z: usize, gap: &Range<usize>) -> impl Iterator<Item = (u32, Range<usize>)> {
    let Range { start, end } = *gap;
    let rows = AROUND.into_iter().map(move |[dy, dz]| cutout.row(y.wrapping_add_signed(dy), z.wrapping_add_signed(dz)));
    let runs = rows.flat_map(move |row| within(row, start - 1..end + 1));
    runs.map(move |(id, x)| (id, x.start.saturating_sub(start + 1)..(x.end + 1).min(end) - start))
}

/// The runs of a row, cut to a range.
fn within(row: &[Run], range: Range<usize>) -> impl Iterator<Item = (u32, Range<usize>)> {
    let first = row.partition_point(|run| usize::from(run.end) <= range.start);
    let cut = spans(&row[first..]).map(move |(id, x)| (id, x.start.max(range.start)..x.end.min(range.end)));
    cut.take_while(|(_, x)| !x.is_empty())
}
