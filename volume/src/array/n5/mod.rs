//! N5: big-endian blocks, the first dimension fastest, each after a header with its shape.
//!
//! See <https://github.com/saalfeldlab/n5#file-system-specification>.

mod pyramid;

use std::sync::Arc;

use cutout::{Cutout, Dense};
use pyramid::Pyramid;
use serde::Deserialize;
use serde_json::{Value, json};
use store::Store;

use super::{MOST_DIMENSIONS, attributes, download_chunks, layers::Layers};
use crate::axes::{Axes, Unnamed};
use crate::codec::{self, Window};
use crate::data_type::DataType;
use crate::grid::{Cell, Grid};
use crate::metadata::{if_readable, optional};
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
    data_type: DataType,
    layers: Layers,
    /// The bytes of a whole block.
    size: usize,
}

/// Opens the dataset in `store`, or one of its datasets `s0`, `s1` and so on.
pub(crate) async fn open(store: &Store, source: &Source) -> Result<Option<Volume>> {
    let own = metadata::json(store, ATTRIBUTES).await?;
    let (folder, group, mut levels) = match own.clone().filter(|own| own.get("dimensions").is_some()) {
        Some(dataset) => {
            let parent = store.child("..")?;
            let group = optional(metadata::json(&parent, ATTRIBUTES).await)?;
            (parent, group, vec![(store.clone(), dataset)])
        }
        None => (store.clone(), own, Vec::new()),
    };
    if levels.is_empty() {
        for level in 0..MOST_LEVELS {
            let store = store.child(&format!("s{level}"))?;
            let Some(dataset) = optional(metadata::json(&store, ATTRIBUTES).await)? else { break };
            levels.push((store, dataset));
        }
    }
    let Some((first, first_json)) = levels.first() else {
        let Some(_) = group else { return Ok(None) };
        return Err(Error::invalid(
            &source.location,
            format!("it is an N5 group, not a dataset{}", metadata::folders_in(store).await),
        ));
    };
    let mut pyramid = Pyramid { group: group.unwrap_or_default(), ..Pyramid::default() };
    if let Some(level) = pyramid::level_of(first.location().name()) {
        pyramid.root = if_readable(metadata::json(&folder.child("..")?, ATTRIBUTES).await)?.unwrap_or_default();
        pyramid.finest = match level {
            0 => first_json.clone(),
            _ => if_readable(metadata::json(&folder.child("s0")?, ATTRIBUTES).await)?.unwrap_or_default(),
        };
    }

    let (mut described, mut resolutions, order) = (Vec::new(), Vec::new(), source.axes.as_deref());
    for (store, json) in levels {
        let invalid = |cause: String| Error::invalid(store.location(), cause);
        let dataset =
            Dataset::deserialize(&json).map_err(|cause| invalid(format!("it is not an N5 dataset: {cause}")))?;
        if dataset.dimensions.len() > MOST_DIMENSIONS {
            return Err(invalid(format!("it has more than {MOST_DIMENSIONS} dimensions")));
        }
        let dimensions =
            pyramid.dimensions(&json, store.location().name(), &dataset.dimensions, order).map_err(invalid)?;
        let axes = Axes::find(&dataset.dimensions, &dimensions, Unnamed::Xyz, order).map_err(invalid)?;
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
    Ok(Some(Volume::new(info, source, store, reader)))
}

impl Layout {
    fn new(json: &Value, dataset: &Dataset, axes: Axes) -> Result<Self, String> {
        if json["isLabelMultiset"] == true {
            return Err(
                "Paintera's label multisets (isLabelMultiset) are not read; export them from Paintera as uint64".into(),
            );
        }
        let data_type = attributes::unpacked(DataType::named(&dataset.data_type)?.big_endian(true), json);
        let voxels = dataset.block_size.iter().fold(1u64, |product, &side| product.saturating_mul(side));
        if dataset.block_size.len() != dataset.dimensions.len() || !(1..=codec::MOST_VOXELS as u64).contains(&voxels) {
            return Err(format!("its blockSize, {:?}, is impossible", dataset.block_size));
        }
        let codec = match json["compression"]["type"].as_str().or(json["compressionType"].as_str()).unwrap_or("raw") {
            "raw" => None,
            "gzip" if json["compression"]["useZlib"] == true => Some(json!("zlib")),
            "bzip2" => Some(json!({ "name": "numcodecs.bz2", "configuration": { "level": 9 } })),
            name @ ("gzip" | "zstd" | "blosc") => Some(json!(name)),
            other => {
                return Err(format!("its compression is {other:?}; save it again as raw, gzip, zstd, blosc or bzip2"));
            }
        };
        let (rank, size) = (dataset.dimensions.len(), voxels as usize * data_type.bytes());
        Ok(Self { axes, rank, data_type, layers: Layers::new(codec.as_slice())?, size })
    }

    fn decode(&self, stored: &[u8], window: Window, buffer: &mut Vec<u8>) -> codec::Result<Cutout> {
        let (header, body) = stored.split_at_checked(4 + 4 * self.rank).ok_or(codec::Error::CutOff)?;
        let mut words = header.as_chunks().0.iter().map(|&word| u32::from_be_bytes(word) as usize);
        // The mode, which must be 0, and the rank.
        if words.next() != Some(self.rank) {
            return Err(codec::Error::Damaged("it is not a plain N5 block of the dataset's rank"));
        }
        // A block at the edge may be whole or cut to the dataset.
        let (sides, mut strides, mut size) = (words.collect::<Vec<_>>(), Vec::new(), self.data_type.bytes());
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
        let dense = Dense {
            bytes: &bytes,
            first: 0,
            shape,
            strides: self.axes.pick(&strides, 0),
            element: self.data_type.element,
        };
        self.data_type.cutout(dense.crop(window.from, window.shape))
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
