//! Border targets: on each face of the cutout, the deepest pixel of each patch of a label.
//!
//! The choice uses nothing but the face, so two tasks that share it pick the same pixels and their paths meet.

use std::cmp::Reverse;

use cutout::{Builder, Components, Cutout, Member, Touching, spans};
use fearless_simd::Level;
use foldhash::HashMap;

use crate::{
    Error,
    depth::{Depth, Source},
    shore::Shores,
    trace::{Reason, Target},
};

/// The targets, widest patch first. Trunks are then traced before twigs, however the volume is turned or cut.
pub fn targets(level: Level, cutout: &Cutout, size: [f32; 3], shores: &mut Shores) -> Result<Vec<Target>, Error> {
    let mut targets = Vec::new();
    let mut depth = Depth::default();
    for (axis, [u, v]) in [[1, 2], [0, 2], [0, 1]].into_iter().enumerate() {
        let last = cutout.shape()[axis] - 1;
        for at in [0, last].into_iter().take(1 + last) {
            let face = framed_face(cutout, axis, at, [u, v])?;
            depth.measure(level, &Source { cutout: &face, size: [size[u], size[v], size[axis]] }, || Ok(()))?;
            let patches = Components::find(&face, Touching::FacesEdgesOrCorners);
            let mut patch_depths = HashMap::default();
            for (patch, pixel, depth) in deepest_pixels(&patches, &depth, [size[u], size[v]]) {
                patch_depths.insert(patch, depth.sqrt());
                let mut voxel = [at; 3];
                [voxel[u], voxel[v]] = pixel.map(|at| at - 1);
                targets.push(Target { voxel, reason: Reason::Border, width: depth.sqrt() });
            }
            shores.sound(cutout, size, [u, v, axis], at, &patches, &patch_depths);
        }
    }
    targets.sort_unstable_by_key(|&Target { voxel, width, .. }| {
        (Reverse((width.to_bits(), voxel.iter().sum::<usize>())), voxel)
    });
    Ok(targets)
}

/// A face with one pixel of background all round. Its labels are the cutout's ids.
fn framed_face(cutout: &Cutout, axis: usize, at: usize, [u, v]: [usize; 2]) -> Result<Cutout, Error> {
    let shape = cutout.shape();
    let mut face = Builder::new([shape[u] + 2, shape[v] + 2, 1])?;
    face.push(0, shape[u] + 2);
    for line in 0..shape[v] {
        face.push(0, 1);
        if axis == 0 {
            for row in (0..shape[u]).map(|y| cutout.row(y, line)) {
                face.push(row[if at == 0 { 0 } else { row.len() - 1 }].id.into(), 1);
            }
        } else {
            let row = if axis == 1 { cutout.row(at, line) } else { cutout.row(line, at) };
            spans(row).for_each(|(id, x)| face.push(id.into(), x.len()));
        }
        face.push(0, 1);
    }
    face.push(0, shape[u] + 2);
    Ok(face.finish())
}

#[derive(Default)]
struct Patch {
    /// Twice the sums of its pixels' coordinates.
    moments: [u64; 2],
    pixels: u64,
    depth: f32,
    deepest: Vec<[usize; 2]>,
}

/// Each patch's number, deepest pixel and squared depth. Among equals, the first of those nearest the centroid.
fn deepest_pixels(
    components: &Components,
    depth: &Depth,
    size: [f32; 2],
) -> impl Iterator<Item = (usize, [usize; 2], f32)> {
    let depths = depth.view();
    let mut patches = HashMap::<usize, Patch>::default();
    for Member { x, y, component, voxels, .. } in components.members().filter(|member| member.id != 0) {
        let patch = patches.entry(component).or_default();
        patch.pixels = voxels;
        patch.moments[0] += (x.len() * (x.start + x.end - 1)) as u64;
        patch.moments[1] += (x.len() * 2 * y) as u64;
        for x in x {
            let depth = depths.squared([x, y, 0]);
            if depth > patch.depth {
                patch.depth = depth;
                patch.deepest.clear();
            }
            if depth == patch.depth {
                patch.deepest.push([x, y]);
            }
        }
    }
    patches.into_iter().filter_map(move |(number, patch)| {
        let off_centre = |pixel: &[usize; 2]| {
            let [x, y] = [0, 1].map(|axis| {
                (2 * patch.pixels * pixel[axis] as u64).abs_diff(patch.moments[axis]) as f64 * f64::from(size[axis])
            });
            x * x + y * y
        };
        let nearest = patch.deepest.iter().min_by(|a, b| off_centre(a).total_cmp(&off_centre(b)))?;
        Some((number, *nearest, patch.depth))
    })
}
