//! Neuroglancer's precomputed volumes.
//!
//! See <https://github.com/google/neuroglancer/blob/master/src/datasource/precomputed/volume.md>.

mod info;
mod sharded;
mod unsharded;
mod write;

use std::array::from_fn;
use std::sync::Arc;

use info::{Encoding, InfoFile};
use store::{Object, Store};
pub use write::write_raw;

use crate::grid::{Cell, Grid};
use crate::{Error, Format, GlobalBox, Info, Part, Reader, Result, Source, Volume, metadata};

/// Opens the volume in `store`, if it has an `info` file.
pub(crate) async fn open(store: &Store, source: &Source) -> Result<Option<Volume>> {
    let Some(json) = metadata::json(store, "info").await? else { return Ok(None) };
    let invalid = |cause: String| Error::invalid(&source.location, cause);
    let layer = InfoFile::parse(json).map_err(invalid)?;
    if let Some(kind) = layer.kind.as_ref().filter(|kind| !kind.eq_ignore_ascii_case("segmentation")) {
        source.refuse_image(format!(
            "its type is {kind:?}, not \"segmentation\"; give the layer that holds the labels"
        ))?;
    }
    if source.axes.as_ref().is_some_and(|order| !order.starts_with("xyz")) {
        return Err(invalid("a precomputed volume is always x,y,z; leave out --axes".into()));
    }
    let mip = source.choose(&layer.scales.iter().map(|scale| Some(scale.resolution)).collect::<Vec<_>>())?;
    let (finest, scale) = (&layer.scales[0], &layer.scales[mip]);
    let encoding = layer.encoding(scale).map_err(invalid)?;
    let resolution = source.resolution.unwrap_or(scale.resolution);
    let stretch = |axis: usize| source.resolution.map_or(1.0, |sizes| sizes[axis] / scale.resolution[axis]);
    let info = Info {
        format: Format::Precomputed,
        mip: mip as u32,
        bounds: GlobalBox::new(scale.voxel_offset, scale.size),
        resolution,
        origin_nm: from_fn(|axis| finest.voxel_offset[axis] as f64 * finest.resolution[axis] * stretch(axis)),
        chunk_shape: scale.chunk_sizes.first().copied().unwrap_or_default(),
        sharded: scale.sharding.is_some(),
        axes: "x,y,z".into(),
        downsampled: None,
    }
    .checked(source)?;

    let (grid, store) = (Grid::of(&info), store.child(&scale.key)?);
    let sample = metadata::sample_chunks(&store).await?;
    let reader: Arc<dyn Reader> = match scale.sharding {
        Some(spec) => Arc::new(sharded::Sharded::new(grid, encoding, spec).map_err(invalid)?),
        None => Arc::new(unsharded::Unsharded::new(&store, &sample, grid, encoding)?),
    };
    Ok(Some(Volume::new(info, source, store, reader)))
}

fn part(cell: Cell, name: String, stored: Option<Object>, encoding: Encoding) -> Result<Part> {
    let Some(Object { bytes, compression }) = stored else { return Ok(Part::absent(cell, name)) };
    Part::encoded(cell, name, bytes.len(), move |buffer| {
        let window = cell.window();
        let needed = match encoding {
            Encoding::Raw(stored) => {
                window.bytes_needed(cutout::Dense::packed(&[], window.chunk, [0, 1, 2], stored.element))
            }
            _ => usize::MAX,
        };
        encoding.decode(compression.decompress_start(&bytes, encoding.largest(window.chunk), needed, buffer)?, window)
    })
}
