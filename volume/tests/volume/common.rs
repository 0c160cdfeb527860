use std::path::Path;

use cutout::Cutout;
use serde_json::Value;
use skelfleet_volume::{GlobalBox, Mip, Result, Source, Volume};
use store::Location;

use crate::fixtures::Case;

pub const RESOLUTION: [f64; 3] = [16.0, 16.0, 40.0];

pub fn source(path: impl AsRef<Path>) -> Source {
    Source::new(Location::from_path(path).unwrap())
}

/// A case within `folder`, with a resolution only if it has none of its own.
pub fn source_of(folder: &Location, case: &Case) -> Source {
    let resolution = (!case.measured).then_some(RESOLUTION);
    Source { mip: Mip::Level(case.mip), resolution, ..Source::new(folder.join(&case.path)) }
}

pub async fn read(volume: &Volume, region: GlobalBox) -> Result<Cutout> {
    let cutout = volume.fetch(region).await?.decode()?;
    Ok(cutout.unwrap_or_else(|| Cutout::filled(region.shape(), 0).unwrap()))
}

pub async fn read_all(source: &Source) -> Result<Cutout> {
    let volume = Volume::open(source).await?;
    read(&volume, volume.info().bounds).await
}

/// What a box of a case holds.
pub fn truth(folder: &Path, case: &Case, region: GlobalBox) -> Cutout {
    let bytes = std::fs::read(folder.join(&case.truth)).unwrap();
    let label = |at: [usize; 3]| {
        let [x, y, z] = [0, 1, 2].map(|axis| at[axis] + region.inclusive_min[axis] as usize);
        u64::from_le_bytes(bytes.as_chunks().0[x + case.shape[0] * (y + case.shape[1] * z)])
    };
    Cutout::from_fn(region.shape(), label).unwrap()
}

pub fn edit_json(file: impl AsRef<Path>, change: impl FnOnce(&mut Value)) {
    let mut json = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    change(&mut json);
    std::fs::write(file, json.to_string()).unwrap();
}

#[track_caller]
pub fn assert_says<T>(result: Result<T>, words: &str) {
    let error = result.err().unwrap_or_else(|| panic!("it worked, but should have said {words:?}"));
    assert!(error.to_string().contains(words), "{error}\nshould have said {words:?}");
    assert!(!error.is_transient(), "{error}");
}
