//! NumPy's `.npz`: a ZIP archive with a `.npy` file for each array.

use std::fs::File;
use std::io::{BufReader, Read};

use zip::{CompressionMethod, ZipArchive};

use super::{Array, disk, listed, npy, only_volume};

pub(super) fn open(file: File, dataset: Option<&str>) -> Result<Array, String> {
    let damaged =
        |cause: zip::result::ZipError| format!("its ZIP archive is damaged, cut off or of an unusual kind: {cause}");
    let mut archive = ZipArchive::new(BufReader::new(&file)).map_err(damaged)?;
    let (mut arrays, mut numbers) = (Vec::new(), Vec::new());
    for number in 0..archive.len() {
        let name = archive.name_for_index(number).transpose().map_err(damaged)?.unwrap_or_default();
        let Some(name) = name.strip_suffix(".npy").map(String::from) else { continue };
        let mut start = Vec::new();
        let read = archive.by_index(number).map_err(damaged)?.take(npy::LONGEST_HEADER).read_to_end(&mut start);
        read.map_err(|cause| damaged(cause.into()))?;
        arrays.push((name, npy::Header::parse(&start)?.shape));
        numbers.push(number);
    }
    if arrays.is_empty() {
        return Err("it is a ZIP archive with no NumPy array; unzip it, and give the folder or file within".into());
    }
    let wanted = dataset.map_or_else(|| only_volume(&arrays), |name| Ok(name.strip_suffix(".npy").unwrap_or(name)))?;
    let found = arrays.iter().position(|(name, _)| name == wanted);
    let found = found.ok_or_else(|| format!("it has no array {wanted:?}; it holds {}", listed(&arrays)))?;
    let member = archive.by_index(numbers[found]).map_err(damaged)?;
    match member.data_start().filter(|_| member.compression() == CompressionMethod::Stored) {
        Some(start) => {
            let file = file.try_clone().map_err(|cause| cause.to_string())?;
            npy::open(file, start, Some(start.saturating_add(member.compressed_size())))
        }
        None => npy::open(disk::copy_of("deflate", member)?, 0, None),
    }
}
