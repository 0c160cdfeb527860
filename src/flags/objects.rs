//! How stored ids become the labels of proofread objects.

use clap::Args;
use job::Objects;
use job::tables::{Agglomeration, Pairs};
use mapping::graphene::Timestamp;
use store::Location;

use crate::Result;

/// Which objects the stored ids belong to.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Proofreading")]
pub struct ObjectFlags {
    /// A table of each stored id's object: CSV, Parquet, Feather, or as funlib, DVID, webKnossos or Neuroglancer save it
    #[arg(long, value_name = "TABLE")]
    agglomeration: Option<String>,
    /// That table's columns of stored ids and of objects, by name or by number from 1, where it is not clear
    #[arg(long, value_name = "ID,OBJECT", requires = "agglomeration", value_parser = Agglomeration::parse_columns)]
    agglomeration_columns: Option<[String; 2]>,
    /// On graphene://, the moment whose roots are traced: Unix seconds, or an ISO date in UTC [default: now]
    #[arg(long, value_name = "T", conflicts_with = "agglomeration")]
    timestamp: Option<Timestamp>,
}

impl ObjectFlags {
    /// What the flags ask for.
    pub fn objects(&self) -> Result<Objects> {
        let file = self.agglomeration.as_deref().map(Location::parse).transpose()?;
        let agglomeration =
            file.map(|file| Agglomeration { pairs: Pairs::File(file), columns: self.agglomeration_columns.clone() });
        Ok(Objects { agglomeration, timestamp: self.timestamp })
    }
}
