//! Parts a cell where it only touches itself.

use std::ops::Range;

use cutout::{Builder, Cutout, spans};

/// Turns into background the voxels where two labels touch that have the same `group`, so that no path steps from one to
/// the other once they are one cell. Labels of group 0 are left alone.
///
/// A voxel on a seam goes only if it touches the other label within that seam, so that both tasks agree on it.
pub fn part_autapses(cutout: &Cutout, group: impl Fn(u64) -> u32, seams: [[bool; 2]; 3]) -> Cutout {
    let shape @ [_, height, depth] = cutout.shape();
    let is_seam = |axis: usize, at: usize| seams[axis][0] && at == 0 || seams[axis][1] && at + 1 == shape[axis];
    let grouped = |(y, z)| {
        let runs = spans(cutout.row(y, z)).filter(|run| run.0 != 0).map(|(id, x)| (group(cutout.label(id)), id, x));
        runs.filter(|run| run.0 != 0).collect::<Vec<_>>()
    };
    let rows: Vec<_> = cutout.rows().map(grouped).collect();

    let (mut parted, mut cleared) =
        (Builder::new(shape).expect("it has the shape of a cutout"), Vec::<Range<usize>>::new());
    for (y, z) in cutout.rows() {
        let beside = |axis: usize, at: usize, end: usize| {
            if is_seam(axis, at) { at..at + 1 } else { at.saturating_sub(1)..end.min(at + 2) }
        };
        let others = || beside(2, z, depth).flat_map(|z| beside(1, y, height).map(move |y| y + height * z));
        for (group, id, x) in &rows[y + height * z] {
            for (_, _, other) in others().flat_map(|row| &rows[row]).filter(|other| other.0 == *group && other.1 != *id)
            {
                let touching = x.start.max(other.start.saturating_sub(1))..x.end.min(other.end + 1);
                let stays = |at: usize| usize::from(is_seam(0, at) && !other.contains(&at));
                if !touching.is_empty() {
                    cleared.push(touching.start + stays(touching.start)..touching.end - stays(touching.end - 1));
                }
            }
        }
        for (id, x) in spans(cutout.row(y, z)) {
            let is_cleared = |at: &usize| cleared.iter().any(|run| run.contains(at));
            let overlaps = |other: &Range<usize>| other.start < x.end && x.start < other.end;
            match cleared.iter().any(overlaps) {
                true => x.for_each(|at| parted.push(if is_cleared(&at) { 0 } else { cutout.label(id) }, 1)),
                false => parted.push(cutout.label(id), x.len()),
            }
        }
        cleared.clear();
    }
    parted.finish()
}
