"""Reads a 513³ cutout of cortex from each format on one core, beside the Python readers.

inputs.py FOLDER [FORM...]    FOLDER keeps the volumes, about 9 GB, for the next run.
inputs.py FOLDER memory       the peak memory of one cutout, from HDF5 files of 1.7 and of 14 cutouts.

Build the reader first: cargo build --release -p skelfleet-volume --example read
"""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "volume/tests/fixtures"))
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import crackle
import h5py
import nibabel
import nrrd
import numpy as np
import tensorstore as ts
import tifffile
from cloudvolume import CloudVolume
from forms import FORMS, Labels
from measuring import cpu, spend
from PIL import Image

CORTEX = Path(os.environ.get("SHARED", ROOT.parent / "shared"), "data/pinky40")
READ = os.environ.get("READ", ROOT / "target/release/examples/read")
BOX = (slice(0, 513),) * 3
ROUNDS = 5
Reader = Callable[[Path], Any]


def cloudvolume(path: Path) -> Any:
    return CloudVolume(path.as_uri(), progress=False, fill_missing=True)[BOX]


def tensorstore(driver: str, order: Any) -> Reader:
    """Asks for the array in the order that it is stored in, which is the fastest."""
    return lambda path: (
        ts.open({"driver": driver, "kvstore": path.as_uri() + "/"}).result()[BOX].read(order=order).result()
    )


def numpy(path: Path) -> Any:
    return np.load(path, mmap_mode="r")[BOX].copy("K")


def hdf5(path: Path) -> Any:
    with h5py.File(path) as file:
        return file["main"][BOX]


def nifti(path: Path) -> Any:
    return np.array(nibabel.load(path).dataobj[BOX])


def slices(read: Reader, pattern: str, first: int) -> Reader:
    def stack(path: Path) -> Any:
        return np.stack([np.asarray(read(path / pattern.format(first + z)))[BOX[:2]] for z in range(513)])

    return stack


PRECOMPUTED = {"CloudVolume": cloudvolume, "TensorStore": tensorstore("neuroglancer_precomputed", "F")}
# TensorStore knows neither compresso, crackle nor the suffixes that CloudVolume adds.
PEERS: dict[str, dict[str, Reader]] = {
    "raw": PRECOMPUTED,
    "raw-gzip": {"CloudVolume": cloudvolume},
    "raw-zstd": {"CloudVolume": cloudvolume},
    "cseg-gzip": {"CloudVolume": cloudvolume},
    "cseg-brotli": {"CloudVolume": cloudvolume},
    "compresso-gzip": {"CloudVolume": cloudvolume},
    "crackle-gzip": {"CloudVolume": cloudvolume},
    "sharded-identity": PRECOMPUTED,
    "sharded-cseg": PRECOMPUTED,
    "sharded-compresso": {"CloudVolume": cloudvolume},
    "v2-blosc.zarr": {"TensorStore": tensorstore("zarr", "C")},
    "v3-zstd.zarr": {"TensorStore": tensorstore("zarr3", "C")},
    "v3-sharded.zarr": {"TensorStore": tensorstore("zarr3", "C")},
    "gzip.n5": {"TensorStore": tensorstore("n5", "F")},
    "fortran.npy": {"NumPy": numpy},
    "c.npy": {"NumPy": numpy},
    "plain.tif": {"tifffile": lambda path: tifffile.memmap(path, mode="r")[BOX].copy()},
    "deflate.tif": {"tifffile": lambda path: tifffile.imread(path, key=range(513))[BOX]},
    **{
        f"{form}.h5": {"h5py": hdf5} for form in ("contiguous", "chunked", "gzip", "shuffle", "lzf", "checked", "float")
    },
    **{form: {"NumPy": lambda path: np.load(path)["labels"][BOX]} for form in ("stored.npz", "deflate.npz")},
    **{form: {"nibabel": nifti} for form in ("plain.nii", "plain.nii.gz", "mirrored.nii.gz")},
    **{form: {"pynrrd": lambda path: nrrd.read(str(path))[0][BOX]} for form in ("raw.nrrd", "gzip.nrrd")},
    "png-slices": {"Pillow": slices(Image.open, "cells_2_z{}.png", 0)},
    "tiff-slices": {"tifffile": slices(tifffile.imread, "{}.tif", 1)},
    "flat.ckl": {"crackle": lambda path: crackle.CrackleArray(path.read_bytes(), parallel=1)[BOX]},
}


def cortex() -> Labels:
    """The 512³ cube, mirrored out to 640×640×576 so that the cutout's last planes lie in whole chunks."""
    cube = np.asarray(CloudVolume(CORTEX.resolve().as_uri(), mip=1, progress=False)[:, :, :])[..., 0]
    return np.pad(cube, [(0, 128), (0, 128), (0, 64)], "symmetric")


def checksum(labels: Labels) -> int:
    """As the reader makes it."""
    weights = np.arange(1, 513 * 513 + 1, dtype=np.uint64)
    slices = (labels[:513, :513, z].ravel("F") * (weights + np.uint64(z * len(weights))) for z in range(513))
    return sum(int(weighted.sum()) for weighted in slices) % 2**64


def ours(path: Path, expected: int) -> float:
    """Opening and reading on one core, without the checksum that follows."""
    printed = json.loads(spend(READ, path, 0, "0,0,0", "513,513,513")[2])
    assert printed["checksum"] == expected, path
    return float(printed["cpu_seconds"])


def theirs(read: Reader, path: Path) -> float:
    def check() -> None:
        assert read(path).size == 513**3

    return cpu(check)


def memory(folder: Path, labels: Labels) -> None:
    """The larger file is the smaller one twice along each axis."""
    print("| HDF5 file | GB of voxels | peak MB for one cutout |\n|---|---|---|")
    for form, options in {"gzip": {"chunks": (64, 128, 128), "compression": "gzip"}, "contiguous": {}}.items():
        for copies in (1, 2):
            path = folder / f"{form}-{copies}.h5"
            with h5py.File(path, "w") as file:
                data = file.create_dataset("main", np.multiply(labels.T.shape, copies), labels.dtype, **options)
                for place in np.ndindex(copies, copies, copies):
                    corner = np.multiply(place, labels.T.shape)
                    data[tuple(map(slice, corner, corner + labels.T.shape))] = labels.T
                gigabytes = data.nbytes / 1e9
            _, megabytes, printed = spend(READ, path, 0, "0,0,0", "513,513,513")
            assert json.loads(printed)["checksum"] == checksum(labels), path
            print(f"| {form} | {gigabytes:.1f} | {megabytes:.0f} |", flush=True)
            path.unlink()


def main() -> None:
    folder, forms = Path(sys.argv[1]).resolve(), sys.argv[2:] or list(PEERS)
    folder.mkdir(exist_ok=True)
    labels = cortex()
    if forms == ["memory"]:
        return memory(folder, labels)
    print("| form | skelfleet, CPU s | peers, CPU s | times the faster peer |\n|---|---|---|---|")
    for form in forms:
        path = folder / form
        # PNG has only 16 bits.
        held = labels % 65_521 if "png" in form else labels
        expected = checksum(held)
        if not path.exists():
            FORMS[form](path, held, (64, 64, 64) if "sharded" in form else (128, 128, 64))
        own = min(ours(path, expected) for _ in range(ROUNDS))
        peers = {name: min(theirs(read, path) for _ in range(ROUNDS)) for name, read in PEERS[form].items()}
        others = ", ".join(f"{name} {seconds:.3f}" for name, seconds in peers.items())
        print(f"| {form} | {own:.3f} | {others} | {min(peers.values()) / own:.2f} |", flush=True)


if __name__ == "__main__":
    main()
