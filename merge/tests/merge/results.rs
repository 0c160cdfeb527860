//! What a merge publishes.

use fragment::Geometry;
use index::Index;
use serde_json::json;
use skeleton::Label;
use skelfleet_merge::{Error, Settings};

use super::*;

pub const SMALL: Tissue = Tissue { grid: [3, 2, 1], side: 32, labels_a_task: 10, steps: 8 };
/// Enough tasks for the shuffle.
pub const WIDE: Tissue = Tissue { grid: [5, 8, 7], labels_a_task: 2, ..SMALL };

#[tokio::test]
async fn each_label_is_one_line_in_the_shards_the_spatial_files_and_the_index() {
    for tissue in [SMALL, WIDE] {
        let (merger, scratch) = ordinary_job(tissue).await;
        run_all(&merger).await.unwrap();
        assert_eq!(merger.task_count(Step::Regroup).await.unwrap() > 1, tissue.grid == WIDE.grid);
        assert!(!merger.scratch.exists());
        let path = scratch.path().join("index");
        assert!(merger.out.download(index::FILE_NAME, &path).await.unwrap());
        let (index, mut count) = (Index::open(&path).unwrap(), 0);
        for task in 0..merger.geometry.task_count() as u32 {
            let cut = tissue.cut(task);
            let [x, y, z] =
                [0, 1, 2].map(|axis| [0, 32].map(|more| (cut.voxels.inclusive_min[axis] + more) * [16, 16, 40][axis]));
            let listed =
                json(&merger.out, &format!("{}-{}_{}-{}_{}-{}.spatial", x[0], x[1], y[0], y[1], z[0], z[1])).await;
            for label in tissue.labels(task) {
                let found = (skeleton(&merger, label).await, index.entry(Label(label)).unwrap());
                // In the last task along x, a label has only one piece, which is dust.
                if !cut.seams[0][1] {
                    assert!(found == (None, None) && listed.get(label.to_string()).is_none());
                    continue;
                }
                let (line, entry) = (found.0.unwrap(), found.1.unwrap());
                assert_eq!(line.measure(|&point| point), entry.measures);
                assert_eq!((entry.measures.vertices, entry.measures.tips, entry.files.len()), (17, 2, 2));
                let bounds: [f32; 6] = serde_json::from_value(listed[label.to_string()].clone()).unwrap();
                for vertex in &line.vertices {
                    let is_listed = (0..3).all(|axis| bounds[axis] < vertex[axis] && vertex[axis] < bounds[3 + axis]);
                    assert_eq!(is_listed, vertex[0] < x[1] as f32);
                }
                let point = line.vertices[count as usize % 17].map(f64::from);
                assert!(index.labels_in(point, point).unwrap().contains(&(Label(label), false)));
                count += 1;
            }
        }
        let report = merger.report().await.unwrap();
        let labels = u64::from(merger.geometry.task_count() as u32 * tissue.labels_a_task);
        assert_eq!((report.skeletons, report.vertices, report.dust_labels), (count, 17 * count, labels - count));
        let noted: Vec<_> = futures::TryStreamExt::try_concat(merger.notes(merger.files.to_vec())).await.unwrap();
        assert!(
            noted
                .into_iter()
                .eq(merger.files.iter().map(|it| (it.names[0], it.names[0].task.to_string().into_bytes())))
        );
    }
}

#[tokio::test]
async fn notes_threads_and_duplicate_tasks_change_no_byte() {
    let (first, _scratch) = ordinary_job(WIDE).await;
    run_all(&first).await.unwrap();
    let (mut second, _scratch) = ordinary_job(WIDE).await;
    second.threads = machine::Machine::new(3.try_into().ok(), None).unwrap().threads;
    let noted = Fragment::new(3, &WIDE.cut(3), &WIDE.pieces(3)).with_notes(&[7; 5000]);
    second.fragments.put(&fragment::Name::first(3).key(), noted).await.unwrap();
    assert_eq!(
        futures::StreamExt::next(&mut second.notes(vec![second.files[3].clone()])).await.unwrap().unwrap()[0].1,
        [7; 5000]
    );
    for step in Step::ALL {
        for task in second.missing(step).await.unwrap().into_iter().rev() {
            tokio::try_join!(second.run(step, task), second.run(step, task)).unwrap();
        }
    }
    assert_eq!(files(&first.out).await, files(&second.out).await);
}

#[tokio::test]
async fn info_waits_for_every_shard_and_spatial_file() {
    let (merger, _scratch) = ordinary_job(WIDE).await;
    run_through(&merger, Step::Collate).await;
    merger.run(Step::Merge, 0).await.unwrap();
    assert!(matches!(merger.run(Step::Publish, 0).await, Err(Error::Unfinished(Step::Merge))));
    run_through(&merger, Step::Merge).await;
    assert!(matches!(merger.run(Step::Publish, 0).await, Err(Error::Unfinished(Step::Spatial))));
    assert_eq!(merger.out.head("info").await.unwrap(), None);
}

#[tokio::test]
async fn every_layout_holds_the_same_skeletons_and_only_float32_attributes() {
    let mut skeletons = Vec::new();
    for (unsharded, min_shards, max_labels_per_shard, shards) in
        [(false, 1, None, 1), (true, 1, None, 0), (false, 300, None, 512), (false, 1, Some(15), 8)]
    {
        let (mut merger, _scratch) = ordinary_job(SMALL).await;
        merger.settings = Settings { unsharded, min_shards, max_labels_per_shard, ..merger.settings };
        run_through(&merger, Step::Publish).await;
        assert_eq!(files(&merger.out).await.keys().filter(|name| name.ends_with(".shard")).count(), shards);
        let info = json(&merger.out, "info").await;
        assert_eq!(info.get("sharding").map(serde_json::Value::is_object), (!unsharded).then_some(true));
        assert_eq!(info["vertex_attributes"], json!([{"id": "radius", "data_type": "float32", "num_components": 1}]));
        for label in SMALL.labels(0) {
            skeletons.push(skeleton(&merger, label).await.unwrap());
        }
    }
    assert!(skeletons.chunks(10).all(|layout| *layout == skeletons[..10]));
}

#[tokio::test]
async fn spatial_files_are_named_as_cloudvolume_seeks_them() {
    let (mut merger, _scratch) = job(&Tissue { grid: [1; 3], ..SMALL }, |_| Vec::new()).await;
    merger.geometry = Geometry {
        resolution: [3.58, 4.5, 40.0],
        voxel_offset: [100_001, -7, 0],
        size: [50, 40, 10],
        forged: cutout::Bounds::new([20, 33, 0], [30, 7, 10]),
        ..merger.geometry
    };
    run_through(&merger, Step::Publish).await;
    let names: Vec<_> = files(&merger.out).await.into_keys().collect();
    let spatial =
        ["358003.58-358118.14", "358118.14-358182.58"].map(|x| format!("{x}_112.50-148.50_0.00-400.00.spatial"));
    assert_eq!(names, ["0.shard", &spatial[0], &spatial[1], "info"]);
    assert_eq!(json(&merger.out, "info").await["spatial_index"]["resolution"].to_string(), "[3.58,4.5,40]");
}
