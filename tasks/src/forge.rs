//! One forge task: a cutout in, a fragment out.

use std::{
    array::from_fn,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Instant,
};

use merge::fragment::Fragment;
use morphology::sections::Survey;
use serde::{Deserialize, Serialize};
use skeleton::Piece;
use store::Counts;
use teasar::Params;
use volume::{Region, Volume};

use crate::{Machine, Result, Seconds, Spec, machine::forge_bytes, sections::Sectioning};

/// What a forge task writes into its fragment for the report. No skeleton depends on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// The chunks of its cutout that exist.
    pub present_chunks: u64,
    /// The absent chunks that start in its own voxels.
    pub absent_chunks: u64,
    /// Whether any voxel had a label that was asked for.
    pub has_labels: bool,
    /// The points of `--targets` in its own voxels that lie in no such label.
    pub stray_targets: u64,
    /// The objects that are noise, and so were traced coarsely or left out.
    pub noisy_objects: u64,
    /// Its times, less the upload.
    pub seconds: Seconds,
}

/// A forge task's result, not yet stored.
#[derive(Debug)]
pub struct Forged {
    /// The fragment file.
    pub fragment: Vec<u8>,
    /// The notes in it.
    pub notes: Notes,
    /// The requests for its chunks.
    pub requests: Counts,
}

/// A cutout's pieces: done, or waiting for their cross-sections.
enum Traced {
    Packed(Fragment),
    Unmeasured(Box<Sectioning>, Vec<Piece>),
}

/// Stops the skeletonizer when the future that waits for it is dropped.
struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Downloads and skeletonizes one cutout. It writes nothing, and dropping the future cancels it.
pub async fn forge(machine: &Machine, spec: &Spec, volume: &Volume, task: u32, fill_missing: bool) -> Result<Forged> {
    let cut = spec.grid().cut(task);
    let region = spec.region(&cut);
    let own = Region::new(region.min, from_fn(|axis| cut.size[axis] as usize - usize::from(cut.seams[axis][1])));

    let started = Instant::now();
    let fetched = volume.fetch(region).await?;
    let mut requests = fetched.counts();
    let mut notes = Notes {
        present_chunks: fetched.present_chunks(),
        absent_chunks: fetched.absent_chunks(own),
        seconds: Seconds { download: started.elapsed().as_secs_f64(), ..Seconds::default() },
        ..Notes::default()
    };

    let cancel = CancelOnDrop(Arc::default());
    let (cancelled, spec, bytes) = (cancel.0.clone(), Arc::new(spec.clone()), forge_bytes(cut.size));
    let compute = machine.compute(bytes, move |skeletonizer| {
        let started = Instant::now();
        let cutout = spec.decode(fetched, volume::Options { fill_missing, labels: spec.labels.as_deref() })?;
        (notes.has_labels, notes.seconds.decode) = (cutout.is_some(), started.elapsed().as_secs_f64());

        let started = Instant::now();
        let targets = spec.targets.as_ref().map(|targets| targets.within(&cut, &spec.geometry)).unwrap_or_default();
        let is_stray = |voxel: &&[usize; 3]| cutout.as_ref().is_none_or(|cutout| cutout.id_at(**voxel) == 0);
        notes.stray_targets = targets.iter().filter(is_stray).count() as u64;
        let mut pieces = Vec::new();
        if let Some(cutout) = &cutout {
            let dust_threshold = if spec.extras.dust_global { 0 } else { spec.teasar.dust_threshold };
            let params = Params { dust_threshold, ..spec.teasar.clone() };
            let alone = teasar::Request::new(cutout, spec.geometry.resolution, &params);
            let noisy_objects = AtomicUsize::new(0);
            pieces = skeletonizer.skeletonize(&teasar::Request {
                seams: cut.seams,
                origin: from_fn(|axis| (cut.origin[axis] - spec.geometry.inclusive_min[axis]) as usize),
                targets_after: &targets,
                noisy_objects: Some(&noisy_objects),
                cancel: Some(&cancelled),
                ..alone
            })?;
            notes.noisy_objects = noisy_objects.into_inner() as u64;
        }
        let traced = match cutout.filter(|_| spec.extras.cross_section > 0) {
            Some(cutout) => {
                let skeletons: Vec<_> = pieces.iter().map(|piece| (piece.label, &piece.skeleton)).collect();
                let faces = (0..3).flat_map(|axis| [(axis, 0), (axis, cut.size[axis] as i32 - 1)]);
                let seams: Vec<_> = faces.filter(|&(axis, at)| cut.seams[axis][usize::from(at > 0)]).collect();
                let survey = Survey::new(spec.geometry.resolution, &skeletons, spec.extras.cross_section, &seams);
                Traced::Unmeasured(
                    Box::new(Sectioning { survey, cutout, origin: own.min, spec, cancel: cancelled }),
                    pieces,
                )
            }
            None => Traced::Packed(Fragment::new(&cut, &pieces)),
        };
        notes.seconds.skeletonize = started.elapsed().as_secs_f64();
        Ok((traced, notes))
    });
    let (traced, mut notes) = compute.await?;
    let fragment = match traced {
        Traced::Packed(fragment) => fragment,
        Traced::Unmeasured(sectioning, mut pieces) => {
            let (sections, seconds) = sectioning.run(machine, bytes, volume, &mut requests).await?;
            notes.seconds.skeletonize += seconds;
            for (piece, sections) in pieces.iter_mut().zip(sections) {
                piece.marks.areas = sections.iter().map(|section| section.area).collect();
            }
            machine.compute(bytes, move |_| Ok(Fragment::new(&cut, &pieces))).await?
        }
    };
    let fragment = fragment.with_notes(&serde_json::to_vec(&notes).expect("notes are plain data"));
    Ok(Forged { fragment, notes, requests })
}
