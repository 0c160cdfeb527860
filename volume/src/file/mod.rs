//! Volumes that are one file, or a folder of slices. What a file is shows in its first bytes.
//!
//! They are read from disk while they are decoded. Chunked HDF5 aside, one that is remote or is one compressed stream
//! is first copied to a temporary file.

mod array;
mod disk;
mod flat;
mod hdf5;
mod known;
mod lists;
mod nifti;
mod npy;
mod npz;
mod nrrd;
mod opener;
mod png;
mod slabs;
mod slices;
mod tiff;
mod turned;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use array::Array;
pub(crate) use flat::Flat;
pub use hdf5::read_hdf5_ids;
pub use lists::{read_npz_pairs, read_zarr_ids};
use opener::Opener;
use slabs::Slabs;
use store::{Location, Store};

use crate::axes::Unnamed;
use crate::codec::{self, Window, compresso, crackle};
use crate::{Error, Format, Result, Source, Volume};

/// Files that are never HDF5, and so are downloaded whole without a look at their first bytes.
const PLAIN: [&str; 13] =
    [".npy", ".tif", ".tiff", ".ckl", ".cpso", ".gz", ".npz", ".nii", ".hdr", ".nrrd", ".nhdr", ".png", ".btf"];
/// Files that hold several arrays, each under a path.
const CONTAINERS: [&str; 8] = [".h5", ".hdf5", ".hdf", ".he5", ".mat", ".nc", ".ims", ".npz"];
/// The most bytes in a crackle or compresso file, which is held in memory.
const LARGEST_STREAM: u64 = 1 << 31;

fn has_suffix(location: &Location, suffixes: &[&str]) -> bool {
    let name = location.name().to_ascii_lowercase();
    suffixes.iter().any(|suffix| name.ends_with(suffix))
}

/// Whether the location is a file, or is named like one.
pub(crate) fn is_likely(source: &Source) -> bool {
    let location = &source.location;
    let is_named_so =
        || has_suffix(location, &PLAIN) || has_suffix(location, &CONTAINERS) || known::by_name(location).is_some();
    location.local_path().map_or_else(is_named_so, |path| path.is_file())
}

/// Turns `FILE/path/inside` into the file and its dataset.
pub(crate) async fn split_off_dataset(source: &Source) -> Result<Source> {
    let may_be_inside = source.dataset.is_none() && source.format.is_none_or(|format| format == Format::File);
    let folders = std::iter::successors(source.location.parent(), Location::parent).filter(|_| may_be_inside);
    for file in folders.collect::<Vec<_>>() {
        let is_file = match file.local_path() {
            Some(path) => path.is_file(),
            None if !has_suffix(&file, &CONTAINERS) => false,
            None => crate::metadata::optional(Store::open(&file).await?.head("").await.map_err(Into::into))?.is_some(),
        };
        if is_file {
            let dataset = source.location.relative_to(&file).map(Into::into);
            return Ok(Source { location: file, dataset, ..source.clone() });
        }
    }
    Ok(source.clone())
}

pub(crate) async fn open(store: &Store, source: &Source) -> Result<Option<Volume>> {
    let mut array = if is_likely(source) { Opener::run(store, source, open_file).await? } else { None };
    if array.is_none() {
        array = slices::open(store, source).await?;
    }
    match array {
        Some(array) => array.into_volume(store, source).map(Some),
        None => known::in_folder(store).await?.map_or(Ok(None), |cause| Err(Error::invalid(&source.location, cause))),
    }
}

fn open_file(opener: &Opener) -> Result<Option<Array>, String> {
    let location = &opener.source.location;
    if location.local_path().is_none() && !has_suffix(location, &PLAIN) {
        let Some(start) = opener.peek(disk::START)? else { return Ok(None) };
        if hdf5::is_hdf5(&start) {
            return hdf5::open(opener, None).map(Some);
        }
        known::by_content(&start).or_else(|| known::by_name(location)).map_or(Ok(()), Err)?;
    }
    opener.file("")?.map(|file| identify(opener, file)).transpose()
}

fn identify(opener: &Opener, file: File) -> Result<Array, String> {
    let file = disk::without_gzip(file)?;
    let start = disk::start_of(&file)?;
    let array = match start.first_chunk::<4>().ok_or("it is empty or cut off")?.as_slice() {
        b"PK\x03\x04" | b"PK\x05\x06" => return npz::open(file, opener.source.dataset.as_deref()),
        b"\x93NUM" => npy::open(file, 0, None),
        b"II*\0" | b"MM\0*" | b"II+\0" | b"MM\0+" => tiff::open(file, opener.source.axes.is_some(), false),
        png::MAGIC => png::open(file),
        b"NRRD" => nrrd::open(opener, file),
        crackle::MAGIC => stream(&file, 16, crackle::shape, crackle::decode),
        compresso::MAGIC => stream(&file, usize::MAX, compresso::shape, compresso::decode),
        _ if hdf5::is_hdf5(&start) => return hdf5::open(opener, Some(file)),
        _ if nifti::is_nifti(&start) => nifti::open(opener, file, &start),
        _ => Err(known::by_content(&start).or_else(|| known::by_name(&opener.source.location)).unwrap_or_else(|| {
            "it is not a NumPy, TIFF, HDF5, NIfTI, NRRD, PNG, crackle or compresso file, nor a folder".into()
        })),
    }?;
    match &opener.source.dataset {
        Some(path) => Err(format!("it holds only one array, so leave out the /{path} after its name")),
        None => Ok(array),
    }
}

/// The path of the one volume among the arrays of a file that holds several, each with its shape.
fn only_volume(arrays: &[(String, Vec<u64>)]) -> Result<&str, String> {
    let with_sides = |least| {
        let is_large = |shape: &[u64]| shape.iter().filter(|&&side| side > 1).count() >= least;
        arrays.iter().filter(|(_, shape)| shape.len() >= 2 && is_large(shape)).collect::<Vec<_>>()
    };
    match [3, 2, 0].into_iter().map(with_sides).find(|found| !found.is_empty()).as_deref() {
        Some([(path, _)]) => Ok(path),
        Some(volumes) => {
            Err(format!("it holds several volumes; name one as FILE/PATH: {}", listed(volumes.iter().copied())))
        }
        None => Err(format!("it holds no volume, only: {}", listed(arrays))),
    }
}

/// The first few arrays, for a message.
fn listed<'a>(arrays: impl IntoIterator<Item = &'a (String, Vec<u64>)>) -> String {
    let names: Vec<_> = arrays.into_iter().take(20).map(|(path, shape)| format!("{path} {shape:?}")).collect();
    if names.is_empty() { "nothing".into() } else { names.join(", ") }
}

fn stream(
    file: &File,
    slab_depth: usize,
    shape: fn(&[u8]) -> codec::Result<[usize; 3]>,
    decode: fn(&[u8], Window) -> codec::Result<cutout::Cutout>,
) -> Result<Array, String> {
    let size = disk::size_of(file)?;
    if size > LARGEST_STREAM {
        return Err("it is larger than 2 GiB, the limit for its format; convert it to precomputed".into());
    }
    let mut bytes = vec![0; size as usize];
    file.read_exact_at(&mut bytes, 0).map_err(|cause| cause.to_string())?;
    let shape = shape(&bytes).map_err(|cause| cause.to_string())?;
    if shape[0] * shape[1] > codec::MOST_VOXELS {
        return Err(format!("its shape is {shape:?}, but a slice can have at most 2³⁰ voxels"));
    }
    let decode = Arc::new(move |window, _: &mut Vec<u8>| decode(&bytes, window));
    Ok(Array::decoded(Slabs::new(shape, [usize::MAX, usize::MAX, slab_depth], decode), Unnamed::Xyz))
}
