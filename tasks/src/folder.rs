//! A job's folder.
//!
//! | key | holds | lasts |
//! |---|---|---|
//! | `job.json` | the id, the round and what the job does | until `clean` |
//! | `state/ID/` | markers, failures and the latest progress | until `clean` |
//! | `state/labels/ID/` | an index of the result | until `clean` |
//! | `work/ID/` | intermediates | until the job is done |
//! | `fragments/ID/` | fragments that the user keeps | until `clean` |
//!
//! The id in each key keeps a late worker of an earlier job out of a new job's files. A job that must redo work
//! starts a new round, which has markers and messages of its own, and so keeps out late workers in the same way.

use futures::TryStreamExt;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use store::{Location, Store};

use crate::{Error, Result, Time};

/// The name and version of this program.
pub const PROGRAM: &str = concat!("skelfleet ", env!("CARGO_PKG_VERSION"));
pub(crate) const JOB_FILE: &str = "job.json";
/// Covers `job.json`, `report.json`, and everything in `state/` and `work/` but the merge's own files.
/// Version 2 adds rounds, builds and settings that a worker of version 1 would ignore.
pub const FORMAT_VERSION: u64 = 2;
/// Each holds a folder named by the job's id.
pub(crate) const OWN_FOLDERS: [&str; 4] = ["work", "fragments", "state/labels", "state"];
/// The start of `job.json`, which holds the id and the round. The rest may list millions of labels.
const HEAD_BYTES: u64 = 256;

/// Tells a job from any other that its folder has held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr, derive_more::Display)]
#[display("{_0:016x}")]
pub struct JobId(u64);

impl std::str::FromStr for JobId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

#[derive(Serialize, Deserialize)]
struct JobFile<S> {
    version: u64,
    id: JobId,
    #[serde(default)]
    round: u32,
    #[serde(default)]
    build: u32,
    program: String,
    created: Time,
    spec: S,
}

/// Where one job keeps its files.
pub struct Folder {
    /// The job's id.
    pub id: JobId,
    /// How often it has been restarted.
    pub round: u32,
    /// Which results its tasks must give. Programs that give other bytes have other numbers, and version 1 has 0.
    pub build: u32,
    /// When the job was planned.
    pub created: Time,
    /// The skeleton folder.
    pub out: Store,
    /// Small files that outlive the job's end.
    pub state: Store,
    /// Those of them that hold only for this round.
    pub(crate) markers: Store,
    /// Intermediates, which are deleted when the job is done.
    pub work: Store,
    /// Fragments that the user keeps.
    pub kept_fragments: Store,
    /// An index that lasts as long as the result, but is not for its readers.
    pub labels: Store,
}

impl Folder {
    /// Stores a job that does `spec`, unless there is a job already, and opens the job that is then there.
    ///
    /// Also says whether that is the new one. Refuses a folder that holds anything else.
    pub async fn create<S: Serialize + DeserializeOwned>(out: Store, build: u32, spec: &S) -> Result<(Self, S, bool)> {
        // Listed first: whatever a job wrote, it wrote after its `job.json`.
        let is_data = |entry: &store::Entry| std::future::ready(!is_debris(&entry.key));
        let occupant = out.list_stream("").try_filter(is_data).try_next().await?;
        let id = JobId(std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id()));
        if out.head(JOB_FILE).await?.is_none() {
            if let Some(entry) = occupant {
                return Err(Error::Occupied { out: out.location().clone(), example: entry.key });
            }
            let (version, program, created) = (FORMAT_VERSION, PROGRAM.into(), Time::now());
            out.create(JOB_FILE, to_json(&JobFile { version, id, round: 0, build, program, created, spec })).await?;
        }
        let (folder, spec) = Self::open(out).await?;
        let is_new = folder.id == id;
        Ok((folder, spec, is_new))
    }

    /// Replaces `job.json`, and returns the folder as it then is.
    pub async fn rewrite(&self, round: u32, build: u32, spec: &impl Serialize) -> Result<Self> {
        let (version, program, &Self { id, created, .. }) = (FORMAT_VERSION, PROGRAM.into(), self);
        self.out.put(JOB_FILE, to_json(&JobFile { version, id, round, build, program, created, spec })).await?;
        Self::new(self.out.clone(), id, round, build, created)
    }

    /// Replaces `job.json` by that of a next round that starts now, unless another command has just done so.
    pub(crate) async fn renew(&self, spec: &impl Serialize) -> Result<Self> {
        let before = self.out.get(JOB_FILE).await?.unwrap_or_default();
        if self.round_in(&before) != Some(self.round) {
            return Err(Error::Restarted(self.location().clone()));
        }
        let (version, program, round, created) =
            (FORMAT_VERSION, PROGRAM.into(), self.round.saturating_add(1), Time::now());
        let &Self { id, build, .. } = self;
        self.out
            .replace(JOB_FILE, &before, to_json(&JobFile { version, id, round, build, program, created, spec }))
            .await?;
        Self::new(self.out.clone(), id, round, build, created)
    }

    fn new(out: Store, id: JobId, round: u32, build: u32, created: Time) -> Result<Self> {
        let [work, kept_fragments, labels, state] = OWN_FOLDERS.map(|folder| out.child(&format!("{folder}/{id}")));
        let (work, kept_fragments, labels, state) = (work?, kept_fragments?, labels?, state?);
        let markers = if round == 0 { state.clone() } else { state.child(&format!("round-{round}"))? };
        Ok(Self { id, round, build, created, out, state, markers, work, kept_fragments, labels })
    }

    /// Opens a job's folder, and reads what the job does.
    pub async fn open<S: DeserializeOwned>(out: Store) -> Result<(Self, S)> {
        let place = out.location().join(JOB_FILE);
        let value: serde_json::Value = read_json(&out, JOB_FILE).await?.ok_or(Error::NoJob(out.location().clone()))?;
        if let Some(version) = value["version"].as_u64().filter(|&version| !(1..=FORMAT_VERSION).contains(&version)) {
            return Err(Error::Version(place, version));
        }
        let JobFile { id, round, build, created, spec, .. } =
            serde_json::from_value(value).map_err(|cause| Error::Damaged(place, cause.to_string()))?;
        Ok((Self::new(out, id, round, build, created)?, spec))
    }

    /// Where the skeleton folder is.
    pub fn location(&self) -> &Location {
        self.out.location()
    }

    /// The round that this job is now in, or `None` if the folder no longer holds it.
    pub(crate) async fn current_round(&self) -> Result<Option<u32>> {
        Ok(self.out.get_slice(JOB_FILE, 0..HEAD_BYTES).await?.and_then(|head| self.round_in(&head.bytes)))
    }

    fn round_in(&self, job_file: &[u8]) -> Option<u32> {
        let head = String::from_utf8_lossy(&job_file[..job_file.len().min(HEAD_BYTES as usize)]);
        let round = || head.split_once("\"round\":")?.1.split(',').next()?.trim().parse().ok();
        head.contains(&self.id.to_string()).then(|| round().unwrap_or(0))
    }
}

/// Whether a file is nobody's data: a file browser's, or what a late worker wrote for a job that has been cleaned.
fn is_debris(key: &str) -> bool {
    let is_left_over = |folder: &&str| {
        let id = key.strip_prefix(folder).and_then(|rest| rest.strip_prefix('/')?.split_once('/'));
        id.is_some_and(|(id, _)| id.len() == 16 && id.parse::<JobId>().is_ok())
    };
    ["", ".DS_Store"].contains(&key) || OWN_FOLDERS.iter().any(is_left_over)
}

/// A value as the text of a file.
pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("job files are plain data") + "\n"
}

/// A file's value, or `None` if it does not exist.
pub async fn read_json<T: DeserializeOwned>(store: &Store, key: &str) -> Result<Option<T>> {
    let parsed = store.get(key).await?.map(|bytes| serde_json::from_slice(&bytes)).transpose();
    parsed.map_err(|cause| Error::Damaged(store.location().join(key), cause.to_string()))
}
