"""Reads a 513³ cutout of cortex from each format on one core, beside the Python readers.

inputs.py FOLDER [FORM...]    FOLDER keeps the volumes, about 4 GB, for the next run.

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
import numpy as np
import tensorstore as ts
import tifffile
from cloudvolume import CloudVolume
from forms import FORMS, Labels
from measuring import cpu, spend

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
    return float(printed["seconds"])


def theirs(read: Reader, path: Path) -> float:
    def check() -> None:
        assert read(path).size == 513**3

    return cpu(check)


def main() -> None:
    folder, forms = Path(sys.argv[1]).resolve(), sys.argv[2:] or list(PEERS)
    folder.mkdir(exist_ok=True)
    labels = cortex()
    expected = checksum(labels)
    print("| form | skelfleet, CPU s | peers, CPU s | times the faster peer |\n|---|---|---|---|")
    for form in forms:
        path = folder / form
        if not path.exists():
            FORMS[form](path, labels, (64, 64, 64) if "sharded" in form else (128, 128, 64))
        own = min(ours(path, expected) for _ in range(ROUNDS))
        peers = {name: min(theirs(read, path) for _ in range(ROUNDS)) for name, read in PEERS[form].items()}
        others = ", ".join(f"{name} {seconds:.3f}" for name, seconds in peers.items())
        print(f"| {form} | {own:.3f} | {others} | {min(peers.values()) / own:.2f} |", flush=True)


if __name__ == "__main__":
    main()
