//! One forge task.

use std::sync::{Arc, atomic::AtomicUsize};
use std::time::Instant;

use fragment::Fragment;
use machine::Machine;
use morphology::sections::Sections;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use skeleton::Piece;
use store::Counts;
use teasar::{Params, Skeletonizer};
use volume::Volume;

use crate::{Settings, sections::Sectioning};

/// Why a cutout gave no fragment.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The segmentation cannot be read.
    #[error(transparent)]
    Volume(#[from] volume::Error),
    /// The skeletonizer refused.
    #[error(transparent)]
    Teasar(#[from] teasar::Error),
}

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
}

/// A forge task's result, not yet stored.
#[derive(Debug)]
pub struct Forged {
    /// The fragment file.
    pub fragment: Vec<u8>,
    /// The requests for its chunks.
    pub requests: Counts,
    /// The seconds that it took to download, to decode and to skeletonize.
    pub seconds: [f64; 3],
}

/// A cutout's pieces: done, or waiting for their cross-sections.
enum Traced {
    Packed(Fragment),
    Unmeasured(Box<Sectioning>, Vec<Piece>),
}

/// Runs forge tasks on one machine.
pub struct Forge {
    /// That machine.
    pub machine: Machine,
    /// Each keeps its buffers from task to task.
    idle_skeletonizers: Arc<Mutex<Vec<Skeletonizer>>>,
}

impl Forge {
    /// Computes on this machine.
    pub fn new(machine: Machine) -> Self {
        Self { machine, idle_skeletonizers: Arc::default() }
    }

    /// Frees the memory that is kept from task to task.
    pub async fn free_buffers(&self) {
        let idle = std::mem::take(&mut *self.idle_skeletonizers.lock());
        self.machine.threads.compute(|_| drop(idle)).await;
    }

    /// Downloads and skeletonizes one cutout. Dropping the future cancels it.
    pub async fn run(
        &self,
        settings: &Arc<Settings>,
        volume: &Volume,
        task: u32,
        fill_missing: bool,
    ) -> Result<Forged, Error> {
        let (geometry, bytes) = (settings.geometry, settings.task_memory());
        let task_box = geometry.task_box(task);
        let own = geometry.global(task_box.own_voxels());

        let started = Instant::now();
        let fetched = volume.fetch(geometry.global(task_box.voxels)).await?;
        let (mut requests, download) = (fetched.counts(), started.elapsed().as_secs_f64());
        let (present_chunks, absent_chunks) = (fetched.present_chunks(), fetched.absent_chunks(own));

        let (settings, idle) = (settings.clone(), self.idle_skeletonizers.clone());
        let compute = self.machine.compute(bytes, move |is_cancelled| {
            let started = Instant::now();
            let cutout =
                settings.decode(fetched, volume::DecodeOptions { fill_missing, labels: settings.labels.as_deref() })?;
            let (has_labels, decode) = (cutout.is_some(), started.elapsed().as_secs_f64());

            let (started, extras) = (Instant::now(), settings.extras);
            let targets: Vec<_> =
                settings.targets.iter().flat_map(|all| all.within(task_box.own_voxels(), &geometry)).collect();
            let stray_targets =
                targets.iter().filter(|&&at| cutout.as_ref().is_none_or(|it| it.id_at(at) == 0)).count() as u64;
            let (mut pieces, noisy_objects) = (Vec::new(), AtomicUsize::new(0));
            if let Some(cutout) = &cutout {
                let dust_threshold = if extras.dust_global { 0 } else { settings.teasar.dust_threshold };
                let params = Params { dust_threshold, ..settings.teasar.clone() };
                let idle = || idle.lock();
                let mut skeletonizer = idle().pop().unwrap_or_default();
                pieces = skeletonizer.skeletonize(&teasar::Request {
                    seams: task_box.seams,
                    origin: geometry.forged.offset_of(task_box.voxels.inclusive_min),
                    targets_after: &targets,
                    noisy_objects: Some(&noisy_objects),
                    is_cancelled,
                    ..teasar::Request::new(cutout, geometry.resolution, &params)
                })?;
                idle().push(skeletonizer);
            }
            let traced = match cutout.filter(|_| extras.cross_section > 0) {
                Some(cutout) => {
                    let skeletons: Vec<_> = pieces.iter().map(|piece| (piece.label, &piece.skeleton)).collect();
                    let first = task_box.voxels.inclusive_min;
                    let seams: Vec<_> = task_box.faces(true).map(|(axis, at)| (axis, at - first[axis])).collect();
                    let survey = Sections::new(geometry.resolution, &skeletons, extras.cross_section, &seams);
                    Traced::Unmeasured(
                        Box::new(Sectioning { survey, cutout, origin: own.inclusive_min, settings }),
                        pieces,
                    )
                }
                None => Traced::Packed(Fragment::new(task, &task_box, &pieces)),
            };
            let noisy_objects = noisy_objects.into_inner() as u64;
            let notes = Notes { present_chunks, absent_chunks, has_labels, stray_targets, noisy_objects };
            Ok::<_, Error>((traced, notes, [download, decode, started.elapsed().as_secs_f64()]))
        });
        let (traced, notes, mut seconds) = compute.await?;
        let fragment = match traced {
            Traced::Packed(fragment) => fragment,
            Traced::Unmeasured(sectioning, mut pieces) => {
                let (sections, took) = sectioning.run(&self.machine, volume, &mut requests).await?;
                seconds[2] += took;
                for (piece, sections) in pieces.iter_mut().zip(sections) {
                    piece.marks.areas = sections.iter().map(|section| section.area).collect();
                }
                self.machine.compute(bytes, move |_| Fragment::new(task, &task_box, &pieces)).await
            }
        };
        let fragment = fragment.with_notes(&serde_json::to_vec(&notes).expect("notes are plain data"));
        Ok(Forged { fragment, requests, seconds })
    }
}
