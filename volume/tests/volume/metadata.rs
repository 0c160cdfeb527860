//! What metadata means, and what is refused.

use serde_json::{Value, json};
use skelfleet_volume::{Format, Info, Mip, Result, Source, Volume};

use crate::common::{RESOLUTION, assert_says, edit_json, read_all, source};
use crate::fixtures::forms;

const PYRAMID: &str = "/attributes/ome/multiscales/0";

/// Opens a form after setting members of one of its JSON files, which is named first. `null` removes a member.
async fn opened_with(file: &str, changes: &[(&str, Value)], mip: &str) -> Result<Info> {
    let folder = forms();
    edit_json(folder.path().join(file), |json| {
        for (pointer, value) in changes {
            let (parent, key) = pointer.rsplit_once('/').unwrap();
            let parent = json.pointer_mut(parent).unwrap().as_object_mut().unwrap();
            drop(if value.is_null() { parent.remove(key) } else { parent.insert(key.into(), value.clone()) });
        }
    });
    let source = Source { mip: mip.parse().unwrap(), ..source(folder.path().join(file).parent().unwrap()) };
    Ok(Volume::open(&source).await?.info().clone())
}

#[tokio::test]
async fn what_is_no_segmentation_is_refused_at_once() {
    let huge = json!([1u64 << 40, 1u64 << 40, 1u64 << 40]);
    let refusals = [
        ("raw/info", "/type", json!("image"), "--allow-image"),
        ("raw/info", "/data_type", json!("complex64"), "complex64, but labels must be integers"),
        ("cseg-gzip/info", "/data_type", json!("float32"), "floats must be raw"),
        ("raw/info", "/num_channels", json!(3), "3 channels"),
        ("raw/info", "/scales", json!([]), "not a volume"),
        ("raw/info", "/scales/0/encoding", json!("jpeg"), "\"jpeg\""),
        ("raw/info", "/scales/0/size", huge.clone(), "past the limit"),
        ("raw/info", "/scales/0/size", json!([0, 5, 5]), "no voxels"),
        ("raw/info", "/scales/0/voxel_offset", json!([i64::MAX - 9, 0, 0]), "past the limit"),
        ("raw/info", "/scales/0/chunk_sizes", json!([huge]), "2³⁰ voxels"),
        ("raw/info", "/scales/0/chunk_sizes", json!([[0, 1, 1]]), "2³⁰ voxels"),
        ("raw/info", "/scales/0/resolution", json!([0, 1, 1]), "resolution"),
        ("cseg-gzip/info", "/scales/0/compressed_segmentation_block_size", json!([0, 8, 8]), "block size"),
        ("sharded-cseg/info", "/scales/0/sharding/minishard_bits", json!(60), "minishard_bits"),
        ("named.zarr/zarr.json", "/data_type", json!("complex128"), "complex128, but labels must be integers"),
        ("named.zarr/zarr.json", "/shape", huge.clone(), "past the limit"),
        ("named.zarr/zarr.json", "/fill_value", json!(-1), "fill_value is -1"),
        ("named.zarr/zarr.json", "/dimension_names", json!(["x", "y", "c"]), "several channels"),
        ("named.zarr/zarr.json", "/chunk_grid/configuration/chunk_shape", huge.clone(), "its shards"),
        ("named.zarr/zarr.json", "/attributes/dimension_units", json!(null), "give --resolution"),
        ("v2-plain.zarr/.zarray", "/dtype", json!("<c8"), "<c8, but labels must be integers"),
        ("v2-plain.zarr/.zarray", "/chunks", huge.clone(), "2³⁰ voxels"),
        ("v2-plain.zarr/.zarray", "/compressor", json!({"id": "lzma"}), "lzma"),
        ("pyramid-0.5.zarr/zarr.json", "/attributes/ome", json!(null), "a Zarr group, not an array; it holds 0, 1"),
        ("raw.n5/attributes.json", "/dataType", json!("object"), "object, but labels must be integers"),
        ("raw.n5/attributes.json", "/blockSize", huge, "2³⁰ voxels"),
        ("raw.n5/attributes.json", "/compression/type", json!("xz"), "\"xz\""),
        ("raw.n5/attributes.json", "/units", json!(null), "give --resolution"),
    ];
    for (file, pointer, value, words) in refusals {
        assert_says(opened_with(file, &[(pointer, value)], "0").await, words);
    }
}

#[tokio::test]
async fn files_that_hold_no_labels_are_refused() {
    let folder = forms();
    let npy = |data_type: &str, shape: &str, data: &[u8]| {
        let header = format!("{{'descr': '{data_type}', 'fortran_order': False, 'shape': {shape}, }}\n");
        [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), data].concat()
    };
    let cut = |name| std::fs::read(folder.path().join(name)).map(|bytes| bytes[..bytes.len() - 9].to_vec()).unwrap();
    let nrrd = |encoding, sizes| {
        format!("NRRD0004\ntype: uchar\ndimension: 3\nsizes: {sizes}\nencoding: {encoding}\n\n1").into_bytes()
    };
    let files = [
        (npy("<f4", "(1, 1, 1)", &0.5_f32.to_le_bytes()), "0.5, but labels must be whole numbers"),
        (npy("<f4", "(1, 1, 1)", &f32::NAN.to_le_bytes()), "NaN, but labels must be whole numbers"),
        (npy(">f4", "(1, 1, 1)", &(-1_f32).to_be_bytes()), "-1, but labels must be 0"),
        (npy("<f2", "(1, 1, 1)", &[0, 0x68]), "2048, but from 2^11 on"),
        (npy("<f4", "(1, 1, 1)", &2_f32.powi(24).to_le_bytes()), "ids may have merged"),
        (npy("<f8", "(1, 1, 1)", &2_f64.powi(53).to_le_bytes()), "ids may have merged"),
        (npy("|O", "(1, 1, 1)", &[0; 8]), "labels must be integers"),
        (npy("|u1", "(2, 2, 2, 3)", &[0; 24]), "several channels"),
        (npy("|u1", "(8,)", &[0; 8]), "x and y"),
        (npy(">i2", "(1, 2, 1)", &[0, 1, 255, 254]), "negative label -2"),
        (npy("<u8", "(99999999999, 99999999999, 99999999999)", &[]), "cut off"),
        (cut("big.tif"), "cut off"),
        (cut("flat.ckl"), "cut off"),
        (cut("markov.ckl.gz"), "cut off"),
        (cut("version-0.cpso"), "cut off"),
        (cut("gzip.h5"), "cut off"),
        (cut("contiguous.h5")[..9000].to_vec(), "cut off"),
        (cut("deflate.npz"), "cut off"),
        (cut("plain.nii"), "cut off"),
        (cut("gzip.nrrd"), "cut off"),
        (nrrd("raw", "4000000000 4000000000 4000000000"), "cut off"),
        (nrrd("hex", "1 1 1"), "its encoding is \"hex\""),
        ([&[0; 208][..], b"MAP "].concat(), "an MRC file, which skelfleet does not read; run IMOD's"),
        (b"# AmiraMesh BINARY".to_vec(), "an Amira file"),
        (b"label,name\n".to_vec(), "not a NumPy, TIFF"),
        (Vec::new(), "empty"),
    ];
    let file = Source { resolution: Some(RESOLUTION), ..source(folder.path().join("file")) };
    for (bytes, words) in files {
        std::fs::write(folder.path().join("file"), bytes).unwrap();
        assert_says(read_all(&file).await, words);
    }
    std::fs::write(folder.path().join("file"), npy("|b1", "(1, 2, 1, 1)", &[0, 1])).unwrap();
    assert_eq!(read_all(&file).await.unwrap().label_at([0, 1, 0]), 1);
    let largest = [
        ("<f4", (2_f32.powi(24) - 1.0).to_le_bytes().to_vec(), 24),
        ("<f8", (2_f64.powi(53) - 1.0).to_le_bytes().to_vec(), 53),
    ];
    for (data_type, bytes, digits) in largest {
        std::fs::write(folder.path().join("file"), npy(data_type, "(1, 1, 1)", &bytes)).unwrap();
        assert_eq!(read_all(&file).await.unwrap().label_at([0; 3]), (1 << digits) - 1);
    }
    assert_says(read_all(&source(folder.path().join("c.npy"))).await, "give --resolution");
    assert_says(read_all(&source(folder.path().join("nothing"))).await, "there is no volume at");
}

#[tokio::test]
async fn members_that_are_left_out_take_the_specs_defaults() {
    let folder = forms();
    let volume = source(folder.path().join("sharded-murmur"));
    let expected = read_all(&volume).await.unwrap();
    edit_json(folder.path().join("sharded-murmur/info"), |info| {
        info["scales"][0]["size"] = json!([70.0, 45.0, 21.0]);
        info["scales"][0].as_object_mut().unwrap().remove("voxel_offset").unwrap();
        let sharding = info["scales"][0]["sharding"].as_object_mut().unwrap();
        sharding.retain(|key, _| !key.ends_with("encoding"));
    });
    assert_eq!(read_all(&volume).await.unwrap(), expected);
}

#[tokio::test]
async fn a_mip_is_a_level_or_a_resolution() {
    for file in ["pyramid-0.5.zarr/zarr.json", "pyramid-0.4.zarr/.zattrs", "pyramid.n5/attributes.json"] {
        assert_eq!(opened_with(file, &[], "16,16,40").await.unwrap().mip, 1);
        assert_eq!(opened_with(file, &[], "8x8x40").await.unwrap().mip, 0);
        assert_says(opened_with(file, &[], "2").await, "--mip can be 0 (8,8,40 nm) or 1 (16,16,40 nm)");
    }
    assert_says(opened_with("raw/info", &[], "4,4,40").await, "has no mip 4,4,40");
    assert!(["-1", "1,2", "0,1,1", "nan,1,1"].iter().all(|text| text.parse::<Mip>().is_err()));
}

#[tokio::test]
async fn a_level_of_a_pyramid_keeps_its_place_when_it_is_opened_alone() {
    let folder = forms();
    for level in ["pyramid-0.4.zarr/1", "pyramid-0.5.zarr/1", "pyramid.n5/s1"] {
        assert_eq!(Volume::open(&source(folder.path().join(level))).await.unwrap().info().resolution, RESOLUTION);
    }
}

#[tokio::test]
async fn ome_places_the_centre_of_the_first_voxel_and_composes_transformations() {
    let whole_pyramid = json!([
        {"type": "scale", "scale": [1, 1, 2, 1, 1]},
        {"type": "translation", "translation": [0, 0, 1, -2, 3]},
    ]);
    let changes = [(&*format!("{PYRAMID}/coordinateTransformations"), whole_pyramid)];
    let info = opened_with("pyramid-0.5.zarr/zarr.json", &changes, "1").await.unwrap();
    assert_eq!((info.resolution, info.origin_nm), ([16.0, 16.0, 80.0], [3000.0, -2000.0, 1000.0]));

    let unmoved = json!([{"type": "scale", "scale": [1, 1, 0.04, 0.016, 0.016]}]);
    let changes = [(&*format!("{PYRAMID}/datasets/1/coordinateTransformations"), unmoved)];
    assert_eq!(opened_with("pyramid-0.5.zarr/zarr.json", &changes, "1").await.unwrap().origin_nm, [-8.0, -8.0, -20.0]);
}

#[tokio::test]
async fn other_conventions_give_axes_and_sizes() {
    let funlib = json!({"voxel_size": [40, 8, 4], "offset": [80, 0, 400], "units": ["nm", "nm", "nm"]});
    let info = opened_with("v3-zstd.zarr/zarr.json", &[("/attributes", funlib)], "0").await.unwrap();
    assert_eq!(
        (info.resolution, info.origin_nm, info.bounds.exclusive_max),
        ([4.0, 8.0, 40.0], [400.0, 0.0, 80.0], [70, 45, 21])
    );

    let xarray = [("/_ARRAY_DIMENSIONS", json!(["X", "z", "y"])), ("/dimension_units", json!(["nm", "2nm", "3 um"]))];
    let info = opened_with("v2-plain.zarr/.zattrs", &xarray, "0").await.unwrap();
    assert_eq!((info.resolution, info.bounds.exclusive_max), ([1.0, 3000.0, 2.0], [21, 70, 45]));

    let cosem =
        json!({"axes": ["z", "y", "x"], "scale": [6, 4, 2], "translate": [3, 2, 11], "units": ["nm", "nm", "nm"]});
    let info = opened_with("raw.n5/attributes.json", &[("/transform", cosem)], "0").await.unwrap();
    assert_eq!((info.resolution, info.origin_nm), ([2.0, 4.0, 6.0], [10.0, 0.0, 0.0]));
}

#[tokio::test]
async fn an_ome_image_points_to_its_labels() {
    let folder = forms();
    let image = folder.path().join("pyramid-0.4.zarr");
    std::fs::create_dir(image.join("labels")).unwrap();
    std::fs::write(image.join("labels/.zattrs"), r#"{"labels": ["cells"]}"#).unwrap();
    assert_says(Volume::open(&source(image)).await, "pyramid-0.4.zarr/labels/cells");
}

#[test]
fn urls_are_read_as_neuroglancer_writes_them() {
    for (text, format, location) in [
        ("precomputed://gs://bucket/a/b/", Some(Format::Precomputed), "gs://bucket/a/b"),
        ("zarr://s3://bucket/a.zarr", Some(Format::Zarr), "s3://bucket/a.zarr"),
        ("n5://https://example.org/a%20b.n5", Some(Format::N5), "https://example.org/a%20b.n5"),
        ("gs://bucket/a/|neuroglancer-precomputed:", Some(Format::Precomputed), "gs://bucket/a"),
        ("s3://bucket/a.zarr/|zarr3:labels/cells/", Some(Format::Zarr), "s3://bucket/a.zarr/labels/cells"),
        ("precomputed://file:///data/a", Some(Format::Precomputed), "/data/a"),
        ("az://container/a", None, "az://container/a"),
    ] {
        let source = Source::parse(text).unwrap();
        assert_eq!((source.format, source.location.to_string().as_str()), (format, location));
    }
    assert_says(Source::parse("graphene://https://example.org/table"), "graphene://");
}
