"""A file that its own tools have placed, turned or rescaled gives the skeletons of the same volume in precomputed form."""

import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from PIL import Image
from standins import ROOT, SKELFLEET, skelfleet

sys.path.append(str(ROOT / "volume/tests/fixtures"))

from containers import RESOLUTION, Labels, hdf5, nifti, nrrd_file, slices
from forms import cloudvolume, ts_precomputed
from generate import neurites

# Small enough for every type.
LABELS = np.searchsorted([0, 1, 300, 65_535], neurites()).astype("u1")
CHUNK = (32, 32, 16)
FIRST = (3, -5, 7)
CORNER = np.multiply(FIRST, RESOLUTION)
FLAGS = ["--shape", "40,40,40", "--min-cable-length", "100"]
SIZES = ["--resolution", "16,16,40"]
Writer = Callable[[Path], object]


def shards(volume: Path, out: Path, *flags: str) -> list[bytes]:
    skelfleet("run", volume, "-o", out, *FLAGS, *flags)
    found = [file.read_bytes() for file in sorted(out.glob("*.shard"))]
    assert sum(map(len, found)) > 300
    return found


@pytest.fixture(scope="module")
def expected(tmp_path_factory: pytest.TempPathFactory) -> dict[bool, list[bytes]]:
    """By whether the first voxel is FIRST or 0."""
    folder = tmp_path_factory.mktemp("expected")
    ts_precomputed(folder / "placed", LABELS, CHUNK, "raw", voxel_offset=FIRST)
    cloudvolume(folder / "plain", LABELS, CHUNK, "raw", False)
    found = {name == "placed": shards(folder / name, folder / f"{name}-out") for name in ("placed", "plain")}
    assert found[True] != found[False]
    return found


def h5(path: Path, data: Labels = LABELS.T, name: str = "a", options: Any = None, **attributes: Any) -> None:
    with h5py.File(path, "a") as file:
        file.create_dataset(name, data=data, **options or {}).attrs.update(attributes)


def cremi_with_reserved_labels(path: Path) -> None:
    labels = np.where(LABELS.T == 0, np.uint64(2**64 - 3), LABELS.T)
    h5(path, labels, "volumes/labels/neuron_ids", resolution=RESOLUTION[::-1], offset=CORNER[::-1])


def h5_with_labelled_dimensions(path: Path) -> None:
    h5(path, LABELS.transpose(1, 0, 2))
    with h5py.File(path, "a") as file:
        for dimension, label in zip(file["a"].dims, "yxz", strict=True):
            dimension.label = label


def sparse_h5(path: Path, fill: int = 0, lost: slice = slice(0)) -> None:
    """Chunks that hold only the fill value are never written."""
    with h5py.File(path, "w") as file:
        data = file.create_dataset("a", LABELS.T.shape, "u1", chunks=(4, 8, 8), fillvalue=fill)
        for chunk in data.iter_chunks():
            if (LABELS.T[chunk] != fill).any() and chunk[2] != lost:
                data[chunk] = LABELS.T[chunk]


def h5_with_a_skipped_filter(path: Path) -> None:
    h5(path, options={"chunks": (21, 45, 35), "compression": "gzip", "fletcher32": True})
    with h5py.File(path, "a") as file:
        file["a"].id.write_direct_chunk((0, 0, 35), LABELS.T[..., 35:].tobytes(), filter_mask=3)


def h5_with_no_index(path: Path) -> None:
    """Chunks that are allocated at once lie in order, with gaps where the dataset may grow."""
    settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    settings.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    with h5py.File(path, "w", libver="latest") as file:
        file.create_dataset("a", data=LABELS.T, chunks=(8, 16, 16), maxshape=(21, 70, 99), dcpl=settings)


def virtual_h5(path: Path) -> None:
    with h5py.File(path, "w") as file:
        layout = h5py.VirtualLayout(LABELS.shape, "u1")
        layout[:] = h5py.VirtualSource("other.h5", "a", LABELS.shape)
        file.create_virtual_dataset("a", layout)


def absurd_h5(path: Path, shape: Any, chunks: Any) -> None:
    with h5py.File(path, "w", libver="latest") as file:
        file.create_dataset("a", shape, "u1", chunks=chunks, fillvalue=1)


def scaled_nifti(path: Path, slope: float) -> None:
    image = nibabel.Nifti1Image(LABELS.astype("i2") * 2 - 10, None)
    image.header.set_slope_inter(slope, 5)
    image.to_filename(path)


def oblique_nifti(path: Path) -> None:
    nibabel.save(nibabel.Nifti1Image(LABELS, np.eye(4) + 0.1 * np.eye(4, k=1)), path)


def nrrd_with(path: Path, data: Labels = LABELS, **fields: Any) -> None:
    nrrd.write(str(path), data, {name.replace("_", " "): value for name, value in fields.items()})


def nrrd_with_skips(path: Path) -> None:
    fields = (
        "type: unsigned short\nendian: big\ndimension: 3\nsizes: 70 45 21\nencoding: raw\nlineskip: 2\nbyte skip: 3"
    )
    path.write_text(f"NRRD0004\r\n# made: today\n{fields}\ndata file: ./voxels.raw\n")
    path.with_name("voxels.raw").write_bytes(b"one\ntwo\n123" + LABELS.astype(">u2").tobytes("F"))


def imagej(path: Path, data: Labels = LABELS.T, **more: Any) -> None:
    metadata = {"axes": "ZYX", "unit": "micron", "spacing": 0.04, **more}
    tifffile.imwrite(path, data, imagej=True, resolution=(62.5, 62.5), metadata=metadata)


def imagej_in_latin_1(path: Path) -> None:
    imagej(path, unit="um")
    path.write_bytes(path.read_bytes().replace(b"unit=um", b"unit=\xb5m"))


def ome_tiff(path: Path, step: int) -> None:
    positions = {"X": [CORNER[0]] * 21, "Y": [CORNER[1]] * 21, "Z": (CORNER[2] + 40 * np.arange(21))[::step]}
    planes: dict[str, Any] = {f"Position{axis}": list(map(float, values)) for axis, values in positions.items()}
    planes |= {f"Position{axis}Unit": ["nm"] * 21 for axis in "XYZ"}
    sizes = {"PhysicalSizeX": 0.016, "PhysicalSizeY": 0.016, "PhysicalSizeZ": 40, "PhysicalSizeZUnit": "nm"}
    tifffile.imwrite(path, LABELS.T[::step], ome=True, metadata={"axes": "ZYX", "Plane": planes, **sizes})


def ome_series(path: Path) -> None:
    """As Bio-Formats writes a file for each slice: each describes them all."""
    path.mkdir()
    data = "".join(
        f'<TiffData FirstZ="{z}" IFD="0"><UUID FileName="z{z}.ome.tif">urn:uuid:{z}</UUID></TiffData>'
        for z in range(21)
    )
    sizes = 'SizeZ="21" PhysicalSizeX="0.016" PhysicalSizeY="0.016" PhysicalSizeZ="0.04"'
    for z, page in enumerate(LABELS.T):
        description = f"<OME><Image><Pixels {sizes}>{data}</Pixels></Image></OME>"
        tifffile.imwrite(path / f"z{z}.ome.tif", page, description=description, metadata=None)


def tiff(path: Path, data: Labels = LABELS.T, **options: Any) -> None:
    tifffile.imwrite(path, data, **options)


def pngs(path: Path, mode: str, names: str = "z{}.png", numbers: Any = range(21), **options: Any) -> None:
    path.mkdir()
    (path / "notes.txt").touch()
    (path / "._z0.png").touch()
    for number, page in zip(numbers, LABELS.T, strict=False):
        image = Image.fromarray(np.ascontiguousarray(page))
        if mode == "P":
            image.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0, 255])
        image.convert(mode).save(path / names.format(number), **options)


def slices_and(path: Path, name: str, page: Labels) -> None:
    slices(path, LABELS, CHUNK, "tif")
    tifffile.imwrite(path / name, page)


def float_precomputed(path: Path) -> None:
    cloudvolume(path, LABELS.astype("f4").view("u4"), CHUNK, "raw", "gzip")
    info = json.loads((path / "info").read_text())
    (path / "info").write_text(json.dumps(info | {"type": "image", "data_type": "float32"}))


def of_labels(write: Callable[..., None], **options: Any) -> Writer:
    return lambda path: write(path, LABELS, CHUNK, **options)


PALETTE = np.arange(768, dtype="u2").reshape(3, 256)
SHIFTED = {"cf": 0, "c0": -32768.0, "c1": 1.0}
NM = ["nm"] * 3

# Those whose first voxel is FIRST.
PLACED: dict[str, Writer] = {
    "cremi.hdf": cremi_with_reserved_labels,
    "funlib.h5": partial(h5, voxel_size=RESOLUTION[::-1], offset=CORNER[::-1], units=NM),
    "sform.nii.gz": of_labels(nifti, first=FIRST, order=(2, 0, 1), signs=(-1, 1, -1)),
    "qform.nii": of_labels(nifti, first=FIRST, signs=(-1, -1, 1), form="qform"),
    "qform-2.nii": of_labels(nifti, first=FIRST, order=(1, 0, 2), form="qform", kind=nibabel.Nifti2Image, endian=">"),
    "directions.nrrd": of_labels(nrrd_file, encoding="gzip", first=FIRST, order=(0, 2, 1), signs=(-1, -1, 1)),
    "cells.nrrd": partial(nrrd_with, spacings=RESOLUTION, axis_mins=CORNER, units=NM),
    "nodes.nrrd": partial(
        nrrd_with,
        data=LABELS[None, ::-1],
        kinds=["list", "domain", "domain", "domain"],
        spacings=[np.nan, -16, 16, 40],
        axis_mins=[np.nan, *CORNER + np.array([69.5 * 16, 8, 20])],
        centerings=["???", "node", "node", "node"],
        units=["", *NM],
    ),
    "origin.tif": partial(imagej, xorigin=-FIRST[0], yorigin=-FIRST[1], zorigin=-FIRST[2]),
    "upwards.ome.tif": partial(ome_tiff, step=1),
    "downwards.ome.tif": partial(ome_tiff, step=-1),
}

AT_ZERO: dict[str, tuple[Writer, list[str]]] = {
    "fiji.h5": (partial(h5, element_size_um=np.array([0.04, 0.016, 0.016], "f4")), []),
    "dimensions.h5": (h5_with_labelled_dimensions, SIZES),
    "xyz.h5": (partial(h5, data=LABELS[None]), [*SIZES, "--axes", "xyz"]),
    "packed.h5": (partial(h5, data=LABELS.T + 9, add_offset=-9), SIZES),
    "sparse.h5": (sparse_h5, [*SIZES, "--fill-missing"]),
    "filled.h5": (partial(sparse_h5, fill=2), SIZES),
    "skipped.h5": (h5_with_a_skipped_filter, SIZES),
    "one-chunk.h5": (lambda path: hdf5(path, LABELS, LABELS.shape, "latest", compression="gzip"), SIZES),
    "implicit.h5": (h5_with_no_index, SIZES),
    "blosc.h5": (of_labels(hdf5, **hdf5plugin.Blosc()), SIZES),
    "zstd.h5": (of_labels(hdf5, **hdf5plugin.Zstd()), SIZES),
    "bzip2.h5": (of_labels(hdf5, **hdf5plugin.BZip2()), SIZES),
    "half.npy": (lambda path: np.save(path, LABELS.astype("f2")), SIZES),
    "finer.npy": (
        lambda path: np.save(path, LABELS.repeat(2, 0).repeat(4, 2)),
        ["--resolution", "8,16,10", "--downsample", "2,1,4"],
    ),
    "scaled.nii": (partial(scaled_nifti, slope=0.5), SIZES),
    "oblique.nii": (oblique_nifti, [*SIZES, "--axes", "xyz"]),
    "skips.nhdr": (nrrd_with_skips, SIZES),
    "shifted.tif": (partial(imagej, data=LABELS.T.astype("u2") + 32768, **SHIFTED), []),
    "signed.tif": (partial(imagej, data=LABELS.T.astype("i2"), **SHIFTED), []),
    "latin-1.tif": (imagej_in_latin_1, []),
    "palette.tif": (partial(tiff, colormap=PALETTE, photometric="palette", compression="zlib", byteorder=">"), SIZES),
    "white.tif": (partial(tiff, data=LABELS.T.astype("f4"), photometric="miniswhite", compression="zlib", bigtiff=True), SIZES),
    "named.tif": (partial(tiff, data=LABELS, metadata={"axes": "XYZ"}, compression="zlib"), SIZES),
    "grey": (partial(pngs, mode="L", numbers=range(95, 200, 5)), SIZES),
    "palette": (partial(pngs, mode="P", names="Z{:03}.PNG", bits=2), SIZES),
    "ome-series": (ome_series, []),
    "float-image": (float_precomputed, ["--allow-image"]),
}  # fmt: skip

REFUSED: dict[str, tuple[Writer, str]] = {
    "two.h5": (lambda path: [h5(path, name=name) for name in ("raw", "seg/a")], "raw [21, 45, 70], seg/a [21, 45, 70]"),
    "virtual.h5": (virtual_h5, "virtual dataset"),
    "scaleoffset.h5": (of_labels(hdf5, scaleoffset=0), "h5repack"),
    "lost.h5": (partial(sparse_h5, lost=slice(24, 32, 1)), "--fill-missing"),
    "vast.h5": (partial(absurd_h5, shape=(2**31 + 9, 64, 64), chunks=(64, 64, 64)), "past the limit"),
    "vast-chunks.h5": (partial(absurd_h5, shape=(2000,) * 3, chunks=(1500,) * 3), "2³⁰ voxels"),
    "probabilities.h5": (partial(h5, data=LABELS.T / 4), "must be whole numbers"),
    "oblique.nii": (oblique_nifti, "its sform cannot be followed"),
    "scaled.nii": (partial(scaled_nifti, slope=0.3), "scl_slope"),
    "oblique.nrrd": (partial(nrrd_with, space="RAS", space_directions=np.tri(3)), "its space directions"),
    "curve.tif": (partial(imagej, cf=1, c0=0, c1=1, c2=1), "calibration function, cf"),
    "turned.tif": (partial(tiff, extratags=[(274, "H", 1, 3, False)]), "its Orientation"),
    "series/z0.ome.tif": (lambda path: ome_series(path.parent), "in other files"),
    "colours": (partial(pngs, mode="RGB"), "3 channels"),
    "gap": (partial(pngs, mode="L", numbers=[8, 9, 11]), "missing between z9.png and z11.png"),
    "stray": (partial(slices_and, name="preview.tif", page=LABELS[..., 0]), "not named as one series"),
    "twice": (partial(slices_and, name="01.tif", page=LABELS[..., 0]), "the same number"),
    "uneven": (partial(slices_and, name="22.tif", page=LABELS[..., 0]), "22.tif"),
    "a.mha": (lambda path: path.write_text("ObjectType = Image"), "a MetaImage file"),
}  # fmt: skip


def refusal(volume: Path, *flags: str) -> str:
    done = subprocess.run([SKELFLEET, "run", volume, *flags], capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 1, done.stderr
    return done.stderr


@pytest.mark.parametrize("name", [*PLACED, *AT_ZERO])
def test_the_same_skeletons(name: str, expected: dict[bool, list[bytes]], tmp_path: Path) -> None:
    write, flags = (PLACED[name], []) if name in PLACED else AT_ZERO[name]
    write(tmp_path / name)
    assert shards(tmp_path / name, tmp_path / "out", *flags) == expected[name in PLACED]


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_cause(name: str, tmp_path: Path) -> None:
    write, words = REFUSED[name]
    write(tmp_path / name)
    assert words in refusal(tmp_path / name, *SIZES)


def test_a_size_with_no_unit_is_quoted(tmp_path: Path) -> None:
    h5(tmp_path / "a.h5", resolution=[40, 8, 4])
    nibabel.save(nibabel.Nifti1Image(LABELS, np.diag([4, 8, 40, 1])), tmp_path / "a.nii")
    nrrd_with(tmp_path / "a.nrrd", spacings=[4, 8, 40])
    for name in ("a.h5", "a.nii", "a.nrrd"):
        assert "only 4,8,40 along x,y,z" in refusal(tmp_path / name)
