"""Repairs, cross-sections, targets and export beside Kimimaro and Igneous, in CPU seconds.

skelfleet's figure is the whole command, from file to result. Kimimaro's is its calls alone, on an array in memory.
"""

import json
import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import fastmorph
import igneous_cli
import numpy as np
from measuring import cpu

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/peers"))
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

from crops import Crop, avocado
from standins import DATA, skelfleet


def job(crop: Crop, *flags: object) -> float:
    with tempfile.TemporaryDirectory() as name:
        volume = crop.save(Path(name))
        return min(cpu(partial(skelfleet, "run", *volume, "-o", f"{name}/{out}", *flags)) for out in range(2))


def row(what: str, ours: float, theirs: float) -> None:
    print(f"| {what} | {ours:.2f} | {theirs:.1f} | {theirs / ours:.0f}× |", flush=True)


def main(folder: Path) -> None:
    print("| what | skelfleet | peer | ratio |\n|---|---|---|---|")
    cortex, soma = Crop.of("pinky40", 1, np.s_[256:512, 0:256, 300:364]), avocado(2)
    plain, traced = job(cortex), cpu(cortex.kimimaro)
    row("Cortex, with no extra", plain, traced)
    row("`--fill-holes 1`", job(cortex, "--fill-holes", 1), cpu(partial(cortex.kimimaro, fill_holes=True)))
    closing = partial(fastmorph.fill_holes_v2, cortex.labels, fix_borders=True)
    row("`--fill-holes 2`, beside fastmorph and Kimimaro", job(cortex, "--fill-holes", 2), cpu(closing) + traced)
    row("`--fill-holes 3`, beside the same", job(cortex, "--fill-holes", 3), cpu(closing) + traced)
    row("`--max-paths 8`", job(cortex, "--max-paths", 8), cpu(partial(cortex.kimimaro, max_paths=8)))
    row("`--dust-global`, beside no extra", job(cortex, "--dust-global"), traced)
    points, flags = cortex.points(2000, folder)
    row(
        "2,000 targets",
        job(cortex, *flags),
        cpu(partial(cortex.kimimaro, extra_targets_after=list(map(tuple, points)))),
    )
    ours, theirs = job(cortex, "--cross-section", 5), cpu(partial(cortex.their_sections, cortex.ours()))
    row("`--cross-section 5`", ours, traced + theirs)
    row("The sections alone", ours - plain, theirs)
    row("A soma with `--fix-avocados`", job(soma, "--fix-avocados"), cpu(partial(soma.kimimaro, fix_avocados=True)))

    volume = folder / "volume"
    shutil.copytree(
        DATA / "reference/pinky40-mip1-scale1.5-const300", volume / "skeletons", copy_function=shutil.copyfile
    )
    (volume / "info").write_text(
        json.dumps(json.loads((DATA / "pinky40/info").read_text()) | {"skeletons": "skeletons"})
    )
    ours = cpu(partial(skelfleet, "export", volume, "--swc", folder / "ours"))
    labels = ",".join(file.stem for file in (folder / "ours").iterdir())
    convert = ["skeleton", "convert", volume.as_uri(), (folder / "theirs").as_uri(), labels]
    row(
        "`export` of Igneous's result for the cube",
        ours,
        cpu(partial(igneous_cli.main, convert, standalone_mode=False)),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
