//! A job's own copy of an agglomeration table: one sorted file of its pairs, and one of its objects.

mod file;

use std::collections::BTreeSet;
use std::path::Path;

use file::SortedFile;
use machine::Sorter;
use serde::{Deserialize, Serialize};
use store::Store;

use crate::{Error, Result};

/// A hash of a table's pairs, whatever their order and format were.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
pub struct TableName(u64);

impl TableName {
    /// The names of its two files.
    pub fn files(&self) -> [String; 2] {
        ["pairs", "objects"].map(|kind| format!("{:016x}.{kind}", self.0))
    }
}

/// Takes a table's pairs in any order and number, within 1 GB of memory.
#[derive(Default)]
pub struct Builder {
    pairs: Sorter<2>,
    objects: Sorter<2>,
}

impl Builder {
    /// Says that a stored id belongs to an object. Background stays background.
    #[inline]
    pub fn push(&mut self, id: u64, object: u64) -> Result<()> {
        if id != 0 {
            self.pairs.push([id, object])?;
            self.objects.push([object, 0])?;
        }
        Ok(())
    }

    /// Writes the table into a folder on disk. `None` if it is empty.
    pub fn finish(self, folder: &Path) -> Result<Option<TableName>> {
        let unnamed = ["pairs", "objects"].map(|name| folder.join(name));
        let Some(hash) = file::write(&unnamed[0], self.pairs.sorted())? else { return Ok(None) };
        file::write(&unnamed[1], self.objects.sorted())?;
        let name = TableName(hash);
        unnamed.iter().zip(name.files()).try_for_each(|(path, name)| std::fs::rename(path, folder.join(name)))?;
        Ok(Some(name))
    }
}

/// A table that is read by range, so that its size does not matter to a task.
#[derive(Debug)]
pub struct Table {
    pairs: SortedFile,
    objects: SortedFile,
}

impl Table {
    /// Reads the indexes of its files.
    pub async fn open(folder: &Store, name: &TableName) -> Result<Self> {
        let [pairs, objects] = name.files().map(|key| SortedFile::open(folder.clone(), key));
        let (pairs, objects) = tokio::try_join!(pairs, objects)?;
        Ok(Self { pairs, objects })
    }

    pub(crate) async fn objects(&self, ids: &[u64]) -> Result<Vec<Option<u64>>> {
        self.pairs.get(ids).await
    }

    pub(crate) async fn first_object_among(&self, ids: &[u64]) -> Result<Option<u64>> {
        Ok(self.objects.get(ids).await?.iter().position(Option::is_some).map(|at| ids[at]))
    }

    /// The [`crate::Id::index_label`] of each id that `later` maps in another way, or that is one of its new objects.
    /// It stops once there are more than `most`.
    pub async fn changes(&self, later: &Self, most: usize) -> Result<BTreeSet<u64>, Error> {
        let mut labels = BTreeSet::new();
        let mut add = |label| {
            labels.insert(label);
            labels.len() <= most
        };
        self.pairs.differences(&later.pairs, |id, old| add(old.filter(|&object| object != 0).unwrap_or(id))).await?;
        self.objects.differences(&later.objects, |object, old| old.is_some() || add(object)).await?;
        Ok(labels)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    async fn stored(pairs: &[(u64, u64)], is_remote: bool) -> (Table, tempfile::TempDir) {
        let (folder, mut builder) = (tempfile::tempdir().unwrap(), Builder::default());
        pairs.iter().for_each(|&(id, object)| builder.push(id, object).unwrap());
        let name = builder.finish(folder.path()).unwrap().unwrap();
        let mut store = Store::open(&store::Location::from_path(folder.path()).unwrap()).await.unwrap();
        if is_remote {
            store = Store::in_memory();
            for file in name.files() {
                store.upload(&file, &folder.path().join(&file)).await.unwrap();
            }
        }
        (Table::open(&store, &name).await.unwrap(), folder)
    }

    #[tokio::test]
    async fn random_tables_agree_with_a_map() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..20 {
            let old: BTreeMap<_, _> =
                (0..random.u64(1..9000)).map(|_| (random.u64(1..20_000), random.u64(..500))).collect();
            let mut new = old.clone();
            new.retain(|_, _| random.u32(..1000) > 0);
            new.extend((0..5).map(|_| (random.u64(1..20_000), random.u64(..600))));
            let mut rows: Vec<_> = old.iter().chain(old.iter().take(50)).map(|(&id, &object)| (id, object)).collect();
            random.shuffle(&mut rows);
            let (table, _folder) = stored(&rows, round % 2 == 0).await;
            let ids: Vec<_> = (1..21_000).filter(|_| random.u32(..=round * 30) == 0).collect();
            assert_eq!(table.objects(&ids).await.unwrap(), Vec::from_iter(ids.iter().map(|id| old.get(id).copied())));

            let (later, _folder) = stored(&Vec::from_iter(new.clone()), false).await;
            let changed = (1..20_000).filter(|id| old.get(id) != new.get(id));
            let mut expected: BTreeSet<_> =
                changed.map(|id| old.get(&id).copied().filter(|&it| it != 0).unwrap_or(id)).collect();
            let objects: BTreeSet<_> = old.values().collect();
            expected.extend(new.values().filter(|object| !objects.contains(object)));
            assert_eq!(table.changes(&later, usize::MAX).await.unwrap(), expected);
        }
    }

    #[tokio::test]
    async fn a_damaged_copy_is_an_error() {
        let (table, folder) = stored(&[(1, 2), (3, 4)], false).await;
        for file in std::fs::read_dir(folder.path()).unwrap() {
            let file = std::fs::File::options().write(true).open(file.unwrap().path()).unwrap();
            std::os::unix::fs::FileExt::write_all_at(&file, &[9], 8).unwrap();
        }
        assert!(matches!(table.objects(&[1]).await, Err(Error::Damaged(_))));
    }
}
