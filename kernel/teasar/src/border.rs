//! Border targets: on each face of the cutout, the deepest pixel of each patch of a label.
//!
//! The choice uses nothing but the face, so two tasks that share it pick the same pixels and their paths meet.

use std::cmp::Reverse;

use cutout::{Bounds, Components, Member, Touching, other_axes, voxel_in_plane};
use fearless_simd::Level;
use foldhash::HashMap;

use crate::depth::{Depth, DepthInput};
use crate::object_size::is_on_seam;
use crate::trace::{Reason, Target};
use crate::{Error, Request};

/// The targets, widest patch first, so that trunks are traced before twigs however the volume is turned or cut.
pub fn targets(level: Level, request: &Request, size: [f32; 3]) -> Result<Vec<Target>, Error> {
    let cutout = request.cutout;
    let (mut targets, mut depth) = (Vec::new(), Depth::default());
    for axis in 0..3 {
        let (last, [u, v]) = (cutout.shape()[axis] - 1, other_axes(axis));
        for at in [0, last].into_iter().take(1 + last) {
            // The frame makes the face's rim count as background.
            let face = cutout.plane(axis, at, 1)?;
            depth.measure(level, &DepthInput { cutout: &face, size: [size[u], size[v], size[axis]] }, || Ok(()))?;
            let components = Components::find(&face, Touching::FacesEdgesOrCorners);
            for patch in patches(&components, &depth).values() {
                let voxel = voxel_in_plane(axis, at, patch.middle([size[u], size[v]]).map(|at| at - 1));
                let reason =
                    if is_on_seam(request, Bounds::new(voxel, [1; 3])) { Reason::Seam } else { Reason::Border };
                targets.push(Target { voxel, reason, width: patch.squared_depth.sqrt() });
            }
        }
    }
    targets.sort_unstable_by_key(|&Target { voxel, width, .. }| {
        (Reverse((width.to_bits(), voxel.iter().sum::<usize>())), voxel)
    });
    Ok(targets)
}

#[derive(Default)]
struct Patch {
    /// Twice the sums of its pixels' coordinates.
    moments: [u64; 2],
    pixels: u64,
    squared_depth: f32,
    /// The pixels that have that depth.
    deepest: Vec<[usize; 2]>,
}

/// Each patch, by the number of its component.
fn patches(components: &Components, depth: &Depth) -> HashMap<usize, Patch> {
    let depths = depth.view();
    let mut patches = HashMap::<usize, Patch>::default();
    for Member { x, y, component, voxels, .. } in components.members().filter(|member| member.id != 0) {
        let patch = patches.entry(component).or_default();
        patch.pixels = voxels;
        patch.moments[0] += (x.len() * (x.start + x.end - 1)) as u64;
        patch.moments[1] += (x.len() * 2 * y) as u64;
        for x in x {
            let squared = depths.squared([x, y, 0]);
            if squared > patch.squared_depth {
                patch.squared_depth = squared;
                patch.deepest.clear();
            }
            if squared == patch.squared_depth {
                patch.deepest.push([x, y]);
            }
        }
    }
    patches
}

impl Patch {
    /// The deepest pixel. Among equals, the first of those nearest the centroid.
    fn middle(&self, size: [f32; 2]) -> [usize; 2] {
        let off_centre = |pixel: &[usize; 2]| {
            let [x, y] = [0, 1].map(|axis| {
                (2 * self.pixels * pixel[axis] as u64).abs_diff(self.moments[axis]) as f64 * f64::from(size[axis])
            });
            x * x + y * y
        };
        *self.deepest.iter().min_by(|a, b| off_centre(a).total_cmp(&off_centre(b))).expect("a patch has a pixel")
    }
}
