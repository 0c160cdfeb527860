//! Finds and decodes the chunks of an HDF5 dataset. One that was never written is absent, as in Zarr.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use foldhash::HashMap;
use hdf5_reader::chunk_index::ChunkEntry;
use hdf5_reader::messages::filter_pipeline::FilterDescription;
use serde_json::{Value, json};
use store::{Extent, Store};

use super::{Found, index};
use crate::array::{layers::Layers, layout::Layout};
use crate::axes::Axes;
use crate::codec;
use crate::data_type::DataType;
use crate::grid::{Cell, Grid};
use crate::part::download_extents;
use crate::{GlobalBox, Info, Part, Reader, Result};

pub(super) const LZF: u16 = 32000;

/// A dataset's chunks, before it is known which dimensions are x, y and z.
pub(in crate::file) struct Chunks {
    stored: Vec<ChunkEntry>,
    pub shape: Vec<u64>,
    data_type: DataType,
    layers: Layers,
    /// A value that is no label does no harm if every chunk was written.
    fill: Result<u64, String>,
    local: Option<Arc<File>>,
}

pub(in crate::file) struct ChunkReader {
    grid: Grid,
    /// Sorted by position.
    places: Vec<Place>,
    /// By the filters that were skipped.
    layouts: HashMap<u32, Arc<Layout>>,
    fill: u64,
    local: Option<Arc<File>>,
}

#[derive(Clone, Copy)]
struct Place {
    index: [u32; 3],
    /// A bit for each filter that was not applied, as happens when it would make the chunk larger.
    skipped: u32,
    start: u64,
    size: u64,
}

impl Chunks {
    pub(super) fn read(found: &Found, data_type: DataType, local: Option<Arc<File>>) -> Result<Self, String> {
        let codecs = found.filters.iter().map(|filter| codec_of(filter, data_type)).collect::<Result<Vec<_>, _>>()?;
        let fill = found
            .dataset
            .fill_value()
            .and_then(|fill| fill.value.clone())
            .filter(|fill| fill.len() == data_type.bytes());
        let fill = data_type.fill_label_of_bytes(&fill.unwrap_or(vec![0; data_type.bytes()]));
        let (shape, stored) = index::chunks(found, data_type.bytes())?;
        if stored.is_empty() && fill == Ok(0) {
            return Err(format!("no chunk of its {} was ever written", found.path));
        }
        Ok(Self { stored, shape, data_type, layers: Layers::new(&codecs)?, fill, local })
    }

    pub fn into_reader(self, info: &Info, axes: Axes) -> Result<ChunkReader, String> {
        let order: Vec<usize> = (0..self.shape.len()).collect();
        let layout = Layout::new(&self.shape, &order, axes, self.data_type, self.layers)?;
        let (mut places, mut layouts) = (Vec::with_capacity(self.stored.len()), HashMap::default());
        for chunk in self.stored {
            let is_aligned = chunk.offsets.iter().zip(&self.shape).all(|(offset, side)| offset % side == 0);
            if !is_aligned || chunk.size > codec::with_slack(layout.size) as u64 {
                return Err("its index gives a chunk an impossible place or size".into());
            }
            // A dataset that was shrunk may keep chunks beyond its shape.
            let first = axes.pick(&chunk.offsets, 0);
            if axes.spread(first, order.len()) != chunk.offsets
                || (0..3).any(|axis| first[axis] >= info.bounds.shape()[axis] as u64)
            {
                continue;
            }
            let skipped = chunk.filter_mask;
            layouts.entry(skipped).or_insert_with(|| Arc::new(layout.without(skipped)));
            let index = std::array::from_fn(|axis| (first[axis] / info.chunk_shape[axis] as u64) as u32);
            places.push(Place { index, skipped, start: chunk.address, size: chunk.size });
        }
        places.sort_unstable_by_key(|place| place.index);
        if places.windows(2).any(|pair| pair[0].index == pair[1].index) {
            return Err("its index has two chunks in one place".into());
        }
        let grid = Grid::of(info);
        let fill = self.fill.or_else(|cause| match places.len() as u64 == grid.count(info.bounds) {
            true => Ok(0),
            false => Err(format!("its fillvalue is no label: {cause}")),
        })?;
        Ok(ChunkReader { grid, places, layouts, fill, local: self.local })
    }
}

/// The Zarr codec that does the same.
///
/// See <https://github.com/HDFGroup/hdf5_plugins/blob/master/docs/RegisteredFilterPlugins.md>.
fn codec_of(filter: &FilterDescription, data_type: DataType) -> Result<Value, String> {
    let width = filter.client_data.first().map_or(data_type.bytes(), |&width| width as usize);
    Ok(match filter.id {
        1 => json!("zlib"),
        2 => json!({ "name": "shuffle", "configuration": { "elementsize": width } }),
        3 => json!("fletcher32"),
        307 => json!({ "name": "numcodecs.bz2", "configuration": { "level": 9 } }),
        LZF => json!("lzf"),
        32001 => json!("blosc"),
        32015 => json!("zstd"),
        id => {
            let name = filter
                .name
                .as_deref()
                .or(["szip", "nbit", "scaleoffset"].get(usize::from(id).wrapping_sub(4)).copied());
            let cure = "convert it with `h5repack -f GZIP=4 FILE NEW_FILE`";
            return Err(format!("its filter {id} ({:.40}) is not read; {cure}", name.unwrap_or("a plugin")));
        }
    })
}

#[async_trait::async_trait]
impl Reader for ChunkReader {
    fn objects(&self, _: GlobalBox) -> Vec<String> {
        vec![String::new()]
    }

    async fn fetch(&self, store: &Store, region: GlobalBox) -> Result<Vec<Part>> {
        let place = |cell: Cell| {
            let found = self.places.binary_search_by_key(&cell.index, |place| place.index.map(u64::from));
            (cell, found.ok().map(|found| self.places[found]))
        };
        let cells: Vec<_> = self.grid.cells(region).into_iter().map(place).collect();
        let part = |number: usize, downloaded: Option<store::Bytes>| {
            let (cell, place) = cells[number];
            let name = format!("chunk {} of {}", cell.chunk, store.location());
            let Some(place) = place else { return Ok(Part::filled(cell, name, self.fill)) };
            let (layout, local) = (self.layouts[&place.skipped].clone(), self.local.clone());
            Part::encoded(cell, name, downloaded.as_ref().map_or(0, |bytes| bytes.len()), move |buffer| {
                let Some(file) = local else {
                    return layout.decode(&downloaded.unwrap_or_default(), cell.window(), buffer);
                };
                let mut stored = vec![0; place.size as usize];
                file.read_exact_at(&mut stored, place.start)?;
                layout.decode(&stored, cell.window(), buffer)
            })
        };
        // Chunks on disk are read only as they are decoded.
        if self.local.is_some() {
            return (0..cells.len()).map(|number| part(number, None)).collect();
        }
        let extent = |place: Place| Extent { key: String::new(), range: place.start..place.start + place.size };
        let largest = self.layouts.values().next().map_or(0, |layout| layout.size);
        download_extents(store, cells.iter().map(|(_, place)| place.map(extent)).collect(), largest, part).await
    }
}
