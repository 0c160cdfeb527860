//! HDF5. The `hdf5-reader` crate reads the groups, attributes and chunk indexes. Chunks are decoded as Zarr's are.
//!
//! See <https://support.hdfgroup.org/documentation/hdf5/latest/_f_m_t3.html>.

mod attributes;
mod bytes;
mod chunks;
mod dataset;
mod ids;
mod index;

use std::fs::File;
use std::sync::Arc;

pub(super) use chunks::Chunks;
use dataset::Found;
use hdf5_reader::messages::layout::DataLayout;
pub use ids::read_hdf5_ids;

use super::array::{Packed, Voxels};
use super::{Array, Opener, disk, only_volume};
use crate::array::attributes::{dimensions, unpacked};
use crate::axes::Unnamed;

const MAGIC: &[u8] = b"\x89HDF\r\n\x1a\n";
const COPY_IT: &str = "copy its voxels to a plain dataset with h5py";

/// A block of the writer's own may come first, as in MATLAB's files.
pub(super) fn is_hdf5(start: &[u8]) -> bool {
    [0, 512, 1024, 2048, 4096, 8192]
        .iter()
        .any(|&offset| start.get(offset..).is_some_and(|rest| rest.starts_with(MAGIC)))
}

/// With no `local` file, only the bytes that are needed are downloaded.
pub(super) fn open(opener: &Opener, local: Option<File>) -> Result<Array, String> {
    let local = local.map(Arc::new);
    let found = Found::new(opener, local.clone(), |all| only_volume(all).map(Into::into))?;
    let (shape, order) = (found.dataset.shape().to_vec(), opener.source.axes.as_deref());
    let attributes = attributes::read(&found, order.is_some())?;
    let data_type = unpacked(found.data_type()?, &attributes.json).ending_at(attributes.last_label);
    let dimensions = dimensions(&attributes.json, &shape, Unnamed::Zyx, order)?;
    let packed = |file, start| {
        let voxels = Packed { file, start, data_type, is_fortran: false, detached: None };
        move |shape, size: u64| Array::packed(shape, Unnamed::Zyx, voxels, Some(start.saturating_add(size)))
    };
    let array = match &found.layout {
        DataLayout::Chunked { .. } => {
            let chunks = Chunks::read(&found, data_type, local)?;
            Array { chunk_shape: chunks.shape.clone(), ..Array::new(shape, Unnamed::Zyx, Voxels::Chunked(chunks)) }
        }
        DataLayout::Contiguous { address, size } => {
            let start = found.offset_of(*address).ok_or_else(|| format!("its {} was never written", found.path))?;
            let whole = match local {
                Some(local) => local.try_clone().map_err(|cause| cause.to_string())?,
                None => opener.file("")?.ok_or("it no longer exists")?,
            };
            packed(whole, start)(shape, *size)?
        }
        DataLayout::Compact { data } => packed(disk::copy_of("compact", &data[..])?, 0)(shape, data.len() as u64)?,
    };
    Ok(Array { dimensions, ..array })
}

fn damaged(cause: hdf5_reader::error::Error) -> String {
    match cause.to_string() {
        cause if cause.contains("layout class 3") => {
            format!("it holds a virtual dataset, which is not read; {COPY_IT}")
        }
        cause => format!("it is damaged, cut off or a kind of HDF5 that is not supported: {cause}"),
    }
}
