//! Turns what is used into dollars. An estimate and a running job's account go through the same sum.

use serde::{Deserialize, Serialize};

use crate::{GB, HOUR, Place, Prices, Requests, StorePrices, Target};

const HOURS_A_MONTH: f64 = 730.0;

/// The prices that apply to one job on one target, in dollars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rates {
    /// A vCPU with its memory and disk.
    pub vcpu_hour: f64,
    /// The vCPU-seconds that a worker takes to start.
    pub start_seconds: f64,
    address_hour: f64,
    call: f64,
    queue_request: f64,
    input: StoreRates,
    output: StoreRates,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct StoreRates {
    get: f64,
    put: f64,
    gb_read: f64,
    gb_written: f64,
    gb_month: f64,
}

/// What a job uses.
#[derive(Clone, Copy, Debug, Default)]
pub struct Used {
    /// The vCPU-seconds that are billed, busy or idle.
    pub vcpu_seconds: f64,
    /// Tasks in all phases.
    pub tasks: f64,
    /// Requests to the queue besides those that carry tasks.
    pub polls: f64,
    /// For the segmentation.
    pub input: Requests,
    /// For the skeleton folder.
    pub output: Requests,
    /// How long the job takes, and so keeps what it writes.
    pub wall_seconds: f64,
}

/// Dollars, by what they buy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bill {
    /// Cores, memory and disks, busy or idle.
    pub compute: f64,
    /// GET and HEAD requests.
    pub gets: f64,
    /// PUT and LIST requests.
    pub puts: f64,
    /// Requests to the queue.
    pub queue: f64,
    /// Keeping files while the job runs.
    pub storage: f64,
    /// Public addresses.
    pub addresses: f64,
    /// Bytes that leave a cloud.
    pub egress: f64,
}

impl Bill {
    /// Each item by name.
    pub fn items(&self) -> [(&'static str, f64); 7] {
        [
            ("compute", self.compute),
            ("GETs", self.gets),
            ("PUTs and LISTs", self.puts),
            ("queue", self.queue),
            ("storage", self.storage),
            ("addresses", self.addresses),
            ("egress", self.egress),
        ]
    }

    /// All items together.
    pub fn total(&self) -> f64 {
        self.items().iter().map(|(_, dollars)| dollars).sum()
    }
}

impl Rates {
    /// For a job on `target` that reads from one place and writes to another.
    pub fn new(prices: &Prices, target: &Target, input: Place, output: Place) -> Self {
        let home = target.cloud.as_deref();
        let store_of =
            |cloud: Option<&str>| cloud.and_then(|cloud| prices.stores.get(cloud)).copied().unwrap_or_default();
        let rates = |place: Place| {
            let cloud = place.cloud(target);
            let egress = |store: StorePrices| if cloud == home { 0.0 } else { store.egress_gb };
            let store = store_of(cloud);
            StoreRates {
                get: store.get_thousand / 1e3,
                put: store.put_thousand / 1e3,
                gb_read: egress(store),
                gb_written: egress(store_of(home)),
                gb_month: store.gb_month,
            }
        };
        let disk_hour = (target.disk_gb - target.free_disk_gb).max(0.0) * target.disk_gb_hour;
        Self {
            vcpu_hour: target.vcpu_hour + target.gb_hour * target.gb_a_vcpu + disk_hour / f64::from(target.vcpus),
            start_seconds: target.start_seconds * f64::from(target.vcpus),
            address_hour: target.address_hour / f64::from(target.vcpus),
            call: target.call_million / 1e6,
            queue_request: if target.has_queue() { prices.queue_million / 1e6 } else { 0.0 },
            input: rates(input),
            output: rates(output),
        }
    }

    /// What that costs.
    pub fn bill(&self, used: &Used) -> Bill {
        let hours = used.vcpu_seconds / HOUR;
        let both = |price: fn(&StoreRates, &Requests) -> f64| {
            price(&self.input, &used.input) + price(&self.output, &used.output)
        };
        Bill {
            compute: hours * self.vcpu_hour + used.tasks * self.call,
            gets: both(|rates, made| made.gets * rates.get),
            puts: both(|rates, made| (made.puts + made.lists) * rates.put),
            // A task is sent in a batch of ten, received and deleted.
            queue: (2.1 * used.tasks + used.polls) * self.queue_request,
            storage: self.month_of(used.output.bytes_written) * used.wall_seconds / HOUR / HOURS_A_MONTH,
            addresses: hours * self.address_hour,
            egress: both(|rates, made| (made.bytes_read * rates.gb_read + made.bytes_written * rates.gb_written) / GB),
        }
    }

    /// Keeping this many bytes in the skeleton folder for a month.
    pub fn month_of(&self, bytes: f64) -> f64 {
        bytes / GB * self.output.gb_month
    }
}

/// An amount in words: to the cent, or to two digits where that would hide it.
pub fn dollars(amount: f64) -> String {
    let decimals = if amount > 0.0 { (1.0 - amount.log10().floor()).clamp(2.0, 12.0) } else { 2.0 };
    format!("${amount:.*}", decimals as usize)
}
