//! The phases of a job, the name of one task, and the ways in which a job ends.

use std::str::FromStr;

use derive_more::Display;
use serde::{Deserialize, Serialize};

/// A set of tasks that may run in any order. Each phase starts when the one before it is whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display)]
#[display(rename_all = "lowercase")]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "docs/architecture.md describes them")]
pub enum Phase {
    Forge,
    Plan,
    Regroup,
    Collate,
    Merge,
    Spatial,
    Publish,
    Index,
    Finish,
}

impl Phase {
    /// Every phase, in the order of running.
    pub const ALL: [Self; 9] = {
        use Phase::*;
        [Forge, Plan, Regroup, Collate, Merge, Spatial, Publish, Index, Finish]
    };
}

impl FromStr for Phase {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let names = || Self::ALL.map(|phase| phase.to_string()).join(", ");
        serde_json::from_value(name.into()).map_err(|_| format!("the phases are {}", names()))
    }
}

/// One task of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display)]
#[display("{phase}-{number}")]
pub struct Task {
    /// Its phase.
    pub phase: Phase,
    /// Its number within the phase, from 0.
    pub number: u32,
}

impl FromStr for Task {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let (phase, number) = name.split_once('-').unwrap_or((name, ""));
        Ok(Self { phase: phase.parse()?, number: number.parse().map_err(|_| "a task is PHASE-NUMBER")? })
    }
}

/// How a job ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The result is whole.
    #[display("is done")]
    Done,
    /// A task failed for good.
    #[display("has failed")]
    Failed,
    /// A user stopped it.
    #[display("was cancelled")]
    Cancelled,
    /// It spent more than its budget.
    #[display("is over its budget")]
    OverBudget,
}
