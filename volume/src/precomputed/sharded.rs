//! Many chunks a file, found by their Morton codes.

use store::{Compression, Object, Store};

use super::Encoding;
use crate::grid::Grid;
use crate::part::download_extents;
use crate::{GlobalBox, Part, Reader, Result};

pub(super) struct Sharded {
    grid: Grid,
    encoding: Encoding,
    spec: shard::Spec,
    shards: shard::Reader,
    /// The bits that a chunk's position takes along each axis.
    bits: [u32; 3],
}

impl Sharded {
    pub fn new(grid: Grid, encoding: Encoding, spec: shard::Spec) -> Result<Self, String> {
        spec.validate().map_err(|cause| cause.to_string())?;
        let bits = grid.shape().map(|chunks| chunks.next_power_of_two().ilog2());
        if bits.iter().sum::<u32>() > 64 {
            return Err("it has too many chunks for ids of 64 bits".into());
        }
        Ok(Self { grid, encoding, spec, shards: shard::Reader::new(spec), bits })
    }

    /// The compressed Morton code: the axes take turns to give a bit, for as long as they have one.
    fn id(&self, index: [u64; 3]) -> u64 {
        let turns =
            (0..32).flat_map(|bit| (0..3).map(move |axis| (bit, axis))).filter(|&(bit, axis)| bit < self.bits[axis]);
        turns.enumerate().map(|(place, (bit, axis))| (index[axis] >> bit & 1) << place).sum()
    }
}

#[async_trait::async_trait]
impl Reader for Sharded {
    fn objects(&self, region: GlobalBox) -> Vec<String> {
        let shards = self.grid.cells(region).into_iter().map(|cell| self.spec.place(self.id(cell.index)).shard);
        shards.collect::<std::collections::BTreeSet<_>>().into_iter().map(|shard| self.spec.file_name(shard)).collect()
    }

    async fn read_indexes(&self, store: &Store, region: GlobalBox) -> Result<()> {
        let places = self.grid.cells(region).into_iter().map(|cell| self.spec.place(self.id(cell.index))).collect();
        Ok(self.shards.minishards(store, places).await.map(drop)?)
    }

    async fn fetch(&self, store: &Store, region: GlobalBox) -> Result<Vec<Part>> {
        let cells = self.grid.cells(region);
        let ids: Vec<u64> = cells.iter().map(|cell| self.id(cell.index)).collect();
        let extents = self.shards.locate(store, &ids).await?;
        let compression = Compression::from(self.spec.data_encoding);
        download_extents(store, extents, self.encoding.largest(self.grid.chunk_shape), |number, bytes| {
            let file = store.location().join(&self.spec.file_name(self.spec.place(ids[number]).shard));
            let name = format!("chunk {} of {file}", cells[number].chunk);
            super::part(cells[number], name, bytes.map(|bytes| Object { bytes, compression }), self.encoding)
        })
        .await
    }
}
