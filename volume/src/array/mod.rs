//! Chunked arrays of any rank: Zarr and N5.

pub(crate) mod attributes;
mod cosem;
pub(crate) mod layers;
pub(crate) mod layout;
pub(crate) mod n5;
mod ome;
mod shards;
pub(crate) mod webknossos;
pub(crate) mod zarr;

use store::{Bytes, Object, Store};

use crate::grid::Cell;
use crate::part::download_all;
use crate::{Error, Part, Result, codec};

/// No format allows an array more.
const MOST_DIMENSIONS: usize = 32;

/// Downloads one object for each cell. `part` gets its name and its bytes, which number at most `largest`.
async fn download_chunks(
    store: &Store,
    chunks: Vec<(Cell, String)>,
    largest: usize,
    part: impl Fn(Cell, String, Option<Bytes>) -> Result<Part>,
) -> Result<Vec<Part>> {
    let download = |(cell, key): (Cell, String)| {
        let part = &part;
        async move {
            let name = store.location().join(&key).to_string();
            if store.is_known_absent(&key).await {
                return part(cell, name, None);
            }
            let unwrap = |Object { bytes, compression }| compression.decompress(&bytes, codec::with_slack(largest));
            match store.get_object(&key).await?.map(unwrap).transpose() {
                Ok(bytes) => part(cell, name, bytes),
                Err(cause) => Err(Error::Corrupt { chunk: name, cause: cause.into() }),
            }
        }
    };
    download_all(chunks.into_iter().map(download).collect(), largest).await
}
