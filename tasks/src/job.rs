//! A job in its folder.
//!
//! | key | holds | lasts |
//! |---|---|---|
//! | `job.json` | the id and the [`Spec`]; never changed | until `clean` |
//! | `state/ID/` | markers, failures and the latest progress | until `clean` |
//! | `work/ID/` | intermediates | until the job is done |
//! | `fragments/ID/` | fragments that the user keeps | until `clean` |
//!
//! The id in each key keeps a late worker of an earlier job out of a new job's files.

use std::{fmt, sync::atomic::AtomicBool};

use futures::TryStreamExt;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use store::{Counts, Location, Store};
use tokio::sync::OnceCell;
use volume::Volume;

use crate::{Error, Plan, Result, Spec, Time, plan::geometry};

pub(crate) const JOB_FILE: &str = "job.json";
/// Covers `job.json`, `report.json`, and everything in `state/` and `work/` but the merge's own files.
/// Version 2 adds `simplify`, which a worker of version 1 would ignore.
pub(crate) const FORMAT_VERSION: u64 = 2;
/// Each holds a folder named by the job's id.
pub(crate) const OWN_FOLDERS: [&str; 3] = ["work", "fragments", "state"];
/// The start of `job.json`, which holds the id. The rest may list millions of labels.
const HEAD_BYTES: u64 = 256;

/// Tells a job from any other that its folder has held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct JobId(u64);

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<JobId> for String {
    fn from(id: JobId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for JobId {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(Self)
    }
}

#[derive(Serialize, Deserialize)]
struct JobFile {
    version: u64,
    id: JobId,
    program: String,
    created: Time,
    spec: Spec,
}

/// A stored job, with its connections.
pub struct Job {
    file: JobFile,
    pub(crate) out: Store,
    pub(crate) state: Store,
    pub(crate) work: Store,
    volume: OnceCell<Volume>,
    /// Whether the `fill-missing` amendment has been seen. It is never taken back.
    pub(crate) fills_missing: AtomicBool,
}

impl Job {
    /// Stores a plan, or finds the same job already there. Refuses a folder that holds anything else.
    pub async fn begin(plan: Plan) -> Result<Self> {
        if plan.out.is_read_only() {
            let problem = format!("must name a folder that can be written to, and {} cannot be", plan.out);
            return Err(Error::Flag { flag: "out", problem });
        }
        let job = Self::begin_in(Store::open(&plan.out).await?, plan.spec).await.map_err(|error| match error {
            Error::Store(cause) if cause.kind() == store::ErrorKind::Denied => {
                Error::Flag { flag: "out", problem: format!("must name a folder that can be written to: {cause}") }
            }
            error => error,
        })?;
        job.amend(plan.fill_missing, plan.link).await?;
        Ok(Self { volume: plan.volume.into(), fills_missing: plan.fill_missing.into(), ..job })
    }

    /// Like [`Self::begin`], without looking at the volume.
    pub async fn begin_in(out: Store, mut spec: Spec) -> Result<Self> {
        spec.validate()?;
        // Listed first: whatever a job wrote, it wrote after its `job.json`.
        let is_data = |entry: &store::Entry| std::future::ready(!is_debris(&entry.key));
        let occupant = out.list_stream("").try_filter(is_data).try_next().await?;
        if out.head(JOB_FILE).await?.is_none() {
            if let Some(entry) = occupant {
                return Err(Error::Occupied { out: out.location().clone(), example: entry.key });
            }
            let id = JobId(std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id()));
            let file =
                JobFile { version: FORMAT_VERSION, id, program: program(), created: Time::now(), spec: spec.clone() };
            out.create(JOB_FILE, to_json(&file)).await?;
        }
        let job = Self::open_in(out).await?;
        // A job from before the flag keeps every voxel.
        if job.spec().merge.simplify.is_none() {
            spec.merge.simplify.take_if(|asked| [0.0, merge::Settings::DEFAULT_SIMPLIFY].contains(asked));
        }
        if job.file.spec != spec {
            return Err(Error::OtherJob { out: job.location().clone(), differences: job.spec().differences(&spec) });
        }
        Ok(job)
    }

    /// Opens the job in a skeleton folder.
    pub async fn open(out: &Location) -> Result<Self> {
        Self::open_in(Store::open(out).await?).await
    }

    async fn open_in(out: Store) -> Result<Self> {
        let place = out.location().join(JOB_FILE);
        let value: serde_json::Value = read_json(&out, JOB_FILE).await?.ok_or(Error::NoJob(out.location().clone()))?;
        if let Some(version) = value["version"].as_u64().filter(|&version| !(1..=FORMAT_VERSION).contains(&version)) {
            return Err(Error::Version(place, version));
        }
        let file: JobFile = serde_json::from_value(value).map_err(|cause| Error::Damaged(place, cause.to_string()))?;
        file.spec.validate()?;
        let [state, work] = ["state", "work"].map(|folder| out.child(&format!("{folder}/{}", file.id)));
        Ok(Self {
            file,
            out,
            state: state?,
            work: work?,
            volume: OnceCell::new(),
            fills_missing: AtomicBool::new(false),
        })
    }

    /// The skeleton folder.
    pub fn location(&self) -> &Location {
        self.out.location()
    }

    /// The job's id.
    pub fn id(&self) -> JobId {
        self.file.id
    }

    /// What the job does.
    pub fn spec(&self) -> &Spec {
        &self.file.spec
    }

    /// When the job was planned.
    pub fn created(&self) -> Time {
        self.file.created
    }

    /// The folder of intermediates, which is deleted when the job is done.
    pub fn work(&self) -> &Store {
        &self.work
    }

    /// The folder of fragments that the merge reads.
    pub async fn fragments(&self) -> Result<Store> {
        Ok(match &self.spec().borrowed_fragments {
            Some(location) => Store::open(location).await?,
            None if self.spec().keep_fragments => self.kept_fragments()?,
            None => self.work.child("fragments")?,
        })
    }

    pub(crate) fn kept_fragments(&self) -> Result<Store> {
        Ok(self.out.child(&format!("fragments/{}", self.id()))?)
    }

    /// The segmentation, opened once.
    pub async fn volume(&self) -> Result<&Volume> {
        let open = async || {
            let (volume, planned) = (Volume::open(&self.spec().source).await?, &self.spec().geometry);
            let found = geometry(&volume, planned.inclusive_min, planned.exclusive_max, planned.shape);
            if found == *planned { Ok(volume) } else { Err(Error::VolumeChanged) }
        };
        self.volume.get_or_try_init(open).await
    }

    /// The requests that this process has made for the job: to the volume, and to the skeleton folder.
    pub fn requests(&self) -> [Counts; 2] {
        [self.volume.get().map(Volume::counts).unwrap_or_default(), self.out.counts()]
    }

    /// Whether the folder still holds this job.
    pub(crate) async fn exists(&self) -> Result<bool> {
        let head = self.out.get_slice(JOB_FILE, 0..HEAD_BYTES).await?;
        Ok(head.is_some_and(|head| String::from_utf8_lossy(&head.bytes).contains(&self.id().to_string())))
    }
}

/// Whether a file is nobody's data: a file browser's, or what a late worker wrote for a job that has been cleaned.
fn is_debris(key: &str) -> bool {
    match key.split('/').collect::<Vec<_>>()[..] {
        [""] | [".DS_Store"] => true,
        [folder, id, _, ..] => OWN_FOLDERS.contains(&folder) && id.len() == 16 && u64::from_str_radix(id, 16).is_ok(),
        _ => false,
    }
}

/// The name and version of this program.
pub(crate) fn program() -> String {
    concat!("skelfleet ", env!("CARGO_PKG_VERSION")).into()
}

pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("job files are plain data") + "\n"
}

pub(crate) async fn read_json<T: DeserializeOwned>(store: &Store, key: &str) -> Result<Option<T>> {
    let parsed = store.get(key).await?.map(|bytes| serde_json::from_slice(&bytes)).transpose();
    parsed.map_err(|cause| Error::Damaged(store.location().join(key), cause.to_string()))
}
