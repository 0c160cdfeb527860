//! Finds and decodes a Zarr array's chunks. A transposed chunk is read as it lies, by its strides.

use std::sync::Arc;

use cutout::{Cutout, Dense, Element};
use serde::Deserialize;
use serde_json::Value;
use store::{Bytes, Store};
use zarrs::array::ChunkKeyEncoding;
use zarrs::metadata::v3::ArrayMetadataV3;

use crate::array::layers::{Layers, name_of};
use crate::array::{download_chunks, shards::Shards};
use crate::axes::Axes;
use crate::codec::{self, Window};
use crate::grid::{Cell, Grid};
use crate::part::download_extents;
use crate::{GlobalBox, Part, Reader, Result, metadata};

pub(super) struct Chunks {
    axes: Axes,
    grid: Grid,
    /// Of a chunk, or of an inner chunk if there are shards, for each dimension.
    shape: Vec<u64>,
    keys: ChunkKeyEncoding,
    shards: Option<Shards>,
    /// The label of a chunk that is absent.
    pub fill: u64,
    layout: Arc<Layout>,
}

struct Layout {
    layers: Layers,
    element: Element,
    strides: [isize; 3],
    size: usize,
}

impl Chunks {
    pub fn new(array: ArrayMetadataV3, axes: Axes) -> Result<Self, String> {
        let json = serde_json::to_value(&array).map_err(|cause| cause.to_string())?;
        let rank = array.shape.len();
        let sides = |list: &Value| {
            let sides = Vec::<u64>::deserialize(list).ok().filter(|sides| sides.len() == rank && !sides.contains(&0));
            sides.ok_or("its chunks are not a regular grid with a length above 0 for each dimension")
        };
        if !array.storage_transformers.is_empty() {
            return Err("its storage transformers are not supported".into());
        }
        let mut shape = sides(&json["chunk_grid"]["configuration"]["chunk_shape"])?;
        // The dimensions as they are stored, slowest first.
        let mut order: Vec<usize> = (0..rank).collect();
        let (mut codecs, mut shards) = (json["codecs"].as_array().map_or(&[][..], Vec::as_slice), None);
        let big_endian = loop {
            let codec = codecs.split_off_first().ok_or("it has no bytes codec")?;
            let settings = &codec["configuration"];
            match name_of(codec) {
                "bytes" => break settings["endian"] == "big",
                "transpose" => {
                    let step = Vec::<usize>::deserialize(&settings["order"]).ok();
                    let step = step.filter(|step| step.len() == rank && (0..rank).all(|index| step.contains(&index)));
                    order = step
                        .ok_or("its transpose codec has no valid order")?
                        .into_iter()
                        .map(|index| order[index])
                        .collect();
                }
                "sharding_indexed" if shards.is_none() && codecs.is_empty() => {
                    let outer = shape.clone();
                    order.iter().zip(sides(&settings["chunk_shape"])?).for_each(|(&index, side)| shape[index] = side);
                    shards = Some(Shards::new(settings, &outer, &shape, &order)?);
                    codecs = settings["codecs"].as_array().map_or(&[], Vec::as_slice);
                }
                "sharding_indexed" => {
                    return Err("shards within shards or within a compressor are not supported".into());
                }
                other => return Err(format!("its codec {other:?} is not supported")),
            }
        };

        let element = Element { big_endian, ..metadata::element(array.data_type.name())? };
        let (mut strides, mut size) = (vec![0; rank], element.bytes as u64);
        for &index in order.iter().rev() {
            strides[index] = size as isize;
            size = size.saturating_mul(shape[index]);
        }
        if size > (codec::MOST_VOXELS * element.bytes) as u64 {
            return Err(format!("its chunks are {shape:?}, but a chunk must have from 1 to 2³⁰ voxels"));
        }
        let fill = match &json["fill_value"] {
            Value::Null => Some(0),
            Value::Bool(fill) => Some(u64::from(*fill)),
            fill => fill.as_u64(),
        };
        let fill = fill.ok_or_else(|| {
            format!("its fill_value is {}, but labels must be 0 (background) or more", json["fill_value"])
        })?;
        let keys = ChunkKeyEncoding::from_metadata(&array.chunk_key_encoding).map_err(|cause| cause.to_string())?;
        let layout =
            Layout { layers: Layers::new(codecs)?, element, strides: axes.pick(&strides, 0), size: size as usize };
        let in_space = |sides: &[u64]| axes.pick(sides, 1).map(|side| side as usize);
        let grid = Grid { bounds: GlobalBox::new([0; 3], in_space(&array.shape)), chunk_shape: in_space(&shape) };
        Ok(Self { axes, grid, shape, keys, shards, fill, layout: Arc::new(layout) })
    }

    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    pub fn is_sharded(&self) -> bool {
        self.shards.is_some()
    }

    fn part(&self, cell: Cell, name: String, stored: Option<Bytes>) -> Result<Part> {
        let (layout, fill) = (self.layout.clone(), self.fill);
        match stored {
            None => Ok(Part::filled(cell, name, fill)),
            Some(stored) => {
                Part::encoded(cell, name, stored.len(), move |buffer| layout.decode(&stored, cell.window(), buffer))
            }
        }
    }
}

impl Layout {
    fn decode(&self, stored: &[u8], window: Window, buffer: &mut Vec<u8>) -> codec::Result<Cutout> {
        let layout = Dense { bytes: &[], first: 0, shape: window.chunk, strides: self.strides, element: self.element };
        let bytes = self.layers.peel(stored, self.size, window.bytes_needed(layout), buffer)?;
        if bytes.len() != self.size {
            return Err(codec::Error::Size { found: bytes.len(), expected: self.size });
        }
        Ok(Dense { bytes: &bytes, ..layout }.crop(window.from, window.shape).to_cutout()?)
    }
}

#[async_trait::async_trait]
impl Reader for Chunks {
    fn objects(&self, region: GlobalBox) -> Vec<String> {
        let chunks = self.grid.cells(region).into_iter().map(|cell| self.axes.spread(cell.index, self.shape.len()));
        let object = |chunk: Vec<u64>| self.shards.as_ref().map(|shards| shards.place(&chunk).0).unwrap_or(chunk);
        let objects: std::collections::BTreeSet<_> = chunks.map(object).collect();
        objects.iter().map(|index| self.keys.encode(index).as_str().to_owned()).collect()
    }

    async fn fetch(&self, store: &Store, region: GlobalBox) -> Result<Vec<Part>> {
        let cells = self.grid.cells(region);
        let index = |cell: &Cell| self.axes.spread(cell.index, self.shape.len());
        let key = |index: &[u64]| self.keys.encode(index).as_str().to_owned();
        let Some(shards) = &self.shards else {
            let chunks = cells.iter().map(|cell| (*cell, key(&index(cell)))).collect();
            return download_chunks(store, chunks, self.layout.size, |cell, name, stored| {
                self.part(cell, name, stored)
            })
            .await;
        };
        let places: Vec<(String, usize)> =
            cells.iter().map(|cell| shards.place(&index(cell))).map(|(shard, slot)| (key(&shard), slot)).collect();
        let extents = shards.locate(store, &places).await?;
        download_extents(store, extents, self.layout.size, |number, stored| {
            let name = format!("chunk {} of {}", cells[number].chunk, store.location().join(&places[number].0));
            self.part(cells[number], name, stored)
        })
        .await
    }
}
