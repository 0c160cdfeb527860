//! Keeps indexes that were read, within a fixed amount of memory.

use std::hash::Hash;

use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter, sync};

const BYTES: u64 = 64 << 20;
/// What an entry takes besides its value.
const OVERHEAD: u64 = 128;

/// A map that forgets what has not been used for long. Each value comes with about how many bytes it takes.
pub type Cache<K, V> = sync::Cache<K, (V, usize), ByBytes>;

/// Weighs an entry of a [`Cache`].
#[derive(Clone)]
pub struct ByBytes;

impl<K, V> Weighter<K, (V, usize)> for ByBytes {
    fn weight(&self, _: &K, &(_, bytes): &(V, usize)) -> u64 {
        bytes as u64 + OVERHEAD
    }
}

/// An empty cache. It is not split into shards, so that one large index fits.
pub fn cache<K: Eq + Hash, V: Clone>() -> Cache<K, V> {
    let options = OptionsBuilder::new().shards(1).estimated_items_capacity(4096).weight_capacity(BYTES).build();
    Cache::with_options(
        options.expect("the options are whole"),
        ByBytes,
        DefaultHashBuilder::default(),
        Default::default(),
    )
}
