//! TEASAR voxel by voxel, without somata. It tells a fault of the bricks' shortcuts from one of the method.

use std::{cmp::Reverse, collections::BinaryHeap};

use fearless_simd::Level;
use foldhash::{HashMap, HashSet};
use skeleton::{Label, Skeleton};

use crate::depth::{Depth, DepthInput};
use crate::{Request, border, brick};

type At = [usize; 3];

/// Each object's label and tree. Depth and border targets come from the crate, and have tests of their own.
pub fn skeletonize(request: &Request) -> Vec<(Label, Skeleton)> {
    let (cutout, size) = (request.cutout, request.resolution.map(|size| size as f32));
    let mut depth = Depth::default();
    depth.measure(Level::new(), &DepthInput { cutout, size }, || Ok(())).unwrap();
    let border_targets = border::targets(Level::new(), request, size).unwrap();
    let mut trees = Vec::new();
    for voxels in objects(cutout).into_iter().filter(|voxels| voxels.len() as u64 > request.params.dust_threshold) {
        let id = cutout.id_at(voxels[0]);
        let object = Object::new(voxels, size, |voxel| depth.view().squared(voxel).sqrt());
        let targets = border_targets.iter().filter_map(|target| object.index.get(&target.voxel).copied());
        trees.push((Label(cutout.label(id)), object.trace(request, targets.collect())));
    }
    trees
}

/// Every voxel of a box.
pub fn voxels([width, height, depth]: At) -> impl Iterator<Item = At> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}

fn around(at: At) -> impl Iterator<Item = At> {
    (0..27).map(brick::step).map(move |step| [0, 1, 2].map(|axis| at[axis].wrapping_add_signed(step[axis])))
}

/// The voxels of each 26-connected piece of each label.
pub fn objects(cutout: &cutout::Cutout) -> Vec<Vec<At>> {
    let shape = cutout.shape();
    let mut ids: Vec<_> = voxels(shape).map(|at| cutout.id_at(at)).collect();
    let index = |[x, y, z]: At| x + shape[0] * (y + shape[1] * z);
    let mut objects = Vec::new();
    for start in voxels(shape) {
        let id = std::mem::take(&mut ids[index(start)]);
        let (mut object, mut next) = (vec![start], 0);
        while id != 0 && next < object.len() {
            for at in around(object[next]).filter(|at| (0..3).all(|axis| at[axis] < shape[axis])) {
                if ids[index(at)] == id {
                    ids[index(at)] = 0;
                    object.push(at);
                }
            }
            next += 1;
        }
        objects.extend((id != 0).then_some(object));
    }
    objects
}

struct Object {
    voxels: Vec<At>,
    index: HashMap<At, usize>,
    neighbours: Vec<Vec<u32>>,
    depths: Vec<f32>,
    size: [f32; 3],
}

impl Object {
    fn new(voxels: Vec<At>, size: [f32; 3], depth: impl Fn(At) -> f32) -> Self {
        let index: HashMap<_, _> = voxels.iter().copied().zip(0..).collect();
        let neighbours_of = |&at| around(at).filter_map(|at| index.get(&at).map(|&index| index as u32)).collect();
        let neighbours = voxels.iter().map(neighbours_of).collect();
        Self { depths: voxels.iter().copied().map(depth).collect(), voxels, index, neighbours, size }
    }

    fn distance(&self, a: usize, b: usize) -> f32 {
        let along = |axis: usize| self.voxels[a][axis].abs_diff(self.voxels[b][axis]) as f32 * self.size[axis];
        (0..3).map(|axis| along(axis).powi(2)).sum::<f32>().sqrt()
    }

    /// Dijkstra's search. Returns every cost, and the path from the first goal back to the start.
    fn search(
        &self,
        start: usize,
        step: impl Fn(usize, usize) -> f32,
        goals: &HashSet<usize>,
    ) -> (Vec<f32>, Vec<usize>) {
        let mut costs = vec![f32::INFINITY; self.voxels.len()];
        let mut parents = vec![None; self.voxels.len()];
        costs[start] = 0.0;
        let mut queue = BinaryHeap::from([Reverse((0, start))]);
        while let Some(Reverse((bits, here))) = queue.pop() {
            if bits != costs[here].to_bits() {
                continue;
            }
            for next in self.neighbours[here].iter().map(|&next| next as usize) {
                let cost = costs[here] + step(here, next);
                if cost < costs[next] {
                    (costs[next], parents[next]) = (cost, Some(here));
                    queue.push(Reverse((cost.to_bits(), next)));
                }
                if goals.contains(&next) {
                    return (costs, std::iter::successors(Some(next), |&at| parents[at]).collect());
                }
            }
        }
        (costs, Vec::new())
    }

    fn trace(&self, request: &Request, border_targets: Vec<usize>) -> Skeleton {
        let params = request.params;
        let distances_from = |start| self.search(start, |a, b| self.distance(a, b), &HashSet::default()).0;
        let farthest_first = |from_root: &[f32]| {
            let mut order: Vec<_> = (0..from_root.len()).collect();
            order.sort_by(|&a, &b| from_root[b].total_cmp(&from_root[a]));
            order
        };
        let root = border_targets.first().copied().unwrap_or_else(|| farthest_first(&distances_from(0))[0]);
        let from_root = distances_from(root);
        let order = farthest_first(&from_root);
        let deepest = self.depths.iter().copied().fold(0.0, f32::max).powf(1.01);
        let penalty = |at: usize| {
            params.pdrf_scale * (1.0 - self.depths[at] / deepest).powf(params.pdrf_exponent)
                + from_root[at] / from_root[order[0]]
        };
        let penalties: Vec<_> = (0..from_root.len()).map(penalty).collect();

        let (mut vertices, mut edges) = (vec![root], Vec::new());
        let mut on_skeleton = HashSet::from_iter([root]);
        let mut covered = vec![false; from_root.len()];
        for (rank, &target) in border_targets.iter().chain(&order).enumerate().skip(border_targets.len().min(1)) {
            if on_skeleton.contains(&target) || rank >= border_targets.len() && covered[target] {
                continue;
            }
            let path = self.search(target, |_, next| penalties[next], &on_skeleton).1;
            edges.extend(path.windows(2).map(|pair| [pair[0], pair[1]]));
            vertices.extend(path.iter().filter(|&&at| on_skeleton.insert(at)));
            self.cover(&path, &mut covered, |at| params.scale * self.depths[at] + params.constant);
        }
        let numbers: HashMap<_, _> = vertices.iter().copied().zip(0..).collect();
        Skeleton {
            vertices: vertices.iter().map(|&at| self.voxels[at].map(|at| at as i32)).collect(),
            radii: vertices.iter().map(|&at| self.depths[at]).collect(),
            edges: edges.into_iter().map(|edge| edge.map(|at| numbers[&at])).collect(),
        }
    }

    fn cover(&self, path: &[usize], covered: &mut [bool], radius: impl Fn(usize) -> f32) {
        let mut queue: BinaryHeap<_> = path.iter().map(|&vertex| Reverse((0, vertex, vertex))).collect();
        while let Some(Reverse((_, here, owner))) = queue.pop() {
            if !std::mem::replace(&mut covered[here], true) {
                for next in self.neighbours[here].iter().map(|&next| next as usize).filter(|&next| !covered[next]) {
                    let distance = self.distance(owner, next);
                    if distance < radius(owner) {
                        queue.push(Reverse((distance.to_bits(), next, owner)));
                    }
                }
            }
        }
    }
}
