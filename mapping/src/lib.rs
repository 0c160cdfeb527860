//! Maps the ids that a volume stores to the objects that proofreaders have made of them.
//!
//! A job stores a [`Rule`]. Each worker opens it as a [`Mapping`], and asks that for the ids of each cutout.

mod error;
pub mod graphene;
mod ids;
pub mod table;

pub use error::{Error, Result};
use graphene::{Graph, GraphUrl, Timestamp};
pub use ids::{Id, Ids};
use serde::{Deserialize, Serialize};
use table::{Table, TableName};

/// What becomes of an id that has no object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unmapped {
    /// It is its own label.
    Keep,
    /// It is background.
    Drop,
}

impl std::str::FromStr for Unmapped {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_value(text.to_lowercase().into()).or(Err("expected keep or drop"))
    }
}

/// How a job maps ids. Equal rules give equal objects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    /// Who knows each id's object.
    #[serde(flatten)]
    pub source: Source,
    /// With `None`, an id that a table lacks is kept unless that could join two cells, and one that a server lacks is an error.
    pub unmapped: Option<Unmapped>,
}

/// Who knows each id's object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[allow(missing_docs, reason = "the fields are named as the flags are")]
pub enum Source {
    /// The job's own sorted copy of a table.
    Table { agglomeration: TableName },
    /// A graph server, at one moment.
    Graphene { graph: GraphUrl, timestamp: Timestamp, fix_autapses: bool },
}

/// An open [`Source`].
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Mapping {
    Table(Table),
    Graphene { graph: Graph, timestamp: Timestamp, fix_autapses: bool },
}

impl Mapping {
    /// Looks up distinct, sorted ids, none of which is 0.
    pub async fn map(&self, stored: &[u64], unmapped: Option<Unmapped>) -> Result<Ids> {
        let objects = match self {
            Self::Table(table) => table.objects(stored).await?,
            Self::Graphene { graph, timestamp, .. } => graph.roots(stored, *timestamp).await?,
        };
        let lacking: Vec<_> = stored.iter().zip(&objects).filter(|it| it.1.is_none()).map(|it| *it.0).collect();
        let parts = match (self, lacking.first(), unmapped) {
            (Self::Graphene { .. }, Some(&id), None) => return Err(Error::NotInGraph(id)),
            (Self::Graphene { graph, timestamp, fix_autapses: true }, ..) => graph.layer_2(stored, *timestamp).await?,
            (Self::Table(table), Some(_), None) if let Some(id) = table.first_object_among(&lacking).await? => {
                return Err(Error::AlsoAnObject(id));
            }
            _ => Vec::new(),
        };
        let id = |(number, (&stored, object)): (usize, (&u64, Option<u64>))| Id {
            stored,
            object: object.unwrap_or(if unmapped == Some(Unmapped::Drop) { 0 } else { stored }),
            part: parts.get(number).copied().flatten().unwrap_or(0),
            is_known: object.is_some(),
        };
        Ok(Ids(stored.iter().zip(objects).enumerate().map(id).collect()))
    }
}
