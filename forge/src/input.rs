//! Reads a box of a job's labels. Everything that looks at voxels comes through here, and so sees mapped ids.

use std::{sync::Arc, time::Instant};

use cutout::{Cutout, GlobalBox};
use foldhash::HashMap;
use machine::Machine;
use mapping::{Ids, Mapping};
use store::{Counts, SharedReads};
use volume::{AbsentChunks, Fetched, Volume};

use crate::{Error, Settings};

/// A job's open segmentation.
#[derive(Clone, Debug)]
pub struct Input {
    /// Its voxels.
    pub volume: Volume,
    /// What maps their ids to objects, if they are not objects already.
    pub mapping: Option<Arc<Mapping>>,
}

/// A box that needs no further request.
pub struct Download {
    /// The requests for its chunks.
    pub counts: Counts,
    /// See [`Fetched::version`].
    pub version: Option<u64>,
    /// How many of its chunks exist.
    pub present_chunks: u64,
    /// Those that do not.
    pub absent: AbsentChunks,
    /// Its stored ids, if they are mapped.
    pub(crate) ids: Option<Arc<Ids>>,
    /// The bytes that it holds, and the seconds of computing so far.
    pub(crate) bytes: u64,
    pub(crate) seconds: f64,
    voxels: Voxels,
}

enum Voxels {
    Encoded(Box<Fetched>),
    /// With the bits by which Graphene's ids differ within one chunk of the graph.
    Decoded(Option<Cutout>, u32),
}

impl Input {
    /// See [`Volume::sharing`].
    pub fn sharing(&self, reads: &Arc<SharedReads>) -> Self {
        Self { volume: self.volume.sharing(reads), mapping: self.mapping.clone() }
    }

    /// Downloads a box. If its ids are mapped, it is also decoded, to learn which ones to look up.
    pub async fn download(&self, machine: &Machine, settings: &Settings, region: GlobalBox) -> Result<Download, Error> {
        let fetched = self.volume.fetch_only(region, settings.boxes_read(region)).await?;
        let (Fetched { counts, version, .. }, absent) = (&fetched, fetched.absent_chunks());
        let (counts, version, present_chunks) = (*counts, *version, fetched.present_chunks());
        let (voxels, ids, bytes, seconds) = match &self.mapping {
            None => (Voxels::Encoded(fetched.into()), None, counts.bytes_read, 0.0),
            Some(mapping) => {
                let decode = machine.compute(region.count(), move |_| {
                    let (started, cutout) = (Instant::now(), fetched.decode()?);
                    let stored = cutout.as_ref().map(Cutout::labels).unwrap_or_default();
                    Ok::<_, Error>((cutout, stored, started.elapsed().as_secs_f64()))
                });
                let (cutout, stored, seconds) = decode.await?;
                let ids = mapping.map(&stored, settings.unmapped()).await?;
                let bytes = cutout.as_ref().map_or(0, Cutout::run_count) * size_of::<cutout::Run>();
                let bits = if let Mapping::Graphene { graph, .. } = &**mapping { graph.info.counter_bits() } else { 0 };
                (Voxels::Decoded(cutout, bits), Some(ids.into()), bytes as u64, seconds)
            }
        };
        Ok(Download { counts, version, present_chunks, absent, ids, bytes, seconds, voxels })
    }
}

impl Download {
    /// The labels, or `None` if all is background. It computes on the current rayon pool.
    pub fn labels(self) -> Result<Option<Cutout>, Error> {
        self.labels_between([[false; 2]; 3])
    }

    /// The same for a box whose faces are shared with other tasks.
    pub(crate) fn labels_between(self, seams: [[bool; 2]; 3]) -> Result<Option<Cutout>, Error> {
        let (mut cutout, counter_bits, ids) = match (self.voxels, self.ids) {
            (Voxels::Encoded(fetched), _) => return Ok(fetched.decode()?),
            (Voxels::Decoded(Some(cutout), bits), Some(ids)) => (cutout, bits, ids),
            _ => return Ok(None),
        };
        let groups = parts_in_one_chunk(&ids, counter_bits);
        let part_or_id = |id: &mapping::Id| if groups.contains_key(&id.part) { id.part } else { id.stored };
        if !groups.is_empty() {
            cutout.map_labels(|stored| ids.get(stored).map_or(0, part_or_id));
            cutout = morphology::part_autapses(&cutout, |part| groups.get(&part).copied().unwrap_or(0), seams);
        }
        let objects: HashMap<_, _> = ids.0.iter().map(|id| (part_or_id(id), id.object)).collect();
        cutout.map_labels(|label| objects[&label]);
        Ok(Some(cutout).filter(|cutout| !cutout.is_background()))
    }
}

/// The ids of layer 2 that share both their object and their chunk of the graph with another, each with a number for
/// those two. The graph does not join such parts there, so where they touch, the cell only touches itself.
fn parts_in_one_chunk(ids: &Ids, counter_bits: u32) -> HashMap<u64, u32> {
    let parts = ids.0.iter().filter(|id| id.part != 0).map(|id| ((id.object, id.part >> counter_bits), id.part));
    let parts = Vec::from_iter(parts.collect::<std::collections::BTreeSet<_>>());
    let groups = parts.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > 1).zip(1..);
    groups.flat_map(|(group, number)| group.iter().map(move |part| (part.1, number))).collect()
}
