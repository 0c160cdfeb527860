//! Everything that decides a job's result.

use merge::{Geometry, Settings, fragment::Cut};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use store::Location;
use teasar::Params;
use volume::{Region, Source};

use crate::{Error, Extras, Grid, Result, Targets};

/// What a job does. Equal specs give equal bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    /// The segmentation.
    pub source: Source,
    /// Its measures, and how it is cut into tasks.
    pub geometry: Geometry,
    /// The forge's settings.
    pub teasar: Params,
    /// The merge's settings.
    pub merge: Settings,
    /// What is done besides tracing.
    pub extras: Extras,
    /// Whether the fragments outlive the job.
    pub keep_fragments: bool,
    /// Another job's kept fragments, to merge in place of forging.
    pub borrowed_fragments: Option<Location>,
    /// The labels to trace, sorted, or `None` for all.
    pub labels: Option<Vec<u64>>,
    /// The points that the skeletons must reach.
    pub targets: Option<Targets>,
}

impl Spec {
    /// The forge tasks.
    pub fn grid(&self) -> Grid {
        Grid::new(&self.geometry)
    }

    /// The bytes of memory that one forge task may take.
    pub fn forge_memory(&self) -> u64 {
        crate::machine::forge_bytes(self.grid().cut(0).size)
    }

    /// A cutout, in the volume's own coordinates.
    pub(crate) fn region(&self, cut: &Cut) -> Region {
        let min = std::array::from_fn(|axis| self.geometry.voxel_offset[axis] + i64::from(cut.origin[axis]));
        Region::new(min, cut.size.map(|side| side as usize))
    }

    /// Refuses values that have no meaning, naming the first by its flag.
    pub fn validate(&self) -> Result<()> {
        self.teasar.validate()?;
        self.merge.validate()?;
        self.extras.validate()?;
        let refuse = |problem| Err(Error::Flag { flag: "shape", problem });
        if self.geometry.shape.contains(&0) {
            return refuse("must be 1 or more along each axis".into());
        }
        if (0..3).any(|axis| self.geometry.inclusive_min[axis] >= self.geometry.exclusive_max[axis]) {
            return refuse("has nothing to cut: the volume, or the range of it, has no voxels".into());
        }
        self.grid().checked_count()?;
        let largest = self.grid().cut(0).size.map(|side| side as usize);
        cutout::check_shape(largest).or_else(|cause| refuse(format!("cannot be used: {cause}")))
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
        _ if name == "labels" || name == "targets" => found.push(format!("its {name} differ")),
        Value::Object(fields) if asked.is_object() => {
            fields.iter().for_each(|(name, value)| compare(name, value, &asked[name], found));
        }
        _ => found.push(format!("its {} is {ours}, not {asked}", name.replace('_', "-"))),
    }
}
