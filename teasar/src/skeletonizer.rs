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
    Error, Request, border,
    depth::{Depth, Source},
    nodes,
    objects::{Bench, Outcome, Setting},
    params, selection,
    shore::Shores,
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
        let setting = Setting { level: self.level, request, cutout, size };
        let mut pieces = Vec::new();
        let mut shores = Shores::new(request);
        for outcome in self.trace_labels(setting, &mut shores)? {
            pieces.push(match outcome {
                Outcome::Traced(piece) => piece,
                Outcome::Hollow(hollow) => self.benches[0].trace_hollow(setting, &mut self.depth, hollow)?,
            });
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
        let setting = Setting { level: self.level, request, cutout, size };
        Bench::default().connect(setting, self.depth.view(), &nodes::shares(&batches), [start, end])?.ok_or_else(apart)
    }

    fn trace_labels(&mut self, setting: Setting, shores: &mut Shores) -> Result<Vec<Outcome>, Error> {
        let Setting { level, request, cutout, size } = setting;
        let (border_targets, batches) = rayon::join(
            || if request.fix_borders { border::targets(level, cutout, size, shores) } else { Ok(Vec::new()) },
            || self.depth.measure(level, &Source { cutout, size }, || request.check_cancelled()),
        );
        let (targets, batches) = (targets_by_id(setting, &border_targets?), batches?);
        let shares = nodes::shares(&batches);
        // The largest go first, so that no thread is left with one at the end.
        let mut labels: Vec<_> = shares.chunk_by(|a, b| a.0 == b.0).collect();
        labels.sort_by_cached_key(|shares| Reverse(shares.iter().map(|share| share.1.len()).sum::<usize>()));

        let (depths, next) = (self.depth.view(), AtomicUsize::new(0));
        self.benches.resize_with(rayon::current_num_threads(), Bench::default);
        let outcomes = self.benches.par_iter_mut().map(|bench| {
            let mut outcomes = Vec::new();
            while let Some(shares) = labels.get(next.fetch_add(1, Ordering::Relaxed)) {
                request.check_cancelled()?;
                let targets = targets.get(&shares[0].0).map_or(&[][..], Vec::as_slice);
                outcomes.extend(bench.trace_label(setting, depths, shares, targets)?);
            }
            Ok(outcomes)
        });
        Ok(outcomes.collect::<Result<Vec<_>, Error>>()?.into_iter().flatten().collect())
    }
}

/// Each label's targets, by its id.
fn targets_by_id(Setting { request, cutout, .. }: Setting, border: &[[usize; 3]]) -> HashMap<u32, Vec<Target>> {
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

/// The id of a voxel's label, unless it is background or outside.
fn id_at(cutout: &Cutout, voxel: [usize; 3]) -> Option<u32> {
    (0..3).all(|axis| voxel[axis] < cutout.shape()[axis]).then(|| cutout.id_at(voxel)).filter(|&id| id != 0)
}
