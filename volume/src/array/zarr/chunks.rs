//! Finds and decodes a Zarr array's chunks.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use store::{Bytes, Store};
use zarrs::array::{ChunkKeyEncoding, chunk_key_encoding::V2ChunkKeyEncoding};
use zarrs::metadata::v3::ArrayMetadataV3;

use crate::array::layers::{Layers, name_of};
use crate::array::{attributes, download_chunks, layout::Layout, shards::Shards};
use crate::axes::Axes;
use crate::data_type::DataType;
use crate::grid::{Cell, Grid};
use crate::part::download_extents;
use crate::{GlobalBox, Part, Reader, Result};

pub(super) struct Chunks {
    axes: Axes,
    grid: Grid,
    /// The position in the array of the grid's first chunk.
    first: [u64; 3],
    /// Of a chunk, or of an inner chunk if there are shards, for each dimension.
    shape: Vec<u64>,
    keys: ChunkKeyEncoding,
    shards: Option<Shards>,
    /// The label of a chunk that is absent.
    pub fill: u64,
    layout: Arc<Layout>,
}

impl Chunks {
    pub fn new(array: ArrayMetadataV3, axes: Axes, attributes: &Value) -> Result<Self, String> {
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
                // Drafts of version 3 name an order as NumPy does, and webKnossos still writes that.
                "transpose" if settings["order"] == "C" => {}
                "transpose" if settings["order"] == "F" => order.reverse(),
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

        let data_type =
            attributes::unpacked(DataType::named(array.data_type.name())?.big_endian(big_endian), attributes);
        let layout = Layout::new(&shape, &order, axes, data_type, Layers::new(codecs)?)?;
        let fill = match &json["fill_value"] {
            Value::Null => Ok(0),
            Value::Bool(fill) => Ok(u64::from(*fill)),
            Value::String(fill) if fill == "NaN" => Ok(0),
            fill => data_type.fill_label(fill.as_u64(), fill.as_f64().unwrap_or(f64::INFINITY)),
        };
        let fill = fill.map_err(|_| {
            format!(
                "its fill_value is {}, but labels must be whole numbers, 0 (background) or more",
                json["fill_value"]
            )
        })?;
        let keys = ChunkKeyEncoding::from_metadata(&array.chunk_key_encoding).map_err(|cause| cause.to_string())?;
        let in_space = |sides: &[u64]| axes.pick(sides, 1).map(|side| side as usize);
        let grid = Grid { bounds: GlobalBox::new([0; 3], in_space(&array.shape)), chunk_shape: in_space(&shape) };
        Ok(Self { axes, grid, first: [0; 3], shape, keys, shards, fill, layout: Arc::new(layout) })
    }

    /// Leaves out the chunks before these voxels, and the voxels after them. Returns what is left.
    pub fn crop(&mut self, voxels: GlobalBox) -> GlobalBox {
        let (mut kept, sides) = (voxels.intersection(self.grid.bounds), self.grid.chunk_shape);
        self.first = std::array::from_fn(|axis| kept.inclusive_min[axis] as u64 / sides[axis] as u64);
        kept.inclusive_min = std::array::from_fn(|axis| (self.first[axis] * sides[axis] as u64) as i64);
        self.grid.bounds = kept;
        kept
    }

    /// Writers of OME-Zarr 0.2 nested their chunks in folders before Zarr had a way to say so.
    pub fn follow_nesting(&mut self, sample: &[String]) {
        let is_nested =
            |key: &String| key.split('/').filter(|index| index.parse::<u64>().is_ok()).count() == self.shape.len();
        if self.keys.encode(&[0, 0]).as_str() == "0.0" && !sample.is_empty() && sample.iter().all(is_nested) {
            self.keys = V2ChunkKeyEncoding::new_slash().into();
        }
    }

    fn index(&self, cell: &Cell) -> Vec<u64> {
        self.axes.spread(std::array::from_fn(|axis| self.first[axis] + cell.index[axis]), self.shape.len())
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

#[async_trait::async_trait]
impl Reader for Chunks {
    fn objects(&self, region: GlobalBox) -> Vec<String> {
        let chunks = self.grid.cells(region).into_iter().map(|cell| self.index(&cell));
        let object = |chunk: Vec<u64>| self.shards.as_ref().map(|shards| shards.place(&chunk).0).unwrap_or(chunk);
        let objects: std::collections::BTreeSet<_> = chunks.map(object).collect();
        objects.iter().map(|index| self.keys.encode(index).as_str().to_owned()).collect()
    }

    async fn read_indexes(&self, store: &Store, region: GlobalBox) -> Result<()> {
        if let Some(shards) = &self.shards {
            shards.locate(store, &Vec::from_iter(self.objects(region).into_iter().map(|key| (key, 0)))).await?;
        }
        Ok(())
    }

    async fn fetch(&self, store: &Store, region: GlobalBox) -> Result<Vec<Part>> {
        let cells = self.grid.cells(region);
        let index = |cell: &Cell| self.index(cell);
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
