"""What the steps after the forge cost, and how well they hide the seams. Run it with the Python of the peers.

merge.py [scale] [giants] [cube] [peer] [seams]
"""

import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from measuring import Rows, print_tables, spend

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests/peers"))
from standins import DATA, SKELFLEET, skelfleet

CUBE = ("--mip", "1", "--scale", "1.5", "--const", "300")
# The judge compares paths voxel by voxel.
EVERY_VOXEL = ("--simplify", "0")
SEAM_MEASURES = ("recall", "precision", "cable /", "tips /", "trees /", "radius error")


def synthetic(scratch: Path, *arguments: object) -> tuple[dict[str, Any], dict[str, Any], float]:
    """Each step's figures, the totals, and the peak MB of the example that merges synthetic fragments."""
    example = Path(SKELFLEET).with_name("examples") / "scale"
    if not example.exists():
        sys.exit("first run: cargo build --release --workspace --bins --examples")
    _, peak, output = spend(example, scratch / "job", *arguments)
    shutil.rmtree(scratch / "job")
    *steps, totals = map(json.loads, output.splitlines())
    return {step["step"]: step for step in steps}, totals, peak


def scale(scratch: Path) -> Rows:
    yield "tasks", "skeletons", "CPU s", "GETs", "PUTs", "peak MB", "index rows a second", "label, ms", "box, ms"
    for grid, tasks in [("100,5,2", 1000), ("100,10,10", 10_000)]:
        steps, totals, peak = synthetic(scratch, grid, 512, 1011, 10)
        seconds, gets, puts = (sum(step[key] for step in steps.values()) for key in ("seconds", "gets", "puts"))
        skeletons = totals["report"]["skeletons"]
        # A row of measures, and one of `file_lookup` for each of two files. The packed boxes are not counted.
        rate = 3 * skeletons / steps["index"]["seconds"]
        times = (
            f"{1000 * statistics.median(totals[key]):.2f} ({1000 * max(totals[key]):.1f})" for key in ("label", "box")
        )
        yield (
            f"{tasks:,}",
            f"{skeletons:,}",
            f"{seconds:.1f}",
            f"{gets:,}",
            f"{puts:,}",
            f"{peak:.0f}",
            f"{rate:,.0f}",
            *times,
        )


def giants(scratch: Path) -> Rows:
    yield "input", "vertices", "CPU s of the merge", "peak MB"
    lattices = [(n, 3 * (n - 1) * (4 * n) ** 2 - n**3 + 1) for n in (3, 6, 13, 15)]
    cases = [(f"lattice with {cycles:,} cycles", (f"{n},{n},{n}", 32, 1, 8, "lattice")) for n, cycles in lattices]
    cases.append(("lattice too large to clean", ("20,20,20", 32, 1, 8, "lattice")))
    cases.append(("all that one merge task takes", ("100,2,1", 512, 1350, 500, "undivided")))
    for name, arguments in cases:
        steps, totals, peak = synthetic(scratch, *arguments)
        yield name, f"{totals['report']['vertices']:,}", f"{steps['merge']['seconds']:.2f}", f"{peak:.0f}"


def our_merge(scratch: Path, volume: Path, *flags: str) -> float:
    """The least CPU seconds of the whole `merge` command, index included."""
    skelfleet("run", volume, *flags, "--keep-fragments", "-o", scratch / "kept")
    command = (SKELFLEET, "merge", scratch / "kept", "--threads", 1, "-o")
    return min(spend(*command, scratch / f"again{n}")[0] for n in range(5))


def cube(scratch: Path) -> Rows:
    yield "cube as", "CPU s of `skelfleet merge`"
    for name, shape in [("1 task", "512,512,512"), ("8 tasks", "256,256,256")]:
        yield name, f"{our_merge(scratch / shape, DATA / 'pinky40', *CUBE, '--shape', shape):.3f}"


def peer(scratch: Path) -> Rows:
    """Igneous must forge first, which takes it minutes."""
    yield "cube as 8 tasks", "CPU s"
    volume = shutil.copytree(DATA / "pinky40", scratch / "volume", copy_function=shutil.copyfile)
    volume.chmod(0o755)
    flags, igneous = (*CUBE, "--shape", "256,256,256"), Path(sys.executable).with_name("igneous")
    yield "`skelfleet merge`", f"{our_merge(scratch, volume, *flags):.3f}"
    spend(igneous, "skeleton", "forge", f"file://{volume}", "--sharded", *flags)
    yield (
        "`igneous skeleton merge-sharded`",
        f"{spend(igneous, 'skeleton', 'merge-sharded', f'file://{volume}')[0]:.2f}",
    )


def seams(scratch: Path) -> Rows:
    yield "volume", "task's side", *(measure.rstrip(" /") for measure in SEAM_MEASURES), "out of bounds"
    for name, flags, sides in [("pinky40", CUBE, (256, 300, 128)), ("fib25", ("--mip", "0"), (128, 140, 160, 64))]:
        skelfleet("run", DATA / name, *flags, *EVERY_VOXEL, "-o", scratch / name)
        for shape in sides:
            out = scratch / f"{name}-{shape}"
            skelfleet("run", DATA / name, *flags, *EVERY_VOXEL, "--shape", f"{shape},{shape},{shape}", "-o", out)
            judge = [DATA.parent / "judge/judge.py", DATA / name, out, scratch / name, *flags[:2], "--bounds", "seams"]
            lines = subprocess.run(
                [sys.executable, *judge], capture_output=True, text=True, check=False
            ).stdout.splitlines()
            values = (next(line[38:47] for line in lines if line.startswith(measure)) for measure in SEAM_MEASURES)
            yield name, shape, *(f"{float(value):.3f}" for value in values), lines[-1].partition(": ")[2] or "none"


if __name__ == "__main__":
    print_tables(scale, giants, cube, peer, seams)
