//! Streams arrays of ids that are no volumes, as agglomeration tables are.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::{path::Path, sync::Arc};

use zarrs::array::{Array, ArrayBytes, ArraySubset};
use zip::ZipArchive;

use super::npy;
use crate::data_type::DataType;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const IDS_AT_ONCE: u64 = 1 << 24;

/// Visits the columns of the array of shape 2×N that has this name in an `.npz` file.
pub fn read_npz_pairs(path: &Path, name: &str, mut visit: impl FnMut(u64, u64) -> Result) -> Result {
    let open = || ZipArchive::new(BufReader::new(File::open(path)?));
    let ([mut first, mut second], member) = ([open()?, open()?], format!("{name}.npy"));
    let mut start = Vec::new();
    first
        .by_name(&member)
        .map_err(|_| format!("it has no array {name}"))?
        .take(npy::LONGEST_HEADER)
        .read_to_end(&mut start)?;
    let header = npy::Header::parse(&start)?;
    let [2, count] = header.shape[..] else {
        return Err(format!("its {name} has the shape {:?}, not 2×N", header.shape).into());
    };
    let data_type = DataType::from_numpy(header.data_type)?;
    let (size, mut rows) = (data_type.bytes(), [first.by_name(&member)?, second.by_name(&member)?].map(BufReader::new));
    let starts = [0, if header.is_fortran { 0 } else { count.saturating_mul(size as u64) }];
    for (row, start) in rows.iter_mut().zip(starts) {
        io::copy(&mut row.take(start.saturating_add(header.size)), &mut io::sink())?;
    }
    let mut next = |row: usize| -> Result<u64> {
        let mut bytes = [0; 8];
        rows[row].read_exact(&mut bytes[..size])?;
        Ok(data_type.label_of_bytes(&bytes[..size])?)
    };
    let second_row = usize::from(!header.is_fortran);
    (0..count).try_for_each(|_| visit(next(0)?, next(second_row)?))?;
    // The checksum is compared only at the end.
    Ok(rows[second_row].fill_buf().map(drop)?)
}

/// Visits each place of a Zarr array of one dimension, with its id.
pub fn read_zarr_ids(path: &Path, mut visit: impl FnMut(u64, u64) -> Result) -> Result {
    let array = Array::open(Arc::new(zarrs::filesystem::FilesystemStore::new(path)?), "/")?;
    let &[count @ ..=0xffff_ffff] = array.shape() else { return Err("its array is no list of up to 2³² ids".into()) };
    let data_type =
        DataType::named(&array.data_type().name_v3().unwrap_or_default())?.big_endian(cfg!(target_endian = "big"));
    for start in (0..count).step_by(IDS_AT_ONCE as usize) {
        let range = start..count.min(start + IDS_AT_ONCE);
        let bytes: ArrayBytes =
            array.retrieve_array_subset(&ArraySubset::new_with_ranges(std::slice::from_ref(&range)))?;
        let bytes = bytes.into_fixed()?;
        range
            .zip(bytes.chunks(data_type.bytes()))
            .try_for_each(|(place, id)| visit(place, data_type.label_of_bytes(id)?))?;
    }
    Ok(())
}
