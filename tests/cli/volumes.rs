//! Volumes at the edges of what is possible.

use cutout::Cutout;

use crate::common::{Sandbox, reach_of_one_tree, tube};

const ONE_TASK_AND_MANY: [(&str, &str); 2] = [("one", ""), ("many", "--shape 32,32,32")];

#[test]
fn a_flat_volume_has_skeletons() {
    let sandbox = Sandbox::with(&Cutout::from_fn([200, 40, 1], |[_, y, _]| u64::from(y.abs_diff(20) < 5)).unwrap());
    for (out, flags) in ONE_TASK_AND_MANY {
        assert!(reach_of_one_tree(&sandbox.skeletons(out, flags)[&1], 0) >= 190.0 * 16.0);
    }
}

#[test]
fn a_volume_one_voxel_wide_is_its_own_skeleton() {
    for (axis, step) in [16.0, 16.0, 40.0].into_iter().enumerate() {
        let sandbox =
            Sandbox::with(&Cutout::filled(std::array::from_fn(|a| if a == axis { 100 } else { 1 }), 3).unwrap());
        for (out, flags) in ONE_TASK_AND_MANY {
            let line = &sandbox.skeletons(out, &format!("{flags} --dust-threshold 10 --simplify 0"))[&3];
            assert_eq!((line.vertices.len(), reach_of_one_tree(line, axis)), (100, 99.0 * step));
        }
    }
}

#[test]
fn a_volume_of_one_label_is_one_tree() {
    let sandbox = Sandbox::with(&Cutout::filled([40, 40, 80], 5).unwrap());
    for (out, flags) in ONE_TASK_AND_MANY {
        assert!(reach_of_one_tree(&sandbox.skeletons(out, flags)[&5], 2) >= 70.0 * 40.0);
    }
}

#[test]
fn a_job_with_no_skeleton_says_why() {
    let sandbox = Sandbox::with(&Cutout::filled([40, 40, 40], 0).unwrap());
    assert!(sandbox.ok("run volume --shape 32,32,32 -o out").contains("every voxel is background"));
    assert_eq!(sandbox.json("out/info")["@type"], "neuroglancer_skeletons");
    assert!(Sandbox::with(&Cutout::filled([1, 1, 1], 1).unwrap()).ok("run volume").contains("--dust-threshold"));
    assert!(Sandbox::with(&tube()).ok("run volume --min-cable-length 1e6").contains("--min-cable-length"));
}

#[test]
fn the_whole_range_of_labels_survives() {
    let labels = [1, (1 << 31) - 1, 1 << 31, (1 << 32) + 1, (1 << 53) + 1, (1 << 63) - 1, 1 << 63, u64::MAX];
    let sandbox = Sandbox::with(&Cutout::from_fn([96, 48, 4], |[_, y, _]| labels[y / 6]).unwrap());
    for (out, flags) in ONE_TASK_AND_MANY {
        let skeletons = sandbox.skeletons(out, flags);
        assert_eq!(Vec::from_iter(skeletons.keys().copied()), labels);
        for (label, skeleton) in skeletons {
            assert!(skeleton.vertices.iter().all(|vertex| labels[(vertex[1] / 16.0) as usize / 6] == label));
        }
    }
}

#[test]
fn noise_is_refused_with_its_place_and_named_once_it_is_allowed() {
    let mut random = fastrand::Rng::with_seed(1);
    let label = |[x, y, z]: [usize; 3]| match x {
        0..80 => 9 * u64::from(y.abs_diff(40) < 5 && z.abs_diff(40) < 5),
        _ => random.u64(0..3),
    };
    let sandbox = Sandbox::with(&Cutout::from_fn([160, 80, 80], label).unwrap());
    sandbox.fails("run volume -o out --shape 80,80,80", &["around voxel 82,0,0 are noise", "--allow-noise"]);
    assert!(!sandbox.path("out/info").exists());
    let said = sandbox.ok("retry out --allow-noise");
    assert!(
        said.starts_with("1 skeleton") && said.contains("as noise: 2 objects") && said.contains("80,0,0"),
        "{said}"
    );
    assert_eq!(sandbox.json("out/report.json")["noisy_cutouts"], serde_json::json!([[80, 0, 0]]));

    let said = sandbox.ok("run volume -o none --xrange 80,160 --labels 1,2,777 --allow-noise");
    assert!(["There is no skeleton", "label 777", "as noise"].iter().all(|words| said.contains(words)), "{said}");
}
