mod cases;
mod naive;
mod noise;
mod options;
mod properties;

use cutout::Cutout;
use skeleton::{Piece, Skeleton};

use crate::{Params, Request, Skeletonizer};

type At = [usize; 3];

const CORTEX: [f64; 3] = [16.0, 16.0, 40.0];

fn skeletonize(request: &Request) -> Vec<Piece> {
    Skeletonizer::default().skeletonize(request).unwrap()
}

fn no_dust() -> Params {
    Params { dust_threshold: 0, ..Params::default() }
}

fn voxels_of(skeleton: &Skeleton) -> Vec<At> {
    skeleton.vertices.iter().map(|voxel| voxel.map(|at| at as usize)).collect()
}

fn tips(skeleton: &Skeleton) -> Vec<At> {
    let mut degrees = vec![0; skeleton.vertices.len()];
    skeleton.edges.as_flattened().iter().for_each(|&vertex| degrees[vertex as usize] += 1);
    voxels_of(skeleton).into_iter().zip(degrees).filter(|&(_, degree)| degree == 1).map(|(at, _)| at).collect()
}

fn distance(a: At, b: At, size: [f64; 3]) -> f64 {
    (0..3).map(|axis| (a[axis].abs_diff(b[axis]) as f64 * size[axis]).powi(2)).sum::<f64>().sqrt()
}

/// Whether a voxel is within `radius` voxels of the segment between two others.
fn in_tube(at: At, [from, to]: [At; 2], radius: f64) -> bool {
    let [at, from, to] = [at, from, to].map(|voxel| voxel.map(|at| at as f64));
    let dot =
        |a: [f64; 3], b: [f64; 3]| (0..3).map(|axis| (a[axis] - from[axis]) * (b[axis] - from[axis])).sum::<f64>();
    let along = (dot(at, to) / dot(to, to).max(1.0)).clamp(0.0, 1.0);
    dot(at, at) - 2.0 * along * dot(at, to) + along * along * dot(to, to) <= radius * radius
}

/// Label 1 in some tubes, each given by its ends and radius.
fn tubes(shape: At, tubes: &[([At; 2], f64)]) -> Cutout {
    Cutout::from_fn(shape, |at| tubes.iter().any(|&(ends, radius)| in_tube(at, ends, radius)).into()).unwrap()
}

/// Anything from noise to a few large cells, in a box of any small shape.
fn random_cutout(seed: u64) -> Cutout {
    let mut random = fastrand::Rng::with_seed(seed);
    let shape = [37, 23, 14].map(|most| if random.u8(..8) == 0 { 1 } else { random.usize(1..most) });
    let labels = [0, 1, 7, 1 << 31, 1 << 40, u64::MAX];
    let kinds = random.usize(2..=labels.len());
    let centres: Vec<_> = (0..random.usize(1..40))
        .map(|_| (shape.map(|side| random.usize(..side)), labels[random.usize(..kinds)]))
        .collect();
    let noise = [0.0, 0.0, 0.02, 0.3, 1.0][random.usize(..5)];
    Cutout::from_fn(shape, |at| {
        let nearest = centres.iter().min_by_key(|(centre, _)| (100.0 * distance(at, *centre, [1.0; 3])) as u64);
        if random.f64() < noise { labels[random.usize(..kinds)] } else { nearest.unwrap().1 }
    })
    .unwrap()
}
