//! Repairs, measures and targets, through whole jobs of one task and of many.

use std::fs;

use cutout::Cutout;
use skeleton::Skeleton;

use crate::common::{Sandbox, reach_of_one_tree, tube};

const SOMA: &str = "--soma-detect 10 --soma-accept 10 --soma-const 3 --min-cable-length 5";

fn squared_distance(voxel: [usize; 3], centre: [usize; 3]) -> usize {
    (0..3).map(|axis| voxel[axis].abs_diff(centre[axis]).pow(2)).sum()
}

/// Whether a voxel is in one of four tubes that leave `centre` along x and y.
fn is_in_tubes(voxel: [usize; 3], centre: [usize; 3], length: usize) -> bool {
    let [x, y, z] = [0, 1, 2].map(|axis| voxel[axis].abs_diff(centre[axis]));
    z < 3 && x.min(y) < 3 && x.max(y) < length
}

pub fn soma_with_tubes() -> Sandbox {
    let is_inside = |voxel| squared_distance(voxel, [64, 64, 20]) < 15 * 15 || is_in_tubes(voxel, [64, 64, 20], 60);
    Sandbox::with_placed(&Cutout::from_fn([128, 128, 40], |voxel| is_inside(voxel).into()).unwrap(), [0; 3], [1.0; 3])
}

fn degrees(skeleton: &Skeleton<[f32; 3]>) -> Vec<usize> {
    let mut degrees = vec![0; skeleton.vertices.len()];
    skeleton.edges.as_flattened().iter().for_each(|&vertex| degrees[vertex as usize] += 1);
    degrees
}

#[test]
fn a_soma_with_four_tubes_is_one_tree() {
    let skeleton = &soma_with_tubes().skeletons("out", SOMA)[&1];
    assert!([0, 1].map(|axis| reach_of_one_tree(skeleton, axis)).iter().all(|&reach| reach > 115.0));
}

#[test]
fn an_avocado_has_one_hub_however_it_is_cut() {
    let centre = [70, 70, 45];
    let label_at = |voxel| match squared_distance(voxel, centre) {
        ..400 => 2,
        distance => u64::from(distance < 1600 || is_in_tubes(voxel, centre, 68)),
    };
    let sandbox = Sandbox::with_placed(&Cutout::from_fn([140, 140, 90], label_at).unwrap(), [0; 3], [1.0; 3]);
    for (number, shape) in ["140,140,90", "76,140,90", "64,64,64"].into_iter().enumerate() {
        let skeletons = sandbox.skeletons(&number.to_string(), &format!("{SOMA} --fix-avocados --shape {shape}"));
        assert_eq!(skeletons.keys().collect::<Vec<_>>(), [&1], "{shape}");
        let cell = &skeletons[&1];
        assert!(reach_of_one_tree(cell, 0) > 130.0);
        let hubs = degrees(cell).into_iter().zip(&cell.radii).filter(|&(degree, &radius)| degree > 2 && radius > 15.0);
        assert!(matches!(hubs.collect::<Vec<_>>()[..], [(4.., radius)] if *radius > 30.0), "{shape}");
    }
    let alone = sandbox.skeletons("alone", &format!("{SOMA} --fix-avocados --labels 2"));
    assert!(alone.is_empty(), "the nucleus is gone even if its cell was not asked for");
}

#[test]
fn a_hole_that_a_seam_cuts_is_filled_at_level_2() {
    let label_at = |[x, y, z]: [usize; 3]| match squared_distance([0, y, z], [0, 16, 16]) {
        ..25 if (30..100).contains(&x) => 8,
        distance => 7 * u64::from(distance < 100),
    };
    let sandbox = Sandbox::with(&Cutout::from_fn([128, 32, 32], label_at).unwrap());
    for (level, shape, labels) in [(0, 128, 2), (1, 128, 1), (1, 64, 2), (2, 64, 1), (3, 64, 1)] {
        let flags = format!("--fill-holes {level} --shape {shape},32,32 --min-cable-length 100");
        let skeletons = sandbox.skeletons(&format!("{level}-{shape}"), &flags);
        assert_eq!(skeletons.len(), labels, "{flags}");
        assert!(reach_of_one_tree(&skeletons[&7], 0) > 2000.0);
    }
    sandbox.fails("run volume --fill-holes 4", &["--fill-holes"]);
}

#[test]
fn global_dust_counts_a_label_over_objects_and_tasks() {
    // Each rod has 80 × 9 = 720 voxels. Label 1 has two, in tasks of their own.
    let label_at = |[x, y, z]: [usize; 3]| match (x, y, z) {
        (5..85, 5..8 | 45..48, 5..8) => 1,
        (5..85, 20..23, 5..8) => 2,
        _ => 0,
    };
    let sandbox = Sandbox::with(&Cutout::from_fn([96, 64, 32], label_at).unwrap());
    assert!(sandbox.skeletons("local", "--shape 96,32,32").is_empty());
    let skeletons = sandbox.skeletons("global", "--shape 96,32,32 --dust-global");
    assert_eq!((skeletons.len(), skeletons[&1].measure(|point| *point).trees), (1, 2));
}

#[test]
fn cross_sections_are_whole_across_task_faces() {
    // The faces at y = 32 and z = 32 cut the cylinder lengthwise.
    let label_at = |[_, y, z]: [usize; 3]| u64::from(squared_distance([0, y, z], [0, 35, 27]) < 144);
    let sandbox = Sandbox::with_placed(&Cutout::from_fn([200, 64, 64], label_at).unwrap(), [5, -70, 9], [16.0; 3]);
    let skeleton = &sandbox.skeletons("out", "--cross-section 5 --shape 100,32,32 --keep-fragments --simplify 0")[&1];
    let attributes = &sandbox.json("out/info")["vertex_attributes"];
    assert!(attributes[1]["id"] == "cross_sectional_area" && attributes[1]["data_type"] == "float32");

    let (bytes, count) = (fs::read(sandbox.path("out/1")).unwrap(), skeleton.vertices.len());
    assert_eq!(bytes.len(), 8 + 20 * count + 8 * skeleton.edges.len());
    let areas = bytes[bytes.len() - 4 * count..].as_chunks().0.iter().map(|&word| f32::from_le_bytes(word));
    // At its open ends the planes leave the volume.
    let inner = areas.zip(&skeleton.vertices).filter(|(_, vertex)| (20.0..190.0).contains(&(vertex[0] / 16.0)));
    let voxels = (0..64 * 64).filter(|at| label_at([0, at % 64, at / 64]) == 1).count() as f32;
    let ratios: Vec<_> = inner.map(|(area, _)| area / (voxels * 16.0 * 16.0)).collect();
    let worse_than = |error: f32| ratios.iter().filter(|&ratio| (ratio - 1.0).abs() > error).count();
    // Where three seams meet, the path swerves to the middle of a quarter of the cylinder.
    assert!(ratios.len() > 160 && worse_than(0.05) < 12 && worse_than(0.1) == 0, "{ratios:?}");

    sandbox.ok("merge out -o again --unsharded");
    assert_eq!(fs::read(sandbox.path("again/1")).unwrap(), bytes);
}

#[test]
fn targets_outlast_seams_and_ticks_and_strays_are_counted() {
    let sandbox = Sandbox::with_placed(&tube(), [100, 0, 0], [16.0, 16.0, 40.0]);
    let inside = [[110, 13, 14], [132, 19, 18], [132, 19, 18], [170, 13, 18]];
    let rows = inside.iter().chain(&[[110, 40, 3], [110, 20, 3], [3, 16, 16]]);
    let text: String = rows.map(|[x, y, z]| format!("{x},{y},{z}\n")).collect();
    fs::write(sandbox.path("points.csv"), format!("x,y,z\n{text}")).unwrap();
    let flags = "--shape 32,32,32 --tick-threshold 500 --targets points.csv --targets-unit";
    let skeleton = &sandbox.skeletons("out", &format!("{flags} voxels"))[&7];
    assert!(reach_of_one_tree(skeleton, 0) > 1400.0);
    for [x, y, z] in inside.map(|voxel| voxel.map(|at| at as f32 + 0.5)) {
        assert!(skeleton.vertices.contains(&[x * 16.0, y * 16.0, z * 40.0]));
    }
    // The same voxels, so the same job.
    let summary = sandbox.ok(&format!("run volume --unsharded -o out {flags} 16,16,40"));
    assert!(summary.contains("Reached 4 of 7 targets; 1 outside the volume; 2 outside any label"), "{summary}");

    sandbox.fails(&format!("run volume {flags} nm"), &["none lies in the volume"]);
    sandbox.fails("run volume --targets points.csv", &["points.csv", "--targets-unit"]);
}

#[test]
fn segment_properties_hold_the_measures_and_go_with_the_result() {
    let sandbox = Sandbox::with(&tube());
    let measures = sandbox.skeletons("out", "")[&7].measure(|point| *point);
    assert_eq!(sandbox.json("out/info")["segment_properties"], "segment_properties");
    let inline = &sandbox.json("out/segment_properties/info")["inline"];
    assert_eq!(inline["ids"][0], "7");
    let values = [0, 1, 2, 3].map(|column| inline["properties"][column]["values"][0].as_f64().unwrap());
    assert_eq!(values, [measures.cable_length.round(), 2.0, 0.0, 1.0]);
    sandbox.ok("clean out --results");
    assert!(sandbox.files("out").is_empty());
}

#[test]
fn a_target_goes_to_the_label_that_its_row_names() {
    // Two slabs that touch at y = 32, which is a seam in the job of many tasks.
    let label = |[_, y, z]: [usize; 3]| if (20..44).contains(&y) && z < 8 { 1 + u64::from(y >= 32) } else { 0 };
    let sandbox = Sandbox::with(&Cutout::from_fn([96, 64, 32], label).unwrap());
    fs::write(sandbox.path("points.csv"), "root_id,x,y,z\n1,20,34,1\n2,70,30,1\n1,40,63,31").unwrap();
    for (out, shape) in [("one", "96,64,32"), ("many", "32,32,32")] {
        let skeletons = sandbox.skeletons(out, &format!("--shape {shape} --targets points.csv --targets-unit voxels"));
        assert!(skeletons[&1].vertices.contains(&[20.5 * 16.0, 31.5 * 16.0, 60.0]));
        assert!(skeletons[&2].vertices.contains(&[70.5 * 16.0, 32.5 * 16.0, 60.0]));
        let counts = &sandbox.json(&format!("{out}/report.json"))["targets"];
        assert_eq!((&counts["reached"], &counts["outside_labels"]), (&2.into(), &1.into()));
    }
}
