//! The face-connected regions of a cutout, background included, and where they touch.

use std::ops::Range;

use cutout::{Builder, Components, Cutout, Touching, spans};
use foldhash::HashSet;

/// How many pairs of regions are known again without a hash table.
const RECENT_PAIRS: usize = 1 << 14;

pub struct Region {
    pub id: u32,
    pub is_on_face: bool,
}

/// Faces between voxels of two regions. The voxels of the second are at `x`, `y` and `z`, one step up `axis`.
pub struct Contact {
    pub regions: [u32; 2],
    pub axis: usize,
    pub x: Range<usize>,
    pub y: usize,
    pub z: usize,
}

pub struct Regions<'a> {
    pub cutout: &'a Cutout,
    pub all: Vec<Region>,
    of_run: Vec<u32>,
    first_runs: Vec<u32>,
}

impl<'a> Regions<'a> {
    /// An axis along which the cutout is one voxel thick has no faces, so that a picture has holes too.
    pub fn find(cutout: &'a Cutout) -> Self {
        let shape = cutout.shape();
        let faces = shape.map(|side| [side > 1; 2]);
        let mut first_runs = vec![0];
        for (y, z) in cutout.rows() {
            first_runs.push(first_runs[first_runs.len() - 1] + cutout.row(y, z).len() as u32);
        }
        let (mut all, mut of_run) = (Vec::new(), vec![u32::MAX; first_runs[first_runs.len() - 1] as usize]);
        for (run, member) in Components::find(cutout, Touching::Faces).members().enumerate() {
            if of_run[member.component] == u32::MAX {
                of_run[member.component] = all.len() as u32;
                all.push(Region { id: member.id, is_on_face: false });
            }
            of_run[run] = of_run[member.component];
            all[of_run[run] as usize].is_on_face |= member.is_on(faces, shape);
        }
        Self { cutout, all, of_run, first_runs }
    }

    /// The region of each run of a row.
    pub fn row(&self, y: usize, z: usize) -> &[u32] {
        let row = y + self.cutout.shape()[1] * z;
        &self.of_run[self.first_runs[row] as usize..self.first_runs[row + 1] as usize]
    }

    /// Also visits the faces within a region: a caller can tell those apart without a branch, and this loop cannot.
    pub fn for_each_contact(&self, mut visit: impl FnMut(Contact)) {
        let width = self.cutout.shape()[0];
        for (y, z) in self.cutout.rows() {
            let (runs, regions) = (self.cutout.row(y, z), self.row(y, z));
            for (pair, run) in regions.windows(2).zip(runs) {
                let x = usize::from(run.end);
                visit(Contact { regions: [pair[0], pair[1]], axis: 0, x: x..x + 1, y, z });
            }
            for (axis, below) in [(1, y.checked_sub(1).map(|y| (y, z))), (2, z.checked_sub(1).map(|z| (y, z)))] {
                let Some((low_y, low_z)) = below else { continue };
                let (low_runs, low_regions) = (self.cutout.row(low_y, low_z), self.row(low_y, low_z));
                let (mut low, mut high, mut x) = (0, 0, 0);
                while x < width {
                    let ends = [low_runs[low].end, runs[high].end].map(usize::from);
                    let end = ends[0].min(ends[1]);
                    visit(Contact { regions: [low_regions[low], regions[high]], axis, x: x..end, y, z });
                    (low, high, x) = (low + usize::from(ends[0] == end), high + usize::from(ends[1] == end), end);
                }
            }
        }
    }

    /// Each pair of regions that touch, once, in any order.
    pub fn touching(&self) -> Vec<[u32; 2]> {
        let (mut pairs, mut recent) = (HashSet::default(), vec![0_u64; RECENT_PAIRS]);
        self.for_each_contact(|Contact { regions: [a, b], .. }| {
            let key = u64::from(a.min(b)) << 32 | u64::from(a.max(b));
            let slot = &mut recent[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize % RECENT_PAIRS];
            if std::mem::replace(slot, key) != key && a != b {
                pairs.insert([a.min(b), a.max(b)]);
            }
        });
        pairs.into_iter().collect()
    }

    /// The cutout with a new id for each region. `None` if that changes nothing.
    pub fn relabel(&self, ids: &[u32]) -> Option<Cutout> {
        self.all.iter().zip(ids).find(|(region, id)| region.id != **id)?;
        Some(rebuild(self.cutout, |y, z, push| {
            for ((_, x), &region) in spans(self.cutout.row(y, z)).zip(self.row(y, z)) {
                push.run(ids[region as usize], x.len());
            }
        }))
    }
}

/// Takes the runs of a new cutout, by the ids of an old one.
pub struct Push<'a> {
    old: &'a Cutout,
    new: Builder,
}

impl Push<'_> {
    #[inline]
    pub fn run(&mut self, id: u32, length: usize) {
        self.new.push(self.old.label(id), length);
    }

    pub fn runs(&mut self, runs: impl Iterator<Item = (u32, Range<usize>)>) {
        runs.for_each(|(id, x)| self.run(id, x.len()));
    }

    pub fn voxels(&mut self, ids: &[u32]) {
        ids.chunk_by(|a, b| a == b).for_each(|run| self.run(run[0], run.len()));
    }
}

/// A cutout of the same shape, made row by row.
pub fn rebuild(old: &Cutout, mut row: impl FnMut(usize, usize, &mut Push)) -> Cutout {
    let mut push = Push { old, new: Builder::new(old.shape()).expect("the shape is that of a cutout") };
    old.rows().for_each(|(y, z)| row(y, z, &mut push));
    push.new.finish()
}
