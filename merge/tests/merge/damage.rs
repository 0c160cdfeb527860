//! Files that are cut off, garbled or from a later release.

use skelfleet_merge::Error;

use super::results::{SMALL, WIDE};
use super::*;

#[tokio::test]
async fn any_damage_to_a_fragment_names_its_task() {
    let (merger, _scratch) = ordinary_job(SMALL).await;
    let key = fragment::Name::first(4).key();
    let whole = merger.fragments.get(&key).await.unwrap().unwrap();
    let cut_off = (0..whole.len()).step_by(41).map(|length| Some(whole.slice(..length)));
    let garbled = (0..whole.len() - fragment::TRAILER_SIZE + 9).step_by(3).map(|at| {
        let mut bytes = whole.to_vec();
        bytes[at] ^= 0x10;
        Some(bytes.into())
    });
    let misplaced = merger.fragments.get(&fragment::Name::first(3).key()).await.unwrap();
    for damaged in cut_off.chain(garbled).chain([misplaced, None]) {
        match damaged {
            Some(bytes) => merger.fragments.put(&key, bytes).await.unwrap(),
            None => merger.fragments.delete([&key]).await.unwrap(),
        }
        let error = run_all(&merger).await.unwrap_err();
        assert!(matches!(error, Error::DamagedFragment { task: 4, .. }), "{error}");
        assert!(files(&merger.out).await.is_empty());
    }
    merger.fragments.put(&key, whole).await.unwrap();
    run_all(&merger).await.unwrap();
}

#[tokio::test]
async fn a_damaged_intermediate_is_made_again() {
    let (unharmed, _scratch) = ordinary_job(WIDE).await;
    run_all(&unharmed).await.unwrap();
    for (last, keys) in [
        (Step::Regroup, &["groups/2"][..]),
        (Step::Collate, &["groups/0", "extents"]),
        (Step::Publish, &["spatial/0", "merged/1", "groups/3"]),
    ] {
        let (merger, _scratch) = ordinary_job(WIDE).await;
        run_through(&merger, last).await;
        for key in keys {
            let whole = merger.work.get(key).await.unwrap().unwrap();
            merger.work.put(key, whole.slice(..whole.len() / 4)).await.unwrap();
        }
        run_all(&merger).await.unwrap();
        assert_eq!(files(&merger.out).await, files(&unharmed.out).await);
    }
}

#[tokio::test]
async fn a_damaged_unfinished_index_is_begun_again() {
    let (merger, _scratch) = ordinary_job(SMALL).await;
    std::fs::create_dir(&merger.scratch).unwrap();
    std::fs::write(merger.scratch.join(index::FILE_NAME), [7; 5000]).unwrap();
    run_all(&merger).await.unwrap();
}

#[tokio::test]
async fn a_later_version_is_refused_and_not_taken_for_damage() {
    let (merger, _scratch) = ordinary_job(SMALL).await;
    let mut later = merger.fragments.get(&fragment::Name::first(0).key()).await.unwrap().unwrap().to_vec();
    later[4] = 99;
    let checksum = libdeflater::crc32(&later[..56]);
    later[56..60].copy_from_slice(&checksum.to_le_bytes());
    merger.fragments.put(&fragment::Name::first(0).key(), later).await.unwrap();
    assert!(matches!(run_all(&merger).await, Err(Error::Version { version: 99, .. })));
    merger.work.put("plan.json", r#"{"version": 98}"#).await.unwrap();
    assert!(matches!(run_all(&merger).await, Err(Error::Version { version: 98, .. })));
}
