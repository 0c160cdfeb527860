//! The price list, and how each kind of fleet behaves.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::{Table, Value};

/// Larger numbers are mistakes, and their products could overflow.
const LARGEST: f64 = 1e9;

/// Why prices cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The text is not a price list.
    #[error("{}", .0.to_string().trim_end())]
    Malformed(#[from] toml::de::Error),
    /// A value has no meaning.
    #[error("{0} must be {1}")]
    Value(String, &'static str),
    /// The list has no such target.
    #[error("there is no target {0}; the targets are {1}")]
    NoTarget(String, String),
}

/// Prices in US dollars.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    /// When they held.
    pub date: String,
    /// Where they held.
    pub region: String,
    /// A million requests to the queue.
    pub queue_million: f64,
    /// Object stores, by their cloud.
    pub stores: BTreeMap<String, StorePrices>,
    /// Kinds of fleet, by name.
    pub targets: BTreeMap<String, Target>,
}

/// What one cloud's object store charges.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StorePrices {
    /// A thousand GETs.
    pub get_thousand: f64,
    /// A thousand PUTs or LISTs.
    pub put_thousand: f64,
    /// Keeping a GB for a month.
    pub gb_month: f64,
    /// A GB that leaves the cloud.
    pub egress_gb: f64,
    /// The GETs a second that it serves from one folder before it has adapted, or 0 for no limit.
    pub gets_a_second: f64,
}

/// A kind of fleet.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Target {
    /// The cloud that it runs in, or `None` for this machine.
    pub cloud: Option<String>,
    /// A vCPU for an hour.
    pub vcpu_hour: f64,
    /// A GB of memory for an hour.
    pub gb_hour: f64,
    /// The memory that comes with a vCPU.
    pub gb_a_vcpu: f64,
    /// The size of a worker.
    pub vcpus: u32,
    /// A worker's public address for an hour.
    pub address_hour: f64,
    /// A worker's disk.
    pub disk_gb: f64,
    /// How much of that is free.
    pub free_disk_gb: f64,
    /// A GB of the rest for an hour.
    pub disk_gb_hour: f64,
    /// A million calls of a function.
    pub call_million: f64,
    /// A vCPU's seconds for one second of the machine that estimates.
    pub speed_factor: f64,
    /// From a worker's launch to its first task.
    pub start_seconds: f64,
    /// How many workers launch at once.
    pub launch_burst: u32,
    /// How fast the others follow.
    pub launches_a_second: f64,
    /// The shortest life that is billed.
    pub least_billed_seconds: f64,
    /// How long a worker lives on once no phase needs it.
    pub scale_in_seconds: f64,
    /// How long it lives on after the job's end, if that is sooner.
    pub stop_seconds: f64,
    /// How often a worker is taken away, and replaced.
    pub preemptions_an_hour: f64,
    /// The largest fleet.
    pub most_vcpus: u32,
    /// False for functions, which are billed only while they hold a task, and cannot download ahead.
    pub bills_idle: bool,
}

impl Target {
    /// Whether its workers take their tasks from SQS.
    pub(crate) fn has_queue(&self) -> bool {
        self.cloud.as_deref() == Some("aws")
    }
}

impl Default for Target {
    /// Free, instant and never preempted.
    fn default() -> Self {
        Self {
            cloud: None,
            vcpu_hour: 0.0,
            gb_hour: 0.0,
            gb_a_vcpu: 0.0,
            vcpus: 1,
            address_hour: 0.0,
            disk_gb: 0.0,
            free_disk_gb: 0.0,
            disk_gb_hour: 0.0,
            call_million: 0.0,
            speed_factor: 1.0,
            start_seconds: 0.0,
            launch_burst: u32::MAX,
            launches_a_second: 1.0,
            least_billed_seconds: 0.0,
            scale_in_seconds: 0.0,
            stop_seconds: LARGEST,
            preemptions_an_hour: 0.0,
            most_vcpus: 10_000,
            bills_idle: true,
        }
    }
}

/// Where files lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// On this machine. A fleet in a cloud is priced as if they had been copied to that cloud.
    Disk,
    /// In the store of this key of [`Prices::stores`].
    Cloud(&'static str),
    /// On a server whose owner pays.
    Web,
}

impl Place {
    /// The cloud whose store a fleet of this kind finds it in.
    pub(crate) fn cloud(self, target: &Target) -> Option<&str> {
        match self {
            Self::Disk => target.cloud.as_deref(),
            Self::Cloud(cloud) => Some(cloud),
            Self::Web => None,
        }
    }
}

impl Prices {
    /// The text of the built-in list.
    pub const BUILT_IN: &str = include_str!("../prices.toml");
    /// What the Terraform module deploys.
    pub const USUAL_TARGET: &str = "fargate-spot-arm";
    /// This machine.
    pub const LOCAL_TARGET: &str = "local";

    /// The target that reads from a place with no egress, or else the usual one.
    pub fn target_beside(input: Place) -> &'static str {
        if input == Place::Cloud("google") { "google-batch-spot" } else { Self::USUAL_TARGET }
    }

    /// The built-in list, with the keys that this TOML text changes or adds.
    pub fn with_overrides(text: &str) -> Result<Self, Error> {
        let mut table: Table = Self::BUILT_IN.parse()?;
        overlay(&mut table, text.parse()?);
        check_numbers("", &table)?;
        let prices: Self = table.try_into()?;
        for (name, target) in &prices.targets {
            let refuse = |key, rule| Err(Error::Value(format!("targets.{name}.{key}"), rule));
            let positive = [
                ("speed_factor", target.speed_factor),
                ("vcpus", target.vcpus.into()),
                ("launch_burst", target.launch_burst.into()),
                ("launches_a_second", target.launches_a_second),
                ("most_vcpus", target.most_vcpus.into()),
            ];
            if let Some((key, _)) = positive.into_iter().find(|&(_, value)| value < 1.0 / LARGEST) {
                return refuse(key, "above 0");
            }
            if target.cloud.as_ref().is_some_and(|cloud| !prices.stores.contains_key(cloud)) {
                return refuse("cloud", "a key of [stores]");
            }
        }
        Ok(prices)
    }

    /// The target of this name.
    pub fn target(&self, name: &str) -> Result<&Target, Error> {
        let names = || self.targets.keys().cloned().collect::<Vec<_>>().join(", ");
        self.targets.get(name).ok_or_else(|| Error::NoTarget(name.into(), names()))
    }
}

fn overlay(table: &mut Table, changes: Table) {
    for (key, change) in changes {
        match (table.get_mut(&key), change) {
            (Some(Value::Table(inner)), Value::Table(changes)) => overlay(inner, changes),
            (_, change) => drop(table.insert(key, change)),
        }
    }
}

fn check_numbers(prefix: &str, table: &Table) -> Result<(), Error> {
    table.iter().try_for_each(|(key, value)| {
        let number = match value {
            Value::Table(inner) => return check_numbers(&format!("{prefix}{key}."), inner),
            Value::Float(number) => *number,
            Value::Integer(number) => *number as f64,
            _ => 0.0,
        };
        let refusal = || Error::Value(format!("{prefix}{key}"), "a number from 0 to 10⁹");
        (0.0..=LARGEST).contains(&number).then_some(()).ok_or_else(refusal)
    })
}
