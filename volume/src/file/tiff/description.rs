//! What ImageJ, OME-TIFF and tifffile say in the first page's description: how the pages are ordered, and their scale.

use serde::Deserialize;
use tiff::decoder::ifd::Value;
use tiff::tags::Tag;

use super::Decoder;
use crate::axes::{Axes, Dimension, Unnamed, nanometres};

#[derive(Default)]
pub(super) struct Description {
    /// How many slices there should be.
    pub slices: Option<usize>,
    /// For x, y and z, or empty.
    pub dimensions: Vec<Dimension>,
}

impl Description {
    /// Fails if the pages are not all slices of one volume.
    pub fn read(decoder: &mut Decoder) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Shaped {
            shape: Vec<u64>,
        }
        let text = decoder.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default();
        let dimension =
            |scale, unit: Option<&str>| Dimension { scale, unit: unit.and_then(nanometres), ..Default::default() };
        if text.starts_with("ImageJ=") {
            let value = |key: &str| text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
            let count = |key| value(key).and_then(|count| count.parse().ok());
            one_stack(["channels", "slices", "frames"].map(count))?;
            let mut pixel = |tag| match decoder.find_tag(tag) {
                Ok(Some(Value::Rational(pixels, units))) if pixels > 0 => Some(f64::from(units) / f64::from(pixels)),
                _ => None,
            };
            let dimensions = vec![
                dimension(pixel(Tag::XResolution), value("unit")),
                dimension(pixel(Tag::YResolution), value("yunit").or(value("unit"))),
                dimension(value("spacing").and_then(|size| size.parse().ok()), value("zunit").or(value("unit"))),
            ];
            Ok(Self { slices: count("images"), dimensions })
        } else if let Some((_, pixels)) = text.split_once("<Pixels ") {
            let attributes = format!(" {}", pixels.split('>').next().unwrap_or_default());
            let value = |key: String| attributes.split_once(&format!(" {key}=\""))?.1.split('"').next();
            let slices = one_stack(["C", "Z", "T"].map(|axis| value(format!("Size{axis}"))?.parse().ok()))?;
            let along = |axis| {
                let size = value(format!("PhysicalSize{axis}")).and_then(|size| size.parse().ok());
                dimension(size, value(format!("PhysicalSize{axis}Unit")).or(Some("µm")))
            };
            Ok(Self { slices, dimensions: ["X", "Y", "Z"].map(along).into() })
        } else if let Ok(Shaped { shape }) = serde_json::from_str(&text) {
            // Slices that were appended one by one each describe only themselves.
            let [_, _, depth] = Axes::find(&shape, &[], Unnamed::Zyx)?.pick(&shape, 1);
            Ok(Self {
                slices: Some(depth as usize).filter(|&depth| depth > 1 && !decoder.more_images()),
                ..Self::default()
            })
        } else {
            Ok(Self::default())
        }
    }
}

/// Writers call a plain stack channels, slices or frames, so only one of the three may be above 1.
fn one_stack(counts: [Option<usize>; 3]) -> Result<Option<usize>, String> {
    match counts.map(|count| count.unwrap_or(1)) {
        [1, 1, 1] => Ok(None),
        [count, 1, 1] | [1, count, 1] | [1, 1, count] => Ok(Some(count)),
        [channels, _, frames] => {
            Err(format!("it has {channels} channels and {frames} time points, but a segmentation has one"))
        }
    }
}
