//! One label in a box of its own, and the voids of its deep objects, which would hide their depth.

use cutout::{Bounds, Components, Cutout, CutoutBox, CutoutVoxel, Touching, spans};
use foldhash::HashSet;

use crate::{Error, brick::SIDE, depth::Depths, nodes::Share};

/// Some voxels of a cutout, as label 1 in a box of their own.
pub struct Crop {
    /// That box. It starts at a brick's corner.
    pub bounds: CutoutBox,
    pub cutout: Cutout,
}

impl Crop {
    /// One label, with at least `margin` voxels around it.
    pub fn of_label(cutout: &Cutout, depths: Depths, shares: &[Share], margin: usize) -> Result<Self, Error> {
        let corners = shares.iter().flat_map(|share| share.1).map(|node| depths.grid.corner(node.cell));
        let bricks = corners.map(|corner| Bounds::new(corner, [SIDE; 3])).reduce(Bounds::union).unwrap_or_default();
        let bounds = bricks.grown(margin.next_multiple_of(SIDE)).intersection(cutout.bounds());
        let ([left, top, front], [_, height, depth]) = (bounds.inclusive_min, bounds.shape());
        let runs = (0..depth).flat_map(|z| (0..height).map(move |y| (z, y))).flat_map(|(z, y)| {
            let own = spans(cutout.row(top + y, front + z)).filter(|(id, _)| *id == shares[0].0);
            own.map(move |(_, x)| (z, y, x.start - left..x.end - left))
        });
        Ok(Self { bounds, cutout: Cutout::from_runs(bounds.shape(), runs)? })
    }

    /// A voxel of the whole cutout as one of the box, if it is among those that were cropped.
    pub fn locate(&self, voxel: CutoutVoxel) -> Option<CutoutVoxel> {
        let within = self.bounds.contains(voxel).then(|| self.bounds.offset_of(voxel));
        within.filter(|&within| self.cutout.id_at(within) != 0)
    }

    /// The objects that are deeper than `least`, with their voids filled. `None` if none of them has a void.
    pub fn deep_and_filled(&self, depths: Depths, least: f32) -> Option<Self> {
        let (origin, objects) =
            (self.bounds.inclusive_min, Components::find(&self.cutout, Touching::FacesEdgesOrCorners));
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
        has_void
            .then(|| Self { bounds: self.bounds, cutout: gaps.relabel(|run| (run.id != 0 || !is_open(run)).into()) })
    }
}

/// For each axis, whether the low and the high face of `part` lie inside `whole`, and not on its faces.
pub fn inner_faces<T: PartialOrd>(part: Bounds<T>, whole: Bounds<T>) -> [[bool; 2]; 3] {
    [0, 1, 2].map(|a| [part.inclusive_min[a] > whole.inclusive_min[a], part.exclusive_max[a] < whole.exclusive_max[a]])
}
