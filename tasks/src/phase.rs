//! The phases of a job, and the name of one task.

use std::{fmt, str::FromStr};

use merge::Step;
use serde::{Deserialize, Serialize};

/// A set of tasks that may run in any order. Each phase starts when the one before it is whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// Skeletonizes one cutout a task.
    Forge,
    /// Links the volume to the result and writes the report. It comes last, in one task.
    Finish,
    /// A step of the merge.
    #[serde(untagged)]
    Merge(Step),
}

impl Phase {
    /// Every phase, in the order of running.
    pub fn all() -> impl Iterator<Item = Self> {
        [Self::Forge].into_iter().chain(Step::ALL.map(Self::Merge)).chain([Self::Finish])
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(serde_json::to_value(self).unwrap_or_default().as_str().unwrap_or_default())
    }
}

impl FromStr for Phase {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let names = || Self::all().map(|phase| phase.to_string()).collect::<Vec<_>>().join(", ");
        serde_json::from_value(name.into()).map_err(|_| format!("the phases are {}", names()))
    }
}

/// One task of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Task {
    /// Its phase.
    pub phase: Phase,
    /// Its number within the phase, from 0.
    pub number: u32,
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}-{}", self.phase, self.number)
    }
}

impl FromStr for Task {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let (phase, number) = name.split_once('-').unwrap_or((name, ""));
        Ok(Self { phase: phase.parse()?, number: number.parse().map_err(|_| "a task is PHASE-NUMBER")? })
    }
}
