//! Formats that are not read, each with its name and a way to convert it.

use store::{Location, Store};

use crate::Result;
use crate::array::webknossos;
use crate::metadata::{self, items, optional};

const FIJI: &str = "open it in Fiji and save it as a TIFF stack";
const ITK: &str =
    "save it as NRRD with 3D Slicer, or with SimpleITK.WriteImage(SimpleITK.ReadImage(FILE), \"out.nrrd\")";
const WEBKNOSSOS: &str = "save it as Zarr with the `webknossos` Python package";

struct Known {
    name: &'static str,
    /// Bytes that it has at an offset.
    marks: &'static [(usize, &'static [u8])],
    suffixes: &'static [&'static str],
    cure: &'static str,
}

const fn known(
    name: &'static str,
    marks: &'static [(usize, &'static [u8])],
    suffixes: &'static [&'static str],
    cure: &'static str,
) -> Known {
    Known { name, marks, suffixes, cure }
}

#[rustfmt::skip]
const FILES: [Known; 22] = [
    known("an MRC file", &[(208, b"MAP ")], &[".mrc", ".rec", ".map", ".st"],
        "run IMOD's `mrc2tif -s`, or save mrcfile.read(FILE) with tifffile.imwrite"),
    known("an IMOD model", &[(0, b"IMODV")], &[], "paint it into a volume with `imodmop`, and run `mrc2tif -s` on that"),
    known("an Amira file", &[(0, b"# AmiraMesh"), (0, b"# Avizo")], &[".am"], "export it from Amira as a 3D TIFF"),
    known("a MetaImage file", &[(0, b"ObjectType")], &[".mha", ".mhd"], ITK),
    known("a DICOM file", &[(128, b"DICM")], &[".dcm"], ITK),
    known("a VTK file", &[(0, b"# vtk DataFile")], &[".vtk", ".vti"], "open it in 3D Slicer and save it as NRRD"),
    known("an Analyze header", &[(0, b"\x5c\x01\0\0"), (0, b"\0\0\x01\x5c")], &[], ITK),
    known("the voxels of a NIfTI or Analyze pair", &[], &[".img", ".img.gz"], "give the .hdr beside it"),
    known("a FreeSurfer volume", &[], &[".mgz", ".mgh"], "save it as .nii.gz with `mri_convert` or `nib-convert`"),
    known("a Zeiss CZI file", &[(0, b"ZISRAWFILE")], &[".czi"], FIJI),
    known("a Nikon ND2 file", &[(0, b"\xda\xce\xbe\x0a")], &[".nd2"], FIJI),
    known("a Leica or Olympus file", &[], &[".lif", ".oib", ".oir", ".vsi"], FIJI),
    known("a Gatan DigitalMicrograph file", &[], &[".dm3", ".dm4"], FIJI),
    known("a Vaa3D file", &[(0, b"raw_image_stack_by_hpeng"), (0, b"v3d_volume")], &[".v3draw", ".v3dpbd"],
        "save it as a TIFF stack in Vaa3D"),
    known("a VAST segmentation", &[], &[".vsseg", ".vss"], "export it from VAST as 16-bit TIFF or PNG slices"),
    known("a webKnossos WKW file", &[(0, b"WKW")], &[".wkw"], WEBKNOSSOS),
    known("a MATLAB file from before version 7.3", &[(0, b"MATLAB 5.0")], &[],
        "save it again with -v7.3, or save the array from scipy.io.loadmat with numpy.save"),
    known("a classic netCDF file", &[(0, b"CDF\x01"), (0, b"CDF\x02")], &[], "open it with xarray and call to_zarr"),
    known("a Python pickle", &[], &[".pkl", ".pickle", ".pt", ".pth"], "load it in Python and save the array with numpy.save"),
    known("a JPEG image", &[(0, b"\xff\xd8\xff")], &[".jpg", ".jpeg"],
        "JPEG alters labels, so export them again as PNG or TIFF"),
    known("an xz, bzip2, zstd, 7z or tar archive",
        &[(0, b"\xfd7zXZ"), (0, b"BZh"), (0, b"\x28\xb5\x2f\xfd"), (0, b"7z\xbc\xaf"), (257, b"ustar")],
        &[".xz", ".bz2", ".zst", ".7z", ".tar"], "unpack it, and give what it holds"),
    known("raw bytes with no header", &[], &[".raw", ".bin", ".dat"],
        "save numpy.fromfile(FILE, TYPE).reshape(SHAPE) with numpy.save"),
];

fn refusal(name: &str, cure: &str) -> String {
    format!("it is {name}, which skelfleet does not read; {cure}")
}

pub(super) fn by_content(start: &[u8]) -> Option<String> {
    let has = |&(offset, mark): &(usize, &[u8])| start.get(offset..).is_some_and(|rest| rest.starts_with(mark));
    FILES.iter().find(|format| format.marks.iter().any(has)).map(|format| refusal(format.name, format.cure))
}

pub(super) fn by_name(location: &Location) -> Option<String> {
    FILES
        .iter()
        .find(|format| super::has_suffix(location, format.suffixes))
        .map(|format| refusal(format.name, format.cure))
}

/// What a folder that is no volume is instead, if that is known.
pub(super) async fn in_folder(store: &Store) -> Result<Option<String>> {
    if let Some(dataset) = optional(metadata::json(store, webknossos::PROPERTIES).await)? {
        let layers = items(&dataset["dataLayers"]);
        let layer = layers.iter().find(|layer| layer["category"] == "segmentation").or(layers.first());
        return Ok(Some(
            match layer.filter(|layer| layer["dataFormat"] != "wkw").and_then(|layer| layer["name"].as_str()) {
                Some(name) => {
                    format!("it is a webKnossos dataset; give one mag of one of its layers, such as {name}/1")
                }
                None => refusal("a webKnossos dataset in WKW", WEBKNOSSOS),
            },
        ));
    }
    let Ok(listing) = store.list_folder("").await else { return Ok(None) };
    let of_file = |name: &str| match name {
        "header.wkw" => Some(refusal("a webKnossos layer in WKW", WEBKNOSSOS)),
        _ if name.ends_with("knossos.conf") || name.ends_with(".k.conf") => {
            Some(refusal("a KNOSSOS dataset", WEBKNOSSOS))
        }
        _ if name.ends_with(".dcm") => Some(refusal("a DICOM series", "open it in 3D Slicer and save it as NRRD")),
        _ => None,
    };
    Ok(listing.files.iter().find_map(|file| of_file(&file.key.to_lowercase())))
}
