//! A file on this machine whose boxes are decoded a slab at a time.

use std::sync::Arc;

use cutout::Cutout;
use store::Store;

use crate::codec::{self, Window};
use crate::grid::{Cell, Grid};
use crate::{GlobalBox, Part, Reader, Result};

pub(crate) type Decode = dyn Fn(Window, &mut Vec<u8>) -> codec::Result<Cutout> + Send + Sync;

pub(crate) struct Slabs {
    /// Along the decoder's x, y and z.
    pub shape: [usize; 3],
    /// The box that is best decoded in one go. A side of `usize::MAX` is as long as what is wanted.
    pub slab: [usize; 3],
    /// Takes a window of the whole file.
    pub decode: Arc<Decode>,
    /// The file with the voxels, if that is not the one with the header.
    pub detached: Option<String>,
}

impl Slabs {
    pub fn new(shape: [usize; 3], slab: [usize; 3], decode: Arc<Decode>) -> Self {
        Self { shape, slab, decode, detached: None }
    }
}

#[async_trait::async_trait]
impl Reader for Slabs {
    fn objects(&self, _: GlobalBox) -> Vec<String> {
        [String::new()].into_iter().chain(self.detached.clone()).collect()
    }

    async fn fetch(&self, store: &Store, region: GlobalBox) -> Result<Vec<Part>> {
        let whole = GlobalBox::new([0; 3], self.shape);
        let chunk_shape = std::array::from_fn(|axis| self.slab[axis].min(region.shape()[axis]));
        let part = |cell: Cell| {
            let window = Cell { chunk: whole, ..cell }.window();
            let decode = self.decode.clone();
            Part::encoded(cell, store.location().to_string(), 0, move |buffer| decode(window, buffer))
        };
        Grid { bounds: region, chunk_shape }.cells(region).into_iter().map(part).collect()
    }
}
