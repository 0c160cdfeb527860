//! What the first page's tags and description say: the order of the pages, their place, and what their values mean.

use serde_json::Value;
use tiff::decoder::ifd;
use tiff::tags::Tag;

use super::{Decoder, ome};
use crate::axes::{Axes, Dimension, Unnamed, cannot_place, nanometres};

/// The most bytes of a description that are read. OME lists every plane in it.
const LONGEST: u64 = 64 << 20;
const POSITIONS: [Tag; 2] = [Tag::Unknown(286), Tag::Unknown(287)];
/// ImageJ holds a signed 16-bit value as an unsigned one that is this much larger.
const IMAGEJ_SIGN_SHIFT: f64 = 32768.0;

#[derive(Default)]
pub(super) struct Description {
    /// How many slices there should be.
    pub slices: Option<usize>,
    /// Whether other files hold some of them.
    pub is_split: bool,
    /// For columns, rows and pages.
    pub dimensions: [Dimension; 3],
    /// The slope and the intercept that turn a stored integer into its value.
    pub calibration: Option<(f64, f64)>,
}

impl Description {
    /// Fails if the pages are not all slices of one volume. With `is_as_stored`, what would turn them is passed over.
    pub fn read(decoder: &mut Decoder, is_signed: bool, is_as_stored: bool) -> Result<Self, String> {
        let orientation = decoder.find_tag_unsigned::<u16>(Tag::Orientation).ok().flatten();
        if orientation.is_some_and(|corner| corner > 1) && !is_as_stored {
            return Err(cannot_place("Orientation"));
        }
        let (text, mut plain) = (text_of(decoder)?, Self::from_tags(decoder));
        if text.starts_with("ImageJ=") {
            plain.with_imagej(&text, is_signed)
        } else if text.contains("<OME") || text.contains(":OME") {
            ome::describe(&text, is_as_stored)
        } else if let Ok(json) = serde_json::from_str::<Value>(&text)
            && let Ok(shape) = serde_json::from_value::<Vec<u64>>(json["shape"].clone())
        {
            // tifffile's. Slices that were appended one by one each describe only themselves.
            let axes = Axes::find(&shape, &[], Unnamed::Zyx, None)?;
            let [_, _, depth] = axes.pick(&shape, 1);
            plain.slices = Some(depth as usize).filter(|&depth| depth > 1 && !decoder.more_images());
            let letters: Vec<_> = json["axes"].as_str().unwrap_or_default().matches(char::is_alphabetic).collect();
            let names = axes.pick(&letters, "").map(Dimension::named);
            if (0..3).all(|axis| names.iter().any(|name| name.axis() == Some(axis))) {
                plain.dimensions.iter_mut().zip(names).for_each(|(dimension, named)| dimension.name = named.name);
            }
            Ok(plain)
        } else {
            Ok(plain)
        }
    }

    /// TIFF's own tags say nothing of z. Writers with nothing to say put one pixel a unit there, or 72 an inch.
    fn from_tags(decoder: &mut Decoder) -> Self {
        let unit = decoder.find_tag_unsigned::<u16>(Tag::ResolutionUnit).ok().flatten().filter(|&unit| unit == 3);
        let mut ratio = |tag| match decoder.find_tag(tag) {
            Ok(Some(ifd::Value::Rational(above, below))) if above > 0 && below > 0 => {
                Some([above, below].map(f64::from))
            }
            _ => None,
        };
        let [x, y] =
            [(Tag::XResolution, POSITIONS[0]), (Tag::YResolution, POSITIONS[1])].map(|(density, position)| Dimension {
                scale: ratio(density).map(|[pixels, units]| units / pixels),
                corner: ratio(position).map_or(0.0, |[above, below]| above / below),
                unit: unit.and(nanometres("cm")),
                ..Dimension::default()
            });
        Self { dimensions: [x, y, Dimension::default()], ..Self::default() }
    }

    fn with_imagej(mut self, text: &str, is_signed: bool) -> Result<Self, String> {
        let value = |key: &str| text.lines().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix('=')?.trim()));
        let count = |key| value(key).and_then(|count| count.parse().ok());
        let number = |key: &str| {
            value(key)
                .map(|text| text.parse::<f64>().map_err(|_| format!("its {key}, {text:.40}, is no number")))
                .transpose()
        };
        one_stack(["channels", "slices", "frames"].map(count))?;
        if let Some(channels) = count("channels").filter(|&channels| channels > 1 && value("mode") == Some("composite"))
        {
            return Err(crate::metadata::not_one_channel(channels as u64));
        }
        self.dimensions[2].scale = number("spacing")?.map(f64::abs);
        for (dimension, axis) in self.dimensions.iter_mut().zip(["x", "y", "z"]) {
            let unit = value(&format!("{axis}unit")).or(value("unit"));
            dimension.unit = unit.map_or(dimension.unit, nanometres).filter(|_| dimension.scale.is_some());
            // The origin is the pixel at which the coordinate is 0.
            dimension.corner -= number(&format!("{axis}origin"))?.unwrap_or(0.0) * dimension.scale.unwrap_or(1.0);
        }
        let calibration = match value("cf") {
            None => None,
            Some("0") => {
                let (slope, intercept) = (number("c1")?.unwrap_or(1.0), number("c0")?.unwrap_or(0.0));
                // Voxels that are stored with their sign were never shifted, so there is no shift to undo.
                (!is_signed || intercept != -IMAGEJ_SIGN_SHIFT).then_some((slope, intercept))
            }
            Some(_) => return Err("its calibration function, cf, is not a straight line; remove it in ImageJ".into()),
        };
        Ok(Self { slices: count("images"), calibration, ..self })
    }
}

/// It should be ASCII, but a µ may be in UTF-8 or in Latin-1.
fn text_of(decoder: &mut Decoder) -> Result<String, String> {
    let mut tags = decoder.image_ifd();
    let Some(entry) = tags.find_entry(Tag::ImageDescription) else { return Ok(String::new()) };
    let mut bytes = vec![0; entry.count().min(LONGEST) as usize];
    tags.find_tag_bytes(Tag::ImageDescription, &mut bytes, 0)
        .map_err(|cause| format!("its description is damaged: {cause}"))?;
    bytes.truncate(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
    Ok(String::from_utf8(bytes).unwrap_or_else(|text| text.as_bytes().iter().copied().map(char::from).collect()))
}

/// Writers call a plain stack channels, slices or frames, so only one of the three may be above 1.
pub(super) fn one_stack(counts: [Option<usize>; 3]) -> Result<Option<usize>, String> {
    match counts.map(|count| count.unwrap_or(1)) {
        [1, 1, 1] => Ok(None),
        [count, 1, 1] | [1, count, 1] | [1, 1, count] => Ok(Some(count)),
        [channels, _, frames] => {
            Err(format!("it has {channels} channels and {frames} time points, but a segmentation has one"))
        }
    }
}
