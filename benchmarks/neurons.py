"""How true the somata and radii are, and what simplifying saves. Run it with the Python of the peers.

neurons.py [soma] [radii] [simplify] [body]
"""

import json
import sys
from pathlib import Path

import edt
import numpy as np
from cloudvolume import CloudVolume
from measuring import Rows, print_tables, spend

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/peers"))
from crops import SOMA
from standins import DATA, SKELFLEET, skelfleet

sys.path.insert(0, str(DATA.parent / "judge"))
import judge

CUBE = ("--mip", "1", "--scale", "1.5", "--const", "300")


def soma(scratch: Path) -> Rows:
    yield "tasks", "hub's radius, nm", "spokes", "tips", "cable, µm"
    for tasks, shape in [(1, "512,512,512"), (8, "256,256,256")]:
        skelfleet("run", DATA / "pinky40", *CUBE, "--labels", SOMA, "--shape", shape, "-o", scratch / shape)
        found = judge.load(DATA / "pinky40", scratch / shape, [SOMA])[SOMA]
        cable = found.edge_lengths().sum() / 1000
        yield tasks, f"{found.radii[0]:.0f}", (found.edges == 0).sum(), found.tips(), f"{cable:.1f}"


def radii(scratch: Path) -> Rows:
    yield "volume, as 8 tasks", "radii within 25% or one voxel of the whole volume's depth"
    for name, flags, shape in [("pinky40", CUBE, "256,256,256"), ("fib25", ("--mip", "0"), "128,128,128")]:
        volume = CloudVolume((DATA / name).as_uri(), mip=int(flags[1]), progress=False)
        labels, voxel = np.asarray(volume[:])[..., 0], np.array(volume.resolution, float)
        depths = edt.edt(labels, anisotropy=tuple(voxel))
        skelfleet("run", DATA / name, *flags, "--simplify", 0, "--shape", shape, "-o", scratch / name)
        found = judge.load(DATA / name, scratch / name, np.unique(labels).tolist()).values()
        true = np.concatenate([depths[tuple((it.vertices // voxel).astype(int).T)] for it in found])
        errors = np.abs(np.concatenate([it.radii for it in found]) - true)
        yield name, f"{np.mean(errors <= np.maximum(true / 4, voxel.min())):.2%}"


def simplify(scratch: Path) -> Rows:
    yield "volume", "`--simplify`", "vertices", "bytes", "cable, nm"
    for name, flags in [("pinky40", CUBE), ("fib25", ())]:
        for tolerance in ("0", "1.2"):
            out = scratch / f"{name}-{tolerance}"
            skelfleet("run", DATA / name, *flags, "--simplify", tolerance, "-o", out)
            result = json.loads((out / "report.json").read_text())["result"]
            yield name, tolerance, *(f"{result[key]:,.0f}" for key in ("vertices", "bytes", "cable_length"))


def body(scratch: Path) -> Rows:
    """A ball of 40 µm with an unlabelled nucleus and a neurite through it, in voxels of 32×32×40 nm."""
    labels = np.lib.format.open_memmap(scratch / "body.npy", "w+", np.uint8, (1536, 1300, 1024), fortran_order=True)
    x, y = (32.0 * at for at in np.ogrid[-768:768, -650:650])
    for index in range(1024):
        from_axis = y**2 + (40.0 * (index - 512)) ** 2
        from_centre = np.sqrt(x**2 + from_axis)
        labels[:, :, index] = (from_centre > 9000) & ((from_centre < 20_000) | (from_axis < 600**2))
    labels.flush()
    flags = ("--resolution", "32,32,40", "--threads", 1, "--keep-fragments")
    yield "step", "CPU s", "peak MB", "summary"
    for step in (("run", scratch / "body.npy", *flags), ("merge", scratch / "run", "--threads", 1)):
        seconds, peak, summary = spend(SKELFLEET, *step, "-o", scratch / step[0])
        yield step[0], f"{seconds:.1f}", f"{peak:.0f}", summary.partition(" in ")[0]


if __name__ == "__main__":
    print_tables(soma, radii, simplify, body)
