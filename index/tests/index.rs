//! Building an index, and asking it.

use std::path::Path;

use skeleton::{Label, Measures};
use skelfleet_index::{Body, Builder, Entry, Error, Index, NanometreBox, SpatialFile, stored};

/// Files along x, with labels from the whole range of 64 bits. Each label is in `spread` files.
fn rows(labels: usize, spread: u64) -> (Vec<SpatialFile>, Vec<Entry>) {
    let mut random = fastrand::Rng::with_seed(1);
    let file = |id| SpatialFile { id, name: format!("{id}.spatial"), boxes: Vec::new() };
    let mut files: Vec<_> = (1..=20 + spread).map(file).collect();
    let mut labels: Vec<_> = (0..labels).map(|_| random.u64(..)).chain([1, 1 << 63, u64::MAX]).map(Label).collect();
    labels.sort_unstable();
    let mut entries = Vec::new();
    for label in labels {
        let first = random.u64(1..20);
        // Far enough out that the R*Tree's floats are coarser than the boxes.
        let inclusive_min = [(1 << 33) + 1000 * first as i64 + random.i64(0..900), random.i64(-500..500), 0];
        let bounds = NanometreBox { inclusive_min, exclusive_max: inclusive_min.map(|min| min + random.i64(1..100)) };
        files[first as usize - 1].boxes.push((label, bounds));
        let measures = Measures { cable_length: random.f64(), vertices: 4, tips: 3, branch_points: 2, trees: 1 };
        let body = random.bool().then(|| Body {
            volume: random.f64(),
            max_radius: 7.5,
            soma: random.bool().then_some([1.0, 2.0, 3.0]),
        });
        entries.push(Entry { label, measures, bounds, files: (first..first + spread).collect(), body });
    }
    entries.sort_unstable_by_key(|entry| stored(entry.label));
    (files, entries)
}

fn fill(path: &Path, files: &[SpatialFile], entries: &[Entry]) -> Builder {
    let mut builder = Builder::open(path).unwrap();
    files.iter().for_each(|file| builder.add_file(file).unwrap());
    entries.iter().for_each(|entry| builder.add_entry(entry).unwrap());
    builder
}

#[test]
fn answers_as_a_scan_would() {
    let (folder, (files, entries)) = (tempfile::tempdir().unwrap(), rows(2000, 2));
    let path = folder.path().join("index");
    fill(&path, &files, &entries).finish().unwrap();
    let index = Index::open(&path).unwrap();
    for entry in &entries {
        assert_eq!(index.entry(entry.label).unwrap().as_ref(), Some(entry));
    }
    assert_eq!(index.entry(Label(2)).unwrap(), None);
    for probe in entries.iter().step_by(10).map(|entry| entry.bounds) {
        let (min, max) = (probe.inclusive_min, probe.exclusive_max);
        let meets = |bounds: NanometreBox| {
            (0..3).all(|a| bounds.inclusive_min[a] <= max[a] && min[a] < bounds.exclusive_max[a])
        };
        let mut expected: Vec<_> =
            entries.iter().filter(|entry| meets(entry.bounds)).map(|entry| entry.label).collect();
        expected.sort_unstable();
        let found = index.labels_in(min.map(|at| at as f64), max.map(|at| at as f64)).unwrap();
        assert_eq!(Vec::from_iter(found.into_iter().map(|(label, _)| label)), expected);
    }
}

#[test]
fn an_interrupted_build_resumes_and_ends_with_the_same_bytes() {
    let (folder, (files, entries)) = (tempfile::tempdir().unwrap(), rows(3000, 100));
    let [whole, resumed] = ["whole", "resumed"].map(|name| folder.path().join(name));
    fill(&whole, &files, &entries).finish().unwrap();
    drop(fill(&resumed, &files, &entries[..2900]));
    assert!(matches!(Index::open(&resumed), Err(Error::Foreign)));
    assert!(Builder::open(&resumed).unwrap().has_all_files());
    for _ in 0..2 {
        fill(&resumed, &files, &entries).finish().unwrap();
        assert!(std::fs::read(&whole).unwrap() == std::fs::read(&resumed).unwrap());
    }
}

#[test]
fn a_later_version_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    fill(&path, &[], &[]).finish().unwrap();
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 3).unwrap();
    assert!(matches!(Index::open(&path), Err(Error::Version(3))));
}
