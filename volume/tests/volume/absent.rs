//! Absent chunks are background, unless they cut an object.

use cutout::{Bounds, Cutout};
use skelfleet_volume::{GlobalBox, Scope, Source, Volume, find_cut, write_raw};
use store::Store;

use crate::common::{assert_says, read, read_all};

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
async fn a_chunk_that_cuts_a_tube_is_a_hole_however_the_tasks_lie() {
    for (axis, side) in (0..3).flat_map(|axis| [24, 12, 8, 5].map(|side| (axis, side))) {
        let (store, source) = tube(axis, 24).await;
        store.delete([MIDDLE]).await.unwrap();
        let volume = Volume::open(&source).await.unwrap();
        let (bounds, mut contacts) = (volume.info().bounds, Vec::new());
        for task in Bounds::new([0_i64; 3], [24_usize.div_ceil(side); 3]).points() {
            let first = [0, 1, 2].map(|axis| OFFSET[axis] + task[axis] * side as i64);
            let [own, region] = [side, side + 1].map(|side| GlobalBox::new(first, [side; 3]).intersection(bounds));
            let fetched = volume.fetch(region).await.unwrap();
            let (absent, cutout) = (fetched.absent_chunks(), fetched.decode().unwrap());
            contacts.extend(cutout.iter().flat_map(|cutout| absent.contacts(cutout, own, |_| true)));
        }
        let cut = find_cut(&contacts, volume.info(), Scope::MaskedJob(bounds));
        assert_says(cut.map_or(Ok(()), Err), "label 18446744073709551615 ends flat on both sides");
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
    assert_eq!(
        (first_task.present_chunks(), first_task.absent_chunks().count_in(GlobalBox::new(OFFSET, [8; 3]))),
        (6, 1)
    );
}

#[tokio::test]
async fn an_empty_task_takes_one_request_a_chunk_and_no_cutout() {
    let (store, source) = tube(0, 0).await;
    let keys: Vec<String> = store.list("0").await.unwrap().into_iter().map(|entry| entry.key).collect();
    store.delete(keys.iter().filter(|key| !key.starts_with("0/-8-0_100-108_3-11"))).await.unwrap();
    let fetched = Volume::open(&source).await.unwrap().fetch(GlobalBox::new([0, 108, 11], [9; 3])).await.unwrap();
    assert_eq!((fetched.counts.gets, fetched.present_chunks()), (8, 0));
    assert!(fetched.decode().unwrap().is_none());

    store.delete(keys).await.unwrap();
    assert_says(Volume::open(&source).await, "holds no chunk at all");
}

#[tokio::test]
async fn a_damaged_chunk_is_an_error() {
    let (store, source) = tube(0, 24).await;
    let whole = store.get(MIDDLE).await.unwrap().unwrap();
    let too_short = store::compression::gzip(&[0; 4088], 1);
    let bomb = store::compression::gzip(&vec![0; 1 << 20], 6);
    for (bytes, cause) in
        [(whole[..20].to_vec(), "cut off"), (vec![], "cut off"), (too_short, "4088 bytes"), (bomb, "more than")]
    {
        store.put(MIDDLE, bytes).await.unwrap();
        let volume = Volume::open(&source).await.unwrap();
        let result = read(&volume, volume.info().bounds).await;
        assert_says(result.clone(), MIDDLE);
        assert_says(result, cause);
    }
}
