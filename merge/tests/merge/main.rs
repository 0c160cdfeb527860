//! The steps after the forge, on synthetic fragments.

mod damage;
mod results;
mod scale;
#[path = "../../examples/scale/synthetic.rs"]
mod synthetic;

use std::collections::BTreeMap;

use fragment::Fragment;
use skeleton::{Piece, Point, Skeleton};
use skelfleet_merge::{Merger, Step};
use store::{Bytes, Store};
use synthetic::Tissue;

/// A merger on stores in memory, and the folder where it builds its index.
async fn job(tissue: &Tissue, pieces: impl Fn(u32) -> Vec<Piece>) -> (Merger, tempfile::TempDir) {
    let scratch = tempfile::tempdir().unwrap();
    let merger = tissue.merger(&Store::in_memory(), scratch.path().join("scratch"));
    for task in 0..merger.geometry.task_count() as u32 {
        let file = Fragment::new(task, &tissue.cut(task), &pieces(task)).with_notes(task.to_string().as_bytes());
        merger.fragments.put(&fragment::Name::first(task).key(), file).await.unwrap();
    }
    (merger, scratch)
}

async fn ordinary_job(tissue: Tissue) -> (Merger, tempfile::TempDir) {
    job(&tissue, |task| tissue.pieces(task)).await
}

/// Runs every step, one task at a time.
async fn run_all(merger: &Merger) -> skelfleet_merge::Result<()> {
    for step in Step::ALL {
        for task in merger.missing(step).await? {
            merger.run(step, task).await?;
        }
    }
    Ok(())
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
        Some(spec) => {
            let reader = shard::Reader::new(serde_json::from_value(spec.clone()).unwrap());
            reader.get(&merger.out, label, 1 << 30).await.unwrap()
        }
        None => merger.out.get(&label.to_string()).await.unwrap(),
    };
    Some(Skeleton::from_precomputed(&bytes?, Some(0)).unwrap())
}
