//! Ways to look at skeletons: a picture, or a local server and a Neuroglancer link to it.

mod camera;
mod picture;
mod server;

pub(crate) use camera::Camera;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
pub(crate) use picture::Picture;
use serde_json::json;
pub(crate) use server::Server;
use volume::Format;

/// A link that opens these labels in the client at `viewer`, from the [`Server`] at `served`.
pub(crate) fn link(viewer: &str, served: &str, volume: Option<Format>, labels: &[u64], camera: &Camera) -> String {
    let volume = volume.map(|format| {
        let scheme = match format {
            Format::Zarr => "zarr",
            Format::N5 => "n5",
            Format::Precomputed | Format::File => "precomputed",
        };
        // The volume may point at other skeletons, or at these a second time.
        let subsources = json!({"default": true, "bounds": true});
        json!({"url": format!("{scheme}://{served}/volume"), "enableDefaultSubsources": false, "subsources": subsources})
    });
    let layout = if volume.is_some() { "xy-3d" } else { "3d" };
    let sources: Vec<_> = volume.into_iter().chain([json!(format!("precomputed://{served}/skeletons"))]).collect();
    let segments: Vec<_> = labels.iter().map(u64::to_string).collect();
    let nanometre = json!([1e-9, "m"]);
    let state = json!({
        "dimensions": {"x": nanometre, "y": nanometre, "z": nanometre},
        "position": camera.centre,
        "crossSectionScale": camera.diameter / 1000.0,
        "projectionScale": camera.diameter * 1.2,
        "layers": [{"type": "segmentation", "name": "skeletons", "source": sources, "segments": segments}],
        "showSlices": false,
        "layout": layout,
    });
    format!("{viewer}#!{}", utf8_percent_encode(&state.to_string(), NON_ALPHANUMERIC))
}
