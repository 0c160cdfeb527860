//! Everything that decides a job's result.

use std::sync::Arc;

use fragment::Blocks;
use mapping::graphene::{GraphUrl, Timestamp};
use mapping::{Rule, Unmapped};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use store::Location;
use volume::{Format, Source};

use crate::{Error, Result, Update};

/// The most vertices over which the normal of a cross-section is averaged.
const LONGEST_WINDOW: u32 = 1000;

/// What a job does. Equal specs give equal bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    /// The segmentation.
    pub source: Source,
    /// The merge's settings.
    pub merge: merge::Settings,
    /// Points in cell bodies, at which their labels are rooted.
    #[serde(default)]
    pub somas: Option<forge::Targets>,
    /// Whether the fragments outlive the job.
    pub keep_fragments: bool,
    /// Another job's kept fragments, to merge in place of forging.
    pub borrowed_fragments: Option<Location>,
    /// The round of that job whose catalog lists them, unless they are of version 1.
    #[serde(default)]
    pub borrowed_catalog: Option<u32>,
    /// Set once the job has been updated.
    #[serde(default)]
    pub update: Option<Update>,
    /// How many cutouts one forge task has along each axis. No byte of the result depends on it.
    #[serde(default = "single")]
    pub block: [u32; 3],
    /// The forge's settings.
    #[serde(flatten)]
    pub forge: Arc<forge::Settings>,
}

pub(crate) fn check_block(blocks: Blocks) -> Result {
    let problem = || Error::Flag("block", format!("must have from 1 to {} cutouts in all", Blocks::MOST_CUTOUTS));
    (1..=Blocks::MOST_CUTOUTS).contains(&blocks.cutouts()).then_some(()).ok_or_else(problem)
}

fn single() -> [u32; 3] {
    [1; 3]
}

impl Spec {
    /// Its forge tasks.
    pub fn blocks(&self) -> Blocks {
        Blocks { geometry: self.forge.geometry, shape: self.block }
    }

    /// Where the skeletons go unless the user says: in a precomputed volume, and beside any other.
    pub fn usual_out(&self) -> Location {
        let volume = &self.source.location;
        match self.source.format {
            Some(Format::Precomputed) => volume.join(&format!("skeletons_mip_{}", self.forge.geometry.mip)),
            _ => {
                let within = self.source.dataset.iter().map(|path| format!(".{}", path.replace('/', ".")));
                volume.join(&format!("../{}{}.skeletons", volume.name(), within.collect::<String>()))
            }
        }
    }

    /// Whether the job covers every voxel.
    pub fn is_whole_volume(&self) -> bool {
        self.forge.geometry.forged == self.forge.geometry.whole_volume()
    }

    /// The Graphene table that it reads, and at what moment.
    pub fn graph(&self) -> Option<(&GraphUrl, Timestamp)> {
        match &self.forge.mapping.as_ref()?.source {
            mapping::Source::Graphene { graph, timestamp, .. } => Some((graph, *timestamp)),
            mapping::Source::Table { .. } => None,
        }
    }

    /// The voxel of each of its points in cell bodies, with the label that it names or 0.
    pub(crate) fn soma_points(&self) -> impl Iterator<Item = (cutout::VolumeVoxel, u64)> {
        self.somas.iter().flat_map(|somas| somas.iter(&self.forge.geometry))
    }

    /// The same, with these points in cell bodies if there are any.
    pub(crate) fn with_somas(self, somas: Option<&forge::Points>) -> Result<Self> {
        let somas = somas.map(|points| forge::Targets::new(points, &self.forge.geometry)).transpose();
        Ok(Self { somas: somas.map_err(|problem| Error::Flag("somas", problem))?.or(self.somas), ..self })
    }

    /// The fragments that the job's own forge writes, before any update.
    pub(crate) fn first_names(&self) -> Vec<fragment::Name> {
        self.forge.tasks().into_iter().map(fragment::Name::first).collect()
    }

    /// The same, without these labels too, and with `unmapped` unless it has its own.
    pub(crate) fn adding(&self, excluded: &[u64], unmapped: Option<Unmapped>) -> Self {
        let all: std::collections::BTreeSet<_> = self.forge.exclude_labels.iter().chain(excluded).copied().collect();
        let mapping = self.forge.mapping.clone().map(|rule| Rule { unmapped: rule.unmapped.or(unmapped), ..rule });
        let forge = forge::Settings { exclude_labels: all.into_iter().collect(), mapping, ..(*self.forge).clone() };
        Self { forge: forge.into(), ..self.clone() }
    }

    /// Refuses values that have no meaning, naming the first by its flag.
    pub fn validate(&self) -> Result {
        let forge::Settings { geometry, teasar, extras, .. } = &*self.forge;
        teasar.validate()?;
        self.merge.validate()?;
        if let window = extras.cross_section
            && window > LONGEST_WINDOW
        {
            return Err(Error::Flag("cross-section", format!("is {window}, but must be at most {LONGEST_WINDOW}")));
        }
        geometry.check_shape().map_err(|problem| Error::Flag("shape", problem))?;
        check_block(self.blocks())?;
        let largest = geometry.task_box(0).voxels.shape();
        cutout::check_shape(largest).map_err(|cause| Error::Flag("shape", format!("cannot be used: {cause}")))
    }

    /// A merger that has one folder for everything, and none on disk.
    pub(crate) fn merger(&self, out: &store::Store) -> merge::Merger {
        merge::Merger {
            fragments: out.clone(),
            files: [].into(),
            labels: out.clone(),
            update: None,
            soma_points: Arc::default(),
            work: out.clone(),
            out: out.clone(),
            scratch: Default::default(),
            geometry: self.forge.geometry,
            teasar: self.forge.teasar.clone(),
            dust_global: self.forge.extras.dust_global,
            has_areas: self.forge.extras.cross_section > 0,
            chosen: self.forge.labels.clone().unwrap_or_default(),
            excluded: self.forge.exclude_labels.clone(),
            settings: self.merge.clone(),
            threads: Default::default(),
        }
    }

    /// Names each value in which `asked` differs from this.
    pub(crate) fn differences(&self, asked: &Self) -> String {
        // Through text, since an f32 that is widened in memory prints with false digits.
        let [ours, asked] = [self, asked].map(|spec| {
            serde_json::to_string(spec).and_then(|text| serde_json::from_str::<Value>(&text)).unwrap_or_default()
        });
        let mut found = Vec::new();
        compare("", &ours, &asked, &mut found);
        found.join("; ")
    }
}

fn compare(name: &str, ours: &Value, asked: &Value, found: &mut Vec<String>) {
    match ours {
        _ if ours == asked => {}
        _ if name.ends_with("labels") || name == "targets" || name == "somas" || name == "only_chunks" => {
            found.push(format!("its {} differ", name.replace('_', "-")))
        }
        _ if name == "agglomeration" => found.push("its table differs, which `skelfleet update` can follow".into()),
        _ if name == "mapping" && ours.is_null() != asked.is_null() => {
            found.push("only one of them maps its ids".into())
        }
        Value::Object(fields) if asked.is_object() => {
            fields.iter().for_each(|(name, value)| compare(name, value, &asked[name], found));
        }
        _ => found.push(format!("its {} is {ours}, not {asked}", name.replace('_', "-"))),
    }
}
