//! One forge task.

use std::sync::{Arc, atomic::AtomicUsize};
use std::time::Instant;

use cutout::{GlobalVoxel, VolumeBox};
use fragment::container::Section;
use machine::Machine;
use morphology::sections::Sections;
use parking_lot::Mutex;
use skeleton::Piece;
use store::Counts;
use teasar::{Params, Skeletonizer};
use volume::Scope;

use crate::{Download, Earlier, Input, Notes, Settings, Waivers, packing::Packing, sections::Sectioning};

/// Why a cutout gave no fragment.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The segmentation cannot be read.
    #[error(transparent)]
    Volume(#[from] volume::Error),
    /// Its ids cannot be mapped.
    #[error(transparent)]
    Mapping(#[from] mapping::Error),
    /// The skeletonizer refused.
    #[error(transparent)]
    Teasar(#[from] teasar::Error),
    /// The labels around this voxel are random.
    #[error(
        "the labels around voxel {},{},{} are noise, as in an image or a damaged chunk; check that the volume is a \
         segmentation there, or pass --allow-noise to trace it coarsely",
        .0[0], .0[1], .0[2]
    )]
    Noise(GlobalVoxel),
}

/// A forge task's result, not yet stored.
#[derive(Debug, Default)]
pub struct Forged {
    /// The fragment file.
    pub fragment: Vec<u8>,
    /// The requests for its chunks.
    pub requests: Counts,
    /// How many of its cutout's chunks exist.
    pub present_chunks: u64,
    /// The bytes that it held while it waited for a core.
    pub waiting_bytes: u64,
    /// The seconds that it took to download, to decode and to skeletonize.
    pub seconds: [f64; 3],
}

/// A cutout's pieces: done, or waiting for their cross-sections.
enum Traced {
    Packed(Vec<u8>),
    Unmeasured(Box<(Sectioning, Vec<Piece>, Packing, Notes)>),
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

    /// Downloads and skeletonizes one cutout, which in an update has an `earlier` fragment. Dropping the future cancels it.
    pub async fn run(
        &self,
        settings: &Arc<Settings>,
        input: &Input,
        task: u32,
        waivers: Waivers,
        earlier: Option<&Earlier>,
    ) -> Result<Forged, Error> {
        let (geometry, bytes) = (settings.geometry, settings.task_memory());
        let task_box = geometry.task_box(task);
        let (own, voxels) = (task_box.own_voxels(), task_box.voxels);
        let near: Vec<_> = settings.targets.iter().flat_map(|all| all.near(own, &geometry)).collect();
        // A point near a seam may lie nearest to its label on either side, so both tasks read all around it.
        let beyond =
            near.iter().map(|it| it.around).filter(|&around| !voxels.encloses(around)).reduce(VolumeBox::union);

        let started = Instant::now();
        let read = |voxels| input.download(&self.machine, settings, geometry.global(voxels));
        let (fetched, mut fetched_beyond) = (read(voxels).await?, None);
        let (mut requests, waiting_bytes, decode_early) = (fetched.counts, fetched.bytes, fetched.seconds);
        let present_chunks = fetched.present_chunks;
        if let Some(beyond) = beyond {
            requests += fetched_beyond.insert(read(beyond).await?).counts;
        }
        let download = started.elapsed().as_secs_f64() - decode_early;

        let has_known_id = fetched.ids.as_ref().is_some_and(|ids| ids.has_known());
        let ids = fetched.ids.clone().filter(|_| settings.only_chunks.is_none());
        let packing =
            Packing { task, task_box, ids, earlier: earlier.map(|it| (it.records.clone(), it.is_merged_again)) };
        let (settings, idle, info) = (settings.clone(), self.idle_skeletonizers.clone(), input.volume.info().clone());
        let compute = self.machine.compute(bytes, move |is_cancelled| {
            let (started, absent, own_globally) = (Instant::now(), fetched.absent.clone(), geometry.global(own));
            let input_version = fetched.version;
            let stored = fetched.labels_between(task_box.seams)?;
            let is_traced = |label| settings.is_traced(label);
            let contacts: Vec<_> = stored.iter().flat_map(|it| absent.contacts(it, own_globally, is_traced)).collect();
            if !waivers.fill_missing && !waivers.masked_edges {
                volume::find_cut(&contacts, &info, Scope::Task).map_or(Ok(()), Err)?;
            }
            let beyond = beyond.zip(fetched_beyond.map(Download::labels).transpose()?.flatten());
            let placed = near.iter().filter_map(|target| {
                let (voxels, labels) = match voxels.encloses(target.around) {
                    true => (voxels, stored.as_ref()?),
                    false => beyond.as_ref().map(|(voxels, labels)| (*voxels, labels))?,
                };
                target.on_its_label(labels, voxels, geometry.resolution).filter(|&voxel| own.contains(voxel))
            });
            let mut targets: Vec<_> = placed.map(|voxel| voxels.offset_of(voxel)).collect();
            drop(beyond);
            let cutout = stored.and_then(|stored| settings.prepare(stored));
            targets.retain(|&at| cutout.as_ref().is_some_and(|it| it.id_at(at) != 0));
            let (has_labels, decode) = (cutout.is_some(), decode_early + started.elapsed().as_secs_f64());

            let (started, extras) = (Instant::now(), settings.extras);
            let (mut pieces, noisy_objects) = (Vec::new(), AtomicUsize::new(0));
            if let Some(cutout) = &cutout {
                let dust_threshold = if extras.dust_global { 0 } else { settings.teasar.dust_threshold };
                let params = Params { dust_threshold, ..settings.teasar.clone() };
                let idle = || idle.lock();
                let mut skeletonizer = idle().pop().unwrap_or_default();
                let traced = skeletonizer.skeletonize(&teasar::Request {
                    seams: task_box.seams,
                    origin: geometry.forged.offset_of(task_box.voxels.inclusive_min),
                    targets_after: &targets,
                    noisy_objects: waivers.allow_noise.then_some(&noisy_objects),
                    lists_dust: true,
                    is_cancelled,
                    ..teasar::Request::new(cutout, geometry.resolution, &params)
                });
                idle().push(skeletonizer);
                pieces = traced.map_err(|error| match error {
                    teasar::Error::Noise(at) => {
                        Error::Noise(std::array::from_fn(|a| own_globally.inclusive_min[a] + at[a] as i64))
                    }
                    error => error.into(),
                })?;
            }
            let notes = Notes {
                input_version,
                contacts,
                present_chunks,
                absent_chunks: absent.count_in(own_globally),
                has_labels,
                placed_targets: Some(targets.len() as u64),
                noisy_objects: noisy_objects.into_inner() as u64,
                has_known_id,
                ..Notes::default()
            };
            let traced = match cutout.filter(|_| extras.cross_section > 0) {
                Some(cutout) => {
                    let skeletons: Vec<_> = pieces.iter().map(|piece| (piece.label, &piece.skeleton)).collect();
                    let first = task_box.voxels.inclusive_min;
                    let seams: Vec<_> = task_box.faces(true).map(|(axis, at)| (axis, at - first[axis])).collect();
                    let survey = Sections::new(geometry.resolution, &skeletons, extras.cross_section, &seams);
                    let sectioning = Sectioning { survey, cutout, origin: own_globally.inclusive_min, settings };
                    Traced::Unmeasured(Box::new((sectioning, pieces, packing, notes)))
                }
                None => Traced::Packed(packing.pack(Section::of_pieces(&pieces, &task_box), notes)),
            };
            Ok::<_, Error>((traced, [download, decode, started.elapsed().as_secs_f64()]))
        });
        let (traced, mut seconds) = compute.await?;
        let fragment = match traced {
            Traced::Packed(fragment) => fragment,
            Traced::Unmeasured(unmeasured) => {
                let (sectioning, mut pieces, packing, notes) = *unmeasured;
                let (sections, took) = sectioning.run(&self.machine, input, &mut requests).await?;
                seconds[2] += took;
                for (piece, sections) in pieces.iter_mut().zip(sections) {
                    piece.marks.areas = sections.iter().map(|section| section.area).collect();
                }
                self.machine.compute(bytes, move |_| packing.pack(Section::of_pieces(&pieces, &task_box), notes)).await
            }
        };
        Ok(Forged { fragment, requests, present_chunks, waiting_bytes, seconds })
    }
}
