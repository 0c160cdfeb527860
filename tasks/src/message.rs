//! What goes on the queue: only a job's folder, id and round, and which task.

use serde::{Deserialize, Serialize};
use store::Location;

use crate::{Folder, JobId, Task};

/// Version 2 adds the round. A worker of version 1 refuses it, and so never works on a later build's job.
const VERSION: u64 = 2;
/// Well above a message with the longest path that a file system or bucket allows.
const MOST_BYTES: usize = 16 << 10;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Message {
    version: u64,
    pub job: Location,
    pub id: JobId,
    #[serde(default)]
    pub round: u32,
    /// `None` in the job's one `advance` message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<Task>,
    /// An `advance` message is dropped once one of a later generation has been seen, so that duplicates die out.
    #[serde(default)]
    pub generation: u32,
}

impl Message {
    pub fn task(folder: &Folder, task: Task) -> String {
        Self::encode(folder, Some(task), 0)
    }

    /// An `advance` message that supersedes those of generations up to `latest`.
    pub fn advance_after(folder: &Folder, latest: u32) -> String {
        Self::encode(folder, None, latest.saturating_add(1))
    }

    fn encode(folder: &Folder, task: Option<Task>, generation: u32) -> String {
        let message = Self {
            version: VERSION,
            job: folder.location().clone(),
            id: folder.id,
            round: folder.round,
            task,
            generation,
        };
        serde_json::to_string(&message).expect("a message is plain data")
    }

    /// The cause never quotes the body, which may be anyone's and hold anything.
    pub fn decode(body: &str) -> Result<Self, String> {
        if body.len() > MOST_BYTES {
            return Err(format!("it has {} bytes, and the limit is {MOST_BYTES}", body.len()));
        }
        let value: serde_json::Value = serde_json::from_str(body).map_err(|_| "it is not JSON")?;
        if let Some(version) = value["version"].as_u64().filter(|&version| !(1..=VERSION).contains(&version)) {
            return Err(format!("its version is {version}; upgrade skelfleet"));
        }
        let message = serde_json::from_value(value).ok().filter(|message: &Self| !message.job.is_read_only());
        message.ok_or("it is not a skelfleet message".into())
    }
}
