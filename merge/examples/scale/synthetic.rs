//! Fragments of a made-up tissue, in which each label is a crooked line from one task into the next along x.

use std::path::PathBuf;

use fragment::{Geometry, TaskBox};
use skeleton::{Label, Piece, Skeleton};
use skelfleet_merge::{Merger, Settings};
use store::Store;

#[derive(Clone, Copy)]
pub struct Tissue {
    /// Tasks along each axis.
    pub grid: [u32; 3],
    /// A task's size along every axis.
    pub side: u32,
    /// The labels that start in each task.
    pub labels_a_task: u32,
    /// The edges of a label in each of its two tasks. Less than `side`.
    pub steps: u32,
}

impl Tissue {
    pub fn merger(&self, root: &Store, scratch: PathBuf) -> Merger {
        let [fragments, work, out] = ["fragments", "work", "out"].map(|name| root.child(name).unwrap());
        Merger {
            fragments,
            files: (0..self.geometry().task_count() as u32)
                .map(fragment::Name::first)
                .map(fragment::File::of)
                .collect(),
            labels: root.child("labels").unwrap(),
            update: None,
            soma_points: Default::default(),
            work,
            out,
            scratch,
            geometry: self.geometry(),
            dust_global: false,
            has_areas: false,
            chosen: [].into(),
            excluded: [].into(),
            teasar: teasar::Params { scale: 1.0, constant: 80.0, ..Default::default() },
            settings: Settings { min_cable_length: 0.0, simplify: Some(0.0), ..Settings::default() },
            threads: Default::default(),
        }
    }

    fn geometry(&self) -> Geometry {
        Geometry::new(self.grid.map(|tasks| tasks * self.side), [16.0, 16.0, 40.0], [self.side; 3])
    }

    pub fn cut(&self, task: u32) -> TaskBox {
        self.geometry().task_box(task)
    }

    /// The labels that start in a task, spread over all 64 bits.
    pub fn labels(&self, task: u32) -> impl Iterator<Item = u64> + use<> {
        let first = u64::from(task) * u64::from(self.labels_a_task) + 1;
        (first..first + u64::from(self.labels_a_task)).map(|number| number.wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    pub fn pieces(&self, task: u32) -> Vec<Piece> {
        let cut = self.cut(task);
        let starting = self.labels(task).map(|label| self.line(label, cut.voxels.shape()[0] as i32 - 1, -1));
        let arriving = cut.seams[0][0].then(|| self.labels(task - 1)).into_iter().flatten();
        starting.chain(arriving.map(|label| self.line(label, 0, 1))).collect()
    }

    fn line(&self, label: u64, x: i32, direction: i32) -> Piece {
        let mut random = fastrand::Rng::with_seed(label);
        let inner = 1..self.side as i32 - 1;
        let (mut at, mut square) = ([x, random.i32(inner.clone()), random.i32(inner.clone())], 20);
        let mut line =
            Skeleton { edges: (0..self.steps).map(|step| [step, step + 1]).collect(), ..Skeleton::default() };
        for _ in 0..=self.steps {
            line.vertices.push(at);
            line.radii.push((64.0 * square as f32).sqrt());
            let [y, z] = [1, 2].map(|axis| (at[axis] + random.i32(-1..=1)).clamp(inner.start, inner.end - 1));
            (at, square) = ([at[0] + direction, y, z], (square + random.i32(-9..=9)).clamp(4, 60));
        }
        piece(label, line)
    }
}

/// A piece that is dust alone, but not with another.
pub fn piece(label: u64, skeleton: Skeleton) -> Piece {
    Piece { label: Label(label), voxels: 600, is_on_seam: true, skeleton, ..Piece::default() }
}

/// Label 1: bars along all three axes, 8 voxels apart and off the seams, as one tree.
pub fn lattice(cut: &TaskBox) -> Piece {
    let is_bar = |at: [i32; 3]| at.iter().filter(|&&at| at % 8 == 4).count() >= 2;
    let mut tree = Skeleton { vertices: vec![[4; 3]], ..Skeleton::default() };
    let mut seen = std::collections::HashSet::from([[4; 3]]);
    let mut parent = 0;
    while let Some(&from) = tree.vertices.get(parent) {
        for (axis, step) in (0..3).flat_map(|axis| [(axis, -1), (axis, 1)]) {
            let mut to = from;
            to[axis] += step;
            if (0..cut.voxels.shape()[axis] as i32).contains(&to[axis]) && is_bar(to) && seen.insert(to) {
                tree.edges.push([parent as u32, tree.vertices.len() as u32]);
                tree.vertices.push(to);
            }
        }
        parent += 1;
    }
    piece(1, Skeleton { radii: vec![20.0; tree.vertices.len()], ..tree })
}
