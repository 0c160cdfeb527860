//! The steps after the forge, on synthetic fragments.

mod damage;
mod results;
mod scale;
#[path = "../../examples/scale/synthetic.rs"]
mod synthetic;

use std::collections::BTreeMap;

use skeleton::{Piece, Point, Skeleton};
use skelfleet_merge::fragment::{self, Fragment};
use skelfleet_merge::{Merger, Step};
use store::{Bytes, Store};
use synthetic::Tissue;

/// A merger on stores in memory, and the folder where it builds its index.
async fn job(tissue: &Tissue, pieces: impl Fn(u32) -> Vec<Piece>) -> (Merger, tempfile::TempDir) {
    let scratch = tempfile::tempdir().unwrap();
    let merger = tissue.merger(&Store::in_memory(), scratch.path().join("scratch"));
    for task in 0..merger.forge_tasks {
        let file = Fragment::new(&tissue.cut(task), &pieces(task)).with_notes(task.to_string().as_bytes());
        merger.fragments.put(&fragment::key(task), file).await.unwrap();
    }
    (merger, scratch)
}

async fn ordinary_job(tissue: Tissue) -> (Merger, tempfile::TempDir) {
    job(&tissue, |task| tissue.pieces(task)).await
}

async fn run_through(merger: &Merger, last: Step) {
    for step in Step::ALL.into_iter().filter(|&step| step <= last) {
        for task in merger.missing(step).await.unwrap() {
            merger.run(step, task).await.unwrap();
        }
    }
}

async fn files(store: &Store) -> BTreeMap<String, Bytes> {
    let mut files = BTreeMap::new();
    for entry in store.list("").await.unwrap() {
        files.insert(entry.key.clone(), store.get(&entry.key).await.unwrap().unwrap());
    }
    files
}

async fn json(store: &Store, key: &str) -> serde_json::Value {
    serde_json::from_slice(&store.get(key).await.unwrap().unwrap()).unwrap()
}

/// Reads a skeleton as a viewer would.
async fn skeleton(merger: &Merger, label: u64) -> Option<Skeleton<Point>> {
    let bytes = match json(&merger.out, "info").await.get("sharding") {
        Some(spec) => from_shard(&merger.out, serde_json::from_value(spec.clone()).unwrap(), label).await,
        None => merger.out.get(&label.to_string()).await.unwrap(),
    };
    Some(Skeleton::from_precomputed(&bytes?).unwrap())
}

async fn from_shard(out: &Store, spec: shard::Spec, label: u64) -> Option<Bytes> {
    let place = spec.place(label);
    let file = out.get(&spec.file_name(place.shard)).await.unwrap().unwrap();
    let words = |bytes: &[u8]| bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect::<Vec<_>>();
    let unzip = |start, end| {
        let bytes = file.slice((spec.index_size() + start) as usize..(spec.index_size() + end) as usize);
        (start < end).then(|| store::Compression::Gzip.decompress(&bytes, 1 << 30).unwrap())
    };
    let range = words(&file[16 * place.minishard as usize..][..16]);
    let rows = words(&unzip(range[0], range[1])?);
    let (mut id, mut end, count) = (0, 0, rows.len() / 3);
    (0..count).find_map(|column| {
        let start = end + rows[count + column];
        (id, end) = (id + rows[column], start + rows[2 * count + column]);
        unzip(start, end).filter(|_| id == label)
    })
}
