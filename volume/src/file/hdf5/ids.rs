//! A list of ids in an HDF5 file, as in a table of agglomerations.

use hdf5_reader::FilterRegistry;
use store::{Location, Store};

use super::{Found, damaged};
use crate::codec::filters::{BEST_LZF_RATIO, unlzf};
use crate::file::array::bytes_in;
use crate::file::{Opener, disk, listed, split_off_dataset};
use crate::{Error, Result, Source};

/// No filter that is read here packs ids tighter.
const BEST_RATIO: u64 = 1100;

/// Reads a one-dimensional HDF5 dataset. `location` is `FILE/path/inside`, or `FILE` if it has only one such dataset.
///
/// The ids may be of any integer type, but none may be negative. They may be compressed with gzip or lzf.
pub async fn read_hdf5_ids(location: &Location) -> Result<Vec<u64>> {
    let source = split_off_dataset(&Source::new(location.clone())).await?;
    let ids = Opener::run(&Store::open(&source.location).await?, &source, read).await?;
    ids.ok_or_else(|| Error::invalid(location, "there is no such file"))
}

fn read(opener: &Opener) -> Result<Option<Vec<u64>>, String> {
    let Some(local) = opener.file("")? else { return Ok(None) };
    let size = disk::size_of(&local)?;
    let found = Found::new(opener, Some(local.into()), |all| {
        match all.iter().filter(|(_, shape)| shape.len() == 1).collect::<Vec<_>>()[..] {
            [(path, _)] => Ok(path.clone()),
            _ => Err(format!("it does not hold just one list; name one as FILE/PATH: {}", listed(all))),
        }
    })?;
    let (path, shape, data_type) = (&found.path, found.dataset.shape(), found.data_type()?);
    if shape.len() != 1 || data_type.is_float() {
        return Err(format!("its {path} is not a list of integers"));
    }
    if bytes_in(shape, data_type) > size.saturating_mul(BEST_RATIO) {
        return Err(format!("it is cut off: {size} bytes cannot hold the {} ids of {path}", shape[0]));
    }
    let bytes = found.dataset.read_raw_bytes().map_err(damaged)?;
    let ids = bytes.chunks_exact(data_type.bytes()).map(|id| data_type.label_of_bytes(id));
    ids.collect::<Result<_, _>>().map(Some).map_err(|cause| format!("its {path} is no list of ids: {cause}"))
}

/// The crate's own filters, and h5py's lzf.
pub(super) fn filters() -> FilterRegistry {
    let mut filters = FilterRegistry::new();
    let lzf = |_: &_, stream: &[u8], _| {
        let mut bytes = vec![0; stream.len() * BEST_LZF_RATIO];
        let length = unlzf(stream, &mut bytes).map_err(|cause| hdf5_reader::error::Error::Other(cause.to_string()))?;
        bytes.truncate(length);
        Ok(bytes)
    };
    filters.register(super::chunks::LZF, Box::new(lzf));
    filters
}
