//! Finds the chunks in which a job's labels lie, so that it need not read the rest.

use cutout::VolumeBox;
use forge::{Chunks, Input};
use mapping::Mapping;
use mapping::graphene::Graph;
use merge::LabelIndex;
use store::Location;
use tasks::Outcome;
use volume::Format;

use crate::{Job, Result, Skeletons, Spec, input, report};

/// More labels than this lie nearly everywhere.
const MOST_LABELS: usize = 10_000;

/// The voxels that may belong to an id of Graphene's layer 2.
pub(crate) fn voxels_of(graph: &Graph, id: u64, spec: &Spec) -> VolumeBox {
    let geometry = &spec.forge.geometry;
    graph.info.voxels_of(id, geometry.mip as usize).map_or(geometry.forged, |sides| VolumeBox {
        inclusive_min: sides.clone().map(|side| side.start),
        exclusive_max: sides.map(|side| side.end),
    })
}

/// `None` if the job has all labels, or nothing tells where they lie.
pub(crate) async fn chunks_of_labels(spec: &Spec, input: &Input) -> Result<Option<Chunks>> {
    let (Some(labels), info, geometry) = (&spec.forge.labels, input.volume.info(), &spec.forge.geometry) else {
        return Ok(None);
    };
    let is_chunked = info.format != Format::File && info.downsampled.is_none();
    let around = |voxels: Vec<VolumeBox>| {
        let shape = if is_chunked { info.chunk_shape.map(|side| side as u32) } else { geometry.shape };
        // A repair must see the other labels too.
        Chunks::around(voxels, shape, !is_chunked || spec.forge.extras.has_repairs(), geometry)
    };
    match input.mapping.as_deref() {
        Some(Mapping::Graphene { graph, timestamp, .. }) => {
            graph.check_roots(labels, *timestamp).await?;
            if labels.len() > MOST_LABELS {
                return Ok(None);
            }
            Ok(around(graph.leaves(labels).await?.iter().flatten().map(|&id| voxels_of(graph, id, spec)).collect()))
        }
        _ if labels.len() > MOST_LABELS => Ok(None),
        _ => {
            let linked = Skeletons::open(&spec.source.location.to_string()).await.map(|it| it.location().clone());
            for out in [Some(spec.usual_out()), linked.ok()].into_iter().flatten() {
                // A result that cannot be read tells nothing, and the job then reads everything.
                if let Ok(Some((voxels, known_from))) = from_result(&out, spec, labels).await {
                    return Ok(around(voxels).map(|chunks| chunks.known_from(known_from)));
                }
            }
            Ok(None)
        }
    }
}

/// The tasks that hold these labels in an earlier result, if that saw every voxel of them and is still current.
async fn from_result(
    out: &Location,
    spec: &Spec,
    labels: &[u64],
) -> Result<Option<(Vec<VolumeBox>, (fragment::Geometry, String))>> {
    let job = Job::open(out).await?;
    let (earlier, geometry) = (&job.spec().forge, job.spec().forge.geometry);
    let has_seen_all = (&job.spec().source, &earlier.mapping) == (&spec.source, &spec.forge.mapping)
        && fragment::Geometry { forged: geometry.forged, shape: geometry.shape, ..spec.forge.geometry } == geometry
        && geometry.forged.encloses(spec.forge.geometry.forged)
        && earlier.only_chunks.is_none()
        && !earlier.extras.has_repairs()
        && labels.iter().all(|&label| earlier.is_traced(label));
    let is_done = job.folder.state().await?.outcome() == Some(Outcome::Done);
    let report = report::read(&job).await?.filter(|report| has_seen_all && is_done && report.noisy_objects == 0);
    let (Some(version), Some(index)) =
        (report.and_then(|it| it.input_version), LabelIndex::open(&job.folder.labels).await?)
    else {
        return Ok(None);
    };
    if input::current_version(&job).await?.as_ref() != Some(&version) {
        return Ok(None);
    }
    let tasks = index.get(labels).await?.into_iter().flat_map(|facts| facts.tasks);
    Ok(Some((tasks.map(|task| geometry.task_box(task).own_voxels()).collect(), (geometry, version))))
}
