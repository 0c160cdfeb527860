//! The most common label of each block of voxels, found from runs.

use std::array::from_fn;
use std::cmp::Reverse;

use cutout::{Builder, Cutout, Run, TooLarge};

/// Blocks at the high faces may be cut short. A tie goes to the lowest label that is not background.
pub(super) fn downsample(labels: &Cutout, factors: [usize; 3]) -> Result<Cutout, TooLarge> {
    let (fine, step) = (labels.shape(), factors[0]);
    let shape: [usize; 3] = from_fn(|axis| fine[axis].div_ceil(factors[axis]));
    let block = |axis: usize, at: usize| at * factors[axis]..((at + 1) * factors[axis]).min(fine[axis]);
    let (mut coarse, mut rows, mut tally) = (Builder::new(shape)?, Vec::<&[Run]>::new(), Vec::new());
    for (y, z) in (0..shape[2]).flat_map(|z| (0..shape[1]).map(move |y| (y, z))) {
        // What is left of each row that the blocks span.
        rows.clear();
        rows.extend(block(2, z).flat_map(|z| block(1, y).map(move |y| labels.row(y, z))));
        let mut x = 0;
        while x < shape[0] {
            let (within, mut next_change) = (block(0, x), fine[0]);
            tally.clear();
            for row in &mut rows {
                while usize::from(row[0].end) <= within.start {
                    *row = &row[1..];
                }
                next_change = next_change.min(row[0].end.into());
                let mut start = within.start;
                for run in row.iter() {
                    let end = within.end.min(run.end.into());
                    match tally.last_mut() {
                        Some((id, voxels)) if *id == { run.id } => *voxels += end - start,
                        _ => tally.push((run.id, end - start)),
                    }
                    start = end;
                    if end == within.end {
                        break;
                    }
                }
            }
            // Until any row changes, every block holds the same.
            let blocks = (next_change / step - x).max(1);
            coarse.push(most_common(&mut tally, labels), blocks);
            x += blocks;
        }
    }
    Ok(coarse.finish())
}

fn most_common(tally: &mut [(u32, usize)], labels: &Cutout) -> u64 {
    tally.sort_unstable_by_key(|&(id, _)| id);
    let totals =
        tally.chunk_by(|a, b| a.0 == b.0).map(|same| (labels.label(same[0].0), same.iter().map(|it| it.1).sum()));
    totals.max_by_key(|&(label, voxels): &(u64, usize)| (voxels, label != 0, Reverse(label))).map_or(0, |total| total.0)
}
