"""Each feature through the command and through Python, on a small and a large input, beside its peer.

features.py [options] [functions] [commands]

Run it with the Python of the peers, with skelfleet installed there. The command's figure is a whole process, from file
to result. The others are calls on what is in memory.
"""

import contextlib
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import fastmorph
import igneous_cli
import kimimaro
import numpy as np
import skelfleet as package
from cloudvolume import Bbox, CloudVolume
from measuring import Rows, cpu, keep_freed_memory, least_cpu, print_tables

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/peers"))
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

from crops import TEASAR, Crop, avocado
from standins import DATA, skelfleet

Work = Callable[[], object]


def crops() -> Iterator[tuple[str, Crop]]:
    yield "64³", Crop.of("pinky40", 2, np.s_[160:224, 32:96, 300:364])
    yield "256³", Crop.of("pinky40", 1, np.s_[256:512, 0:256, 256:512])


def seconds(value: float | None) -> str:
    return "" if value is None else f"{value:.3g}"


def beside(peer: float | None, *ours: float | None) -> list[str]:
    """The cells of our times, the peer's, and each ratio."""
    ratios = [f"{peer / own:.{int(peer < 10 * own)}f}" if peer and own else "" for own in ours]
    return [*map(seconds, ours), seconds(peer), *ratios]


def job(scratch: Path, crop: Crop, *flags: object) -> float:
    volume = crop.save(scratch)

    def run() -> None:
        shutil.rmtree(scratch / "out", ignore_errors=True)
        skelfleet("run", *volume, "-o", scratch / "out", *flags)

    return least_cpu(run)


def trace(crop: Crop, max_paths: int | None = None, **options: Any) -> Any:
    teasar = TEASAR | {"max_paths": max_paths}
    return package.skeletonize(crop.labels, teasar, crop.resolution, progress=False, **options)


def options(scratch: Path) -> Rows:
    yield "option", "input", "command, CPU s", "Python", "Kimimaro", "times, command", "times, Python"

    def compare(crop: Crop, flags: list[object], **options: Any) -> list[str]:
        ours, theirs = partial(trace, crop, **options), partial(crop.kimimaro, **options)
        return beside(cpu(theirs), job(scratch, crop, *flags), least_cpu(ours))

    for size, crop in crops():
        traced = cpu(crop.kimimaro)
        yield "None", size, *beside(traced, job(scratch, crop), least_cpu(partial(trace, crop)))
        yield "`--fill-holes 1`", size, *compare(crop, ["--fill-holes", 1], fill_holes=True)
        closed = traced + cpu(partial(fastmorph.fill_holes_v2, crop.labels, fix_borders=True))
        for level in (2, 3):
            yield f"`--fill-holes {level}`", size, *beside(closed, job(scratch, crop, "--fill-holes", level), None)
        yield "`--max-paths 8`", size, *compare(crop, ["--max-paths", 8], max_paths=8)
        yield "`--dust-global`", size, *beside(traced, job(scratch, crop, "--dust-global"), None)
        points, flags = crop.points(len(crop.labels) * 8, scratch)
        yield "`--targets`", size, *compare(crop, flags, extra_targets_after=list(map(tuple, points)))
        measure = partial(package.cross_sectional_area, crop.labels, anisotropy=crop.resolution, smoothing_window=5)
        ours = least_cpu(lambda crop=crop, measure=measure: measure(skeletons=trace(crop)))
        theirs = traced + cpu(partial(crop.their_sections, trace(crop)))
        yield "`--cross-section 5`", size, *beside(theirs, job(scratch, crop, "--cross-section", 5), ours)
    for soma in map(avocado, (4, 2)):
        size = "×".join(map(str, soma.labels.shape))
        yield "`--fix-avocados`", size, *compare(soma, ["--fix-avocados"], fix_avocados=True)


def calls(crop: Crop) -> dict[str, Callable[[Any], object]]:
    """Calls that take either package."""
    skeletons, size = trace(crop), crop.resolution
    largest = max(skeletons.values(), key=lambda skeleton: len(skeleton.vertices))
    tree = max(largest.components(), key=lambda skeleton: len(skeleton.vertices))
    ends = [tuple(map(int, tree.vertices[end] / size)) for end in (0, -1)]
    image = crop.labels == largest.id
    synapses = {id: [(tuple(it.vertices[0] / size + 1), 7)] for id, it in skeletons.items()}
    broken = [it for it in skeletons.values() if len(it.components()) > 1]

    def connect(it: Any) -> None:
        # Kimimaro 5.9 finds the path, and then fails to scale it.
        with contextlib.suppress(TypeError if it is kimimaro else ()):
            it.connect_points(image, *ends, anisotropy=size)

    return {
        "postprocess": lambda it: [it.postprocess(skeleton, 1000, 900) for skeleton in skeletons.values()],
        "join_close_components": lambda it: [it.join_close_components(skeleton) for skeleton in broken],
        "connect_points": connect,
        "synapses_to_targets": lambda it: it.synapses_to_targets(crop.labels, synapses),
        "cross_sectional_area": lambda it: it.cross_sectional_area(crop.labels, skeletons, size, smoothing_window=5),
    }


def functions(_: Path) -> Rows:
    yield "function", "input", "skelfleet, CPU s", "Kimimaro", "times"
    for size, crop in crops():
        for name, call in calls(crop).items():
            ours = least_cpu(partial(call, package))
            yield f"`{name}`", size, *beside(cpu(partial(call, kimimaro)), ours)


def command_pairs(volume: Path, mip: int) -> dict[str, tuple[Work, Work | None]]:
    """Our commands on a volume that has been skeletonized, each with the peer's way to do the same."""
    out, swc = volume / f"skeletons_mip_{mip}", volume / "swc"
    labels = skelfleet("query", out, "--bbox", "0,0,0,1e9,1e9,1e9").split()
    layer = partial(CloudVolume, volume.as_uri(), progress=False)
    middle = layer().skeleton.get(int(labels[0])).vertices.mean(axis=0).astype(int)
    box = [*(middle - 500), *(middle + 500)]
    convert = ["skeleton", "convert", volume.as_uri(), (volume / "theirs").as_uri(), ",".join(labels)]
    return {
        "export --swc": (
            partial(skelfleet, "export", out, "--swc", swc, "--force"),
            partial(igneous_cli.main, convert, standalone_mode=False),
        ),
        "query --bbox": (
            partial(skelfleet, "query", out, "--bbox", ",".join(map(str, box))),
            lambda: layer().skeleton.spatial_index.query(Bbox.from_list(box)),
        ),
        "status": (partial(skelfleet, "status", out), None),
        "view --png": (partial(skelfleet, "view", out, "--png", volume / "view.png"), None),
        "preview": (partial(skelfleet, "preview", volume, "--mip", mip, "--png", volume / "preview.png"), None),
        "estimate": (partial(skelfleet, "estimate", volume, "--mip", mip), None),
    }


def commands(scratch: Path) -> Rows:
    yield "command", "input", "skelfleet, CPU s", "Igneous or CloudVolume", "times"
    for title, name, mip in [("fib25", "fib25", 0), ("The cube", "pinky40", 1)]:
        volume = shutil.copytree(DATA / name, scratch / name, copy_function=shutil.copyfile)
        volume.chmod(0o755)
        info = json.loads((volume / "info").read_text())
        (volume / "info").write_text(json.dumps({key: info[key] for key in info.keys() - {"skeletons"}}))
        skelfleet("run", volume, "--mip", mip)
        for command, (ours, theirs) in command_pairs(volume, mip).items():
            yield f"`{command}`", title, *beside(theirs and cpu(theirs), least_cpu(ours))


if __name__ == "__main__":
    keep_freed_memory()
    print_tables(options, functions, commands)
