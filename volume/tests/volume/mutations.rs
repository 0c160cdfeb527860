//! Damaged input never panics, hangs or takes much memory. fuzz/ searches further.

use std::alloc::{GlobalAlloc, Layout, System};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use skelfleet_volume::{GlobalBox, Source, Volume};
use store::{Compression, Location};

use crate::common::{read, source_of};
use crate::fixtures::{cases, forms};

/// The largest allocation that any test has asked for.
static LARGEST: AtomicUsize = AtomicUsize::new(0);

struct Watched;

// SAFETY: every call goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.fetch_max(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watched = Watched;

fn files_in(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else { return vec![path.into()] };
    let mut files: Vec<_> = entries.flat_map(|entry| files_in(&entry.unwrap().path())).collect();
    files.sort();
    files
}

fn mutated(mut bytes: Vec<u8>, random: &mut fastrand::Rng) -> Vec<u8> {
    let digits: Vec<usize> = (0..bytes.len()).filter(|&at| bytes[at].is_ascii_digit()).collect();
    if (bytes.starts_with(b"{") || bytes.starts_with(b"NRRD") && random.bool()) && !digits.is_empty() {
        let at = digits[random.usize(..digits.len())];
        bytes.splice(at..=at, random.choice(["0", "1", "3", "7", "-1", "999", "4294967296", "1e300"]).unwrap().bytes());
        return bytes;
    }
    // Headers and indexes lie at the ends.
    let reach = random.choice([200, 200, 4096]).unwrap();
    let near = random.usize(..bytes.len().min(reach));
    let at = [near, bytes.len() - 1 - near, random.usize(..bytes.len())][random.usize(..3)];
    match random.u8(..8) {
        0 => bytes.truncate(at),
        1 => bytes.iter_mut().skip(at).take(8).for_each(|byte| *byte = 0xff),
        2 | 3 => bytes[at] = random.u8(..),
        _ => bytes[at] ^= 1 << random.u8(..8),
    }
    bytes
}

async fn read_some(source: &Source) -> skelfleet_volume::Result<()> {
    let volume = Volume::open(source).await?;
    let bounds = volume.info().bounds;
    read(&volume, GlobalBox::new(bounds.inclusive_min, [80, 50, 30]).intersection(bounds)).await.map(drop)
}

#[tokio::test]
async fn damage_is_survived() {
    let (folder, mut random) = (forms(), fastrand::Rng::with_seed(2));
    let rounds = std::env::var("MUTATIONS").map_or(100, |count| count.parse().unwrap());
    for case in cases(folder.path()) {
        let source = source_of(&Location::from_path(&folder).unwrap(), &case);
        let (files, mut errors) = (files_in(&folder.path().join(&case.path)), 0);
        read_some(&source).await.unwrap();
        for _ in 0..rounds {
            let file = &files[random.usize(..files.len())];
            let original = std::fs::read(file).unwrap();
            // Damage outside the gzip stream would never reach the decoder within.
            let damaged = match Compression::Gzip.decompress(&original.clone().into(), 1 << 24) {
                Ok(within) => store::compression::gzip(&mutated(within.into(), &mut random), 1),
                Err(_) => mutated(original.clone(), &mut random),
            };
            std::fs::write(file, damaged).unwrap();
            if let Err(error) = read_some(&source).await {
                // A panic on the thread that reads a header comes back as an error.
                assert!(!error.to_string().contains("panic"), "{error}");
                errors += 1;
            }
            std::fs::write(file, original).unwrap();
            assert!(LARGEST.load(Relaxed) < 256 << 20, "{} took {LARGEST:?} bytes", file.display());
        }
        assert!(errors > 0, "no damage to {} was noticed", case.path);
    }
}
