//! The order of the stages, and how they share the threads.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering};

use cutout::CutoutVoxel;
use fearless_simd::Level;
use foldhash::HashMap;
use rayon::prelude::*;
use skeleton::{Label, Mask, Piece, Skeleton};

use crate::depth::{Depth, DepthInput};
use crate::nodes::{self, Share};
use crate::objects::{Buffers, Context};
use crate::soma::{
    masks::{self, PossibleSoma},
    rings::{self, Ring},
    voids::Crop,
};
use crate::surface::{self, Surfaces};
use crate::trace::{Reason, Target};
use crate::{Error, Request, border, brick, id_at, noise, params};

/// Holds the large buffers from one cutout to the next, since fresh memory is slow to touch.
pub struct Skeletonizer {
    level: Level,
    depth: Depth,
    buffers: Vec<Buffers>,
}

impl Default for Skeletonizer {
    fn default() -> Self {
        Self::at_level(Level::new())
    }
}

impl Skeletonizer {
    /// One that uses this instruction set, in place of the best. It gives the same bytes.
    pub fn at_level(level: Level) -> Self {
        Self { level, depth: Depth::default(), buffers: Vec::new() }
    }

    /// Traces every object, on the current rayon pool. Pieces come sorted by label, and are the same for any
    /// number of threads and on any processor.
    pub fn skeletonize(&mut self, request: &Request) -> Result<Vec<Piece>, Error> {
        request.params.validate()?;
        let size = params::voxel_size(request.resolution)?;
        if request.cutout.shape().contains(&0) {
            return Ok(Vec::new());
        }
        let noisy_objects = match noise::find(request.cutout) {
            Some(voxel) => Some(request.noisy_objects.ok_or(Error::Noise(voxel))?),
            None => None,
        };
        let (given, request) = (request.cutout, &Request { noisy_objects, ..*request });
        let swept = noise::sweep(request);
        let request = &Request { cutout: &swept, ..*request };
        let Traced { mut pieces, hollows, masks, mut surfaces, mut labels } =
            if swept.is_background() { Traced::default() } else { self.trace_labels(request, size)? };
        for hollow in hollows {
            pieces.extend(hollow.trace(self.level, request, size, &mut self.depth, &mut self.buffers[0])?);
        }
        pieces.sort_unstable_by_key(|piece| (piece.label, piece.skeleton.vertices[0], piece.for_soma));
        // A label's first piece carries what belongs to all of them.
        let mut masks: HashMap<_, _> = masks.into_iter().collect();
        for piece in &mut pieces {
            (piece.surface, piece.mask) =
                (surfaces.remove(&piece.label).unwrap_or_default(), masks.remove(&piece.label));
        }
        if request.lists_dust {
            if matches!(swept, std::borrow::Cow::Owned(_)) {
                labels = given.labels().into_iter().map(Label).collect();
            }
            labels.retain(|label| pieces.binary_search_by_key(label, |piece| piece.label).is_err());
            pieces.extend(labels.into_iter().map(|label| Piece { label, ..Piece::default() }));
            pieces.sort_by_key(|piece| piece.label);
        }
        Ok(pieces)
    }

    /// The cheapest path between two voxels of one object, from `start` to `end`.
    pub fn connect(&mut self, request: &Request, start: CutoutVoxel, end: CutoutVoxel) -> Result<Skeleton, Error> {
        request.params.validate()?;
        let size = params::voxel_size(request.resolution)?;
        let apart = || Error::NotConnected { start, end };
        let id = id_at(request.cutout, start).filter(|&id| id_at(request.cutout, end) == Some(id)).ok_or_else(apart)?;
        let cutout = &mut request.cutout.clone();
        cutout.keep_only(&[cutout.label(id)]);
        let batches = self.depth.measure(self.level, &DepthInput { cutout, size }, || request.check_cancelled())?;
        let context = Context { level: self.level, request, size, depths: self.depth.view(), origin: [0; 3] };
        Buffers::default().connect(context, &nodes::shares(&batches), [start, end])?.ok_or_else(apart)
    }

    fn trace_labels(&mut self, request: &Request, size: [f32; 3]) -> Result<Traced, Error> {
        let (level, cutout) = (self.level, request.cutout);
        let in_planes = || {
            let border = request.fix_borders.then(|| border::targets(level, request, size)).transpose()?;
            let surfaces = surface::sample(level, cutout, size, request.seams)?;
            Ok::<_, Error>((border.unwrap_or_default(), surfaces, rings::find(request, size)?))
        };
        let (in_planes, batches) = rayon::join(in_planes, || {
            self.depth.measure(level, &DepthInput { cutout, size }, || request.check_cancelled())
        });
        let ((border_targets, surfaces, rings), batches) = (in_planes?, batches?);
        let targets = targets_by_id(request, border_targets);
        let shares = nodes::shares(&batches);
        let count_nodes = |shares: &[Share]| shares.iter().map(|share| share.1.len()).sum::<usize>();
        // The largest go first, so that no thread is left with one at the end.
        let mut labels: Vec<_> = shares.chunk_by(|a, b| a.0 == b.0).collect();
        labels.sort_by_cached_key(|shares| Reverse(count_nodes(shares)));

        let context = Context { level, request, size, depths: self.depth.view(), origin: [0; 3] };
        let (next, nodes_done, all_nodes) = (AtomicUsize::new(0), AtomicUsize::new(0), count_nodes(&shares));
        let threads = rayon::current_num_threads();
        self.buffers.resize_with(threads, Buffers::default);
        let traced = self.buffers.par_iter_mut().map(|buffers| {
            let mut traced = Traced::default();
            while let Some(shares) = labels.get(next.fetch_add(1, Ordering::Relaxed)) {
                let targets = targets.get(&shares[0].0).map_or(&[][..], Vec::as_slice);
                let rings = rings.get(&shares[0].0).map_or(&[][..], Vec::as_slice);
                traced.add_label(buffers, context, shares, targets, rings)?;
                // One thread saves the memory by waiting until it may overwrite the depths. Several would stand idle.
                if let Some(hollow) = traced.hollows.pop_if(|_| threads > 1) {
                    traced.pieces.extend(hollow.trace(level, request, size, &mut Depth::default(), buffers)?);
                }
                if let Some(progress) = request.progress {
                    let done = nodes_done.fetch_add(count_nodes(shares), Ordering::Relaxed);
                    progress.fetch_max(1000 * done / all_nodes, Ordering::Relaxed);
                }
            }
            Ok(traced)
        });
        let labels = labels.iter().map(|shares| Label(cutout.label(shares[0].0))).collect();
        let mut all = Traced { surfaces, labels, ..Traced::default() };
        for Traced { pieces, hollows, masks, .. } in traced.collect::<Result<Vec<_>, Error>>()? {
            all.pieces.extend(pieces);
            all.hollows.extend(hollows);
            all.masks.extend(masks);
        }
        Ok(all)
    }
}

/// A label's deep objects with voids, whose depth must be measured again.
struct Hollow {
    label: Label,
    filled: Crop,
    /// In the voxels of the filled box.
    targets: Vec<Target>,
}

impl Hollow {
    fn trace(
        self,
        level: Level,
        request: &Request,
        size: [f32; 3],
        depth: &mut Depth,
        buffers: &mut Buffers,
    ) -> Result<Vec<Piece>, Error> {
        let batches =
            depth.measure(level, &DepthInput { cutout: &self.filled.cutout, size }, || request.check_cancelled())?;
        let context = Context { level, request, size, depths: depth.view(), origin: self.filled.bounds.inclusive_min };
        buffers.trace(context, self.label, &nodes::shares(&batches), &self.targets, true)
    }
}

/// What the labels so far have given.
#[derive(Default)]
struct Traced {
    /// Every label, traced or not.
    labels: Vec<Label>,
    pieces: Vec<Piece>,
    hollows: Vec<Hollow>,
    masks: Vec<(Label, Mask)>,
    surfaces: Surfaces,
}

impl Traced {
    /// Traces one label, but for what it adds to the hollows.
    fn add_label(
        &mut self,
        buffers: &mut Buffers,
        context: Context,
        shares: &[Share],
        targets: &[Target],
        rings: &[Ring],
    ) -> Result<(), Error> {
        let (id, label) = (shares[0].0, Label(context.request.cutout.label(shares[0].0)));
        let candidate = masks::examine(context.request, context.size, context.depths, shares, rings)?;
        let (mask, filled) = candidate.map(|PossibleSoma { mask, filled }| ((label, mask), filled)).unzip();
        let may_have_soma = mask.is_some();
        self.masks.extend(mask);
        let Some(filled) = filled.flatten() else {
            self.pieces.extend(buffers.trace(context, label, shares, targets, may_have_soma)?);
            return Ok(());
        };
        let is_apart = |voxel| filled.locate(voxel).is_none();
        let nodes = shares.iter().flat_map(|share| share.1).copied();
        let nodes: Vec<_> =
            nodes.filter(|node| is_apart(brick::voxel(context.depths.grid.corner(node.cell), node.mask))).collect();
        let apart: Vec<_> = targets.iter().copied().filter(|target| is_apart(target.voxel)).collect();
        let within =
            targets.iter().filter_map(|&target| Some(Target { voxel: filled.locate(target.voxel)?, ..target }));
        self.hollows.push(Hollow { label, targets: within.collect(), filled });
        if !nodes.is_empty() {
            self.pieces.extend(buffers.trace(context, label, &[(id, &nodes)], &apart, true)?);
        }
        Ok(())
    }
}

/// Each label's targets, by its id: those on the `border`, and then the request's.
fn targets_by_id(request: &Request, border: Vec<Target>) -> HashMap<u32, Vec<Target>> {
    let mut all = border;
    for (voxels, reason) in [(request.targets_before, Reason::Before), (request.targets_after, Reason::After)] {
        all.extend(voxels.iter().map(|&voxel| Target { voxel, reason, width: 0.0 }));
    }
    let mut targets = HashMap::<_, Vec<_>>::default();
    for target in all {
        if let Some(id) = id_at(request.cutout, target.voxel) {
            targets.entry(id).or_default().push(target);
        }
    }
    targets
}
