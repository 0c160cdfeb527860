//! The ids of one cutout, with their objects.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

/// One stored id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Id {
    /// As the volume has it.
    pub stored: u64,
    /// Its label, or 0 for background.
    pub object: u64,
    /// Its id of Graphene's layer 2 if autapses are fixed, and otherwise 0.
    pub part: u64,
    /// Whether the table or the graph has it.
    pub is_known: bool,
}

impl Id {
    /// The label under which the tasks that hold this id are indexed. An id that is background has its own.
    pub fn index_label(&self) -> u64 {
        if self.object == 0 { self.stored } else { self.object }
    }
}

/// The ids of one cutout, sorted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ids(pub Vec<Id>);

impl Ids {
    /// What is known of a stored id.
    pub fn get(&self, stored: u64) -> Option<&Id> {
        self.0.binary_search_by_key(&stored, |id| id.stored).ok().map(|at| &self.0[at])
    }

    /// Whether the table or the graph has any of them.
    pub fn has_known(&self) -> bool {
        self.0.iter().any(|id| id.is_known)
    }

    /// Each object's new label, if `later` maps the same ids and groups them just as this does.
    pub fn renaming(&self, later: &Self) -> Option<HashMap<u64, u64>> {
        let one_to_one = |of: fn(&Id) -> u64| {
            let (mut forwards, mut backwards) = (HashMap::from([(0, 0)]), HashMap::from([(0, 0)]));
            let mut pairs = self.0.iter().map(of).zip(later.0.iter().map(of));
            let agrees =
                |(old, new)| *forwards.entry(old).or_insert(new) == new && *backwards.entry(new).or_insert(old) == old;
            pairs.all(agrees).then_some(forwards)
        };
        one_to_one(|id| id.part).and(one_to_one(|id| id.object))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_groups_are_a_renaming() {
        let ids = |objects: [u64; 3]| {
            Ids((1..).zip(objects).map(|(stored, object)| Id { stored, object, part: 0, is_known: true }).collect())
        };
        assert_eq!(ids([7, 7, 8]).renaming(&ids([8, 8, 7])), Some([(0, 0), (7, 8), (8, 7)].into()));
        for merged_split_or_dropped in [[9, 9, 9], [7, 9, 8], [7, 7, 0]] {
            assert_eq!(ids([7, 7, 8]).renaming(&ids(merged_split_or_dropped)), None);
        }
    }
}
