//! Reads a folder of Neuroglancer skeletons, ours or anyone's, sharded or not.

use std::cmp::Reverse;

use futures::{Stream, StreamExt, stream};
use serde_json::Value;
use shard::Place;
use skeleton::{Point, Skeleton};
use store::{Compression, Location, Store};

use crate::{Error, Result};

/// The most bytes in one skeleton: 40 million vertices.
const LARGEST: usize = 1 << 30;
/// The largest cells are chosen among the first shards that hold this many.
const ENOUGH_TO_CHOOSE: usize = 200_000;
const MOST_MINISHARD_BITS: u32 = 20;
const IN_FLIGHT: usize = 16;

/// A finished skeleton folder.
pub struct Skeletons {
    /// Its files.
    pub folder: Store,
    shards: Option<(shard::Spec, shard::Reader)>,
    /// From stored positions to nanometres, row by row.
    transform: [f64; 12],
    /// The bytes a vertex of the attributes before the radius, if there is one.
    before_radius: Option<usize>,
}

async fn read_info(folder: &Store) -> Result<Value> {
    let absent = "does not exist; name a skeleton folder whose job is done, or a volume that points at one";
    let info = folder.get_plain("info", LARGEST).await?;
    let info = info.ok_or_else(|| Error::Refused(format!("{} {absent}", folder.location().join("info"))))?;
    serde_json::from_slice(&info).map_err(|cause| Error::damaged(folder.location().join("info"), cause))
}

impl From<shard::ReadError> for Error {
    fn from(error: shard::ReadError) -> Self {
        Self::Refused(error.to_string())
    }
}

impl Skeletons {
    /// Opens a skeleton folder, or the one that a volume points at.
    pub async fn open(place: &str) -> Result<Self> {
        let mut folder = Store::open(&volume::Source::parse(place)?.location).await?;
        let mut info = read_info(&folder).await?;
        if let Some(key) = info["skeletons"].as_str() {
            folder = folder.child(key)?;
            info = read_info(&folder).await?;
        }
        if info["@type"] != "neuroglancer_skeletons" {
            return Err(Error::Refused(format!("{} is no skeleton folder, and points at none", folder.location())));
        }
        let invalid = |cause: &dyn ToString| Error::damaged(folder.location().join("info"), cause.to_string());
        let spec: Option<shard::Spec> = serde_json::from_value(info["sharding"].take()).map_err(|it| invalid(&it))?;
        spec.as_ref().map(shard::Spec::validate).transpose().map_err(|it| invalid(&it))?;
        let transform: Option<_> = serde_json::from_value(info["transform"].take()).map_err(|it| invalid(&it))?;
        let (mut before, mut before_radius) = (0_usize, None);
        for attribute in info["vertex_attributes"].as_array().into_iter().flatten() {
            let bytes = match attribute["data_type"].as_str() {
                Some("float32") if attribute["id"] == "radius" => {
                    before_radius = Some(before);
                    break;
                }
                Some("int8" | "uint8") => 1,
                Some("int16" | "uint16") => 2,
                Some("int32" | "uint32" | "float32") => 4,
                _ => return Err(invalid(&"a vertex attribute has an unknown data_type")),
            };
            before += bytes * attribute["num_components"].as_u64().unwrap_or(1).min(u16::MAX.into()) as usize;
        }
        Ok(Self {
            shards: spec.map(|spec| (spec, shard::Reader::new(spec))),
            transform: transform.unwrap_or([1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0]),
            before_radius,
            folder,
        })
    }

    /// Where the folder is.
    pub fn location(&self) -> &Location {
        self.folder.location()
    }

    /// Each label with the bytes that it takes, shard by shard until there are `enough`.
    pub async fn labels(&self, enough: usize) -> Result<Vec<(u64, u64)>> {
        let Some((spec, reader)) = &self.shards else {
            let label = |name: &str| {
                Compression::SUFFIXES.iter().find_map(|(suffix, _)| name.strip_suffix(suffix)?.parse().ok())
            };
            let files = self.folder.list_folder("").await?.files;
            return Ok(files.iter().filter_map(|file| Some((label(&file.key)?, file.size))).collect());
        };
        if spec.minishard_bits > MOST_MINISHARD_BITS || spec.shard_bits > u32::BITS {
            return Err(Error::Refused(format!("{} has too many shards to list; give --labels", self.location())));
        }
        let mut labels = Vec::new();
        for shard in 0..1_u64 << spec.shard_bits {
            let places = (0..1 << spec.minishard_bits).map(|minishard| Place { shard, minishard }).collect();
            for minishard in reader.minishards(&self.folder, places).await?.values() {
                labels.extend(minishard.iter().map(|(label, bytes)| (*label, bytes.end - bytes.start)));
            }
            if labels.len() >= enough {
                break;
            }
        }
        Ok(labels)
    }

    /// The labels whose skeletons take the most bytes, largest first.
    pub async fn largest(&self, count: usize) -> Result<Vec<u64>> {
        let mut labels = self.labels(ENOUGH_TO_CHOOSE).await?;
        labels.sort_unstable_by_key(|&(label, bytes)| (Reverse(bytes), label));
        Ok(labels.into_iter().take(count).map(|(label, _)| label).collect())
    }

    /// Like [`Self::get`] for many labels, some at a time.
    pub fn read(&self, labels: &[u64]) -> impl Stream<Item = Result<(u64, Option<Skeleton<Point>>)>> {
        stream::iter(labels).map(async |&label| Ok((label, self.get(label).await?))).buffered(IN_FLIGHT)
    }

    /// A label's skeleton in nanometres, or `None` if it has none.
    pub async fn get(&self, label: u64) -> Result<Option<Skeleton<Point>>> {
        let bytes = match &self.shards {
            Some((_, reader)) => reader.get(&self.folder, label, LARGEST).await?,
            None => self.folder.get_plain(&label.to_string(), LARGEST).await?,
        };
        let Some(bytes) = bytes else { return Ok(None) };
        let mut skeleton = Skeleton::from_precomputed(&bytes, self.before_radius).ok_or_else(|| {
            Error::damaged(self.location().clone(), format!("the skeleton of label {label} is cut off or malformed"))
        })?;
        for point in &mut skeleton.vertices {
            let ([x, y, z], rows) = (point.map(f64::from), self.transform.as_chunks::<4>().0);
            *point = [0, 1, 2].map(|axis| rows[axis]).map(|[a, b, c, shift]| (a * x + b * y + c * z + shift) as f32);
        }
        // Igneous stores an empty one where every tree was too short.
        Ok(Some(skeleton).filter(|skeleton| !skeleton.vertices.is_empty()))
    }
}

/// The error for labels that were asked for and have no skeleton, if there are any.
pub fn refuse_absent(out: &Location, absent: &[u64]) -> Result {
    let named = skeleton::Label::name_some(&absent.iter().copied().map(skeleton::Label).collect::<Vec<_>>());
    absent.is_empty().then_some(()).ok_or_else(|| Error::Refused(format!("{out} has no skeleton of {named}")))
}
