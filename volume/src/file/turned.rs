//! Swaps and reverses the axes of what a decoder gives.

use std::array::from_fn;
use std::sync::Arc;

use cutout::{Builder, Cutout, TooLarge};
use store::Store;

use crate::grid::Cell;
use crate::{GlobalBox, Part, Reader, Result};

/// A volume that starts at 0 and has no absent chunks.
pub(super) struct Turned {
    stored: Arc<dyn Reader>,
    shape: [usize; 3],
    /// The stored axis that each of x, y and z is.
    order: [usize; 3],
    is_reversed: [bool; 3],
}

impl Turned {
    pub fn unless_straight(
        stored: Arc<dyn Reader>,
        shape: [usize; 3],
        order: [usize; 3],
        is_reversed: [bool; 3],
    ) -> Arc<dyn Reader> {
        if (order, is_reversed) == ([0, 1, 2], [false; 3]) {
            stored
        } else {
            Arc::new(Self { stored, shape, order, is_reversed })
        }
    }

    fn stored_box(&self, region: GlobalBox) -> GlobalBox {
        let mut stored = region;
        for (axis, along) in self.order.into_iter().enumerate() {
            let (min, max, side) = (region.inclusive_min[axis], region.exclusive_max[axis], self.shape[axis] as i64);
            (stored.inclusive_min[along], stored.exclusive_max[along]) =
                if self.is_reversed[axis] { (side - max, side - min) } else { (min, max) };
        }
        stored
    }
}

#[async_trait::async_trait]
impl Reader for Turned {
    fn objects(&self, region: GlobalBox) -> Vec<String> {
        self.stored.objects(self.stored_box(region))
    }

    async fn fetch(&self, store: &Store, region: GlobalBox) -> Result<Vec<Part>> {
        let (voxels, order, is_reversed) = (self.stored_box(region), self.order, self.is_reversed);
        let turn = move |labels: &Cutout| {
            let swapped = (order != [0, 1, 2]).then(|| swap(labels, order)).transpose()?;
            Ok(reverse(swapped.as_ref().unwrap_or(labels), is_reversed)?)
        };
        let whole = Cell { index: [0; 3], chunk: region, wanted: region };
        Ok(vec![Part::derived(whole, (voxels, self.stored.fetch(store, voxels).await?), turn)])
    }
}

fn swap(labels: &Cutout, order: [usize; 3]) -> Result<Cutout, TooLarge> {
    let (stored, shape) = (labels.shape(), order.map(|axis| labels.shape()[axis]));
    // In any order of the axes, each stored row is visited from its start to its end. This is the run that it is at.
    let (mut swapped, mut runs) = (Builder::new(shape)?, vec![0_u16; stored[1] * stored[2]]);
    let mut at = [0; 3];
    for (y, z) in (0..shape[2]).flat_map(|z| (0..shape[1]).map(move |y| (y, z))) {
        (at[order[1]], at[order[2]]) = (y, z);
        for x in 0..shape[0] {
            at[order[0]] = x;
            let (row, run) = (labels.row(at[1], at[2]), &mut runs[at[1] + stored[1] * at[2]]);
            *run += u16::from(usize::from(row[usize::from(*run)].end) == at[0]);
            swapped.push(labels.label(row[usize::from(*run)].id), 1);
        }
    }
    Ok(swapped.finish())
}

fn reverse(labels: &Cutout, is_reversed: [bool; 3]) -> Result<Cutout, TooLarge> {
    let (shape, mut reversed) = (labels.shape(), Builder::new(labels.shape())?);
    for (y, z) in labels.rows() {
        let [_, y, z] =
            from_fn(|axis| if is_reversed[axis] { shape[axis] - 1 - [0, y, z][axis] } else { [0, y, z][axis] });
        let row = labels.row(y, z);
        for number in 0..row.len() {
            let index = if is_reversed[0] { row.len() - 1 - number } else { number };
            let start = index.checked_sub(1).map_or(0, |before| row[before].end);
            reversed.push(labels.label(row[index].id), usize::from(row[index].end - start));
        }
    }
    Ok(reversed.finish())
}
