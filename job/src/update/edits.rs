//! Finds the tasks that an update must look at, without reading a voxel or a fragment.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use forge::{Earlier, Input, Renaming};
use fragment::{Name, container::Fault};
use mapping::graphene::{Graph, Timestamp};
use mapping::{Mapping, Source};
use merge::LabelIndex;
use serde::{Deserialize, Serialize};
use tasks::read_json;

use super::{MOST_LABELS, Update, too_many};
use crate::catalog::Catalog;
use crate::objects::OpenRule;
use crate::{Error, Job, Result, Spec, locating};

/// In the folder of fragments.
pub(super) const EDITS: &str = "edits";

/// The largest radius of one, in nanometres.
const LARGEST_NUCLEUS: f64 = 10_000.0;

/// What has changed since a job's fragments were made. The job's own version covers its format.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Edits {
    /// The objects whose ids may now be mapped in another way, sorted.
    pub labels: Vec<u64>,
    /// The labels whose points in cell bodies have changed.
    pub rooted_anew: Vec<u64>,
    /// In order.
    pub tasks: Vec<Edit>,
}

/// One task that may have changed.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Edit {
    /// Its fragment so far.
    pub earlier: Name,
    /// Whether it must be traced again whatever its ids now map to.
    pub is_stale: bool,
    /// Whether all its labels are merged again, since the merge has other settings.
    pub is_merged_again: bool,
    /// Old and new labels of objects that are known to be otherwise the same here.
    renames: Vec<(u64, u64)>,
}

impl Edits {
    /// `stale` has the tasks whose chunks have changed.
    pub async fn find(
        job: &Job,
        catalog: &Catalog,
        [before, spec]: [&Spec; 2],
        later: Option<&OpenRule>,
        mut stale: BTreeSet<u32>,
    ) -> Result<Self> {
        let index = job.label_index().await?;
        let (mut labels, mut renames) = (Vec::new(), HashMap::new());
        if let Some((earlier, later)) =
            before.forge.mapping.as_ref().zip(later).filter(|(old, new)| old.source != new.rule.source)
        {
            match (&earlier.source, &*later.mapping) {
                (Source::Graphene { timestamp: past, .. }, Mapping::Graphene { graph, timestamp, .. }) => {
                    (labels, renames) = retired_roots(graph, [*past, *timestamp], &index, spec).await?;
                }
                (_, later) => {
                    if let (Mapping::Table(old), Mapping::Table(new)) =
                        (&*OpenRule::of_job(job, earlier.clone()).await?.mapping, later)
                    {
                        labels.extend(old.changes(new, MOST_LABELS).await?);
                    }
                }
            }
        }
        if labels.len() > MOST_LABELS {
            return Err(too_many());
        }
        let mut tasks: BTreeSet<_> = index.get(&labels).await?.into_iter().flat_map(|facts| facts.tasks).collect();
        // A cross-section or a target with a label also depends on the voxels beyond its task.
        if let margin @ 1.. = spec.forge.margin() {
            stale.extend(tasks.iter().flat_map(|&task| spec.forge.geometry.tasks_near(task, margin)));
        }
        let (rooted_anew, merged_again) = changes_to_the_merge(before, spec);
        tasks.extend(stale.iter().chain(&merged_again));
        let edit = |task: u32| {
            let renames = renames
                .remove(&task)
                .into_iter()
                .flatten()
                .filter_map(|(old, new): (u64, Option<u64>)| Some((old, new?)));
            Some(Edit {
                earlier: catalog.fragments.get(task as usize)?.0,
                is_stale: stale.contains(&task),
                is_merged_again: merged_again.contains(&task),
                renames: renames.collect(),
            })
        };
        Ok(Self { tasks: tasks.into_iter().filter_map(edit).collect(), labels, rooted_anew })
    }

    pub fn of_task(&self, task: u32) -> Option<&Edit> {
        self.tasks.binary_search_by_key(&task, |edit| edit.earlier.task).ok().map(|at| &self.tasks[at])
    }

    pub(super) fn key(update: Update) -> String {
        format!("{EDITS}/{}.json", update.id)
    }

    pub async fn write(&self, job: &Job, update: Update) -> Result {
        Ok(job
            .folder
            .kept_fragments
            .put(&Self::key(update), serde_json::to_vec(self).expect("it is plain data"))
            .await?)
    }

    pub async fn read(job: &Job, update: Update) -> Result<Self> {
        let (folder, key) = (&job.folder.kept_fragments, Self::key(update));
        read_json(folder, &key).await?.ok_or_else(|| Error::damaged(folder.location().join(&key), "it does not exist"))
    }

    /// Reads a task's fragment, and finds whether renaming its pieces is enough.
    pub async fn examine(
        &self,
        edit: &Edit,
        job: &Job,
        settings: &forge::Settings,
        input: &Input,
        threads: &machine::Threads,
    ) -> Result<(Earlier, Option<Renaming>)> {
        let (folder, name) = (&job.folder.kept_fragments, edit.earlier);
        let file = job.spec().blocks().file_of(name);
        let unusable = |fault| match fault {
            Fault::Store(error) => error.into(),
            Fault::Damaged(cause) => {
                merge::Error::Unusable { file: folder.location().join(&file.key()).to_string(), cause: cause.into() }
            }
            Fault::Version(version) => {
                merge::Error::Version { file: folder.location().join(&file.key()).to_string(), version }
            }
        };
        let bytes = file.read_first(folder).await.map_err(unusable)?;
        let mut earlier = threads.compute(move |_| Earlier::decode(&bytes, name.task)).await.map_err(unusable)?;
        earlier.is_merged_again = edit.is_merged_again;
        if edit.is_stale {
            return Ok((earlier, None));
        }
        let renaming = Renaming::find(settings, input, &earlier, &self.labels, &edit.renames).await?;
        Ok((earlier, renaming))
    }
}

/// The labels that a new or dropped point in a cell body names, and the tasks of which any label may now end otherwise.
fn changes_to_the_merge(before: &Spec, after: &Spec) -> (Vec<u64>, BTreeSet<u32>) {
    let (geometry, [old, new]) =
        (&after.forge.geometry, [before, after].map(|spec| BTreeSet::from_iter(spec.soma_points())));
    let (unnamed, named): (Vec<_>, Vec<_>) = old.symmetric_difference(&new).copied().partition(|point| point.1 == 0);
    // The label that claims a point may have no voxel nearer to it than its nucleus is wide.
    let margin = (LARGEST_NUCLEUS / geometry.resolution.into_iter().fold(f64::MAX, f64::min)).min(1e6) as i32;
    let near =
        unnamed.iter().flat_map(|point| geometry.tasks_with(cutout::VolumeBox::new(point.0, [1; 3]).grown(margin)));
    let tasks = if before.merge == after.merge { near.collect() } else { after.forge.tasks().into_iter().collect() };
    (named.iter().map(|point| point.1).collect(), tasks)
}

/// For each task, the retired roots in it. Each has its successor, if all of its part there went to that one unedited.
type Successors = HashMap<u32, BTreeMap<u64, Option<u64>>>;

/// The result's roots that edits have retired. Their ids of layer 2 spare most tasks a request to the server.
async fn retired_roots(
    graph: &Graph,
    [past, now]: [Timestamp; 2],
    index: &LabelIndex,
    spec: &Spec,
) -> Result<(Vec<u64>, Successors)> {
    let edits = graph.edits(past, now).await?;
    let old = Vec::from_iter(edits.old_roots.iter().copied().collect::<BTreeSet<_>>());
    let held = old.iter().zip(index.get(&old).await?).filter(|(_, facts)| !facts.tasks.is_empty());
    let (retired, mut successors): (Vec<_>, _) = (held.map(|(&root, _)| root).collect(), Successors::new());
    for roots in retired.chunks(100) {
        let leaves = graph.leaves(roots).await?;
        let mut later = graph.successors(&leaves.concat(), &edits, now).await?.into_iter();
        for (&root, leaves) in roots.iter().zip(leaves) {
            for (leaf, successor) in leaves.into_iter().zip(later.by_ref()) {
                for task in spec.forge.geometry.tasks_with(locating::voxels_of(graph, leaf, spec)) {
                    let known = successors.entry(task).or_default().entry(root).or_insert(successor);
                    known.take_if(|known| Some(*known) != successor);
                }
            }
        }
    }
    Ok((retired, successors))
}
