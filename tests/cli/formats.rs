//! One volume gives the same skeletons in every form, and parts of it can be chosen.

use std::fs;

use crate::common::{Sandbox, reach_of_one_tree, tube};
use crate::fixtures::{cases, forms};

#[test]
fn every_form_gives_byte_identical_shards() {
    let (folder, sandbox) = (forms(), Sandbox::empty());
    std::os::unix::fs::symlink(folder.path(), sandbox.path("forms")).unwrap();
    let shards = |case: &crate::fixtures::Case| {
        let (path, resolution) = (&case.path, if case.measured { "" } else { "--resolution 16,16,40" });
        sandbox.ok(&format!(
            "run forms/{path} -o {path} --mip {} {resolution} --shape 40,40,40 --min-cable-length 100 --simplify 0",
            case.mip
        ));
        let mut files = sandbox.result(path);
        files.retain(|name, _| name.ends_with(".shard") || name.ends_with(".spatial"));
        files
    };
    let cases = cases(folder.path());
    let expected = shards(&cases[0]);
    assert!(expected.iter().any(|(name, bytes)| name.ends_with(".shard") && bytes.len() > 500), "{expected:?}");
    for case in &cases[1..] {
        assert!(shards(case) == expected, "{} differs from {}", case.path, cases[0].path);
    }
}

#[test]
fn a_file_needs_a_resolution_and_gets_its_skeletons_beside_it() {
    let sandbox = Sandbox::empty();
    fs::copy(forms().path().join("c.npy"), sandbox.path("cells.npy")).unwrap();
    sandbox.fails("run cells.npy", &["--resolution"]);
    sandbox.fails("run cells.npy --resolution 16,0,40", &["--resolution"]);
    sandbox.ok("run cells.npy --resolution 32x32x40");
    assert!(sandbox.result("cells.npy.skeletons").keys().any(|name| name.ends_with(".shard")));
}

#[test]
fn a_job_first_says_how_it_reads_its_volume() {
    let sandbox = Sandbox::empty();
    fs::copy(forms().path().join("cremi.hdf"), sandbox.path("cells.hdf")).unwrap();
    let first_line = |line: &str| {
        let output = sandbox.command(line).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap().lines().next().unwrap().to_owned()
    };
    assert_eq!(
        first_line("run cells.hdf/volumes/labels/neuron_ids"),
        "Reading 70×45×21 voxels (x,y,z) of 16×16×40 nm, stored in the order z,y,x, with their low corner at 0,0,0 nm."
    );
    assert!(
        sandbox.result("cells.hdf.volumes.labels.neuron_ids.skeletons").keys().any(|name| name.ends_with(".shard"))
    );
    assert!(first_line("enqueue cells.hdf --queue queue --axes xyz --downsample 1,2,2").starts_with(
        "Reading 21×23×35 voxels (x,y,z) of 40×32×32 nm, downsampled by 1×2×2, stored in the order x,y,z,"
    ));
    sandbox.fails("run cells.hdf --axes xyz", &["its downsample is [1,2,2], not [1,1,1]"]);
    sandbox.fails("run cells.hdf --axes xxz", &["--axes", "such as zyx"]);
    sandbox.fails("run cells.hdf --downsample 2,0,1", &["--downsample", "from 1 to 64"]);
}

#[test]
fn a_mask_in_an_image_layer_needs_its_flag() {
    let sandbox = Sandbox::with(&tube());
    sandbox.edit_json("volume/info", |info| info["type"] = "image".into());
    sandbox.fails("run volume", &["\"image\"", "--allow-image"]);
    assert!(sandbox.skeletons("out", "--allow-image").contains_key(&7));
}

#[test]
fn a_box_and_a_resolution_apply_to_the_skeletons() {
    let sandbox = Sandbox::with_placed(&tube(), [-50, 0, 0], [16.0, 16.0, 40.0]);
    let skeleton = &sandbox.skeletons("box", "--xrange -40,20 --zrange 5,999 --resolution 100,16,40")[&7];
    assert_eq!(reach_of_one_tree(skeleton, 0), 5900.0);
    assert!(skeleton.vertices.iter().all(|vertex| (-4000.0..2000.0).contains(&vertex[0])));
    assert!(sandbox.json("volume/info").get("skeletons").is_none());
    sandbox.fails("run volume --yrange 64,90", &["--yrange", "spans 0,64"]);
    sandbox.fails("run volume --yrange 9,3", &["--yrange"]);
}

#[test]
fn labels_come_from_a_list_or_a_spreadsheets_file() {
    let stripes = cutout::Cutout::from_fn([96, 24, 8], |[_, y, _]| u64::MAX - y as u64 / 8).unwrap();
    let (sandbox, chosen) = (Sandbox::with(&stripes), [u64::MAX - 2, u64::MAX]);
    let table = format!("\u{feff}Größe\tLabel\r\n1\t{}\r\n2\t{}\r\n", chosen[0], chosen[1]);
    fs::write(sandbox.path("cells.txt"), table.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    for (out, labels) in [("list", format!("{},{}", chosen[0], chosen[1])), ("file", "cells.txt".into())] {
        assert!(sandbox.skeletons(out, &format!("--labels {labels}")).into_keys().eq(chosen));
    }
    sandbox.fails("run volume --labels cell.txt", &["--labels", "cell.txt"]);
}
