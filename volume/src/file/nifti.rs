//! NIfTI 1 and 2, as one file or as a header beside an `.img`. The `nifti` crate reads the header of version 1.
//!
//! See <https://nifti.nimh.nih.gov/nifti-1/> and <https://nifti.nimh.nih.gov/nifti-2/>.

use std::array::from_fn;
use std::fs::File;

use nifti::{Endianness, NiftiHeader};

use super::array::Packed;
use super::{Array, Opener, disk};
use crate::axes::{Dimension, Unnamed, cannot_place, nanometres, widened};
use crate::data_type::{DataType, not_labels};
use crate::metadata;

/// The bytes in a header of version 1 and of version 2.
const HEADER_SIZES: [usize; 2] = [348, 540];

/// The fields that matter, by their names in the standard.
struct Header {
    size: usize,
    big_endian: bool,
    is_pair: bool,
    dim: [i64; 8],
    datatype: i16,
    pixdim: [f64; 8],
    vox_offset: f64,
    scl_slope: f64,
    scl_inter: f64,
    xyzt_units: i32,
    qform_code: i32,
    sform_code: i32,
    quatern: [f64; 3],
    qoffset: [f64; 3],
    srow: [[f64; 4]; 3],
}

pub(super) fn is_nifti(start: &[u8]) -> bool {
    matches!(start.get(344..348), Some(b"n+1\0" | b"ni1\0")) || is_version_2(start)
}

fn is_version_2(start: &[u8]) -> bool {
    matches!(start.get(4..8), Some(b"n+2\0" | b"ni2\0"))
}

pub(super) fn open(opener: &Opener, file: File, start: &[u8]) -> Result<Array, String> {
    let header = if is_version_2(start) { Header::version_2(start) } else { Header::version_1(start) };
    let header = header.ok_or("its NIfTI header is damaged or cut off")?;
    let sides = usize::try_from(header.dim[0]).ok().and_then(|rank| header.dim.get(1..=rank));
    let shape = sides.and_then(|sides| sides.iter().map(|&side| u64::try_from(side).ok()).collect::<Option<Vec<_>>>());
    let mut shape = shape.ok_or_else(|| format!("its dim, {:?}, is impossible", header.dim))?;
    shape.resize(shape.len().max(3), 1);

    let (mut file, mut detached) = (file, None);
    if header.is_pair {
        let name = opener.source.location.name().replace(".hdr", ".img").replace(".HDR", ".IMG");
        let beside =
            opener.file(detached.insert(format!("../{name}")))?.filter(|_| name != opener.source.location.name());
        let beside = beside.ok_or("it is only a header, and no .img of the same name is beside it")?;
        file = if name.ends_with(".gz") { disk::without_gzip(beside)? } else { beside };
    }
    if !(header.vox_offset >= 0.0 && header.vox_offset.fract() == 0.0) {
        return Err(format!("its vox_offset, {}, is impossible", header.vox_offset));
    }
    // In a single file, the standard takes an offset within the header for the first byte after it.
    let start = (header.vox_offset as u64).max(if header.is_pair { 0 } else { header.size as u64 + 4 });
    let dimensions = header.dimensions(&shape, opener.source.axes.is_some())?;
    let voxels = Packed { file, start, data_type: header.data_type()?, is_fortran: true, detached };
    Ok(Array { dimensions, ..Array::packed(shape, Unnamed::Xyz, voxels, None)? })
}

impl Header {
    fn version_1(start: &[u8]) -> Option<Self> {
        let header = NiftiHeader::from_reader(start).ok()?;
        Some(Self {
            size: HEADER_SIZES[0],
            big_endian: header.endianness == Endianness::Big,
            is_pair: header.magic[1] == b'i',
            dim: header.dim.map(|side| (side as i16).into()),
            datatype: header.datatype,
            pixdim: header.pixdim.map(widened),
            vox_offset: header.vox_offset.into(),
            scl_slope: widened(header.scl_slope),
            scl_inter: widened(header.scl_inter),
            xyzt_units: header.xyzt_units.into(),
            qform_code: header.qform_code.into(),
            sform_code: header.sform_code.into(),
            quatern: [header.quatern_b, header.quatern_c, header.quatern_d].map(f64::from),
            qoffset: [header.quatern_x, header.quatern_y, header.quatern_z].map(widened),
            srow: [header.srow_x, header.srow_y, header.srow_z].map(|row| row.map(widened)),
        })
    }

    /// The same fields, wider and in other places.
    fn version_2(start: &[u8]) -> Option<Self> {
        let bytes = start.get(..HEADER_SIZES[1])?;
        let big_endian = bytes[0] == 0;
        let bits = |at: usize, width: usize| {
            let byte = |place: usize| bytes[at + if big_endian { place } else { width - 1 - place }];
            (0..width).fold(0, |bits, place| bits << 8 | u64::from(byte(place)))
        };
        let float = |at: usize| f64::from_bits(bits(at, 8));
        Some(Self {
            size: HEADER_SIZES[1],
            big_endian,
            is_pair: bytes[5] == b'i',
            dim: from_fn(|index| bits(16 + 8 * index, 8) as i64),
            datatype: bits(12, 2) as i16,
            pixdim: from_fn(|index| float(104 + 8 * index)),
            vox_offset: bits(168, 8) as i64 as f64,
            scl_slope: float(176),
            scl_inter: float(184),
            xyzt_units: bits(500, 4) as i32,
            qform_code: bits(344, 4) as i32,
            sform_code: bits(348, 4) as i32,
            quatern: from_fn(|index| float(352 + 8 * index)),
            qoffset: from_fn(|index| float(376 + 8 * index)),
            srow: from_fn(|row| from_fn(|column| float(400 + 32 * row + 8 * column))),
        })
    }

    fn data_type(&self) -> Result<DataType, String> {
        let name = match self.datatype {
            2 => "uint8",
            4 => "int16",
            8 => "int32",
            16 => "float32",
            64 => "float64",
            256 => "int8",
            512 => "uint16",
            768 => "uint32",
            1024 => "int64",
            1280 => "uint64",
            128 => return Err(metadata::not_one_channel(3)),
            2304 => return Err(metadata::not_one_channel(4)),
            code => return Err(not_labels(&format!("of the datatype {code}"))),
        };
        let data_type = DataType::named(name)?.big_endian(self.big_endian);
        let intercept = if self.scl_inter.is_finite() { self.scl_inter } else { 0.0 };
        Ok(match self.scl_slope != 0.0 && self.scl_slope.is_finite() {
            true => data_type.rescaled(self.scl_slope, intercept, "scl_slope and scl_inter"),
            false => data_type,
        })
    }

    /// The sform if it is set, or else the qform, or else only the sizes. Both forms place the centres of voxels.
    fn dimensions(&self, shape: &[u64], is_as_stored: bool) -> Result<Vec<Dimension>, String> {
        let unit = ["", "m", "mm", "um"].get(self.xyzt_units as usize & 7).and_then(|unit| nanometres(unit));
        let (field, steps, centre) = match (self.sform_code > 0, self.qform_code > 0) {
            _ if is_as_stored => ("pixdim", None, None),
            (true, _) => {
                ("sform", Some(from_fn(|index| self.srow.map(|row| row[index]))), Some(self.srow.map(|row| row[3])))
            }
            (false, true) => ("qform", Some(self.qform_steps()), Some(self.qoffset)),
            (false, false) => ("pixdim", None, None),
        };
        let dimension = |index: usize| match steps {
            _ if index >= 3 => Some(Dimension::named("t")),
            Some::<[[f64; 3]; 3]>(steps) => Dimension::stepping(steps[index], shape[index], centre, [unit; 3]),
            None => {
                let scale = Some(self.pixdim[index + 1].abs()).filter(|&size| size > 0.0);
                Some(Dimension { scale, unit, ..Dimension::named(["x", "y", "z"][index]) })
            }
        };
        let has_all = |all: &Vec<Dimension>| (0..3).all(|axis| all.iter().any(|it| it.axis() == Some(axis)));
        (0..shape.len()).map(dimension).collect::<Option<_>>().filter(has_all).ok_or_else(|| cannot_place(field))
    }

    /// The columns of the quaternion's rotation, each times its voxel size. The sign of `pixdim[0]` mirrors the third.
    fn qform_steps(&self) -> [[f64; 3]; 3] {
        let [b, c, d] = self.quatern;
        // Half a turn has a = 0, which the rounding of the other three must not spoil.
        let a = Some(1.0 - b * b - c * c - d * d).filter(|&square| square > 1e-6).map_or(0.0, f64::sqrt);
        let columns = [
            [a * a + b * b - c * c - d * d, 2.0 * (b * c + a * d), 2.0 * (b * d - a * c)],
            [2.0 * (b * c - a * d), a * a + c * c - b * b - d * d, 2.0 * (c * d + a * b)],
            [2.0 * (b * d + a * c), 2.0 * (c * d - a * b), a * a + d * d - b * b - c * c],
        ];
        let mirror = [1.0, 1.0, if self.pixdim[0] < 0.0 { -1.0 } else { 1.0 }];
        let whole = |part: f64| if (part - part.round()).abs() < 1e-5 { part.round() } else { part };
        from_fn(|index| columns[index].map(|part| whole(part) * mirror[index] * self.pixdim[index + 1].abs()))
    }
}
