//! Clears what will not be traced before the bricks are cut. That changes no depth, since other labels and background
//! bound an object alike.

use std::borrow::Cow;

use cutout::Cutout;
use skeleton::Label;

use crate::{
    Request,
    components::{Components, Touching, count_runs},
};

/// With shorter runs than this on average, a cutout is noise, and its dust alone would make gigabytes of nodes.
const NOISY_RUN_LENGTH: f64 = 1.25;

/// The request's cutout, less the labels that were not asked for and, if it is noise, less its dust.
pub fn select<'a>(request: &Request<'a>) -> Cow<'a, Cutout> {
    let mut cutout = keep_only(request.cutout, request.only);
    if count_runs(&cutout) as f64 * NOISY_RUN_LENGTH > cutout.shape().iter().product::<usize>() as f64
        && let Some(swept) = without_dust(&cutout, request)
    {
        cutout = Cow::Owned(swept);
    }
    cutout
}

/// A cutout with only these sorted labels, or with all.
pub fn keep_only<'a>(cutout: &'a Cutout, labels: Option<&[Label]>) -> Cow<'a, Cutout> {
    let mut cutout = Cow::Borrowed(cutout);
    if let Some(labels) = labels {
        cutout.to_mut().retain(|label| labels.binary_search(&Label(label)).is_ok());
    }
    cutout
}

/// `None` if there is too little dust to pay for a second cutout.
fn without_dust(cutout: &Cutout, request: &Request) -> Option<Cutout> {
    let components = Components::find(cutout, Touching::FacesEdgesOrCorners);
    let on_seam = components.reaching(request.seams);
    let is_dust = |member: &_| !on_seam(member) && member.voxels <= request.params.dust_threshold;
    let enough = count_runs(cutout) / 4;
    components.members().filter(is_dust).nth(enough)?;
    Some(components.relabel(|member| if is_dust(member) { 0 } else { cutout.label(member.id) }))
}
