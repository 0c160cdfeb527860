//! Keeps indexes that were read, within a fixed amount of memory.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Mutex, PoisonError};

/// The bytes in each of a cache's two generations.
const GENERATION: usize = 32 << 20;
/// What an entry takes besides its value.
const OVERHEAD: usize = 128;

/// A map that forgets what has not been used for long.
#[derive(Debug)]
pub struct Cache<K, V>(Mutex<Generations<K, V>>);

#[derive(Debug)]
struct Generations<K, V> {
    young: HashMap<K, (V, usize)>,
    young_bytes: usize,
    old: HashMap<K, (V, usize)>,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::new(Generations { young: HashMap::new(), young_bytes: 0, old: HashMap::new() }))
    }
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    /// The value for `key`, if it is still here.
    pub fn get(&self, key: &K) -> Option<V> {
        let mut generations = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((value, _)) = generations.young.get(key) {
            return Some(value.clone());
        }
        let (key, (value, bytes)) = generations.old.remove_entry(key)?;
        generations.insert(key, value.clone(), bytes);
        Some(value)
    }

    /// Keeps a value that takes about `bytes` of memory.
    pub fn insert(&self, key: K, value: V, bytes: usize) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(key, value, bytes);
    }
}

impl<K: Eq + Hash, V> Generations<K, V> {
    fn insert(&mut self, key: K, value: V, bytes: usize) {
        if self.young_bytes > GENERATION {
            (self.old, self.young_bytes) = (std::mem::take(&mut self.young), 0);
        }
        self.young_bytes += bytes + OVERHEAD;
        self.young.insert(key, (value, bytes));
    }
}
