//! Each writer's attributes put an N5 or Zarr array where that writer shows it, or are refused by name.

use serde_json::{Value, json};
use skelfleet_volume::{GlobalBox, Mip, Result, Source, Volume};
use tempfile::TempDir;

use crate::common::{assert_says, read_all, source};

/// A volume's shape, resolution and low corner.
type Place = ([usize; 3], [f64; 3], [f64; 3]);

/// JSON files, and one chunk beside each that describes an array.
fn written(files: &[(&str, Value)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, json) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, json.to_string()).unwrap();
        if json.get("shape").or(json.get("dimensions")).is_some() {
            std::fs::write(path.with_file_name("9"), "").unwrap();
        }
    }
    folder
}

async fn place_of(source: &Source) -> Result<Place> {
    let info = Volume::open(source).await?.info().clone();
    Ok((info.bounds.shape(), info.resolution, info.origin_nm))
}

async fn place(files: &[(&str, Value)], path: &str) -> Result<Place> {
    let folder = written(files);
    place_of(&source(folder.path().join(path))).await
}

fn n5(mut attributes: Value) -> Value {
    (attributes["dimensions"], attributes["blockSize"]) = (json!([10, 20, 30]), json!([8, 8, 8]));
    attributes["dataType"] = json!("uint8");
    attributes
}

fn zarr(shape: &[u64], attributes: Value) -> Value {
    json!({
        "zarr_format": 3, "node_type": "array", "shape": shape, "data_type": "uint8", "fill_value": 0,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shape.iter().map(|side| side.min(&4)).collect::<Vec<_>>()}},
        "chunk_key_encoding": {"name": "default"}, "codecs": [{"name": "bytes"}], "attributes": attributes,
    })
}

fn group(attributes: Value) -> Value {
    json!({"zarr_format": 3, "node_type": "group", "attributes": attributes})
}

const NM: [&str; 3] = ["nm"; 3];
/// What all conventions below describe.
const PLACED: Place = ([10, 20, 30], [2.0, 4.0, 6.0], [100.0, 200.0, 300.0]);

#[tokio::test]
async fn one_array_lies_in_the_same_place_by_every_convention() {
    let xyz = json!({"axes": ["x", "y", "z"], "scale": [2, 4, 6], "translate": [101, 202, 303], "units": NM});
    let zyx = json!({"axes": ["z", "y", "x"], "scale": [6, 4, 2], "translate": [303, 202, 101], "units": NM});
    let ordered = |order: &str, mut transform: Value| {
        transform["order"] = order.into();
        json!({"transform": transform, "pixelResolution": {"unit": "nm", "dimensions": [2, 4, 6]}})
    };
    let funlib =
        json!({"axis_names": ["z", "y", "x"], "voxel_size": [6, 4, 2], "offset": [300, 200, 100], "units": NM});
    let in_both = [ordered("F", xyz.clone()), ordered("C", zyx.clone()), json!({"transform": zyx}), funlib];
    let in_n5 = [
        json!({"transform": xyz, "axes": ["x", "y", "z"]}),
        json!({"resolution": [2, 4, 6], "offset": [100, 200, 300], "unit": "nm", "_ARRAY_DIMENSIONS": ["z", "y", "x"]}),
        json!({"pixelWidth": 2, "pixelHeight": 4, "pixelDepth": 6, "pixelUnit": "nm", "xOrigin": -50, "yOrigin": -50, "zOrigin": -50}),
    ];
    for attributes in in_both.iter().chain(&in_n5) {
        assert_eq!(place(&[("a/attributes.json", n5(attributes.clone()))], "a").await.unwrap(), PLACED, "{attributes}");
    }
    for attributes in &in_both {
        let array = zarr(&[30, 20, 10], attributes.clone());
        assert_eq!(place(&[("a/zarr.json", array)], "a").await.unwrap(), PLACED, "{attributes}");
    }
    // The lists leave out a channel, wherever it is.
    for shape in [[1, 30, 20, 10], [30, 20, 10, 1]] {
        let array = zarr(&shape, json!({"voxel_size": [6, 4, 2], "offset": [300, 200, 100], "units": NM}));
        assert_eq!(place(&[("a/zarr.json", array)], "a").await.unwrap(), PLACED);
    }
}

#[tokio::test]
async fn what_cannot_be_followed_is_refused_by_name_until_the_axes_are_given() {
    let sheared = json!([[1, 0.3, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]]);
    for (attributes, words) in [
        (json!({"affineTransform": sheared}), "its affineTransform cannot be followed"),
        (json!({"transform": {"matrix": sheared}}), "its transform cannot be followed"),
        (json!({"transform": {"axes": ["x", "y", "z"], "scale": [2, 4, 6], "units": NM}}), "has no order"),
        (json!({"axes": ["x", "y"]}), "its axes names 2 dimensions"),
    ] {
        let folder = written(&[("a/attributes.json", n5(attributes))]);
        let source = Source { resolution: Some([1.0; 3]), ..source(folder.path().join("a")) };
        assert_says(place_of(&source).await, words);
        assert_eq!(place_of(&Source { axes: Some("xyz".into()), ..source }).await.unwrap().0, [10, 20, 30]);
    }
    assert_says(place(&[("a/attributes.json", n5(json!({"offset": [1, 2]})))], "a").await, "its offset does not have");
}

#[tokio::test]
async fn a_size_with_no_unit_is_quoted_in_xyz_order_and_keeps_its_offset() {
    let folder =
        written(&[("a/zarr.json", zarr(&[30, 20, 10], json!({"resolution": [6, 4, 2], "offset": [300, 200, 100]})))]);
    let source = source(folder.path().join("a"));
    assert_says(place_of(&source).await, "it states only 2,4,6 along x,y,z, in no unit of length; give --resolution");
    assert_eq!(place_of(&Source { resolution: Some(PLACED.1), ..source }).await.unwrap(), PLACED);
}

#[tokio::test]
async fn a_levels_factors_are_applied_once() {
    let size = |sizes: [u32; 3]| json!({"unit": "nm", "dimensions": sizes});
    let (fine, factors, none) = (size([1, 2, 6]), json!([2, 2, 1]), json!({}));
    let pyramids = [
        // N5 Viewer, with the size at the root, in the group, or repeated in each level.
        [json!({"pixelResolution": fine, "scales": [[1, 1, 1], factors]}), none.clone(), none.clone(), none.clone()],
        [none.clone(), json!({"pixelResolution": fine}), none.clone(), json!({"downsamplingFactors": factors})],
        [
            none.clone(),
            none.clone(),
            json!({"pixelResolution": fine}),
            json!({"pixelResolution": fine, "downsamplingFactors": factors}),
        ],
        // BigDataViewer.
        [
            json!({"downsamplingFactors": [[1, 1, 1], factors]}),
            json!({"resolution": [1, 2, 6], "unit": "nm"}),
            none.clone(),
            none.clone(),
        ],
        // Each level has its own size, and factors too.
        [
            none.clone(),
            none.clone(),
            json!({"pixelResolution": fine}),
            json!({"pixelResolution": size([2, 4, 6]), "downsamplingFactors": factors}),
        ],
        [
            none.clone(),
            json!({"pixelResolution": fine, "scales": [[1, 1, 1], factors]}),
            none.clone(),
            json!({"pixelResolution": size([2, 4, 6])}),
        ],
    ];
    for [root, group, s0, s1] in pyramids {
        let files = [
            ("attributes.json", root),
            ("c0/attributes.json", group),
            ("c0/s0/attributes.json", n5(s0)),
            ("c0/s1/attributes.json", n5(s1)),
        ];
        let folder = written(&files);
        for source in
            [source(folder.path().join("c0/s1")), Source { mip: Mip::Level(1), ..source(folder.path().join("c0")) }]
        {
            assert_eq!(place_of(&source).await.unwrap(), (PLACED.0, PLACED.1, [0.0; 3]), "{files:?}");
        }
    }
}

fn axes(names: &str, unit: &str) -> Value {
    names.chars().map(|name| json!({"name": name, "type": "space", "unit": unit})).collect()
}

/// A pyramid of version 0.6 whose one level lies two folders down, with these transformations from its own system.
fn ome_6(own: Value, shared: Value) -> [(&'static str, Value); 2] {
    let own =
        json!([{"type": "sequence", "input": {"path": "s/0"}, "output": {"name": "own"}, "transformations": own}]);
    let pyramid = json!({
        "coordinateSystems": [{"name": "world", "axes": axes("xyz", "micrometer")}, {"name": "own", "axes": axes("zyx", "nanometer")}],
        "datasets": [{"path": "./s/0", "coordinateTransformations": own}],
        "coordinateTransformations": shared,
    });
    [
        ("a/zarr.json", group(json!({"ome": {"version": "0.6", "multiscales": [pyramid]}}))),
        ("a/s/0/zarr.json", zarr(&[30, 20, 10], json!({}))),
    ]
}

#[tokio::test]
async fn ome_6_follows_its_coordinate_systems() {
    let (scale, shift) =
        (json!({"type": "scale", "scale": [6, 4, 2]}), json!({"type": "translation", "translation": [303, 202, 101]}));
    let to_world = |mut transform: Value| {
        (transform["input"], transform["output"]) = (json!({"name": "own"}), json!({"name": "world"}));
        transform
    };
    let affine =
        json!({"type": "affine", "affine": [[0, 0, 0.001, 0.101], [0, 0.001, 0, 0.202], [0.001, 0, 0, 0.303]]});
    let steps =
        json!([shift, {"type": "mapAxis", "mapAxis": [2, 1, 0]}, {"type": "scale", "scale": [0.001, 0.001, 0.001]}]);
    let from_world =
        json!({"type": "scale", "scale": [9, 9, 9], "input": {"name": "world"}, "output": {"name": "own"}});
    for (own, shared) in [
        (json!([scale, shift]), json!([from_world])),
        (json!([scale]), json!([to_world(affine.clone())])),
        (json!([scale]), json!([to_world(json!({"type": "sequence", "transformations": steps}))])),
    ] {
        for path in ["a", "a/s/0"] {
            assert_eq!(place(&ome_6(own.clone(), shared.clone()), path).await.unwrap(), PLACED, "{shared}");
        }
    }
    let rotation = to_world(json!({"type": "rotation", "rotation": [[0.6, 0.8, 0], [-0.8, 0.6, 0], [0, 0, 1]]}));
    for (shared, words) in [
        (json!([rotation]), "\"rotation\" in coordinateTransformations"),
        (json!([to_world(affine), rotation]), "several"),
    ] {
        let folder = written(&ome_6(json!([scale, shift]), shared));
        let source = source(folder.path().join("a"));
        assert_says(place_of(&source).await, words);
        assert_eq!(place_of(&Source { axes: Some("zyx".into()), ..source }).await.unwrap(), PLACED);
    }
}

#[tokio::test]
async fn early_ome_has_nested_chunks_and_no_sizes() {
    let array = json!({
        "zarr_format": 2, "shape": [1, 1, 1, 2, 3], "chunks": [1, 1, 1, 2, 3], "dtype": "|u1", "fill_value": 0,
        "order": "C", "compressor": null, "filters": null,
    });
    let pyramid = json!({"multiscales": [{"version": "0.2", "datasets": [{"path": "0"}]}]});
    let folder = written(&[("a/.zattrs", pyramid), ("a/0/.zarray", array)]);
    std::fs::remove_file(folder.path().join("a/0/9")).unwrap();
    std::fs::create_dir_all(folder.path().join("a/0/0/0/0/0")).unwrap();
    std::fs::write(folder.path().join("a/0/0/0/0/0/0"), [1, 2, 3, 4, 5, 6]).unwrap();
    let source = source(folder.path().join("a"));
    assert_says(place_of(&source).await, "give --resolution");
    assert_eq!(read_all(&Source { resolution: Some([1.0; 3]), ..source }).await.unwrap().label_at([0, 1, 0]), 4);
}

#[tokio::test]
async fn webknossos_places_a_mag_and_bounds_it() {
    let dataset = |category: &str, matrix: Value| {
        let layer = json!({
            "name": "cells", "category": category, "dataFormat": "zarr3",
            "boundingBox": {"topLeft": [8, 18, 4], "width": 9, "height": 10, "depth": 20},
            "mags": [{"mag": [2, 2, 1], "path": "./cells/2-2-1", "axisOrder": {"c": 0, "x": 1, "y": 2, "z": 3}}],
            "coordinateTransformations": [{"type": "affine", "matrix": matrix}],
        });
        let properties = json!({"scale": {"factor": [1, 2, 6], "unit": "nanometer"}, "dataLayers": [layer]});
        written(&[
            ("datasource-properties.json", properties),
            ("cells/2-2-1/zarr.json", zarr(&[1, 32, 32, 32], json!({}))),
        ])
    };
    let shift = json!([[1, 0, 0, 100], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]);
    let folder = dataset("segmentation", shift.clone());
    std::fs::create_dir_all(folder.path().join("cells/2-2-1/c/0/1/2")).unwrap();
    std::fs::write(folder.path().join("cells/2-2-1/c/0/1/2/1"), (0..64).collect::<Vec<u8>>()).unwrap();
    let mag = source(folder.path().join("cells/2-2-1"));
    let info = Volume::open(&mag).await.unwrap().info().clone();
    let bounds = GlobalBox { inclusive_min: [4, 8, 4], exclusive_max: [9, 14, 24] };
    assert_eq!((info.bounds, info.resolution, info.origin_nm), (bounds, PLACED.1, [108.0, 32.0, 24.0]));
    assert_eq!(read_all(&mag).await.unwrap().label_at([1, 2, 3]), 16 + 8 + 3);
    assert_says(place_of(&source(folder.path())).await, "such as cells/1");

    let folder = dataset("color", shift);
    let mag = source(folder.path().join("cells/2-2-1"));
    assert_says(place_of(&mag).await, "--allow-image");
    assert!(place_of(&Source { allow_image: true, ..mag }).await.is_ok());
    let folder = dataset("segmentation", json!([[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]));
    assert_says(place_of(&source(folder.path().join("cells/2-2-1"))).await, "its coordinateTransformations");
}

#[test]
fn a_source_from_before_the_newer_flags_still_opens() {
    let plain = source("/a");
    let mut stored = serde_json::to_value(&plain).unwrap();
    stored
        .as_object_mut()
        .unwrap()
        .retain(|key, _| ["location", "format", "mip", "resolution"].contains(&key.as_str()));
    assert_eq!(serde_json::from_value::<Source>(stored).unwrap(), plain);
}
