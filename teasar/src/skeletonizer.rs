//! The order of the stages, and how they share the threads.

use std::{
    cmp::Reverse,
    sync::atomic::{AtomicUsize, Ordering},
};

use cutout::Cutout;
use fearless_simd::Level;
use foldhash::HashMap;
use rayon::prelude::*;
use skeleton::{Label, Piece, Skeleton};

use crate::{
    Error, Request, border, brick,
    depth::{Depth, Source},
    id_at,
    nodes::{self, Share},
    objects::{Bench, Setting},
    params, selection,
    shore::Shores,
    soma::{self, Filled},
    trace::{Reason, Target},
};

/// Holds the large buffers from one cutout to the next, since fresh memory is slow to touch.
pub struct Skeletonizer {
    level: Level,
    depth: Depth,
    benches: Vec<Bench>,
}

impl Default for Skeletonizer {
    fn default() -> Self {
        Self::at_level(Level::new())
    }
}

impl Skeletonizer {
    pub(crate) fn at_level(level: Level) -> Self {
        Self { level, depth: Depth::default(), benches: Vec::new() }
    }

    /// Traces every object, on the current rayon pool. Pieces come sorted by label, and are the same for any
    /// number of threads and on any processor.
    pub fn skeletonize(&mut self, request: &Request) -> Result<Vec<Piece>, Error> {
        request.params.validate()?;
        let size = params::voxel_size(request.resolution)?;
        if request.cutout.shape().contains(&0) {
            return Ok(Vec::new());
        }
        let cutout = &*selection::select(request);
        if cutout.is_background() {
            return Ok(Vec::new());
        }
        let mut shores = Shores::new(request);
        let (mut pieces, hollows) = self.trace_labels(request, cutout, size, &mut shores)?;
        // Measuring these again overwrites the depths, so they have waited for all the others.
        for Hollow { label, filled, targets } in hollows {
            let source = Source { cutout: &filled.cutout, size };
            let batches = self.depth.measure(self.level, &source, || request.check_cancelled())?;
            let setting =
                Setting { level: self.level, request, size, depths: self.depth.view(), origin: filled.origin };
            pieces.extend(self.benches[0].trace(setting, label, &nodes::shares(&batches), &targets)?);
        }
        pieces.sort_unstable_by_key(|piece| (piece.label, piece.skeleton.vertices[0]));
        shores.hand_to(&mut pieces);
        Ok(pieces)
    }

    /// The cheapest path between two voxels of one object, from `start` to `end`.
    pub fn connect(&mut self, request: &Request, start: [usize; 3], end: [usize; 3]) -> Result<Skeleton, Error> {
        request.params.validate()?;
        let size = params::voxel_size(request.resolution)?;
        let apart = || Error::NotConnected { start, end };
        let id = id_at(request.cutout, start).filter(|&id| id_at(request.cutout, end) == Some(id)).ok_or_else(apart)?;
        let only = [Label(request.cutout.label(id))];
        let cutout = &*selection::keep_only(request.cutout, Some(&only));
        let batches = self.depth.measure(self.level, &Source { cutout, size }, || request.check_cancelled())?;
        let setting = Setting { level: self.level, request, size, depths: self.depth.view(), origin: [0; 3] };
        Bench::default().connect(setting, &nodes::shares(&batches), [start, end])?.ok_or_else(apart)
    }

    fn trace_labels(
        &mut self,
        request: &Request,
        cutout: &Cutout,
        size: [f32; 3],
        shores: &mut Shores,
    ) -> Result<(Vec<Piece>, Vec<Hollow>), Error> {
        let level = self.level;
        let (border_targets, batches) = rayon::join(
            || if request.fix_borders { border::targets(level, cutout, size, shores) } else { Ok(Vec::new()) },
            || self.depth.measure(level, &Source { cutout, size }, || request.check_cancelled()),
        );
        let (targets, batches) = (targets_by_id(request, cutout, &border_targets?), batches?);
        let shares = nodes::shares(&batches);
        let count_nodes = |shares: &[Share]| shares.iter().map(|share| share.1.len()).sum::<usize>();
        // The largest go first, so that no thread is left with one at the end.
        let mut labels: Vec<_> = shares.chunk_by(|a, b| a.0 == b.0).collect();
        labels.sort_by_cached_key(|shares| Reverse(count_nodes(shares)));

        let setting = Setting { level, request, size, depths: self.depth.view(), origin: [0; 3] };
        let (next, nodes_done, all_nodes) = (AtomicUsize::new(0), AtomicUsize::new(0), count_nodes(&shares));
        self.benches.resize_with(rayon::current_num_threads(), Bench::default);
        let traced = self.benches.par_iter_mut().map(|bench| {
            let (mut pieces, mut hollows) = (Vec::new(), Vec::new());
            while let Some(shares) = labels.get(next.fetch_add(1, Ordering::Relaxed)) {
                let targets = targets.get(&shares[0].0).map_or(&[][..], Vec::as_slice);
                pieces.extend(trace_label(bench, setting, cutout, shares, targets, &mut hollows)?);
                if let Some(progress) = request.progress {
                    let done = nodes_done.fetch_add(count_nodes(shares), Ordering::Relaxed);
                    progress.fetch_max(1000 * done / all_nodes, Ordering::Relaxed);
                }
            }
            Ok((pieces, hollows))
        });
        let (pieces, hollows): (Vec<_>, Vec<_>) = traced.collect::<Result<_, Error>>()?;
        Ok((pieces.into_iter().flatten().collect(), hollows.into_iter().flatten().collect()))
    }
}

/// A label's deep objects with voids, which must wait until their depth can be measured again.
struct Hollow {
    label: Label,
    filled: Filled,
    /// In the voxels of the filled box.
    targets: Vec<Target>,
}

/// Traces one label, but for what it adds to `hollows`.
fn trace_label(
    bench: &mut Bench,
    setting: Setting,
    cutout: &Cutout,
    shares: &[Share],
    targets: &[Target],
    hollows: &mut Vec<Hollow>,
) -> Result<Vec<Piece>, Error> {
    let (id, label) = (shares[0].0, Label(cutout.label(shares[0].0)));
    let Some(filled) = soma::fill(cutout, setting.depths, shares, setting.request.params.soma_detect)? else {
        return bench.trace(setting, label, shares, targets);
    };
    let is_apart = |voxel| filled.locate(voxel).is_none();
    let nodes = shares.iter().flat_map(|share| share.1).copied();
    let nodes: Vec<_> =
        nodes.filter(|node| is_apart(brick::voxel(setting.depths.grid.corner(node.cell), node.mask))).collect();
    let apart: Vec<_> = targets.iter().copied().filter(|target| is_apart(target.voxel)).collect();
    let within = targets.iter().filter_map(|&target| Some(Target { voxel: filled.locate(target.voxel)?, ..target }));
    hollows.push(Hollow { label, targets: within.collect(), filled });
    if nodes.is_empty() { Ok(Vec::new()) } else { bench.trace(setting, label, &[(id, &nodes)], &apart) }
}

/// Each label's targets, by its id.
fn targets_by_id(request: &Request, cutout: &Cutout, border: &[[usize; 3]]) -> HashMap<u32, Vec<Target>> {
    let mut targets = HashMap::<_, Vec<_>>::default();
    for (voxels, reason) in
        [(border, Reason::Border), (request.targets_before, Reason::Before), (request.targets_after, Reason::After)]
    {
        for &voxel in voxels {
            let reason = if reason == Reason::Border && request.is_on_seam(voxel) { Reason::Seam } else { reason };
            if let Some(id) = id_at(cutout, voxel) {
                targets.entry(id).or_default().push(Target { voxel, reason });
            }
        }
    }
    targets
}
