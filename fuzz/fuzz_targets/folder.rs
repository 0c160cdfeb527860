//! Precomputed, Zarr and N5 metadata, shard indexes and block headers.
//!
//! The input is the metadata's key, its text and a chunk's key, a line each, and then that chunk or shard.
#![no_main]

use std::sync::LazyLock;

use store::Store;

static STORE: LazyLock<Store> = LazyLock::new(Store::in_memory);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let parts: Vec<&[u8]> = bytes.splitn(4, |&byte| byte == b'\n').collect();
    skelfleet_fuzz::block_on(async {
        for [key, contents] in parts.as_chunks().0 {
            STORE.put(&String::from_utf8_lossy(key), contents.to_vec()).await.ok();
        }
        skelfleet_fuzz::read(STORE.location().clone()).await.ok();
        STORE.delete(STORE.list("").await.unwrap().iter().map(|entry| &entry.key)).await.unwrap();
    });
});
