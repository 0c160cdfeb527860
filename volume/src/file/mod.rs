//! Volumes that are one file. What a file is shows in its first bytes.
//!
//! They are read from disk while they are decoded. One that is remote or gzipped is first copied to a temporary file.

mod flat;
mod npy;
mod tiff;

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use cutout::Cutout;
pub(crate) use flat::Flat;
use store::Store;

use crate::axes::{Axes, Dimension, Unnamed};
use crate::codec::{self, Window, compresso, crackle};
use crate::grid::Grid;
use crate::{Error, Format, GlobalBox, Part, Reader, Result, Source, Volume};

const SUFFIXES: [&str; 6] = [".npy", ".tif", ".tiff", ".ckl", ".cpso", ".gz"];
/// The most bytes in a crackle or compresso file, which is held in memory.
const LARGEST_STREAM: u64 = 1 << 31;

type Decode = dyn Fn(Window, &mut Vec<u8>) -> codec::Result<Cutout> + Send + Sync;

/// A file whose header has been read.
struct Contents {
    /// Along x, y and z.
    shape: [usize; 3],
    /// Empty unless the file states its resolution.
    dimensions: Vec<Dimension>,
    /// The box that is best decoded in one go. A side of `usize::MAX` is as long as what is wanted.
    slab: [usize; 3],
    /// Takes a window of the whole file.
    decode: Arc<Decode>,
}

/// Whether the location is a file, or is named like one.
pub(crate) fn is_likely(source: &Source) -> bool {
    let name = source.location.name().to_ascii_lowercase();
    source
        .location
        .local_path()
        .map_or_else(|| SUFFIXES.iter().any(|suffix| name.ends_with(suffix)), |path| path.is_file())
}

pub(crate) async fn open(store: &Store, source: &Source) -> Result<Option<Volume>> {
    let invalid = |cause: String| Error::invalid(&source.location, cause);
    let file = match source.location.local_path() {
        // Asking for its size notes its version.
        Some(path) => store.head("").await.map(|_| File::open(path))?,
        None => {
            let copy = tempfile::tempdir().map_err(|cause| invalid(no_room(cause)))?;
            if !store.download("", &copy.path().join("volume")).await? {
                return Ok(None);
            }
            File::open(copy.path().join("volume"))
        }
    };
    let file = file.map_err(|cause| invalid(cause.to_string()))?;
    let contents = tokio::task::spawn_blocking(|| identify(file))
        .await
        .map_err(|cause| invalid(cause.to_string()))?
        .map_err(invalid)?;

    let shape = contents.shape.map(|side| side as u64);
    let axes = Axes::find(&shape, &[], Unnamed::Xyz).map_err(invalid)?;
    source.choose(&[axes.resolution(&contents.dimensions)])?;
    let info = axes.info(source, Format::File, &shape, &shape.map(|side| side.min(512)), &contents.dimensions)?;
    Ok(Some(Volume { info, location: source.location.clone(), store: store.clone(), reader: Arc::new(contents) }))
}

fn identify(mut file: File) -> Result<Contents, String> {
    let mut magic = [0; 4];
    file.read_exact_at(&mut magic, 0).map_err(|_| "it is empty or cut off")?;
    if magic.starts_with(&[0x1f, 0x8b]) {
        file = unzipped(file)?;
        file.read_exact_at(&mut magic, 0).map_err(|_| "it is empty")?;
    }
    let size = file.metadata().map_err(|cause| cause.to_string())?.len();
    match &magic[..] {
        b"\x93NUM" => npy::open(file, size),
        b"II*\0" | b"MM\0*" | b"II+\0" | b"MM\0+" => tiff::open(file, size),
        crackle::MAGIC => stream(&file, size, 16, crackle::shape, crackle::decode),
        compresso::MAGIC => stream(&file, size, usize::MAX, compresso::shape, compresso::decode),
        _ => Err("it is not a NumPy, TIFF, crackle or compresso file, nor a folder".into()),
    }
}

fn unzipped(file: File) -> Result<File, String> {
    let mut copy = tempfile::tempfile().map_err(no_room)?;
    let (mut source, mut buffer) = (flate2::bufread::MultiGzDecoder::new(BufReader::new(file)), vec![0; 1 << 18]);
    loop {
        match source.read(&mut buffer).map_err(|cause| format!("its gzip stream is damaged or cut off: {cause}"))? {
            0 => return Ok(copy),
            length => io::Write::write_all(&mut copy, &buffer[..length]).map_err(no_room)?,
        }
    }
}

fn no_room(cause: io::Error) -> String {
    format!("it cannot be copied to {}: {cause}; set TMPDIR to a folder with room", std::env::temp_dir().display())
}

fn stream(
    file: &File,
    size: u64,
    slab_depth: usize,
    shape: fn(&[u8]) -> codec::Result<[usize; 3]>,
    decode: fn(&[u8], Window) -> codec::Result<Cutout>,
) -> Result<Contents, String> {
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
    Ok(Contents { shape, dimensions: Vec::new(), slab: [usize::MAX, usize::MAX, slab_depth], decode })
}

#[async_trait::async_trait]
impl Reader for Contents {
    fn objects(&self, _: GlobalBox) -> Vec<String> {
        vec![String::new()]
    }

    async fn fetch(&self, store: &Store, region: GlobalBox) -> Result<Vec<Part>> {
        let whole = GlobalBox::new([0; 3], self.shape);
        let chunk_shape = std::array::from_fn(|axis| self.slab[axis].min(region.shape()[axis]));
        let part = |cell: crate::grid::Cell| {
            let window = Window {
                chunk: self.shape,
                from: whole.offset_of(cell.wanted.inclusive_min),
                shape: cell.wanted.shape(),
            };
            let decode = self.decode.clone();
            Part::encoded(cell, store.location().to_string(), 0, move |buffer| decode(window, buffer))
        };
        Grid { bounds: region, chunk_shape }.cells(region).into_iter().map(part).collect()
    }
}

impl From<io::Error> for codec::Error {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::CutOff } else { Self::Other(error.to_string()) }
    }
}

/// The first `length` bytes of a buffer that only ever grows.
fn room(buffer: &mut Vec<u8>, length: usize) -> &mut [u8] {
    buffer.resize(length.max(buffer.len()), 0);
    &mut buffer[..length]
}
