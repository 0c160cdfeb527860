//! The dice of one simulation.

use std::{sync::Mutex, time::Duration};

use fastrand::Rng;

/// The chance of each fault.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rates {
    /// A request answers 503, before or after it takes effect.
    pub unavailable: f64,
    pub lost: f64,
    pub duplicated: f64,
    pub delayed: f64,
    /// A send stops partway.
    pub partial: f64,
    /// A lease turns out to have expired.
    pub expired: f64,
    /// A receive finds nothing while messages wait, or the counts are old.
    pub stale: f64,
}

#[derive(Debug)]
pub struct Faults {
    random: Mutex<Rng>,
    pub rates: Mutex<Rates>,
}

impl Faults {
    pub fn new(seed: u64) -> Self {
        Self { random: Mutex::new(Rng::with_seed(seed)), rates: Mutex::default() }
    }

    /// Leaves each fault out of a third of the schedules, so that none hides another.
    pub fn roll_rates(&self) {
        let rate = |most: f64| if self.below(3) == 0 { 0.0 } else { most * self.fraction() };
        *self.rates.lock().unwrap() = Rates {
            unavailable: rate(0.04),
            lost: rate(0.3),
            duplicated: rate(0.3),
            delayed: rate(0.3),
            partial: rate(0.3),
            expired: rate(0.2),
            stale: rate(0.3),
        };
    }

    pub fn happens(&self, rate: fn(&Rates) -> f64) -> bool {
        self.fraction() < rate(&self.rates.lock().unwrap())
    }

    pub fn fraction(&self) -> f64 {
        self.random.lock().unwrap().f64()
    }

    pub fn below(&self, bound: usize) -> usize {
        self.random.lock().unwrap().usize(..bound)
    }

    pub fn up_to(&self, seconds: f64) -> Duration {
        Duration::from_secs_f64(self.fraction() * seconds)
    }

    /// One way of a request's round trip. False if it fails there.
    pub async fn travel(&self) -> bool {
        tokio::time::sleep(self.up_to(0.03)).await;
        !self.happens(|rates| rates.unavailable / 2.0)
    }
}
