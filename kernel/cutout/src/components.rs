//! Connected components of a cutout's runs, by union-find.

use std::ops::Range;

use crate::{Builder, Cutout, CutoutVoxel, Run, spans};

/// Which voxels are neighbours.
#[derive(Clone, Copy, PartialEq)]
pub enum Touching {
    /// The six that share a face.
    Faces,
    /// All 26.
    FacesEdgesOrCorners,
}

/// One run, and the component that it is in.
pub struct Member {
    /// Its label's id.
    pub id: u32,
    /// Its voxels along the row.
    pub x: Range<usize>,
    /// Its row's y.
    pub y: usize,
    /// Its row's z.
    pub z: usize,
    /// The number of one of the component's runs.
    pub component: usize,
    /// The component's voxels.
    pub voxels: u64,
}

impl Member {
    /// Whether the run lies on one of the chosen faces of a box: low and high, for each axis.
    #[inline]
    pub fn is_on(&self, faces: [[bool; 2]; 3], shape: [usize; 3]) -> bool {
        let spans = [[self.x.start, self.x.end], [self.y, self.y + 1], [self.z, self.z + 1]];
        (0..3).any(|axis| faces[axis][0] && spans[axis][0] == 0 || faces[axis][1] && spans[axis][1] == shape[axis])
    }
}

/// The components of every label, background included.
pub struct Components<'a> {
    cutout: &'a Cutout,
    /// For each run, its parent or, for a root, its component's voxels negated.
    links: Vec<i32>,
}

impl<'a> Components<'a> {
    /// Joins the runs of each label that touch.
    pub fn find(cutout: &'a Cutout, touching: Touching) -> Self {
        let height = cutout.shape()[1];
        let (slack, earlier_rows): (_, &[[isize; 2]]) = match touching {
            Touching::Faces => (0, &[[-1, 0], [0, -1]]),
            Touching::FacesEdgesOrCorners => (1, &[[-1, 0], [0, -1], [-1, -1], [1, -1]]),
        };
        let mut components = Self { cutout, links: Vec::with_capacity(cutout.run_count()) };
        for (y, z) in cutout.rows() {
            let (row, first) = (cutout.row(y, z), components.links.len());
            components.links.extend(spans(row).map(|(_, x)| -(x.len() as i32)));
            for &[dy, dz] in earlier_rows {
                if let (Some(y), Some(z)) = (y.checked_add_signed(dy).filter(|&y| y < height), z.checked_add_signed(dz))
                {
                    components.join_rows(row, first, cutout.row(y, z), cutout.first_run(y, z), slack);
                }
            }
        }
        components
    }

    fn join_rows(&mut self, row: &[Run], first: usize, other: &[Run], other_first: usize, slack: usize) {
        let mut leftmost = 0;
        for (index, (id, x)) in spans(row).enumerate() {
            while usize::from(other[leftmost].end) + slack <= x.start {
                leftmost += 1;
            }
            for (other_index, run) in other.iter().enumerate().skip(leftmost) {
                if run.id == id {
                    self.join(first + index, other_first + other_index);
                }
                if usize::from(run.end) >= x.end + slack {
                    break;
                }
            }
        }
    }

    #[inline]
    fn root(&self, mut run: usize) -> usize {
        while let Ok(parent) = usize::try_from(self.links[run]) {
            run = parent;
        }
        run
    }

    /// Hanging the smaller tree on the larger keeps them shallow.
    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        if a != b {
            let (larger, smaller) = if self.links[a] < self.links[b] { (a, b) } else { (b, a) };
            self.links[larger] = self.links[larger].saturating_add(self.links[smaller]);
            self.links[smaller] = larger as i32;
        }
    }

    /// The component that holds a voxel.
    pub fn at(&self, voxel: CutoutVoxel) -> usize {
        self.root(self.cutout.run_at(voxel))
    }

    /// Every run, in the cutout's order.
    #[inline]
    pub fn members(&self) -> impl Iterator<Item = Member> {
        let runs = self.cutout.rows().flat_map(|(y, z)| spans(self.cutout.row(y, z)).map(move |(id, x)| (id, x, y, z)));
        runs.enumerate().map(|(run, (id, x, y, z))| {
            let component = self.root(run);
            Member { id, x, y, z, component, voxels: self.links[component].unsigned_abs().into() }
        })
    }

    /// Tells whether a run's component touches one of the chosen faces.
    pub fn reaching(&self, faces: [[bool; 2]; 3]) -> impl Fn(&Member) -> bool + use<> {
        let mut reaches = vec![0_u64; self.links.len().div_ceil(64)];
        if faces.as_flattened().contains(&true) {
            let on_faces = self.members().filter(|member| member.is_on(faces, self.cutout.shape()));
            on_faces.for_each(|member| reaches[member.component / 64] |= 1 << (member.component % 64));
        }
        move |member| reaches[member.component / 64] >> (member.component % 64) & 1 == 1
    }

    /// A cutout of the same shape, with a new label for each run.
    pub fn relabel(&self, mut label_of: impl FnMut(&Member) -> u64) -> Cutout {
        let mut builder = Builder::new(self.cutout.shape()).expect("the shape is that of a cutout");
        self.members().for_each(|member| builder.push(label_of(&member), member.x.len()));
        builder.finish()
    }
}
