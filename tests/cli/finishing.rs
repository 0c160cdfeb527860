//! `--heal`, `--somas`, `attach`, and the tables that `export` writes.

use std::collections::BTreeMap;
use std::fs;

use serde_json::json;
use skeleton::{Point, Skeleton};

use crate::common::{Sandbox, Tube, paint};

const VOXEL: [f64; 3] = [50.0; 3];
/// Label 1 is a fork whose trunk has a gap of 500 nm and one of 1,200 nm. Label 2 is one line.
const TUBES: [Tube; 5] = [
    (1, [4.0, 16.0, 16.0], [50.0, 16.0, 16.0], 200.0),
    (1, [68.0, 16.0, 16.0], [110.0, 16.0, 16.0], 200.0),
    (1, [142.0, 16.0, 16.0], [186.0, 16.0, 16.0], 200.0),
    (1, [88.0, 16.0, 16.0], [88.0, 70.0, 16.0], 200.0),
    (2, [4.0, 86.0, 16.0], [186.0, 86.0, 16.0], 200.0),
];

fn broken() -> Sandbox {
    Sandbox::with_placed(&paint([192, 96, 32], VOXEL, &TUBES), [0; 3], VOXEL)
}

fn distance(a: Point, b: Point) -> f64 {
    (0..3).map(|axis| f64::from(a[axis] - b[axis]).powi(2)).sum::<f64>().sqrt()
}

fn rows(sandbox: &Sandbox, name: &str) -> Vec<BTreeMap<String, String>> {
    let text = fs::read_to_string(sandbox.path(name)).unwrap();
    let mut lines = text.lines().map(|line| line.split(',').map(String::from));
    let names: Vec<_> = lines.next().unwrap().collect();
    lines.map(|cells| names.iter().cloned().zip(cells).collect()).collect()
}

#[test]
fn healing_crosses_only_the_gaps_that_are_short_enough() {
    let sandbox = broken();
    for (heal, trees) in [(0, 3), (800, 2), (2000, 1)] {
        let out = heal.to_string();
        let found = sandbox.skeletons(&out, &format!("--shape 60,50,32 --heal {heal}"));
        let measures = found[&1].measure(|&point| point);
        assert_eq!((measures.trees, measures.branch_points, found[&2].measure(|&point| point).trees), (trees, 1, 1));
        let result = &sandbox.json(&format!("{out}/report.json"))["result"];
        assert_eq!(result["healing_links"], 3 - trees);
        let gaps = [1700.0, 500.0, 0.0][trees as usize - 1];
        assert!((gaps..=gaps * 1.4).contains(&result["healing_length"].as_f64().unwrap()), "{result}");
    }
    sandbox.fails("run volume -o wrong --heal=-1", &["heal"]);
}

#[test]
fn a_label_is_rooted_at_its_point_and_doubtful_points_are_reported() {
    let sandbox = broken();
    let points = [(88, 68, 1), (6, 86, 2), (184, 86, 2), (9, 9, 77), (999, 9, 1)];
    let lines = points.map(|(x, y, label)| format!("5,{label},[{x} {y} 16]\n")).concat();
    fs::write(sandbox.path("nuclei.csv"), format!("id,pt_root_id,pt_position\n{lines}")).unwrap();
    let found = sandbox.skeletons("out", "--heal 2000 --somas nuclei.csv --somas-unit voxels");
    assert!(distance(found[&1].vertices[0], [4425.0, 3425.0, 825.0]) < 250.0, "{:?}", found[&1].vertices[0]);
    let report = sandbox.json("out/report.json");
    assert_eq!(report["result"]["several_somata"], json!([2]));
    assert_eq!(report["somas"], json!({"given": 5, "outside_volume": 1, "without_label": [[[9, 9, 16], 77]]}));

    sandbox.ok("export out --table cells.csv --unit um --swc swc");
    let cell = &rows(&sandbox, "cells.csv")[0];
    let number = |name: &str| cell[name].parse::<f64>().unwrap();
    assert!((number("soma_y") * 1e3 - f64::from(found[&1].vertices[0][1])).abs() < 0.01, "{cell:?}");
    // Four tubes of 9.3 µm in all, and their round ends.
    assert!((1.15..1.35).contains(&number("volume")) && (0.19..0.3).contains(&number("max_radius")), "{cell:?}");
    let swc = fs::read_to_string(sandbox.path("swc/1.swc")).unwrap();
    assert!(swc.lines().find(|line| !line.starts_with('#')).unwrap().starts_with("1 1 4.4"), "{swc}");
    sandbox.fails("export out --table cells.csv", &["--force"]);
}

#[test]
fn merge_and_update_heal_and_root_as_a_new_job_does() {
    let sandbox = broken();
    fs::write(sandbox.path("nuclei.csv"), "x_nm,y_nm,z_nm\n4425,3425,825\n").unwrap();
    let (job, flags) = ("run volume --shape 60,50,32 --keep-fragments", "--heal 2000 --somas nuclei.csv");
    sandbox.ok(&format!("{job} -o fresh {flags}"));
    sandbox.ok(&format!("{job} -o updated"));
    sandbox.ok(&format!("merge updated -o merged {flags}"));
    sandbox.ok(&format!("update updated {flags}"));
    for out in ["fresh", "merged", "updated"] {
        sandbox.ok(&format!("export {out} --swc {out}.swc --table {out}.csv"));
        assert_eq!(sandbox.files(&format!("{out}.swc")), sandbox.files("fresh.swc"), "{out}");
        assert_eq!(rows(&sandbox, &format!("{out}.csv")), rows(&sandbox, "fresh.csv"), "{out}");
        assert_eq!(sandbox.json(&format!("{out}/report.json"))["result"]["healing_links"], 2, "{out}");
    }
    assert_eq!(rows(&sandbox, "fresh.csv")[0]["soma_x"].parse::<f64>().map(|x| (x - 4425.0).abs() < 200.0), Ok(true));
}

/// For each edge: the point's distance from it, its nearer end, and the path from there to the root.
fn places(Skeleton { vertices, edges, .. }: &Skeleton<Point>, point: Point) -> Vec<(f64, u32, f64)> {
    let mut paths = vec![0.0; vertices.len()];
    let place = |&[parent, child]: &[u32; 2]| {
        let [a, b] = [parent, child].map(|end| vertices[end as usize]);
        let length = distance(a, b);
        paths[child as usize] = paths[parent as usize] + length;
        let along = (0..3).map(|axis| f64::from(point[axis] - a[axis]) * f64::from(b[axis] - a[axis])).sum::<f64>();
        let share = (along / length / length).clamp(0.0, 1.0);
        let foot = [0, 1, 2].map(|axis| a[axis] + (b[axis] - a[axis]) * share as f32);
        (distance(foot, point), if share < 0.5 { parent } else { child }, paths[parent as usize] + share * length)
    };
    edges.iter().map(place).collect()
}

#[test]
fn attach_agrees_with_a_search_of_every_edge() {
    let (sandbox, mut random) = (broken(), fastrand::Rng::with_seed(1));
    let found = sandbox.skeletons("out", "--heal 800");
    let point = |_| (random.u64(1..4), [9600, 4800, 1600].map(|side| random.u32(..side) as f32));
    let points: Vec<_> = (0..2000).map(point).collect();
    let lines = points.iter().map(|(label, [x, y, z])| format!("=1+1,007,{label},{x},{y},{z}\n"));
    fs::write(sandbox.path("points.csv"), "note,name,root_id,x,y,z\n".to_owned() + &lines.collect::<String>()).unwrap();
    sandbox.fails("attach out points.csv -o placed.csv", &["--points-unit"]);
    assert!(sandbox.ok("attach out points.csv -o placed.csv --points-unit nm").contains("of 2,000 points"));

    let (placed, text) = (rows(&sandbox, "placed.csv"), fs::read_to_string(sandbox.path("points.csv")).unwrap());
    for line_end in ["\r\n", "\r", "\r\n\r\n"] {
        fs::write(sandbox.path("other.csv"), text.replace('\n', line_end)).unwrap();
        sandbox.ok("attach out other.csv -o placed.csv --points-unit nm --force");
        assert_eq!(rows(&sandbox, "placed.csv"), placed, "{line_end:?}");
    }
    assert_eq!(placed.len(), points.len());
    for (row, (label, point)) in placed.iter().zip(points) {
        assert_eq!([&row["note"], &row["name"], &row["label"]], ["'=1+1", "007", &label.to_string()]);
        let Some(skeleton) = found.get(&label) else {
            assert_eq!([&row["vertex"], &row["distance_nm"], &row["path_nm"]], [""; 3]);
            continue;
        };
        let [vertex, gap, path] = ["vertex", "distance_nm", "path_nm"].map(|name| row[name].parse::<f64>().unwrap());
        let all = places(skeleton, point);
        assert!(all.iter().all(|place| place.0 > gap - 0.01), "{row:?}");
        let is_it = |place: &(f64, u32, f64)| place.0 < gap + 0.01 && (place.2 - path).abs() < 0.1;
        let is_nearer = |end: u32| {
            let away = |end: usize| distance(skeleton.vertices[end], point);
            (away(end as usize) - away(vertex as usize)).abs() < 0.01
        };
        assert!(all.iter().any(|place| is_it(place) && is_nearer(place.1)), "{row:?}");
    }
}
