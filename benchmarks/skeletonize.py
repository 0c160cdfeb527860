"""Whole jobs beside Igneous, hard cutouts, scaling, and the Python package beside Kimimaro.

skeletonize.py [hard] [threads] [tasks] [cube] [package] [untuned]

Run it with the Python of the peers. `package` also needs skelfleet installed there, and `levels` bioimage-cpp.
"""

import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import fastremap
import numpy as np
import numpy.typing as npt
from cloudvolume import CloudVolume
from measuring import Rows, cpu, keep_freed_memory, print_tables, spend

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/peers"))
from standins import DATA, SKELFLEET

Array = npt.NDArray[Any]
CORTEX = (16, 16, 40)
CUBE = ("--mip", 1, "--scale", 1.5, "--const", 300)
RACE_HEAD = "input", "Igneous, CPU s", "MiB", "skelfleet, CPU s", "MiB", "times", "recall", "precision", "judge"


def read(name: str, mip: int) -> Array:
    return np.asarray(CloudVolume(f"file://{DATA / name}", mip=mip, fill_missing=True, progress=False)[:, :, :])[..., 0]


def write(folder: Path, labels: Array, resolution: tuple[int, ...], encoding: str) -> Path:
    CloudVolume.from_numpy(
        np.asfortranarray(labels),
        f"file://{folder}",
        resolution=resolution,
        encoding=encoding,
        layer_type="segmentation",
    )
    return folder


def race(title: str, volume: Path, *flags: object) -> tuple[object, ...]:
    command = [sys.executable, DATA.parent / "judge/race.py", SKELFLEET, volume, *flags]
    output = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False).stdout
    figures = re.findall(r"[\d.]+", output.splitlines()[-1])[:5]
    agreement = re.findall(r"^(?:recall|precision) +(\d\.\d{3})", output, re.MULTILINE)
    return title, *figures, *agreement, output.splitlines()[-2]


def run(scratch: Path, volume: Path, *flags: object, threads: int = 1, is_refused: bool = False) -> tuple[float, float]:
    """A whole job's CPU seconds and peak MB."""
    shutil.rmtree(scratch / "out", ignore_errors=True)
    command = SKELFLEET, "run", volume, "-o", scratch / "out", "--threads", threads, *flags
    return spend(*command, must_fail=is_refused)[:2]


def cube(_: Path) -> Rows:
    yield RACE_HEAD
    yield race("The cortex cube, scale 1.5 and const 300", DATA / "pinky40", *CUBE, "--bounds", "tight")


def untuned(scratch: Path) -> Rows:
    yield RACE_HEAD
    yield race("The cortex cube", DATA / "pinky40", "--mip", 1)
    yield race("Cortex at mip 0, as four tasks", DATA / "pinky40")
    yield race("fib25", DATA / "fib25")
    yield race("Cortex at mip 2", DATA / "pinky40", "--mip", 2)
    turned = read("pinky40", 1)[256:, 256:, :255:-1].transpose(2, 0, 1)
    volume = write(scratch / "turned", turned, (40, 16, 16), "compressed_segmentation")
    yield race("256³ at mip 1, mirrored and transposed, compressed_segmentation", volume)
    fine = read("pinky40", 0)[:511:-1, 512:, 384:]
    yield race("512×512×128 at mip 0, mirrored, raw", write(scratch / "fine", fine, (8, 8, 40), "raw"))


def hard(scratch: Path) -> Rows:
    x, y, z = np.ogrid[:512, :512, :512]
    random = np.random.default_rng(1)
    noise: Callable[[int], Array] = lambda labels: random.integers(0, labels, (512,) * 3, dtype=np.uint32)
    cutouts: dict[str, Callable[[], Array]] = {
        "One label fills it": lambda: np.ones((512,) * 3, np.uint8),
        "The inside of a soma": lambda: x + y > 40 - z,
        "A sponge": lambda: np.sin(x / 3) * np.cos(y / 3.1) + np.sin(y / 3) * np.cos(z / 2.9) > np.sin(z / 3) / 2,
        "A lattice": lambda: (x % 16 < 3).astype(np.uint8) + (y % 16 < 3) + (z % 16 < 3) > 1,
        "A million specks": lambda: np.uint32(
            ((x % 5 < 2) & (y % 5 < 2) & (z % 5 < 2)) * (x + 999 * y + 10**6 * z) // 5
        ),
        "One thin neurite": lambda: (abs(x - y) < 3) & (abs(y - z) < 3),
        "Noise of one label in 20% of the voxels": lambda: noise(5) == 0,
        "Noise of one label in 50%": lambda: noise(2),
        "Noise of one label in 90%": lambda: noise(10) > 0,
        "Noise of two labels": lambda: noise(2) + 1,
        **{f"Noise of {labels:,} labels": lambda labels=labels: noise(labels) + 1 for labels in (4, 10, 11, 1000)},
    }
    usual, peak = run(scratch, DATA / "pinky40", "--mip", 1)
    yield "512³ at default flags", "CPU s", "times the cube", "peak MB", "CPU s to refuse it"
    yield "The cortex cube", f"{usual:.1f}", 1, f"{peak:.0f}", ""
    for title, make in cutouts.items():
        np.save(scratch / "cutout.npy", make().T)
        job, is_noise = (scratch, scratch / "cutout.npy", "--resolution", "16,16,40"), title.startswith("Noise")
        seconds, peak = run(*job, *["--allow-noise"] * is_noise)
        refusal = f"{run(*job, is_refused=True)[0]:.1f}" if is_noise else ""
        yield title, f"{seconds:.1f}", f"{seconds / usual:.1f}", f"{peak:.0f}", refusal


def threads(scratch: Path) -> Rows:
    def wall(threads: int) -> float:
        started = time.monotonic()
        run(scratch, DATA / "pinky40", *CUBE, threads=threads)
        return time.monotonic() - started

    one, two = (min(wall(threads) for _ in range(5)) for threads in (1, 2))
    yield "the cube on one thread, wall s", "on two", "times"
    yield f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}"


def tasks(scratch: Path) -> Rows:
    tile = read("pinky40", 1)[384:, 384:, 384:]
    yield "tasks of 128³", "CPU s", "a task", "peak MB"
    for grid in [(1, 1, 1), (5, 2, 1), (5, 5, 4)]:
        # Mirrored copies continue one another's neurites.
        tiled = np.pad(tile, [(0, 128 * (count - 1)) for count in grid], mode="symmetric")
        volume = write(scratch / "x".join(map(str, grid)), tiled, CORTEX, "compressed_segmentation")
        seconds, peak = run(scratch, volume, "--shape", "128,128,128")
        yield np.prod(grid), f"{seconds:.2f}", f"{seconds / np.prod(grid):.3f}", f"{peak:.0f}"


def package(_: Path) -> Rows:
    import kimimaro
    import skelfleet

    keep_freed_memory()
    whole = np.asfortranarray(read("pinky40", 1))
    # What the bindings cost is all that is not spent in the native call.
    tracing = skelfleet._native.Labels.skeletonize
    yield "array", "skelfleet, CPU s", "of which in the kernel", "Kimimaro, CPU s", "times"
    for title, labels in [("64³", whole[448:, 448:, 448:]), ("The cube", whole)]:
        ours, theirs = (
            partial(m.skeletonize, labels, anisotropy=CORTEX, progress=False) for m in (skelfleet, kimimaro)
        )
        native: list[float] = []

        def timed(*arguments: Any, native: list[float] = native) -> Any:
            started, pieces = time.process_time(), tracing(*arguments)
            native.append(time.process_time() - started)
            return pieces

        skelfleet._native.Labels.skeletonize = timed
        total, kernel = min((cpu(ours), native[-1]) for _ in range(3))
        peer = cpu(theirs)
        yield title, f"{total:.3f}", f"{kernel:.3f}", f"{peer:.2f}", f"{peer / total:.0f}"


def levels(scratch: Path) -> Rows:
    """The tracing of the cube alone, on each instruction set, beside another TEASAR in compiled code."""
    from bioimage_cpp.skeleton import teasar_labels

    keep_freed_memory()
    labels = np.asfortranarray(fastremap.renumber(read("pinky40", 1))[0], "u4")
    labels.T.tofile(scratch / "labels")
    ours = spend(Path(SKELFLEET).with_name("examples") / "levels", scratch / "labels", *labels.shape, *CORTEX, 1.5, 300)
    yield "program", "CPU s"
    yield from (tuple(f"skelfleet, {line}".rsplit(maxsplit=1)) for line in ours[2].splitlines())
    for shape in ("ball", "cube"):
        peer = partial(teasar_labels, labels.T, spacing=CORTEX[::-1], scale=1.5, constant=300, invalidation=shape)
        yield f"bioimage-cpp, covering by a {shape}", f"{cpu(peer):.0f}"


if __name__ == "__main__":
    print_tables(hard, threads, tasks, cube, package, levels, untuned)
