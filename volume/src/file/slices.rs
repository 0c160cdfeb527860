//! A folder with a TIFF or PNG file for each z, in the order of the numbers in their names.

use std::fs::File;

use store::Store;

use super::array::Voxels;
use super::{Array, Opener, Slabs, disk, has_suffix, png, tiff};
use crate::axes::{Dimension, Unnamed};
use crate::codec;
use crate::grid::{Cell, Grid};
use crate::metadata::optional;
use crate::part::{decode_early, download_all};
use crate::{Error, GlobalBox, Part, Reader, Result, Source};

const SUFFIXES: [&str; 3] = [".tif", ".tiff", ".png"];
/// A slice is called a chunk up to this side, which keeps within the limit for chunks.
const LONGEST_CHUNK_SIDE: u64 = 1 << 15;

struct Slices {
    source: Source,
    names: Vec<String>,
    /// Of each slice.
    shape: [usize; 3],
}

pub(super) async fn open(store: &Store, source: &Source) -> Result<Option<Array>> {
    if source.location.is_read_only() {
        return Ok(None);
    }
    let Some(listing) = optional(store.list_folder("").await.map(Some).map_err(Into::into))? else { return Ok(None) };
    let is_slice = |name: &String| !name.starts_with('.') && has_suffix(&source.location.join(name), &SUFFIXES);
    let names = listing.files.into_iter().map(|entry| entry.key).filter(is_slice).collect();
    let names = in_order(names).map_err(|cause| Error::invalid(&source.location, cause))?;
    let Some(first) = names.first() else { return Ok(None) };
    let (slabs, dimensions) = Opener::run(&store.child(first)?, source, open_stored).await?;
    let [width, height, _] = slabs.shape.map(|side| side as u64);
    let (shape, slices) =
        (vec![names.len() as u64, height, width], Slices { source: source.clone(), names, shape: slabs.shape });
    let chunk_shape = vec![1, height.min(LONGEST_CHUNK_SIDE), width.min(LONGEST_CHUNK_SIDE)];
    Ok(Some(Array {
        dimensions,
        chunk_shape,
        ..Array::new(shape, Unnamed::Zyx, Voxels::Slices(std::sync::Arc::new(slices)))
    }))
}

fn open_stored(opener: &Opener) -> Result<(Slabs, Vec<Dimension>), String> {
    open_slice(opener.file("")?.ok_or("it no longer exists")?, opener.source.axes.is_some())
}

fn open_slice(file: File, is_as_stored: bool) -> Result<(Slabs, Vec<Dimension>), String> {
    let is_png = disk::start_of(&file)?.starts_with(png::MAGIC);
    match if is_png { png::open(file)? } else { tiff::open(file, is_as_stored, true)? } {
        Array { voxels: Voxels::Decoded(slabs), dimensions, .. } if slabs.shape[2] == 1 => Ok((slabs, dimensions)),
        _ => Err("it has several pages, but each file in a folder must be one slice; give that file alone".into()),
    }
}

/// Sorts `z2` before `z10`, and refuses names that are not one unbroken series.
fn in_order(mut names: Vec<String>) -> Result<Vec<String>, String> {
    let split = |name: &String| {
        let pieces = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        let (numbers, words): (Vec<_>, Vec<_>) = pieces.partition(|piece| piece[0].is_ascii_digit());
        let value = |digits: &[u8]| {
            digits.iter().fold(0_u128, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()))
        };
        (
            words.into_iter().map(<[u8]>::to_ascii_lowercase).collect::<Vec<_>>(),
            numbers.into_iter().map(value).collect::<Vec<_>>(),
        )
    };
    names.sort_by_cached_key(split);
    let parts: Vec<_> = names.iter().map(split).collect();
    if parts.iter().all(|(_, numbers)| numbers.is_empty()) {
        return Ok(names);
    }
    let pair = |second: usize| format!("{} and {}", names[second - 1], names[second]);
    let differs = |&at: &usize| parts[at].0 != parts[0].0 || parts[at].1.len() != parts[0].1.len();
    if let Some(at) = (1..names.len()).find(differs) {
        return Err(format!("{} are not named as one series of slices; move other images out of the folder", pair(at)));
    }
    // The first number that varies counts the slices.
    let counter =
        (0..parts[0].1.len()).find(|&place| parts.iter().any(|part| part.1[place] != parts[0].1[place])).unwrap_or(0);
    let step = |at: usize| parts[at].1[counter] - parts[at - 1].1[counter];
    if let Some(at) = (1..names.len()).find(|&at| step(at) == 0) {
        return Err(format!(
            "{} have the same number, as channels or tiles do; keep one file for each slice",
            pair(at)
        ));
    }
    let least = (1..names.len()).map(step).min();
    match (1..names.len()).find(|&at| Some(step(at)) != least) {
        Some(at) => Err(format!("a slice is missing between {}; restore it, or number the files anew", pair(at))),
        None => Ok(names),
    }
}

impl Slices {
    async fn part(&self, store: &Store, cell: Cell) -> Result<Part> {
        let (store, shape) = (store.child(&self.names[cell.index[2] as usize])?, self.shape);
        let window = cell.window();
        let decode = move |slabs: Slabs, buffer: &mut Vec<u8>| match slabs.shape {
            found if found == shape => (slabs.decode)(window, buffer),
            found => Err(codec::Error::Shape { found, expected: shape }),
        };
        let (name, is_as_stored) = (store.location().to_string(), self.source.axes.is_some());
        let Some(path) = store.location().local_path() else {
            // Its copy is dropped at once, since the slices of one box may be more than the disk holds.
            let (slabs, _) = Opener::run(&store, &self.source, open_stored).await?;
            return decode_early(Part::encoded(cell, name, 0, move |buffer| decode(slabs, buffer))?).await;
        };
        // Asking for its size notes its version.
        store.head("").await?;
        Part::encoded(cell, name, 0, move |buffer| {
            decode(open_slice(File::open(path)?, is_as_stored).map_err(codec::Error::Other)?.0, buffer)
        })
    }
}

#[async_trait::async_trait]
impl Reader for Slices {
    fn objects(&self, region: GlobalBox) -> Vec<String> {
        self.names[region.inclusive_min[2] as usize..region.exclusive_max[2] as usize].into()
    }

    async fn fetch(&self, store: &Store, region: GlobalBox) -> Result<Vec<Part>> {
        let [width, height, _] = self.shape;
        let grid = Grid { bounds: GlobalBox::new([0; 3], [width, height, self.names.len()]), chunk_shape: self.shape };
        download_all(grid.cells(region).into_iter().map(|cell| self.part(store, cell)).collect(), width * height).await
    }
}
