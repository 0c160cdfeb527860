//! Fills the voids of an object that may be a soma, so that a nucleus or a gap in the segmentation does not hide its depth.

use cutout::{Builder, Cutout};

use crate::{
    Error,
    components::{Components, Touching, spans},
    extent::Extent,
};

/// One object with its voids filled, as label 1 in a box of its own.
pub struct Filled {
    pub cutout: Cutout,
    /// Where the box starts in the whole cutout.
    pub origin: [usize; 3],
}

/// Fills the object whose runs have `id` and start at a voxel that it `holds`. `None` if it has no void.
pub fn fill(
    cutout: &Cutout,
    id: u32,
    extent: &Extent,
    holds: impl Fn([usize; 3]) -> bool,
) -> Result<Option<Filled>, Error> {
    // The layer around the object is what its depth is measured to.
    let origin = extent.inclusive_min.map(|at| at.saturating_sub(1));
    let end = [0, 1, 2].map(|axis| cutout.shape()[axis].min(extent.inclusive_max[axis] + 2));
    let mut alone = Builder::new([0, 1, 2].map(|axis| end[axis] - origin[axis]))?;
    for z in origin[2]..end[2] {
        for y in origin[1]..end[1] {
            let mut done = origin[0];
            for (_, x) in spans(cutout.row(y, z)).filter(|(run, x)| *run == id && holds([x.start, y, z])) {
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
    let alone = alone.finish();
    let components = Components::find(&alone, Touching::Faces);
    let is_open = components.reaching([[true; 2]; 3]);
    let has_void = components.members().any(|member| member.id == 0 && !is_open(&member));
    let fill = || components.relabel(|member| u64::from(member.id != 0 || !is_open(member)));
    Ok(has_void.then(|| Filled { cutout: fill(), origin }))
}
