//! Fills the voids of objects that may be somata, so that a nucleus or a gap in the segmentation does not hide their depth.

use cutout::{Builder, Components, Cutout, Touching, spans};
use foldhash::HashSet;

use crate::{Error, brick::SIDE, depth::Depths, nodes::Share};

/// The deep objects of one label, as label 1 in a box of their own.
pub struct Filled {
    /// Where the box starts in the whole cutout.
    pub origin: [usize; 3],
    /// With their voids filled.
    pub cutout: Cutout,
}

impl Filled {
    /// A voxel of the whole cutout as one of the box, if it lies in the filled objects.
    pub fn locate(&self, voxel: [usize; 3]) -> Option<[usize; 3]> {
        let within = [0, 1, 2].map(|axis| voxel[axis].wrapping_sub(self.origin[axis]));
        crate::id_at(&self.cutout, within).map(|_| within)
    }
}

/// Fills those objects of a label that are deeper than `least`. `None` if none of them has a void.
pub fn fill(cutout: &Cutout, depths: Depths, shares: &[Share], least: f32) -> Result<Option<Filled>, Error> {
    let nodes = || shares.iter().flat_map(|share| share.1);
    // A node knows its peak to five digits.
    if nodes().all(|node| node.peak() * 1.0001 < least * least) {
        return Ok(None);
    }
    // The layer around an object is what its depth is measured to.
    let (mut origin, mut end) = (cutout.shape(), [0; 3]);
    for corner in nodes().map(|node| depths.grid.corner(node.cell)) {
        origin = [0, 1, 2].map(|axis| origin[axis].min(corner[axis].saturating_sub(SIDE)));
        end = [0, 1, 2].map(|axis| end[axis].max(corner[axis] + SIDE + 1).min(cutout.shape()[axis]));
    }
    let label = crop(cutout, shares[0].0, origin, end)?;

    let objects = Components::find(&label, Touching::FacesEdgesOrCorners);
    let mut deep = HashSet::default();
    for run in objects.members().filter(|run| run.id != 0) {
        let is_deep = |x| depths.squared([origin[0] + x, origin[1] + run.y, origin[2] + run.z]) > least * least;
        if !deep.contains(&run.component) && run.x.clone().any(is_deep) {
            deep.insert(run.component);
        }
    }
    let deep = objects.relabel(|run| deep.contains(&run.component).into());

    let gaps = Components::find(&deep, Touching::Faces);
    let is_open = gaps.reaching([[true; 2]; 3]);
    let has_void = gaps.members().any(|run| run.id == 0 && !is_open(&run));
    Ok(has_void.then(|| Filled { origin, cutout: gaps.relabel(|run| (run.id != 0 || !is_open(run)).into()) }))
}

/// The runs with one id, as label 1, in a box that holds them all.
fn crop(cutout: &Cutout, id: u32, origin: [usize; 3], end: [usize; 3]) -> Result<Cutout, Error> {
    let mut alone = Builder::new([0, 1, 2].map(|axis| end[axis] - origin[axis]))?;
    for z in origin[2]..end[2] {
        for y in origin[1]..end[1] {
            let mut done = origin[0];
            for (_, x) in spans(cutout.row(y, z)).filter(|(run, _)| *run == id) {
                if x.start > done {
                    alone.push(0, x.start - done);
                }
                alone.push(1, x.len());
                done = x.end;
            }
            if end[0] > done {
                alone.push(0, end[0] - done);
            }
        }
    }
    Ok(alone.finish())
}
