//! Reads a coarser volume than is stored.
//!
//! Blocks of stored voxels start at the volume's first voxel, so no voxel's label depends on the box that is asked for.

mod mode;

use std::array::from_fn;
use std::collections::BTreeMap;
use std::sync::Arc;

use cutout::Cutout;
use foldhash::HashMap;
use store::Store;

use crate::absent::{Face, StoredPlanes};
use crate::grid::{Cell, Grid};
use crate::part::{decode_early, download_all};
use crate::{AbsentChunks, Downsampled, Error, GlobalBox, Info, Part, Result, Source, Volume, axes, source};

/// A box is read in tiles of from this many to this many stored voxels.
const TILE_VOXELS: [usize; 2] = [1 << 25, 1 << 27];
/// The most downloaded bytes that wait for the box to be decoded.
const MOST_WAITING: u64 = 128 << 20;

impl Volume {
    /// This volume, as coarse as `source` wants it.
    pub(crate) fn downsampled(self, source: &Source) -> Result<Self> {
        if source.downsample == [1; 3] {
            return Ok(self);
        }
        if !source.downsample.iter().all(|factor| source::FACTORS.contains(factor)) {
            let cause = format!("each factor of --downsample must be from 1 to {}", source::FACTORS.end());
            return Err(Error::invalid(&self.location, cause));
        }
        let Info { bounds, chunk_shape, resolution, .. } = self.info;
        let factors = source.downsample.map(|factor| factor as usize);
        let coarse = |sides: [usize; 3]| from_fn(|axis| sides[axis].div_ceil(factors[axis]));
        let first = from_fn(|axis| bounds.inclusive_min[axis].div_euclid(factors[axis] as i64));
        let info = Info {
            bounds: GlobalBox::new(first, coarse(bounds.shape())),
            resolution: from_fn(|axis| axes::rounded(resolution[axis] * factors[axis] as f64)),
            chunk_shape: coarse(chunk_shape),
            downsampled: Some(Downsampled { factors, bounds, chunk_shape }),
            ..self.info
        };
        Ok(Self { info: info.checked(source)?, ..self })
    }
}

impl Info {
    /// The stored voxels that these are made from.
    pub(crate) fn stored(&self, voxels: GlobalBox) -> GlobalBox {
        let Some(Downsampled { factors, bounds, .. }) = self.downsampled else { return voxels };
        let stored = |at: [i64; 3]| {
            from_fn(|axis| {
                bounds.inclusive_min[axis] + (at[axis] - self.bounds.inclusive_min[axis]) * factors[axis] as i64
            })
        };
        GlobalBox { inclusive_min: stored(voxels.inclusive_min), exclusive_max: stored(voxels.exclusive_max) }
            .intersection(bounds)
    }
}

/// Downloads a box a tile at a time, since its stored voxels may be far too many for one cutout.
pub(crate) async fn fetch(volume: &Volume, store: &Store, region: GlobalBox) -> Result<(Vec<Part>, AbsentChunks)> {
    let (info, stored) = (&volume.info, volume.info.downsampled.expect("the volume is downsampled"));
    let (mut tiles, mut chunks) = (Vec::new(), BTreeMap::new());
    for cell in (Grid { bounds: info.bounds, chunk_shape: tile_shape(stored) }).cells(region) {
        let voxels = info.stored(cell.wanted);
        let parts = volume.reader.fetch(store, voxels).await?;
        chunks.extend(parts.iter().map(|part| (part.cell.index, (part.cell, part.fill()))));
        let tile = Part::derived(cell, (voxels, parts), move |labels| Ok(mode::downsample(labels, stored.factors)?));
        let is_too_much = tile.fill().is_none() && store.counts().bytes_read > MOST_WAITING;
        tiles.push(if is_too_much { decode_early(tile).await? } else { tile });
    }
    let cells: Vec<_> = chunks.values().filter_map(|&(cell, fill)| Some((cell, fill?))).collect();
    let present = (chunks.len() - cells.len()) as u64;
    let absent = AbsentChunks { region: info.stored(region), cells, present, downsampled: None };

    let mut by_chunk = BTreeMap::<_, Vec<Face>>::new();
    absent.faces(absent.region).for_each(|face| by_chunk.entry(face.next).or_default().push(face));
    let downloads = by_chunk.into_values().map(|faces| planes_beside(volume, store, faces)).collect();
    let mut planes = HashMap::default();
    for (face, plane) in
        download_all(downloads, stored.chunk_shape.iter().product::<usize>() * 8).await?.into_iter().flatten()
    {
        planes.insert(face.key(), (face.beside, plane));
    }
    Ok((tiles, AbsentChunks { downsampled: Some(Arc::new(StoredPlanes { info: info.clone(), planes })), ..absent }))
}

/// Reads one chunk again for its planes that touch absent chunks, and keeps those that have tissue.
async fn planes_beside(volume: &Volume, store: &Store, faces: Vec<Face>) -> Result<Vec<(Face, Cutout)>> {
    let voxels = faces.iter().map(|face| face.beside).reduce(GlobalBox::union).expect("the chunk has a face");
    let cell = Cell { index: faces[0].next, chunk: voxels, wanted: voxels };
    let chunk = Part::derived(cell, (voxels, volume.reader.fetch(store, voxels).await?), |labels| Ok(labels.clone()));
    let labels = decode_early(chunk).await?.decode()?;
    let plane = |face: Face| {
        let plane = labels.crop(voxels.offset_of(face.beside.inclusive_min), face.beside.shape());
        (!plane.is_background()).then_some((face, plane))
    };
    Ok(faces.into_iter().filter_map(plane).collect())
}

/// In coarse voxels. Where its size allows, a tile is whole chunks, so that none is downloaded twice.
fn tile_shape(Downsampled { factors, bounds, chunk_shape }: Downsampled) -> [usize; 3] {
    let aligned = |axis: usize| {
        let whole_chunks = (1..).map(|chunks| chunks * chunk_shape[axis]);
        whole_chunks.into_iter().find(|side| side % factors[axis] == 0).unwrap_or_default() / factors[axis]
    };
    let mut tile: [usize; 3] = from_fn(aligned);
    let side = |tile: [usize; 3], axis: usize| (tile[axis] * factors[axis]).min(bounds.shape()[axis]);
    let voxels = |tile| (0..3).fold(1_usize, |product, axis| product.saturating_mul(side(tile, axis)));
    while voxels(tile) < TILE_VOXELS[0]
        && let Some(axis) =
            (0..3).filter(|&axis| side(tile, axis) < bounds.shape()[axis]).min_by_key(|&axis| side(tile, axis))
    {
        tile[axis] *= 2;
    }
    while let Some(axis) = (0..3).max_by_key(|&axis| side(tile, axis))
        && (voxels(tile) > TILE_VOXELS[1] || side(tile, axis) > cutout::MAX_SIDE)
    {
        tile[axis] = tile[axis].div_ceil(2);
    }
    tile
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tile_fits_a_cutout_and_is_whole_chunks_if_those_are_small() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let factors = from_fn(|_| random.choice([1, 2, 3, 4, 7, 64]).unwrap());
            let chunk_shape = from_fn(|_| random.choice([1, 20, 64, 1000]).unwrap());
            let shape = from_fn(|_| random.choice([1, 300, 1 << 20]).unwrap());
            let tile = tile_shape(Downsampled { factors, bounds: GlobalBox::new([0; 3], shape), chunk_shape });
            let sides: [usize; 3] = from_fn(|axis| (tile[axis] * factors[axis]).min(shape[axis]));
            assert!(cutout::check_shape(sides).is_ok() && sides.iter().product::<usize>() <= TILE_VOXELS[1]);
            if shape == [1 << 20; 3] && (0..3).all(|axis| chunk_shape[axis] * factors[axis] <= 512) {
                assert!((0..3).all(|axis| sides[axis].is_multiple_of(chunk_shape[axis])), "{sides:?} {chunk_shape:?}");
            }
        }
    }
}
