//! N5: big-endian blocks, the first dimension fastest, each after a header with its shape.
//!
//! See <https://github.com/saalfeldlab/n5#file-system-specification>.

use std::sync::Arc;

use cutout::{Cutout, Dense, Element};
use serde::Deserialize;
use serde_json::{Value, json};
use store::Store;

use super::zarr::optional;
use super::{attributes, download_chunks, layers::Layers};
use crate::axes::{Axes, Dimension, Unnamed};
use crate::codec::{self, Window};
use crate::grid::{Cell, Grid};
use crate::{Error, Format, GlobalBox, Info, Part, Reader, Result, Source, Volume, metadata};

const ATTRIBUTES: &str = "attributes.json";
/// More levels than any pyramid has.
const MOST_LEVELS: usize = 32;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Dataset {
    dimensions: Vec<u64>,
    block_size: Vec<u64>,
    data_type: String,
}

struct Blocks {
    grid: Grid,
    layout: Arc<Layout>,
}

struct Layout {
    axes: Axes,
    rank: usize,
    element: Element,
    layers: Layers,
    /// The bytes of a whole block.
    size: usize,
}

/// Opens the dataset in `store`, or one of its datasets `s0`, `s1` and so on.
pub(crate) async fn open(store: &Store, source: &Source) -> Result<Option<Volume>> {
    let own = metadata::json(store, ATTRIBUTES).await?;
    let (group, mut levels) = match own.clone().filter(|own| own.get("dimensions").is_some()) {
        Some(dataset) => {
            (optional(metadata::json(&store.child("..")?, ATTRIBUTES).await)?, vec![(store.clone(), dataset)])
        }
        None => (own, Vec::new()),
    };
    if levels.is_empty() {
        for level in 0..MOST_LEVELS {
            let store = store.child(&format!("s{level}"))?;
            let Some(dataset) = optional(metadata::json(&store, ATTRIBUTES).await)? else { break };
            levels.push((store, dataset));
        }
    }
    if levels.is_empty() {
        let Some(_) = group else { return Ok(None) };
        return Err(Error::invalid(
            &source.location,
            format!("it is an N5 group, not a dataset{}", metadata::folders_in(store).await),
        ));
    }

    let (mut described, mut resolutions) = (Vec::new(), Vec::new());
    for (store, json) in levels {
        let invalid = |cause: String| Error::invalid(store.location(), cause);
        let dataset =
            Dataset::deserialize(&json).map_err(|cause| invalid(format!("it is not an N5 dataset: {cause}")))?;
        let dimensions = dimensions(&json, group.as_ref(), store.location().name(), dataset.dimensions.len());
        let axes = Axes::find(&dataset.dimensions, &dimensions, Unnamed::Xyz).map_err(invalid)?;
        resolutions.push(axes.resolution(&dimensions));
        described.push((store, json, dataset, dimensions, axes));
    }
    let mip = source.choose(&resolutions)?;
    let (store, json, dataset, dimensions, axes) = described.swap_remove(mip);
    let info = Info {
        mip: mip as u32,
        ..axes.info(source, Format::N5, &dataset.dimensions, &dataset.block_size, &dimensions)?
    };
    let layout = Layout::new(&json, &dataset, axes).map_err(|cause| Error::invalid(store.location(), cause))?;
    metadata::sample_chunks(&store).await?;
    let reader = Arc::new(Blocks { grid: Grid::of(&info), layout: Arc::new(layout) });
    Ok(Some(Volume { info, location: source.location.clone(), store, reader }))
}

/// A dataset inherits its group's attributes. The resolution there is the finest level's.
fn dimensions(dataset: &Value, group: Option<&Value>, name: &str, rank: usize) -> Vec<Dimension> {
    let members = group.into_iter().chain([dataset]).filter_map(Value::as_object).flatten();
    let all = Value::Object(members.map(|(key, value)| (key.clone(), value.clone())).collect());
    attributes::cosem(dataset).unwrap_or_else(|| {
        let level = name.strip_prefix('s').and_then(|level| level.parse().ok()).unwrap_or(usize::MAX);
        let lists = [&all["downsamplingFactors"], &all["downsamplingFactors"][level], &all["scales"][level]];
        let mut dimensions = attributes::dimensions(&all, rank);
        for (index, dimension) in dimensions.iter_mut().enumerate() {
            let factor = lists.iter().find_map(|list| list[index].as_f64());
            // A coarse level with neither factors nor a size of its own has an unknown resolution.
            let is_own =
                [0, usize::MAX].contains(&level) || attributes::dimensions(dataset, rank)[index].scale.is_some();
            dimension.scale =
                dimension.scale.zip(factor.or(is_own.then_some(1.0))).map(|(scale, factor)| scale * factor);
        }
        dimensions
    })
}

impl Layout {
    fn new(json: &Value, dataset: &Dataset, axes: Axes) -> Result<Self, String> {
        if json["isLabelMultiset"] == true {
            return Err("Paintera's label multisets are not supported; export them as uint64".into());
        }
        let element = Element { big_endian: true, ..metadata::element(&dataset.data_type)? };
        let voxels = dataset.block_size.iter().fold(1u64, |product, &side| product.saturating_mul(side));
        if dataset.block_size.len() != dataset.dimensions.len() || !(1..=codec::MOST_VOXELS as u64).contains(&voxels) {
            return Err(format!("its blockSize, {:?}, is impossible", dataset.block_size));
        }
        let codec = match json["compression"]["type"].as_str().or(json["compressionType"].as_str()).unwrap_or("raw") {
            "raw" => None,
            "gzip" if json["compression"]["useZlib"] == true => Some(json!("zlib")),
            "bzip2" => Some(json!({ "name": "numcodecs.bz2", "configuration": { "level": 9 } })),
            name @ ("gzip" | "zstd" | "blosc") => Some(json!(name)),
            other => return Err(format!("its compression is {other:?}; it can be raw, gzip, zstd, blosc or bzip2")),
        };
        let (rank, size) = (dataset.dimensions.len(), voxels as usize * element.bytes);
        Ok(Self { axes, rank, element, layers: Layers::new(codec.as_slice())?, size })
    }

    fn decode(&self, stored: &[u8], window: Window, buffer: &mut Vec<u8>) -> codec::Result<Cutout> {
        let (header, body) = stored.split_at_checked(4 + 4 * self.rank).ok_or(codec::Error::CutOff)?;
        let mut words = header.as_chunks().0.iter().map(|&word| u32::from_be_bytes(word) as usize);
        // The mode, which must be 0, and the rank.
        if words.next() != Some(self.rank) {
            return Err(codec::Error::Damaged("it is not a plain N5 block of the dataset's rank"));
        }
        // A block at the edge may be whole or cut to the dataset.
        let (sides, mut strides, mut size) = (words.collect::<Vec<_>>(), Vec::new(), self.element.bytes);
        for &side in &sides {
            strides.push(size as isize);
            size = size.saturating_mul(side);
        }
        let shape = self.axes.pick(&sides, 1);
        if size > self.size || (0..3).any(|axis| shape[axis] < window.chunk[axis]) {
            return Err(codec::Error::Shape { found: shape, expected: window.chunk });
        }
        let bytes = self.layers.peel(body, size, usize::MAX, buffer)?;
        if bytes.len() != size {
            return Err(codec::Error::Size { found: bytes.len(), expected: size });
        }
        let dense =
            Dense { bytes: &bytes, first: 0, shape, strides: self.axes.pick(&strides, 0), element: self.element };
        Ok(dense.crop(window.from, window.shape).to_cutout()?)
    }
}

#[async_trait::async_trait]
impl Reader for Blocks {
    fn objects(&self, region: GlobalBox) -> Vec<String> {
        let Layout { axes, rank, .. } = *self.layout;
        let key = |cell: Cell| axes.spread(cell.index, rank).iter().map(u64::to_string).collect::<Vec<_>>().join("/");
        self.grid.cells(region).into_iter().map(key).collect()
    }

    async fn fetch(&self, store: &Store, region: GlobalBox) -> Result<Vec<Part>> {
        let blocks = self.grid.cells(region).into_iter().zip(self.objects(region)).collect();
        download_chunks(store, blocks, self.layout.size, |cell, name, stored| {
            let (Some(stored), layout) = (stored, self.layout.clone()) else { return Ok(Part::absent(cell, name)) };
            Part::encoded(cell, name, stored.len(), move |buffer| layout.decode(&stored, cell.window(), buffer))
        })
        .await
    }
}
