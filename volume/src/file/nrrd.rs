//! NRRD: lines of text, and then the voxels or the name of their file. The first dimension is the fastest.
//!
//! See <https://teem.sourceforge.net/nrrd/format.html>.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::str::FromStr;

use foldhash::HashMap;

use super::array::{Packed, bytes_in};
use super::{Array, Opener, disk};
use crate::axes::{Dimension, Unnamed, cannot_place, nanometres};
use crate::data_type::{DataType, not_labels};

/// 3D Slicer describes each segment in the header.
const LONGEST_HEADER: u64 = 64 << 20;
const MOST_DIMENSIONS: usize = 16;

/// The fields, by their names in lowercase and without spaces, since the format allows `byte skip` and `byteskip`.
struct Header(HashMap<String, String>);

pub(super) fn open(opener: &Opener, file: File) -> Result<Array, String> {
    let failed = |cause: std::io::Error| cause.to_string();
    let mut stream = BufReader::new(file);
    stream.rewind().map_err(failed)?;
    let header = Header::read(&mut stream)?;
    let shape: Vec<u64> = header.list("sizes", None)?.ok_or("its NRRD header has no sizes")?;
    if header.one("dimension")? != Some(shape.len()) || shape.len() > MOST_DIMENSIONS {
        return Err(format!("its dimension is not the number of its sizes, or is above {MOST_DIMENSIONS}"));
    }
    let (data_type, dimensions) = (header.data_type()?, header.dimensions(&shape, opener.source.axes.is_some())?);

    let detached = header.text("data file").map(|name| format!("../{name}"));
    if let Some((name, key)) = header.text("data file").zip(detached.as_ref()) {
        if name.starts_with("LIST") || name.contains('%') || name.starts_with('/') {
            return Err(format!("its data file, {name:?}, is not one file beside it; save it as a single .nrrd"));
        }
        stream = BufReader::new(opener.file(key)?.ok_or_else(|| format!("its data file, {name}, does not exist"))?);
    }
    for _ in 0..header.one::<u64>("line skip")?.unwrap_or(0) {
        if stream.skip_until(b'\n').map_err(failed)? == 0 {
            return Err("it is cut off within its line skip".into());
        }
    }
    let (first, file) = match header.text("encoding").unwrap_or_default().to_lowercase().as_str() {
        "raw" => (stream.stream_position().map_err(failed)?, stream.into_inner()),
        "gzip" | "gz" => (0, disk::unzipped(stream)?),
        "bzip2" | "bz2" => (0, disk::copy_of("bzip2", bzip2::bufread::MultiBzDecoder::new(stream))?),
        other => return Err(format!("its encoding is {other:?}; save it again as raw, gzip or bzip2")),
    };
    let start = match header.one::<i64>("byte skip")?.unwrap_or(0) {
        -1 => disk::size_of(&file)?.saturating_sub(bytes_in(&shape, data_type)).max(first),
        skip => first.saturating_add(skip as u64),
    };
    let voxels = Packed { file, start, data_type, is_fortran: true, detached };
    Ok(Array { dimensions, ..Array::packed(shape, Unnamed::Xyz, voxels, None)? })
}

impl Header {
    /// Leaves the stream after the empty line that ends it.
    fn read(stream: &mut impl BufRead) -> Result<Self, String> {
        let mut fields = HashMap::default();
        for line in stream.take(LONGEST_HEADER).split(b'\n').skip(1) {
            let line = line.map_err(|cause| cause.to_string())?;
            let line = String::from_utf8_lossy(&line);
            match line.trim_end_matches('\r').split_once(':') {
                _ if line.starts_with('#') => {}
                None if line.trim().is_empty() => break,
                None => return Err(format!("its NRRD header has a line that is no field: {line:.60}")),
                // A writer's own note.
                Some((_, value)) if value.starts_with('=') => {}
                Some((name, value)) => {
                    fields.insert(name.to_lowercase().replace(' ', ""), value.trim().to_owned());
                    // The names of files follow.
                    if value.trim().starts_with("LIST") {
                        break;
                    }
                }
            }
        }
        Ok(Self(fields))
    }

    fn text(&self, field: &str) -> Option<&str> {
        self.0.get(&field.replace(' ', "")).map(String::as_str)
    }

    fn one<T: FromStr>(&self, field: &str) -> Result<Option<T>, String> {
        Ok(self.list(field, Some(1))?.and_then(|mut list| list.pop()))
    }

    /// Words, quoted texts or vectors in brackets, of which there must be `count`.
    fn list<T: FromStr>(&self, field: &str, count: Option<usize>) -> Result<Option<Vec<T>>, String> {
        let Some(text) = self.text(field) else { return Ok(None) };
        let mut rest = text;
        let items = std::iter::from_fn(|| {
            rest = Some(rest.trim_start()).filter(|rest| !rest.is_empty())?;
            let (item, after) = match (rest.strip_prefix('('), rest.strip_prefix('"')) {
                (Some(vector), _) => vector.split_once(')'),
                (_, Some(quoted)) => quoted.split_once('"'),
                _ => rest.split_once(char::is_whitespace),
            }
            .unwrap_or((rest, ""));
            rest = after;
            Some(item.parse().ok())
        });
        let list = items.collect::<Option<Vec<T>>>().filter(|list| count.is_none_or(|count| count == list.len()));
        list.map(Some).ok_or_else(|| format!("its {field}, {text:.80}, is damaged or does not fit its dimension"))
    }

    fn data_type(&self) -> Result<DataType, String> {
        let name = self.text("type").ok_or("its NRRD header has no type")?.to_lowercase();
        let sign = if name.starts_with('u') { "u" } else { "" };
        let plain = name.trim_start_matches("unsigned ").trim_start_matches("signed ").trim_start_matches('u');
        let data_type = DataType::named(&match plain.trim_end_matches(" int").trim_end_matches("_t") {
            "char" | "int8" => format!("{sign}int8"),
            "short" | "int16" => format!("{sign}int16"),
            "int" | "int32" => format!("{sign}int32"),
            "longlong" | "long long" | "int64" => format!("{sign}int64"),
            "float" => "float32".into(),
            "double" => "float64".into(),
            _ => return Err(not_labels(&name)),
        })?;
        match self.text("endian").map(str::to_lowercase).as_deref() {
            Some(endian @ ("little" | "big")) => Ok(data_type.big_endian(endian == "big")),
            _ if data_type.bytes() == 1 => Ok(data_type),
            _ => Err("its endian is neither little nor big".into()),
        }
    }

    /// Coordinates stay in the file's own `space`, be that left-posterior-superior or another.
    fn dimensions(&self, shape: &[u64], is_as_stored: bool) -> Result<Vec<Dimension>, String> {
        let mut dimensions = self.by_spacings(shape)?;
        let Some(directions) = self.list::<String>("space directions", Some(shape.len()))? else {
            return Ok(dimensions);
        };
        let vector = |field: &str, text: &str| {
            let mut parts = text.split(',').map(|part| part.trim().parse().ok()).collect::<Option<Vec<f64>>>();
            parts.iter_mut().for_each(|parts| parts.resize(3, 0.0));
            parts
                .map(|parts| [parts[0], parts[1], parts[2]])
                .ok_or_else(|| format!("its {field} has no vector in {text:.60}"))
        };
        let centre = self.one::<String>("space origin")?.map(|text| vector("space origin", &text)).transpose()?;
        let centre = centre.filter(|centre| !centre[0].is_nan());
        let units = self.list::<String>("space units", None)?.unwrap_or_default();
        let units = [0, 1, 2].map(|axis| nanometres(units.get(axis)?));
        for ((dimension, direction), &length) in dimensions.iter_mut().zip(&directions).zip(shape) {
            let step = if direction == "none" { [f64::NAN; 3] } else { vector("space directions", direction)? };
            *dimension = if step[0].is_nan() {
                Dimension::named("c")
            } else if is_as_stored {
                let scale = step.iter().map(|part| part * part).sum::<f64>().sqrt();
                Dimension { scale: Some(scale), unit: units[0], ..Dimension::default() }
            } else {
                Dimension::stepping(step, length, centre, units).ok_or_else(|| cannot_place("space directions"))?
            };
        }
        Ok(dimensions)
    }

    /// The older way to place an array, one dimension at a time.
    fn by_spacings(&self, shape: &[u64]) -> Result<Vec<Dimension>, String> {
        let numbers =
            |field| Ok::<_, String>(self.list(field, Some(shape.len()))?.unwrap_or(vec![f64::NAN; shape.len()]));
        let words =
            |field| Ok::<_, String>(self.list(field, Some(shape.len()))?.unwrap_or(vec![String::new(); shape.len()]));
        let (spacings, mins, maxs) = (numbers("spacings")?, numbers("axis mins")?, numbers("axis maxs")?);
        let (kinds, labels, units) = (words("kinds")?, words("labels")?, words("units")?);
        let centers = words(if self.text("centers").is_some() { "centers" } else { "centerings" })?;
        let dimension = |index: usize| {
            // The ends of an axis are those of its cells, unless it is of nodes.
            let (length, inset) = (shape[index] as f64, if centers[index] == "node" { 0.5 } else { 0.0 });
            let spanned = (maxs[index] - mins[index]) / (length - 2.0 * inset);
            let step = [spacings[index], spanned].into_iter().find(|step| step.is_finite());
            let is_reversed = step.is_some_and(|step| step < 0.0);
            let before_min = step.map_or(0.0, f64::abs) * if is_reversed { length - inset } else { inset };
            let is_spatial = ["", "domain", "space", "none", "???"].contains(&kinds[index].to_lowercase().as_str());
            Dimension {
                name: Some(if is_spatial { labels[index].clone() } else { "c".into() }),
                scale: step.map(f64::abs),
                corner: if mins[index].is_nan() { 0.0 } else { mins[index] - before_min },
                unit: nanometres(&units[index]),
                is_reversed,
            }
        };
        Ok((0..shape.len()).map(dimension).collect())
    }
}
