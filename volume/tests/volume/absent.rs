//! Absent chunks are background, unless they cut an object.

use cutout::Cutout;
use skelfleet_volume::{DecodeOptions, GlobalBox, Source, Volume, write_raw};
use store::Store;

use crate::common::{assert_says, read, read_all, read_with};

const OFFSET: [i64; 3] = [-8, 100, 3];
const MIDDLE: &str = "0/0-8_108-116_11-19.gz";

/// 3×3×3 chunks of 8³, and a tube along `axis` that runs through the middle one as far as `end`.
async fn tube(axis: usize, end: usize) -> (Store, Source) {
    let is_inside = |at: [usize; 3]| {
        (0..3).all(|other| if other == axis { at[other] < end } else { (11..13).contains(&at[other]) })
    };
    let labels = Cutout::from_fn([24; 3], |at| if is_inside(at) { u64::MAX } else { 0 }).unwrap();
    let store = Store::in_memory();
    write_raw(&store, &labels, OFFSET, [1.0; 3], [8; 3]).await.unwrap();
    let source = Source::new(store.location().clone());
    (store, source)
}

#[tokio::test]
async fn a_chunk_that_cuts_a_tube_is_an_error_wherever_the_box_ends() {
    for axis in 0..3 {
        let (store, source) = tube(axis, 24).await;
        store.delete([MIDDLE]).await.unwrap();
        let volume = Volume::open(&source).await.unwrap();
        let (bounds, middle) = (volume.info().bounds, [0, 108, 11]);
        for region in [
            bounds,
            GlobalBox::new(middle, [9; 3]),
            GlobalBox::new(middle, [8; 3]),
            GlobalBox::new([2, 110, 13], [3; 3]),
        ] {
            assert_says(read(&volume, region).await, "0-8_108-116_11-19 is absent, but label 18446744073709551615");
        }
        let filled = read_with(&volume, bounds, DecodeOptions { fill_missing: true, labels: None }).await.unwrap();
        assert_eq!(filled.label_at([11; 3]), 0);
        assert!(!filled.is_background());
        read_with(&volume, bounds, DecodeOptions { fill_missing: false, labels: Some(&[5]) }).await.unwrap();
    }
}

#[tokio::test]
async fn a_chunk_where_a_tube_ends_is_background_and_counted_once() {
    let (store, source) = tube(0, 8).await;
    let expected = read_all(&source).await.unwrap();
    store.delete([MIDDLE, "0/-8-0_100-108_3-11.gz"]).await.unwrap();
    assert_eq!(read_all(&source).await.unwrap(), expected);

    let volume = Volume::open(&source).await.unwrap();
    let first_task = volume.fetch(GlobalBox::new(OFFSET, [9; 3])).await.unwrap();
    assert_eq!((first_task.present_chunks(), first_task.absent_chunks(GlobalBox::new(OFFSET, [8; 3]))), (6, 1));
}

#[tokio::test]
async fn an_empty_task_takes_one_request_a_chunk_and_no_cutout() {
    let (store, source) = tube(0, 0).await;
    let keys: Vec<String> = store.list("0").await.unwrap().into_iter().map(|entry| entry.key).collect();
    store.delete(keys.iter().filter(|key| !key.starts_with("0/-8-0_100-108_3-11"))).await.unwrap();
    let fetched = Volume::open(&source).await.unwrap().fetch(GlobalBox::new([0, 108, 11], [9; 3])).await.unwrap();
    assert_eq!((fetched.counts().gets, fetched.present_chunks()), (8, 0));
    assert!(fetched.decode(DecodeOptions::default()).unwrap().is_none());

    store.delete(keys).await.unwrap();
    assert_says(Volume::open(&source).await, "holds no chunk at all");
}

#[tokio::test]
async fn a_damaged_chunk_is_an_error_even_with_fill_missing() {
    let (store, source) = tube(0, 24).await;
    let whole = store.get(MIDDLE).await.unwrap().unwrap();
    let too_short = store::compression::gzip(&[0; 4088], 1);
    let bomb = store::compression::gzip(&vec![0; 1 << 20], 6);
    for (bytes, cause) in
        [(whole[..20].to_vec(), "cut off"), (vec![], "cut off"), (too_short, "4088 bytes"), (bomb, "more than")]
    {
        store.put(MIDDLE, bytes).await.unwrap();
        let volume = Volume::open(&source).await.unwrap();
        let result = read_with(&volume, volume.info().bounds, DecodeOptions { fill_missing: true, labels: None }).await;
        assert_says(result.clone(), MIDDLE);
        assert_says(result, cause);
    }
}
