//! Many tasks, and giant labels.

use cutout::Bounds;
use skeleton::Label;
use skeleton::packed::{Record, TaskBox};
use skelfleet_merge::MOST_VERTICES_KEPT;

use super::results::SMALL;
use super::*;

#[tokio::test]
async fn requests_grow_with_the_tasks_and_no_faster() {
    let mut gets_a_task = Vec::new();
    for side in [4, 8, 12] {
        let (merger, _scratch) = ordinary_job(Tissue { grid: [side; 3], labels_a_task: 1, ..SMALL }).await;
        run_all(&merger).await.unwrap();
        merger.report().await.unwrap();
        let (counts, tasks) = (merger.work.counts(), merger.geometry.task_count());
        // A fragment and a spatial file each.
        assert!(counts.puts < tasks * 9 / 4, "{counts:?}");
        gets_a_task.push(counts.gets as f64 / tasks as f64);
    }
    assert!(gets_a_task.is_sorted_by(|a, b| a > b), "{gets_a_task:?}");
}

#[tokio::test]
async fn a_lattice_with_thousands_of_cycles_becomes_one_tree_unless_a_limit_names_it() {
    let tissue = Tissue { grid: [4; 3], labels_a_task: 16, ..SMALL };
    for limit in [None, Some(1e5)] {
        let (mut merger, _scratch) =
            job(&tissue, |task| [tissue.pieces(task), vec![synthetic::lattice(&tissue.cut(task))]].concat()).await;
        merger.settings.max_cable_length = limit;
        run_through(&merger, Step::Publish).await;
        let (report, giant) = (merger.report().await.unwrap(), skeleton(&merger, 1).await.unwrap());
        assert_eq!((report.skeletons, report.uncleaned), (1 + 48 * 16, Vec::from_iter(limit.map(|_| Label(1)))));
        assert_eq!(giant.measure(|&point| point).trees, 1);
        let cycles = giant.edges.len() + 1 - giant.vertices.len();
        assert_eq!(cycles, if limit.is_some() { 3 * 3 * 16 * 16 - 63 } else { 0 });
        assert!(giant.vertices.len() > 16 * 16 * 16 * 16);
    }
}

#[test]
fn a_record_takes_about_two_bytes_a_vertex() {
    let (mut bytes, tissue) = (Vec::new(), Tissue { side: 512, steps: 500, ..SMALL });
    let cutout = TaskBox { voxels: Bounds::new([0; 3], [513; 3]), seams: [[true; 2]; 3] };
    Record::pack(&tissue.pieces(0)[0], &cutout, &mut bytes);
    assert!(bytes.len() < 1100, "{}", bytes.len());
}

#[tokio::test]
async fn a_label_too_large_for_memory_is_simplified_and_named() {
    // In each of six tasks, a line that goes to and fro.
    let size = (MOST_VERTICES_KEPT / 6) as u32 + 1;
    let edges = (1..size).map(|vertex| [vertex - 1, vertex]).collect();
    let vertices = (0..size as i32).map(|step| [2 + (step % 40 - 20).abs(), 5, 5]).collect();
    let mut knot = synthetic::piece(1, Skeleton { vertices, radii: vec![1.0; size as usize], edges });
    knot.voxels = size.into();
    let (merger, _scratch) = job(&SMALL, |task| [SMALL.pieces(task), vec![knot.clone()]].concat()).await;
    run_through(&merger, Step::Publish).await;
    let report = merger.report().await.unwrap();
    assert_eq!((report.skeletons, report.giants), (41, vec![Label(1)]));
}
