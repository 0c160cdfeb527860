//! The XML in the description of an OME-TIFF.
//!
//! See <https://ome-model.readthedocs.io/en/stable/ome-tiff/specification.html>.

use std::str::FromStr;

use roxmltree::{Document, Node};

use super::description::{Description, one_stack};
use crate::axes::{Dimension, cannot_place, nanometres};

pub(super) fn describe(text: &str, is_as_stored: bool) -> Result<Description, String> {
    let document = Document::parse(text).map_err(|cause| format!("its OME description is damaged: {cause}"))?;
    let all = |name: &'static str| document.descendants().filter(move |node| node.tag_name().name() == name);
    let pixels = match all("Pixels").collect::<Vec<_>>()[..] {
        [pixels] => pixels,
        [] if is_as_stored || all("BinaryOnly").next().is_none() => return Ok(Description::default()),
        [] => {
            return Err(
                "its OME metadata is in another file (BinaryOnly); pass --axes zyx to take its pages as they are"
                    .into(),
            );
        }
        ref several => {
            return Err(format!("it holds {} OME Images; save the labels as a file of their own", several.len()));
        }
    };
    let slices = one_stack(["SizeC", "SizeZ", "SizeT"].map(|name| number(pixels, name)))?;
    let page_of =
        |node: Node, names: [&str; 3]| names.iter().filter_map(|name| number::<usize>(node, name)).max().unwrap_or(0);
    let is_moved = |data: Node| number(data, "IFD").unwrap_or(0) != page_of(data, ["FirstC", "FirstZ", "FirstT"]);
    let is_one_file = all("UUID").all(|file| file.text() == all("UUID").next().and_then(|first| first.text()));
    if is_one_file && all("TiffData").any(is_moved) && !is_as_stored {
        return Err(cannot_place("TiffData, which puts its pages in another order,"));
    }

    // A position in the default unit, the stage's own frame, is no length.
    let position = |page: usize, axis: &str| {
        let plane = all("Plane").find(|&plane| page_of(plane, ["TheC", "TheZ", "TheT"]) == page)?;
        Some(
            number::<f64>(plane, &format!("Position{axis}"))?
                * nanometres(plane.attribute(&*format!("Position{axis}Unit"))?)?,
        )
    };
    let along = |axis: &str| {
        let scale = number::<f64>(pixels, &format!("PhysicalSize{axis}"));
        let unit = nanometres(pixels.attribute(&*format!("PhysicalSize{axis}Unit")).unwrap_or("µm"));
        let ends =
            [0, slices.unwrap_or(1).saturating_sub(1)].map(|page| position(page, axis).filter(|_| !is_as_stored));
        let is_reversed = axis == "Z" && ends[0].zip(ends[1]).is_some_and(|(first, last)| last < first);
        let corner = ends[usize::from(is_reversed)].zip(unit).map_or(0.0, |(nm, unit)| nm / unit);
        Dimension { scale, unit, corner, is_reversed, name: None }
    };
    Ok(Description { slices, is_split: !is_one_file, dimensions: ["X", "Y", "Z"].map(along), calibration: None })
}

fn number<T: FromStr>(node: Node, attribute: &str) -> Option<T> {
    node.attribute(attribute)?.trim().parse().ok()
}
