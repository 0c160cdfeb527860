//! Bounds what noise can cost: random labels, or an image that was taken for a segmentation.
//!
//! No cell comes near these limits. Without them a 512³ cutout of noise takes minutes and gigabytes.

use std::borrow::Cow;

use cutout::{Components, Cutout, Member, Touching};
use foldhash::HashMap;

use crate::Request;

/// With shorter runs than this on average, most voxels differ from the one before.
const NOISY_RUN_LENGTH: f64 = 1.6;
/// Tissue at a very coarse mip has such runs too. It is noise only if giants of them hold one part in this many.
const GIANTS_SHARE: u64 = 8;
const GIANT_VOXELS: u64 = 1 << 16;
/// In noise, any larger object of such runs is left out.
const MOST_NOISY_VOXELS: u64 = 1000;

/// An object is noise once it has had this many paths, if they passed fewer nodes each than the next number.
const MANY_PATHS: usize = 1 << 15;
const LEAST_NODES_A_PATH: usize = 16;
/// The least radius of its later balls, in a voxel's longest side.
const COARSE_BALL: f32 = 12.0;

/// The least radius of a ball, for an object that has needed `paths` for its farthest `nodes`. `None` unless it is noise.
pub fn least_ball(paths: usize, nodes: usize, size: [f32; 3]) -> Option<f32> {
    (paths >= MANY_PATHS && nodes < LEAST_NODES_A_PATH * paths).then(|| COARSE_BALL * size[0].max(size[1]).max(size[2]))
}

/// The request's cutout. If its runs are short, its dust and its noise are cleared before the bricks are cut,
/// which changes no depth, since other labels and background bound an object alike.
pub fn sweep<'a>(request: &Request<'a>) -> Cow<'a, Cutout> {
    let cutout = request.cutout;
    let (voxels, runs) = (cutout.shape().iter().product::<usize>() as u64, cutout.run_count());
    if !is_noisy(voxels, runs) {
        return Cow::Borrowed(cutout);
    }
    let components = Components::find(cutout, Touching::FacesEdgesOrCorners);
    let mut noisy = HashMap::<usize, (u64, usize)>::default();
    for member in components.members().filter(|member| member.id != 0 && member.voxels > MOST_NOISY_VOXELS) {
        noisy.entry(member.component).or_insert((member.voxels, 0)).1 += 1;
    }
    noisy.retain(|_, &mut (voxels, runs)| is_noisy(voxels, runs));
    if GIANTS_SHARE * noisy.values().map(|it| it.0).filter(|&voxels| voxels > GIANT_VOXELS).sum::<u64>() < voxels {
        noisy.clear();
    }
    request.count_noisy(noisy.len());

    let on_seam = components.reaching(request.seams);
    let is_cleared = |member: &Member| {
        member.voxels <= request.params.dust_threshold && !on_seam(member)
            || member.voxels > MOST_NOISY_VOXELS && noisy.contains_key(&member.component)
    };
    // A little dust does not pay for a second cutout.
    if noisy.is_empty() && components.members().filter(is_cleared).nth(runs / 4).is_none() {
        return Cow::Borrowed(cutout);
    }
    Cow::Owned(components.relabel(|member| if is_cleared(member) { 0 } else { cutout.label(member.id) }))
}

fn is_noisy(voxels: u64, runs: usize) -> bool {
    runs as f64 * NOISY_RUN_LENGTH > voxels as f64
}
