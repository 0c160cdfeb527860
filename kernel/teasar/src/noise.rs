//! Finds noise, such as random labels or an image that was taken for a segmentation, and bounds what it can cost.
//!
//! In tissue, however fine, a voxel has its neighbour's label more often than that of the voxel beyond. In noise it
//! does not. Without the limits here, a 512³ cutout of noise takes minutes and gigabytes.

use std::borrow::Cow;

use cutout::{Components, Cutout, CutoutVoxel, Member, Touching, spans};
use foldhash::HashMap;

use crate::Request;

/// One slice in this many is searched for noise...
const SLICE_STEP: usize = 4;
/// ...in bands of rows that have about this many voxels.
const BAND_VOXELS: usize = 8192;
/// A band is noise if its label changes at one step in this many or more...
const MOST_RUN_LENGTH: usize = 16;
/// ...and along each axis one step changes it this share as often as two steps do.
const RANDOM_SHARE: f64 = 0.94;
/// Less noise than this many voxels does no harm.
const LEAST_NOISE: usize = 1 << 17;

/// With shorter runs than this on average, most voxels differ from the one before.
const NOISY_RUN_LENGTH: f64 = 1.6;
/// Tissue at a very coarse mip has such runs too. It is noise only if giants of them hold one part in this many.
const GIANTS_SHARE: u64 = 8;
const GIANT_VOXELS: u64 = 1 << 16;
/// In noise, any larger object of such runs is left out.
const MOST_NOISY_VOXELS: u64 = 1000;

/// In a cutout with noise, an object is noise once it has had this many paths, if they passed fewer nodes each than the next number.
const MANY_PATHS: usize = 1 << 15;
const LEAST_NODES_A_PATH: usize = 16;
/// The least radius of its later balls, in a voxel's longest side.
const COARSE_BALL: f32 = 12.0;

/// A voxel in the cutout's noise, if it has much.
pub fn find(cutout: &Cutout) -> Option<CutoutVoxel> {
    let shape @ [width, height, depth] = cutout.shape();
    let (rows, mut first, mut voxels) = (BAND_VOXELS.div_ceil(width), None, 0);
    for (z, top) in (0..depth).step_by(SLICE_STEP).flat_map(|z| (0..height).step_by(rows).map(move |y| (z, y))) {
        let ys = top..height.min(top + rows);
        let runs = || ys.clone().flat_map(|y| spans(cutout.row(y, z)).map(move |(_, x)| (x, y)));
        let changes = ys.clone().map(|y| cutout.row(y, z).len() - 1).sum::<usize>();
        if changes * MOST_RUN_LENGTH < width * ys.len() {
            continue;
        }
        // Two steps see each change twice, except around a run of one voxel. That spares tissue the slow test below.
        let single =
            ys.clone().flat_map(|y| cutout.row(y, z).windows(3)).filter(|runs| { runs[1].end } == runs[0].end + 1);
        let unseen = single.map(|runs| 1 + usize::from({ runs[0].id } == { runs[2].id })).sum::<usize>();
        if 10 * unseen < 8 * changes {
            continue;
        }
        let is_random = |axis: usize| {
            let mut changes = [0_u32; 2];
            for voxel in ys.clone().flat_map(|y| (0..width).map(move |x| [x, y, z])) {
                let id = |steps: usize| {
                    let at = if voxel[axis] + 2 < shape[axis] {
                        voxel[axis] + steps
                    } else {
                        voxel[axis].saturating_sub(steps)
                    };
                    cutout.id_at(std::array::from_fn(|other| if other == axis { at } else { voxel[other] }))
                };
                let own = id(0);
                (0..2).for_each(|step| changes[step] += u32::from(id(step + 1) != own));
            }
            // Stripes change more often at one step than at two, or never.
            let ratio = f64::from(changes[0]) / f64::from(changes[1]);
            shape[axis] < 4 || (RANDOM_SHARE..RANDOM_SHARE.powi(-2)).contains(&ratio)
        };
        if (0..3).all(is_random) {
            voxels += width * ys.len() * SLICE_STEP.min(depth - z);
            first = first.or_else(|| runs().find(|(x, _)| x.len() == 1).map(|(x, y)| [x.start, y, z]));
        }
        if voxels >= LEAST_NOISE {
            return first;
        }
    }
    None
}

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
    if request.noisy_objects.is_none()
        || GIANTS_SHARE * noisy.values().map(|it| it.0).filter(|&voxels| voxels > GIANT_VOXELS).sum::<u64>() < voxels
    {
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
