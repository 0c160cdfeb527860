//! One forge task: a cutout in, a fragment out.

use std::{
    array::from_fn,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use merge::fragment::Fragment;
use serde::{Deserialize, Serialize};
use store::Counts;
use volume::{Region, Volume};

use crate::{Machine, Result, Seconds, Spec, machine::forge_bytes};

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
    let min = from_fn(|axis| spec.geometry.voxel_offset[axis] + i64::from(cut.origin[axis]));
    let own = Region::new(min, from_fn(|axis| cut.size[axis] as usize - usize::from(cut.seams[axis][1])));

    let started = Instant::now();
    let fetched = volume.fetch(Region::new(min, cut.size.map(|side| side as usize))).await?;
    let requests = fetched.counts();
    let mut notes = Notes {
        present_chunks: fetched.present_chunks(),
        absent_chunks: fetched.absent_chunks(own),
        has_labels: false,
        seconds: Seconds { download: started.elapsed().as_secs_f64(), ..Seconds::default() },
    };

    let cancel = CancelOnDrop(Arc::default());
    let (cancelled, labels, params) = (cancel.0.clone(), spec.labels.clone(), spec.teasar.clone());
    let resolution = spec.geometry.resolution;
    let compute = machine.compute(forge_bytes(cut.size), move |skeletonizer| {
        let started = Instant::now();
        let cutout = fetched.decode(volume::Options { fill_missing, labels: labels.as_deref() })?;
        (notes.has_labels, notes.seconds.decode) = (cutout.is_some(), started.elapsed().as_secs_f64());

        let started = Instant::now();
        let mut pieces = Vec::new();
        if let Some(cutout) = &cutout {
            let alone = teasar::Request::new(cutout, resolution, &params);
            pieces =
                skeletonizer.skeletonize(&teasar::Request { seams: cut.seams, cancel: Some(&cancelled), ..alone })?;
        }
        let fragment = Fragment::new(&cut, &pieces);
        notes.seconds.skeletonize = started.elapsed().as_secs_f64();
        let fragment = fragment.with_notes(&serde_json::to_vec(&notes).expect("notes are plain data"));
        Ok(Forged { fragment, notes, requests })
    });
    compute.await
}
