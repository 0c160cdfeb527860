//! `skelfleet preview`: one cutout at several settings, as a picture.

use std::{array::from_fn, cmp::Reverse, collections::HashMap, path::PathBuf};

use clap::Args;
use cutout::Cutout;
use job::{Plan, Spec};
use skeleton::{Point, Skeleton};
use teasar::{Params, Skeletonizer};
use volume::GlobalBox;

use super::export::unwritable;
use crate::flags::JobFlags;
use crate::viewer::{Camera, Picture};
use crate::words::count;
use crate::{Result, say};

const PANEL: [usize; 2] = [560, 480];
const MOST_VALUES: usize = 8;

/// The flags of `preview`.
#[derive(Debug, Args)]
#[command(after_help = "The cutout has the size of --shape, and lies in the middle of the volume or of the ranges.")]
pub struct Preview {
    /// The picture to write
    #[arg(long, value_name = "FILE", default_value = "preview.png")]
    png: PathBuf,
    /// The values of --scale to try [default: half of it, itself, and twice it]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    scales: Vec<f32>,
    /// The values of --const to try [default: itself, 100 more, and 300 more]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    consts: Vec<f32>,
    /// How many of the cutout's largest labels to trace, without --labels
    #[arg(long, value_name = "N", default_value_t = 6, conflicts_with = "labels")]
    largest: usize,
    #[command(flatten)]
    job: JobFlags,
}

impl Preview {
    pub(super) async fn run(self) -> Result {
        let Plan { spec, input, .. } = Plan::new(self.job.request()?).await?;
        let Params { scale, constant, .. } = spec.forge.teasar;
        let or = |given: &[f32], usual: [f32; 3]| if given.is_empty() { usual.to_vec() } else { given.to_vec() };
        let scales = or(&self.scales, [scale / 2.0, scale, scale * 2.0]);
        let consts = or(&self.consts, [constant, constant + 100.0, constant + 300.0]);
        if scales.len().max(consts.len()) > MOST_VALUES {
            anyhow::bail!("--scales and --consts take at most {MOST_VALUES} values each");
        }
        let with = |scale, constant| Params { scale, constant, ..spec.forge.teasar.clone() };
        let settings: Vec<_> = consts.iter().flat_map(|&c| scales.iter().map(move |&scale| with(scale, c))).collect();
        settings.iter().try_for_each(Params::validate)?;

        let region = middle(&spec);
        let empty = || anyhow::anyhow!("the cutout {region} has nothing to trace; move it with --xrange");
        let mut cutout = input
            .download(&machine::Machine::new(None, None)?, &spec.forge, region)
            .await?
            .labels()?
            .and_then(|cutout| spec.forge.prepare(cutout))
            .ok_or_else(empty)?;
        if spec.forge.labels.is_none() {
            keep_largest(&mut cutout, self.largest);
        }
        let mut skeletonizer = Skeletonizer::default();
        let panels = settings.iter().map(|params| trace(&mut skeletonizer, &cutout, &spec, params));
        let panels = panels.collect::<Result<Vec<_>>>()?;
        let camera = Camera::framing(&panels.concat()).ok_or_else(empty)?;

        let mut picture = Picture::new([PANEL[0] * scales.len(), PANEL[1] * consts.len()]);
        say!("scale\tconst\tcable_um\ttips");
        for (number, (Params { scale, constant, .. }, skeletons)) in settings.iter().zip(&panels).enumerate() {
            let measures = skeletons.iter().map(|skeleton| skeleton.measure(|point| *point));
            let (cable, tips) = measures.fold((0.0, 0), |sum, it| (sum.0 + it.cable_length / 1e3, sum.1 + it.tips));
            say!("{scale}\t{constant}\t{cable:.1}\t{tips}");
            let corner = [number % scales.len() * PANEL[0], number / scales.len() * PANEL[1]];
            picture.draw(corner, PANEL, &camera, skeletons);
            picture.write(corner, 0, &format!("--scale {scale} --const {constant}"));
            picture.write(corner, 1, &format!("{cable:.1} um, {}", count(tips, "tip")));
        }
        std::fs::write(&self.png, picture.to_png()).map_err(|cause| unwritable(&self.png, &cause))?;
        crate::note!("Drew the cutout {region} in {}.", self.png.display());
        Ok(())
    }
}

fn middle(spec: &Spec) -> GlobalBox {
    let geometry @ fragment::Geometry { forged, shape, .. } = spec.forge.geometry;
    let sides: [usize; 3] = from_fn(|axis| forged.shape()[axis].min(shape[axis] as usize));
    let first = from_fn(|axis| forged.inclusive_min[axis] + ((forged.shape()[axis] - sides[axis]) / 2) as i32);
    geometry.global(cutout::VolumeBox::new(first, sides))
}

fn keep_largest(cutout: &mut Cutout, count: usize) {
    let mut voxels = HashMap::<u64, usize>::new();
    for (id, x) in cutout.rows().flat_map(|(y, z)| cutout::spans(cutout.row(y, z))) {
        *voxels.entry(cutout.label(id)).or_default() += x.len();
    }
    let mut labels: Vec<_> = voxels.keys().copied().filter(|&label| label != 0).collect();
    labels.sort_unstable_by_key(|label| (Reverse(voxels[label]), *label));
    labels.truncate(count);
    labels.sort_unstable();
    cutout.keep_only(&labels);
}

/// One skeleton a label, cleaned as the job would.
fn trace(
    skeletonizer: &mut Skeletonizer,
    cutout: &Cutout,
    spec: &Spec,
    params: &Params,
) -> Result<Vec<Skeleton<Point>>> {
    let request = teasar::Request::new(cutout, spec.forge.geometry.resolution, params);
    let pieces = skeletonizer.skeletonize(&request)?;
    let (clean_up, simplify) = (spec.merge.clean_up(), spec.merge.simplify.unwrap_or(0.0));
    let finished = teasar::assemble(&request, pieces, Some(&clean_up), simplify)?;
    let in_nanometres = |Skeleton { vertices, radii, edges }: Skeleton| Skeleton {
        vertices: vertices.iter().map(|voxel| spec.forge.geometry.centre(voxel)).collect(),
        radii,
        edges,
    };
    Ok(finished.into_iter().map(|(_, finished)| in_nanometres(finished.skeleton)).collect())
}
