//! A small volume of made-up neurons.

use std::array::from_fn;

use cutout::Cutout;
use fastrand::Rng;

pub(crate) const SHAPE: [usize; 3] = [256, 256, 128];
/// In nm.
pub(crate) const RESOLUTION: [f64; 3] = [32.0, 32.0, 40.0];
const NEURONS: u8 = 8;
const DENDRITES: usize = 4;
/// Lengths are in nm.
const SOMA_RADIUS: f64 = 420.0;
const TRUNK_RADIUS: f64 = 170.0;
const THINNEST: f64 = 65.0;
const STEP: f64 = 40.0;

/// The same branching neurons every time, labelled from 1. None grows through another.
pub(crate) fn neurons() -> Cutout {
    let (mut tissue, mut random) = (Tissue(vec![0; SHAPE.iter().product()]), Rng::with_seed(7));
    for label in 1..=NEURONS {
        // One soma to an octant, so that no two meet.
        let octant = |axis: usize| f64::from(label >> axis & 1);
        let soma = from_fn(|axis| (0.2 + 0.4 * octant(axis) + 0.2 * random.f64()) * extent(axis));
        tissue.fill_ball(label, soma, SOMA_RADIUS);
        for _ in 0..DENDRITES {
            let heading = turn([0.0; 3], 1.0, &mut random);
            tissue.grow(label, soma, heading, TRUNK_RADIUS, &mut random);
        }
    }
    Cutout::from_fn(SHAPE, |at| tissue.0[index(at)].into()).expect("a small shape")
}

struct Tissue(Vec<u8>);

impl Tissue {
    /// A wandering tube that forks into two thinner ones.
    fn grow(&mut self, label: u8, mut at: [f64; 3], mut heading: [f64; 3], radius: f64, random: &mut Rng) {
        for _ in 0..random.u32(25..50) {
            heading = turn(heading, 0.15, random);
            at = from_fn(|axis| at[axis] + heading[axis] * STEP);
            let is_inside = (0..3).all(|axis| (0.0..extent(axis)).contains(&at[axis]));
            if !is_inside || ![0, label].contains(&self.0[index(voxel(at))]) {
                return;
            }
            self.fill_ball(label, at, radius);
        }
        if radius * 0.75 >= THINNEST {
            for _ in 0..2 {
                let heading = turn(heading, 0.9, random);
                self.grow(label, at, heading, radius * 0.75, random);
            }
        }
    }

    fn fill_ball(&mut self, label: u8, centre: [f64; 3], radius: f64) {
        let [low, high] = [-radius, radius].map(|offset| voxel(centre.map(|at| at + offset)));
        for z in low[2]..=high[2] {
            for y in low[1]..=high[1] {
                for x in low[0]..=high[0] {
                    let away = from_fn(|axis| ([x, y, z][axis] as f64 + 0.5) * RESOLUTION[axis] - centre[axis]);
                    let owner = &mut self.0[index([x, y, z])];
                    if *owner == 0 && length(away) <= radius {
                        *owner = label;
                    }
                }
            }
        }
    }
}

fn turn(heading: [f64; 3], by: f64, random: &mut Rng) -> [f64; 3] {
    let turned = heading.map(|part| part + by * (2.0 * random.f64() - 1.0));
    turned.map(|part| part / length(turned))
}

fn length([x, y, z]: [f64; 3]) -> f64 {
    (x * x + y * y + z * z).sqrt()
}

fn extent(axis: usize) -> f64 {
    SHAPE[axis] as f64 * RESOLUTION[axis]
}

fn voxel(at: [f64; 3]) -> [usize; 3] {
    from_fn(|axis| ((at[axis] / RESOLUTION[axis]) as usize).min(SHAPE[axis] - 1))
}

fn index([x, y, z]: [usize; 3]) -> usize {
    x + SHAPE[0] * (y + SHAPE[1] * z)
}
