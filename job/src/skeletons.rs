//! Reads a folder of Neuroglancer skeletons, ours or anyone's, sharded or not.

use std::cmp::Reverse;

use futures::{Stream, StreamExt, TryStreamExt, stream};
use rayon::prelude::*;
use serde_json::Value;
use shard::Place;
use skeleton::{Point, Roots, Skeleton};
use store::{Bytes, Compression, Location, Store};

use crate::{Error, Index, Job, Result};

/// The most bytes in one skeleton: 40 million vertices.
const LARGEST: usize = 1 << 30;
/// The largest cells are chosen among the first shards that hold this many.
const ENOUGH_TO_CHOOSE: usize = 200_000;
const MOST_MINISHARD_BITS: u32 = 20;
const IN_FLIGHT: usize = 16;
/// A batch ends after this many labels or stored bytes.
const LABELS_AT_ONCE: usize = 1 << 13;
const BYTES_AT_ONCE: u64 = 16 << 20;

/// A finished skeleton folder.
pub struct Skeletons {
    /// Its files.
    pub folder: Store,
    shards: Option<(shard::Spec, shard::Reader)>,
    /// From stored positions to nanometres, row by row.
    transform: [f64; 12],
    /// The bytes a vertex of the attributes before the radius, and before the cross-sectional area, if it has those.
    before: [Option<usize>; 2],
    has_roots_first: bool,
}

/// One label's skeleton in nanometres.
pub struct Stored {
    /// Its graph.
    pub skeleton: Skeleton<Point>,
    /// Each vertex's cross-sectional area, if those were measured.
    pub areas: Vec<f32>,
}

/// Some labels, each with its skeleton if it has one.
type Batch = Vec<(u64, Option<Stored>)>;

pub(crate) struct RootFinder {
    index: Option<Index>,
    usual: Roots,
}

impl RootFinder {
    /// What is known of the roots of each label.
    pub async fn of(&self, batch: &Batch) -> Result<Vec<Roots>> {
        let Some(index) = &self.index else { return Ok(vec![self.usual; batch.len()]) };
        let entries = index.entries(&Vec::from_iter(batch.iter().map(|it| it.0))).await?.into_iter();
        Ok(entries
            .map(|entry| entry.and_then(|entry| entry.body?.soma).map_or(self.usual, |_| Roots::AtSoma))
            .collect())
    }
}

/// The skeleton folder at a path or URL, which may be that of a volume that points at one.
pub async fn find_out(place: &str) -> Result<Location> {
    let location = volume::Source::parse(place)?.location;
    let info = read_info(&Store::open(&location).await?).await.unwrap_or_default();
    Ok(info["skeletons"].as_str().map_or(location.clone(), |key| location.join(key)))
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
        let folder = Store::open(&find_out(place).await?).await?;
        let mut info = read_info(&folder).await?;
        if info["@type"] != "neuroglancer_skeletons" {
            return Err(Error::Refused(format!("{} is no skeleton folder, and points at none", folder.location())));
        }
        let invalid = |cause: &dyn ToString| Error::damaged(folder.location().join("info"), cause.to_string());
        let spec: Option<shard::Spec> = serde_json::from_value(info["sharding"].take()).map_err(|it| invalid(&it))?;
        spec.as_ref().map(shard::Spec::validate).transpose().map_err(|it| invalid(&it))?;
        let transform: Option<_> = serde_json::from_value(info["transform"].take()).map_err(|it| invalid(&it))?;
        let (mut skipped, mut before) = (0_usize, [None; 2]);
        for attribute in info["vertex_attributes"].as_array().into_iter().flatten() {
            let known = ["radius", "cross_sectional_area"].iter().position(|id| attribute["id"] == *id);
            known.filter(|_| attribute["data_type"] == "float32").inspect(|&at| before[at] = Some(skipped));
            let bytes = match attribute["data_type"].as_str() {
                Some("int8" | "uint8") => 1,
                Some("int16" | "uint16") => 2,
                Some("int32" | "uint32" | "float32") => 4,
                _ if before[0].is_some() => break,
                _ => return Err(invalid(&"a vertex attribute has an unknown data_type")),
            };
            skipped += bytes * attribute["num_components"].as_u64().unwrap_or(1).min(u16::MAX.into()) as usize;
        }
        Ok(Self {
            shards: spec.map(|spec| (spec, shard::Reader::new(spec))),
            transform: transform.unwrap_or([1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0]),
            before,
            has_roots_first: info["roots_first"] == true,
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
            let label = |name: &str| Compression::without_suffix(name).parse().ok();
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

    /// What tells each label's roots. It opens the index only if the job was given points in cell bodies.
    pub(crate) async fn roots(&self) -> Result<RootFinder> {
        let has_points =
            self.has_roots_first && Job::open(self.location()).await.is_ok_and(|job| job.spec().somas.is_some());
        let index = if has_points { Some(Index::open(self.location()).await?) } else { None };
        Ok(RootFinder { index, usual: if self.has_roots_first { Roots::Stored } else { Roots::Unknown } })
    }

    /// Puts labels in the order in which the fewest requests read them, each once.
    pub fn sort_for_reading(&self, labels: &mut Vec<u64>) {
        labels.sort_by_cached_key(|&label| (self.shards.as_ref().map(|(spec, _)| spec.place(label)), label));
        labels.dedup();
    }

    /// Like [`Self::get`] for many labels, in their order.
    pub fn read(&self, labels: &[u64]) -> impl Stream<Item = Result<(u64, Option<Skeleton<Point>>)>> {
        let each = |batch: Batch| stream::iter(batch).map(|(label, stored)| Ok((label, stored.map(|it| it.skeleton))));
        self.read_batches(labels).map_ok(each).try_flatten()
    }

    /// The same, as many at a time as fit in memory with ease.
    pub fn read_batches(&self, labels: &[u64]) -> impl Stream<Item = Result<Batch>> {
        stream::try_unfold(labels, async |rest| {
            if rest.is_empty() {
                return Ok(None);
            }
            let files = self.download(&rest[..rest.len().min(LABELS_AT_ONCE)]).await?;
            let decode = |(&label, file): (&u64, Option<Bytes>)| {
                Ok((label, file.map(|it| self.decode(label, &it)).transpose()?.flatten()))
            };
            let (some, rest) = rest.split_at(files.len());
            Ok(Some((some.par_iter().zip(files).map(decode).collect::<Result<_>>()?, rest)))
        })
    }

    /// The stored bytes of the first of these labels, and of as many more as make a batch.
    async fn download(&self, labels: &[u64]) -> Result<Vec<Option<Bytes>>> {
        let Some((_, reader)) = &self.shards else {
            let names: Vec<_> = labels.iter().take(4 * IN_FLIGHT).map(u64::to_string).collect();
            let files: Vec<_> = names.iter().map(|name| self.folder.get_plain(name, LARGEST)).collect();
            return Ok(stream::iter(files).buffered(IN_FLIGHT).try_collect().await?);
        };
        let (mut extents, mut bytes) = (reader.locate(&self.folder, labels).await?, 0);
        let fits = |extent: &&Option<store::Extent>| {
            let before = bytes;
            bytes += extent.as_ref().map_or(0, |extent| extent.range.end - extent.range.start);
            before < BYTES_AT_ONCE
        };
        extents.truncate(extents.iter().take_while(fits).count());
        let mut files = vec![None; extents.len()];
        let extents = extents.into_iter().enumerate().filter_map(|(number, extent)| Some((number, extent?))).collect();
        for (number, bytes) in self.folder.get_extents(extents, |number, bytes| (number, bytes)).await? {
            files[number] = Some(bytes);
        }
        Ok(files)
    }

    /// A label's skeleton in nanometres, or `None` if it has none.
    pub async fn get(&self, label: u64) -> Result<Option<Skeleton<Point>>> {
        let file = self.download(&[label]).await?.pop().flatten();
        Ok(file.map(|file| self.decode(label, &file)).transpose()?.flatten().map(|stored| stored.skeleton))
    }

    fn decode(&self, label: u64, file: &Bytes) -> Result<Option<Stored>> {
        let damaged = || {
            Error::damaged(self.location().clone(), format!("the skeleton of label {label} is cut off or malformed"))
        };
        let compression = self.shards.as_ref().map_or(Compression::None, |(spec, _)| spec.data_encoding.into());
        let bytes = compression.decompress(file, LARGEST).map_err(|_| damaged())?;
        let parse = |before| Skeleton::from_precomputed(&bytes, before).ok_or_else(damaged);
        let (mut skeleton, areas) =
            (parse(self.before[0])?, self.before[1].map(|before| parse(Some(before))).transpose()?);
        for point in &mut skeleton.vertices {
            let ([x, y, z], rows) = (point.map(f64::from), self.transform.as_chunks::<4>().0);
            *point = [0, 1, 2].map(|axis| rows[axis]).map(|[a, b, c, shift]| (a * x + b * y + c * z + shift) as f32);
        }
        // Igneous stores an empty one where every tree was too short.
        Ok((!skeleton.vertices.is_empty()).then(|| Stored { skeleton, areas: areas.unwrap_or_default().radii }))
    }
}

/// The error for labels that were asked for and have no skeleton, if there are any.
pub fn refuse_absent(out: &Location, absent: &[u64]) -> Result {
    let named = skeleton::Label::name_some(&absent.iter().copied().map(skeleton::Label).collect::<Vec<_>>());
    absent.is_empty().then_some(()).ok_or_else(|| Error::Refused(format!("{out} has no skeleton of {named}")))
}
