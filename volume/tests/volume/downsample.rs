//! A downsampled voxel is its block's most common label, and absent chunks and versions are seen as they are stored.

use std::array::from_fn;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use cutout::{Bounds, Cutout};
use skelfleet_volume::{Contact, GlobalBox, Scope, Source, Volume, find_cut, write_raw};
use store::{Location, Store};

use crate::common::{assert_says, read, read_all, source_of, truth};
use crate::fixtures::{cases, forms};

const OFFSET: [i64; 3] = [-7, 100, 3];

/// By chunk, axis and side.
type Covers = BTreeMap<([u32; 3], usize, bool), f32>;

/// Counts every voxel.
fn most_common(labels: &Cutout, factors: [u32; 3]) -> Cutout {
    let factors = factors.map(|factor| factor as usize);
    let label = |at: [usize; 3]| {
        let mut counts = BTreeMap::new();
        for voxel in
            Bounds::new(from_fn(|axis| at[axis] * factors[axis]), factors).intersection(labels.bounds()).points()
        {
            *counts.entry(labels.label_at(voxel)).or_insert(0) += 1;
        }
        counts.into_iter().min_by_key(|&(label, count)| (Reverse(count), label == 0, label)).unwrap().0
    };
    Cutout::from_fn(from_fn(|axis| labels.shape()[axis].div_ceil(factors[axis])), label).unwrap()
}

/// Runs of a few labels, in chunks of 8×6×5 of which some are absent. Also the keys of the others.
async fn random_volume(random: &mut fastrand::Rng) -> (Store, Source, Vec<String>) {
    let (shape, mut label, rarity) = (from_fn(|_| random.usize(9..30)), 0, random.u32(1..40));
    let next = |_| {
        if random.u32(..rarity) == 0 {
            label = random.choice([0, 0, 1, 2, 1 << 40, u64::MAX]).unwrap();
        }
        label
    };
    let store = Store::in_memory();
    write_raw(&store, &Cutout::from_fn(shape, next).unwrap(), OFFSET, [2.0, 3.0, 5.0], [8, 6, 5]).await.unwrap();
    let mut keys: Vec<String> = store.list("0").await.unwrap().into_iter().map(|entry| entry.key).collect();
    random.shuffle(&mut keys);
    store.delete(keys.split_off(keys.len() - keys.len() / 4)).await.unwrap();
    let source = Source::new(store.location().clone());
    (store, source, keys)
}

/// Each task's own voxels, and those with its overlap.
fn tasks(bounds: GlobalBox, side: usize) -> impl Iterator<Item = [GlobalBox; 2]> {
    Bounds::new([0_i64; 3], bounds.shape().map(|length| length.div_ceil(side))).points().map(move |task| {
        let first = from_fn(|axis| bounds.inclusive_min[axis] + task[axis] * side as i64);
        [side, side + 1].map(|side| GlobalBox::new(first, [side; 3]).intersection(bounds))
    })
}

#[tokio::test]
async fn each_voxel_is_the_most_common_label_however_the_tasks_lie() {
    let mut random = fastrand::Rng::with_seed(8);
    for _ in 0..40 {
        let (_store, source, _) = random_volume(&mut random).await;
        let downsample = from_fn(|_| random.choice([1, 2, 2, 3, 4, 11]).unwrap());
        let expected = most_common(&read_all(&source).await.unwrap(), downsample);
        let volume = Volume::open(&Source { downsample, ..source }).await.unwrap();
        let info = volume.info();
        assert_eq!((info.bounds.shape(), info.origin_nm), (expected.shape(), [-14.0, 300.0, 15.0]));
        assert_eq!(info.resolution, from_fn(|axis| [2.0, 3.0, 5.0][axis] * f64::from(downsample[axis])));
        for [_, region] in tasks(info.bounds, random.usize(3..12)) {
            let part = expected.crop(info.bounds.offset_of(region.inclusive_min), region.shape());
            assert_eq!(read(&volume, region).await.unwrap(), part);
        }
    }
}

#[tokio::test]
async fn a_box_of_many_tiles_has_no_seams() {
    // The only tissue lies where four tiles meet, in a volume of 2²⁷ voxels.
    let (store, first) = (Store::in_memory(), [448, 192, 0]);
    let labels = Cutout::from_fn([128, 128, 64], |[x, y, z]| ((x + y) / 5 + z / 3) as u64 % 4).unwrap();
    write_raw(&store, &labels, first, [1.0; 3], [64; 3]).await.unwrap();
    let mut info: serde_json::Value = serde_json::from_slice(&store.get("info").await.unwrap().unwrap()).unwrap();
    (info["scales"][0]["voxel_offset"], info["scales"][0]["size"]) = ([0, 0, 0].into(), [1024, 512, 256].into());
    store.put("info", info.to_string()).await.unwrap();

    let volume = Volume::open(&Source { downsample: [4; 3], ..Source::new(store.location().clone()) }).await.unwrap();
    let fetched = volume.fetch(volume.info().bounds).await.unwrap();
    assert_eq!((fetched.present_chunks(), fetched.absent_chunks().count_in(volume.info().bounds)), (4, 508));
    let coarse = fetched.decode().unwrap().unwrap();
    assert_eq!(coarse.crop(first.map(|at| at as usize / 4), [32, 32, 16]), most_common(&labels, [4; 3]));
}

#[tokio::test]
async fn every_form_is_downsampled_alike() {
    let (folder, downsample) = (forms(), [3, 2, 4]);
    for case in cases(folder.path()) {
        let source = Source { downsample, ..source_of(&Location::from_path(&folder).unwrap(), &case) };
        let expected = most_common(&truth(folder.path(), &case, GlobalBox::new([0; 3], case.shape)), downsample);
        assert!(read_all(&source).await.unwrap() == expected, "{}", case.path);
    }
}

/// What all tasks together say of absent chunks: how many there are, and how much of each face tissue covers.
async fn seen_by_tasks(source: &Source, side: usize) -> (u64, Covers, Vec<Contact>) {
    let (volume, mut count, mut contacts) = (Volume::open(source).await.unwrap(), 0, Vec::new());
    for [own, region] in tasks(volume.info().bounds, side) {
        let absent = volume.fetch(region).await.unwrap().absent_chunks();
        count += absent.count_in(own);
        contacts.extend(absent.contacts(&read(&volume, region).await.unwrap(), own, |_| true));
    }
    let mut cover = BTreeMap::new();
    contacts.iter().for_each(|it| *cover.entry((it.chunk, it.axis, it.is_above)).or_insert(0.0) += it.cover);
    cover.values_mut().for_each(|share| *share = (*share * 997.0).round());
    (count, cover, contacts)
}

#[tokio::test]
async fn absent_chunks_are_seen_as_they_are_stored() {
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..20 {
        let (_store, stored, _) = random_volume(&mut random).await;
        let coarse = Source { downsample: from_fn(|_| random.u32(1..10)), ..stored.clone() };
        let (expected, whole) = (seen_by_tasks(&stored, 64).await, seen_by_tasks(&coarse, 64).await);
        let by_tasks = seen_by_tasks(&coarse, random.usize(2..6)).await;
        assert!(expected.0 > 0 && !expected.1.is_empty());
        assert_eq!((by_tasks.0, &by_tasks.1), (expected.0, &expected.1));
        let mut verdicts = Vec::new();
        for (source, contacts) in [(stored, expected.2), (coarse, whole.2)] {
            let info = Volume::open(&source).await.unwrap().info().clone();
            verdicts.push(find_cut(&contacts, &info, Scope::Job(info.bounds)).map(|cut| cut.to_string()));
        }
        assert_eq!(verdicts[0], verdicts[1]);
    }
}

#[tokio::test]
async fn a_changed_chunk_changes_the_version_of_just_the_tasks_that_read_it() {
    let (store, source, keys) = random_volume(&mut fastrand::Rng::with_seed(10)).await;
    let source = Source { downsample: [3, 2, 2], ..source };
    let volume = Volume::open(&source).await.unwrap();
    let (regions, mut before) = (tasks(volume.info().bounds, 2).map(|task| task[1]).collect::<Vec<_>>(), Vec::new());
    for &region in &regions {
        before.push(volume.fetch(region).await.unwrap().version);
    }
    assert!(!before.contains(&None));
    assert_eq!(volume.current_versions(&regions).await.unwrap(), before);

    store.put(&keys[0], "damaged").await.unwrap();
    let (after, mut changed) = (volume.current_versions(&regions).await.unwrap(), 0);
    for (number, &region) in regions.iter().enumerate() {
        assert_eq!(after[number] != before[number], read(&volume, region).await.is_err());
        changed += usize::from(after[number] != before[number]);
    }
    assert!((1..regions.len()).contains(&changed));
    assert_says(Volume::open(&Source { downsample: [0, 1, 1], ..source }).await, "--downsample");
}
