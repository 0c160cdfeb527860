//! The files that hold fragments: one alone, or those of a block.
//!
//! A block's file is a [`container`] whose one section lists its fragments, followed by those, each as it would be alone.

use serde::{Deserialize, Serialize};
use store::{Bytes, Store};

use crate::container::{self, CUT_OFF, Fault, MALFORMED, MISSING, Section, SectionEntry};
use crate::{Name, TRAILER_SIZE};

/// A file, and the fragments that are wanted of it.
#[derive(Clone, Debug, PartialEq)]
pub struct File {
    /// The number of its block, unless it is one fragment alone.
    pub block: Option<u32>,
    /// At least one, in the order of their tasks.
    pub names: Vec<Name>,
}

/// What a block's file says of one of its fragments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    task: u32,
    /// Where it starts. As stored, that counts from the end of the list.
    start: u64,
    /// Its bytes.
    pub size: u64,
    /// Its section of records.
    pub records: SectionEntry,
    /// Its notes.
    pub notes: Vec<u8>,
}

impl File {
    /// The file of one fragment alone.
    pub fn of(name: Name) -> Self {
        Self { block: None, names: vec![name] }
    }

    /// Its key within the folder of fragments.
    pub fn key(&self) -> String {
        self.block.map_or_else(|| self.names[0].key(), |block| format!("{block}.block"))
    }

    /// Its bytes, from those of each of its fragments.
    pub fn encode(&self, mut fragments: Vec<Vec<u8>>) -> Vec<u8> {
        let Some(block) = self.block else { return fragments.swap_remove(0) };
        let (mut list, mut start) = (Section::default(), 0);
        for (name, fragment) in self.names.iter().zip(&fragments) {
            let (records, notes) = crate::contents(fragment, name.task).expect("it has just been made");
            list.push(&Listed { task: name.task, start, size: fragment.len() as u64, records, notes: notes.into() });
            start += fragment.len() as u64;
        }
        let mut file = container::encode(block, vec![list]);
        file.reserve_exact(start as usize);
        fragments.into_iter().for_each(|fragment| file.extend(fragment));
        file
    }

    /// The bytes of its fragments, in one request.
    pub async fn read(&self, folder: &Store) -> Result<Vec<Bytes>, Fault> {
        let file = folder.get(&self.key()).await?.ok_or(MISSING)?;
        let Some(block) = self.block else { return Ok(vec![file]) };
        let entry = container::table(&file, block, 1)?[0];
        let within = |it: Listed| {
            it.start
                .checked_add(it.size)
                .filter(|&end| end <= file.len() as u64)
                .map(|end| file.slice(it.start as usize..end as usize))
        };
        let listed = self.wanted(entry, &entry.within(&file).ok_or(CUT_OFF)?)?;
        listed.into_iter().map(|listed| within(listed).ok_or(CUT_OFF)).collect()
    }

    /// The bytes of its first fragment, without downloading any other.
    pub async fn read_first(&self, folder: &Store) -> Result<Bytes, Fault> {
        match self.list(folder).await? {
            Some(listed) => container::fetch_at_least(folder, &self.key(), listed[0].start, listed[0].size, 0).await,
            None => Ok(self.read(folder).await?.swap_remove(0)),
        }
    }

    /// What a block's file says of its fragments. It takes one request, unless that is unusually much.
    pub async fn list(&self, folder: &Store) -> Result<Option<Vec<Listed>>, Fault> {
        let (Some(block), key) = (self.block, self.key()) else { return Ok(None) };
        let (table, start) = container::fetch_table(folder, &key, block, 1).await?;
        let stored = match table[0].within(&start) {
            Some(stored) => stored,
            None => table[0].fetch(folder, &key).await?,
        };
        self.wanted(table[0], &stored).map(Some)
    }

    /// The notes of its fragments, as cheaply.
    pub async fn notes(&self, folder: &Store) -> Result<Vec<Vec<u8>>, Fault> {
        if let Some(listed) = self.list(folder).await? {
            return Ok(listed.into_iter().map(|listed| listed.notes).collect());
        }
        let end = folder.get_tail(&self.key(), TRAILER_SIZE as u64).await;
        Ok(vec![match end.as_ref().ok().and_then(|end| crate::notes(&end.as_ref()?.bytes).ok()) {
            Some(notes) => notes.into(),
            None => crate::contents(&self.read_first(folder).await?, self.names[0].task)?.1.into(),
        }])
    }

    fn wanted(&self, entry: SectionEntry, stored: &Bytes) -> Result<Vec<Listed>, Fault> {
        let (list, mut wanted) = (entry.unpack(stored)?, Vec::new());
        for listed in container::items::<Listed>(&list) {
            let (listed, _) = listed?;
            if self.names.binary_search(&Name::first(listed.task)).is_ok() {
                wanted.push(Listed { start: listed.start.saturating_add(entry.start + entry.size), ..listed });
            }
        }
        (wanted.len() == self.names.len()).then_some(wanted).ok_or(MALFORMED)
    }
}
