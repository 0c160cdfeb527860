//! Sharded input takes few requests.

use cutout::Cutout;
use serde_json::json;
use skelfleet_volume::{GlobalBox, Source, Volume};
use store::Store;

use crate::common::{assert_says, read_all, source};
use crate::fixtures::forms;

/// One label in compressed_segmentation's terms, padded to the 25 kB that a chunk of cortex takes.
fn chunk(label: u32) -> Vec<u8> {
    let headers = [1024, 0].repeat(512);
    let mut bytes: Vec<u8> = [&[1][..], &headers, &[label]].concat().into_iter().flat_map(u32::to_le_bytes).collect();
    bytes.resize(25_000, 0);
    bytes
}

#[tokio::test]
async fn a_cutout_takes_at_most_40_requests_once_the_indexes_are_cached() {
    // The worst case: the cutout's last planes lie in seven other shards.
    let sharding = json!({
        "@type": "neuroglancer_uint64_sharded_v1",
        "hash": "identity", "preshift_bits": 6, "minishard_bits": 3, "shard_bits": 3,
    });
    let spec: shard::Spec = serde_json::from_value(sharding.clone()).unwrap();
    let store = Store::in_memory();
    for shard in 0..8 {
        let chunks = (shard * 512..(shard + 1) * 512).map(|id| (id, chunk(id as u32 + 1)));
        store.put(&format!("0/{}", spec.file_name(shard)), shard::encode(&spec, chunks)).await.unwrap();
    }
    let scale = json!({
        "key": "0", "size": [1024, 1024, 1024], "resolution": [1, 1, 1], "chunk_sizes": [[64, 64, 64]],
        "encoding": "compressed_segmentation", "compressed_segmentation_block_size": [8, 8, 8], "sharding": sharding,
    });
    store
        .put("info", json!({"type": "segmentation", "data_type": "uint32", "scales": [scale]}).to_string())
        .await
        .unwrap();

    let (volume, region) =
        (Volume::open(&Source::new(store.location().clone())).await.unwrap(), GlobalBox::new([0; 3], [513; 3]));
    let cold = volume.fetch(region).await.unwrap().counts;
    let warm = volume.fetch(region).await.unwrap();
    assert!(warm.counts.gets <= 40 && warm.counts.gets < cold.gets, "{cold:?}, then {warm:?}");
    assert!(warm.counts.bytes_read < 2 * 729 * 25_000, "{warm:?}");

    let corner = volume.fetch(GlobalBox::new([511; 3], [2; 3])).await.unwrap().decode().unwrap().unwrap();
    let morton =
        |at: [usize; 3]| (0..3).map(|axis| if at[axis] == 1 { 0o1000 << axis } else { 0o111 << axis }).sum::<u64>();
    assert_eq!(corner, Cutout::from_fn([2; 3], |at| morton(at) + 1).unwrap());
}

#[tokio::test]
async fn a_shard_that_is_cut_off_is_named() {
    let folder = forms();
    for (form, shard) in
        [("sharded-no-bits", "16_16_40/0.shard"), ("v3-sharded.zarr", "c/0/0/0"), ("named.zarr", "c/0/0/0")]
    {
        let file = folder.path().join(form).join(shard);
        let whole = std::fs::read(&file).unwrap();
        for length in [whole.len() - 1, whole.len() / 2, 5, 0] {
            std::fs::write(&file, &whole[..length]).unwrap();
            let volume = Source { resolution: Some([1.0; 3]), ..source(folder.path().join(form)) };
            assert_says(read_all(&volume).await, shard);
        }
    }
}
