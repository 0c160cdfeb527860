//! Treats a label's voxels as a graph, in which each is joined to its 26 neighbours.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cutout::{Bounds, Cutout, CutoutVoxel, spans};

/// Every pair of voxels that touch and are not background, once.
pub fn touching_voxels(cutout: &Cutout) -> Vec<[CutoutVoxel; 2]> {
    let runs = cutout.rows().flat_map(|(y, z)| spans(cutout.row(y, z)).map(move |(id, x)| (id, x, y, z)));
    let voxels = runs.filter(|run| run.0 != 0).flat_map(|(_, xs, y, z)| xs.map(move |x| [x, y, z]));
    let pairs = voxels.flat_map(|voxel| {
        let around = Bounds::new(voxel, [1; 3]).grown(1).intersection(cutout.bounds()).points();
        around.filter(move |&other| other > voxel && cutout.id_at(other) != 0).map(move |other| [voxel, other])
    });
    pairs.collect()
}

/// For each voxel, with x fastest, the number from 1 of the seed of its label that is nearest along a way through that
/// label, or 0 if there is none. A seed outside its label counts for nothing.
pub fn nearest_seeds(cutout: &Cutout, seeds: &[(u64, CutoutVoxel)], resolution: [f64; 3]) -> Vec<u32> {
    // With a frame of background, no step needs a check.
    let [width, height, depth] = cutout.shape();
    let (row, slice) = (width + 2, (width + 2) * (height + 2));
    let place = |[x, y, z]: CutoutVoxel| x + 1 + (y + 1) * row + (z + 1) * slice;
    let mut ids = vec![0; slice * (depth + 2)];
    for (y, z) in cutout.rows().filter(|_| width > 0) {
        spans(cutout.row(y, z)).for_each(|(id, x)| ids[place([0, y, z])..][x].fill(id));
    }
    let step = |at: [i32; 3]| {
        let length = (0..3).map(|axis| (f64::from(at[axis]) * resolution[axis]).powi(2)).sum::<f64>().sqrt();
        (at[0] as isize + at[1] as isize * row as isize + at[2] as isize * slice as isize, length as f32)
    };
    let steps: Vec<_> = Bounds::new([-1; 3], [3; 3]).points().filter(|&at| at != [0; 3]).map(step).collect();

    let (mut owners, mut distances, mut queue) = (vec![0; ids.len()], vec![0.0_f32; ids.len()], BinaryHeap::new());
    let mut seeds: Vec<_> = seeds
        .iter()
        .zip(1..)
        .filter(|((label, at), _)| *label != 0 && cutout.bounds().contains(*at) && cutout.label_at(*at) == *label)
        .collect();
    seeds.sort_by_key(|seed| seed.0.0);
    for seeds in seeds.chunk_by(|a, b| a.0.0 == b.0.0) {
        for &(&(_, voxel), number) in seeds.iter().rev() {
            owners[place(voxel)] = number;
            queue.push(Reverse((0, place(voxel))));
        }
        // Distances are compared as bits, which sort as they do.
        while let Some(Reverse((bits, at))) = queue.pop() {
            if distances[at].to_bits() != bits {
                continue;
            }
            for &(offset, length) in &steps {
                let (next, distance) = (at.wrapping_add_signed(offset), f32::from_bits(bits) + length);
                if ids[next] == ids[at] && (owners[next] == 0 || distance < distances[next]) {
                    (owners[next], distances[next]) = (owners[at], distance);
                    queue.push(Reverse((distance.to_bits(), next)));
                }
            }
        }
    }
    drop((ids, distances));
    cutout.rows().flat_map(|(y, z)| &owners[place([0, y, z])..][..width]).copied().collect()
}
