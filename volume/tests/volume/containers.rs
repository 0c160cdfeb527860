//! Files that hold several arrays, and volumes of several files. tests/peers/test_formats.py has their attributes.

use skelfleet_volume::{GlobalBox, Source, Volume, read_hdf5_ids};
use store::{Location, Store};

use crate::common::{RESOLUTION, assert_says, read, read_all, source};
use crate::fixtures::forms;
use crate::server::{Manner, Server};

#[tokio::test]
async fn a_path_names_an_array_within_a_file() {
    let folder = forms();
    let within = |path: &str| Source { resolution: Some(RESOLUTION), ..source(folder.path().join(path)) };
    let expected = read_all(&within("raw")).await.unwrap();
    for path in
        ["cremi.hdf/volumes/labels/neuron_ids", "cremi.hdf/volumes", "deflate.npz/labels", "stored.npz/labels.npy"]
    {
        assert!(read_all(&within(path)).await.unwrap() == expected, "{path}");
    }
    let volume = Volume::open(&within("gzip.h5/main")).await.unwrap();
    assert_eq!((volume.location().name(), volume.dataset()), ("gzip.h5", Some("main")));
    assert_says(Volume::open(&within("gzip.h5/other")).await, "it holds ids [3], main [21, 45, 70]");
    assert_says(Volume::open(&within("stored.npz/other")).await, "it holds sizes [3], labels [70, 45, 21]");
    assert_says(Volume::open(&within("c.npy/other")).await, "leave out the /other");
}

#[tokio::test]
async fn a_remote_file_is_read_by_chunk() {
    let folder = forms();
    let expected = read_all(&source(folder.path().join("raw"))).await.unwrap();
    let server = Server::start(folder.path(), Manner { is_bucket: true, ..Manner::default() }).await;
    let remote = |path: &str| Source { resolution: Some(RESOLUTION), ..Source::new(server.location.join(path)) };
    for path in ["cremi.hdf/volumes/labels/neuron_ids", "checked.h5", "contiguous.h5", "deflate.npz/labels"] {
        assert!(read_all(&remote(path)).await.unwrap() == expected, "{path}");
    }
    let (volume, first) = (Volume::open(&remote("chunked.h5")).await.unwrap(), GlobalBox::new([0; 3], [32, 32, 16]));
    assert_eq!(volume.fetch(first).await.unwrap().counts.bytes_read, 2 * first.count());
    assert!(read(&volume, first).await.unwrap() == expected.crop([0; 3], first.shape()));
}

#[tokio::test]
async fn slices_and_detached_voxels_are_read_from_a_bucket_and_have_versions() {
    let (folder, store) = (forms(), Store::in_memory());
    let expected = read_all(&source(folder.path().join("raw"))).await.unwrap();
    let slices = (0..21).map(|z| format!("png-slices/cells_2_z{z}.png"));
    for key in slices.chain(["pair.hdr".into(), "pair.img".into()]) {
        store.upload(&key, &folder.path().join(&key)).await.unwrap();
    }
    for (path, changed, is_top_changed) in
        [("png-slices", "png-slices/cells_2_z3.png", false), ("pair.hdr", "pair.img", true)]
    {
        let source = Source { resolution: Some(RESOLUTION), ..Source::new(store.location().join(path)) };
        assert!(read_all(&source).await.unwrap() == expected, "{path}");
        let (volume, halves) =
            (Volume::open(&source).await.unwrap(), [0, 10].map(|z| GlobalBox::new([0, 0, z], [70, 45, 10])));
        let before = [volume.fetch(halves[0]).await.unwrap().version, volume.fetch(halves[1]).await.unwrap().version];
        assert_eq!(volume.current_versions(&halves).await.unwrap(), before);
        store.put(changed, "other").await.unwrap();
        let after = volume.current_versions(&halves).await.unwrap();
        assert_eq!([after[0] != before[0], after[1] != before[1]], [true, is_top_changed]);
    }
}

#[tokio::test]
async fn a_list_of_ids_is_read_whole() {
    let folder = forms();
    let ids = async |path: &str| read_hdf5_ids(&Location::from_path(folder.path().join(path)).unwrap()).await;
    assert_eq!(ids("lists.h5/wide").await.unwrap(), [0, u64::MAX, 7].repeat(500));
    assert_eq!(ids("lists.h5/packed").await.unwrap(), ids("lists.h5/wide").await.unwrap());
    assert_eq!(ids("gzip.h5").await.unwrap(), [3, 1, 4]);
    assert_says(ids("lists.h5").await, "name one as FILE/PATH: floats [1], negative [2], packed [1500], wide [1500]");
    assert_says(ids("lists.h5/negative").await, "the value -2");
    assert_says(ids("lists.h5/floats").await, "not a list of integers");
    assert_says(ids("gzip.h5/main").await, "not a list of integers");
    assert_says(ids("nothing.h5").await, "no such file");
}
