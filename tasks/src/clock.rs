//! Wall-clock time, which machines can compare.

use std::ops::Add;
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A moment, stored as RFC 3339 text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::Display)]
#[display("{_0:.0}")]
pub struct Time(Timestamp);

impl Time {
    /// Now. It follows tokio's clock, so that a simulation can pause it.
    pub fn now() -> Self {
        let (runtime, real) = (tokio::time::Instant::now().into_std(), Instant::now());
        let now = SystemTime::now() + runtime.duration_since(real) - real.duration_since(runtime);
        Self(Timestamp::try_from(now).unwrap_or_default())
    }

    /// How long after `earlier` this is, or zero.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.duration_since(earlier.0).try_into().unwrap_or_default()
    }

    /// How long ago this was, or zero.
    pub fn elapsed(self) -> Duration {
        Self::now().since(self)
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.checked_add(duration).unwrap_or(Timestamp::MAX))
    }
}
