//! Counts requests, since they cost more than the cores do.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// Requests by the kinds that clouds bill, and the bytes that they moved. The client's own retries are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, derive_more::AddAssign)]
#[serde(default)]
pub struct Counts {
    /// GET and HEAD requests, also for objects that turn out to be absent.
    pub gets: u64,
    /// PUT requests, one for each part of a large upload.
    pub puts: u64,
    /// LIST requests, one for each page of 1,000 keys.
    pub lists: u64,
    /// DELETE requests, one for each batch of 1,000 keys.
    pub deletes: u64,
    /// Bytes downloaded.
    pub bytes_read: u64,
    /// Bytes uploaded.
    pub bytes_written: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Counter {
    counts: Mutex<Counts>,
    parent: Option<Arc<Counter>>,
}

impl Counter {
    pub fn within(parent: Arc<Self>) -> Self {
        Self { counts: Mutex::default(), parent: Some(parent) }
    }

    pub fn add(&self, change: impl Fn(&mut Counts)) {
        for counter in std::iter::successors(Some(self), |counter| counter.parent.as_deref()) {
            change(&mut counter.counts.lock());
        }
    }

    pub fn get(&self) -> Counts {
        *self.counts.lock()
    }
}
