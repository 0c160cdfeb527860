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
    noise,
    objects::{Bench, Setting},
    params,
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
        let cutout = &*noise::sweep(request);
        if cutout.is_background() {
            return Ok(Vec::new());
        }
        let mut shores = Shores::new(request);
        let (mut pieces, hollows) = self.trace_labels(request, cutout, size, &mut shores)?;
        for hollow in hollows {
            pieces.extend(hollow.trace(self.level, request, size, &mut self.depth, &mut self.benches[0])?);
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
        let cutout = &mut request.cutout.clone();
        cutout.keep_only(&[cutout.label(id)]);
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
        let (targets, batches) = (targets_by_id(request, cutout, border_targets?), batches?);
        let shares = nodes::shares(&batches);
        let count_nodes = |shares: &[Share]| shares.iter().map(|share| share.1.len()).sum::<usize>();
        // The largest go first, so that no thread is left with one at the end.
        let mut labels: Vec<_> = shares.chunk_by(|a, b| a.0 == b.0).collect();
        labels.sort_by_cached_key(|shares| Reverse(count_nodes(shares)));

        let setting = Setting { level, request, size, depths: self.depth.view(), origin: [0; 3] };
        let (next, nodes_done, all_nodes) = (AtomicUsize::new(0), AtomicUsize::new(0), count_nodes(&shares));
        let threads = rayon::current_num_threads();
        self.benches.resize_with(threads, Bench::default);
        let traced = self.benches.par_iter_mut().map(|bench| {
            let (mut pieces, mut hollows) = (Vec::new(), Vec::new());
            while let Some(shares) = labels.get(next.fetch_add(1, Ordering::Relaxed)) {
                let targets = targets.get(&shares[0].0).map_or(&[][..], Vec::as_slice);
                pieces.extend(trace_label(bench, setting, cutout, shares, targets, &mut hollows)?);
                // One thread saves the memory by waiting until it may overwrite the depths. Several would stand idle.
                if let Some(hollow) = hollows.pop_if(|_| threads > 1) {
                    pieces.extend(hollow.trace(level, request, size, &mut Depth::default(), bench)?);
                }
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

/// A label's deep objects with voids, whose depth must be measured again.
struct Hollow {
    label: Label,
    filled: Filled,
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
        bench: &mut Bench,
    ) -> Result<Vec<Piece>, Error> {
        let batches =
            depth.measure(level, &Source { cutout: &self.filled.cutout, size }, || request.check_cancelled())?;
        let setting = Setting { level, request, size, depths: depth.view(), origin: self.filled.origin };
        bench.trace(setting, self.label, &nodes::shares(&batches), &self.targets)
    }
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

/// Each label's targets, by its id: those on the `border`, and then the request's.
fn targets_by_id(request: &Request, cutout: &Cutout, border: Vec<Target>) -> HashMap<u32, Vec<Target>> {
    let mut all = border;
    all.iter_mut().filter(|target| request.is_on_seam(target.voxel)).for_each(|target| target.reason = Reason::Seam);
    for (voxels, reason) in [(request.targets_before, Reason::Before), (request.targets_after, Reason::After)] {
        all.extend(voxels.iter().map(|&voxel| Target { voxel, reason, width: 0.0 }));
    }
    let mut targets = HashMap::<_, Vec<_>>::default();
    for target in all {
        if let Some(id) = id_at(cutout, target.voxel) {
            targets.entry(id).or_default().push(target);
        }
    }
    targets
}
