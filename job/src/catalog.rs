//! The list of a job's kept fragments, with what each task read. A merge or an update starts from it.

use forge::Notes;
use fragment::Name;
use serde::{Deserialize, Serialize};
use store::Store;
use tasks::read_json;

use crate::{Error, Result};

const VERSION: u32 = 1;
/// In the folder of fragments.
pub(crate) const CATALOGS: &str = "catalogs";

/// The fragments that make up one round's result.
#[derive(Serialize, Deserialize)]
pub(crate) struct Catalog {
    version: u32,
    /// In the order of their tasks.
    pub fragments: Vec<(Name, Notes)>,
}

impl Catalog {
    pub fn new(fragments: Vec<(Name, Notes)>) -> Self {
        Self { version: VERSION, fragments }
    }

    pub fn key(round: u32) -> String {
        format!("{CATALOGS}/{round}.json")
    }

    pub async fn read(folder: &Store, round: u32) -> Result<Self> {
        let place = folder.location().join(&Self::key(round));
        match read_json::<Self>(folder, &Self::key(round)).await? {
            Some(catalog) if catalog.version == VERSION => Ok(catalog),
            Some(catalog) => Err(tasks::Error::Version(place, catalog.version.into()).into()),
            None => Err(Error::Refused(format!(
                "the fragments in {} have been cleaned away or replaced, so a full run is needed",
                folder.location()
            ))),
        }
    }

    pub async fn write(&self, folder: &Store, round: u32) -> Result {
        Ok(folder.put(&Self::key(round), serde_json::to_vec(self).expect("it is plain data")).await?)
    }

    pub fn names(&self) -> Vec<Name> {
        self.fragments.iter().map(|fragment| fragment.0).collect()
    }
}
