"""What mapping ids adds, a very large table, updates, and one neuron from Graphene beside Igneous.

proofreading.py [mapping] [table] [update] [neuron]

Run it with the Python of the peers. `table` needs 12 GB of disk.
"""

import json
import os
import shutil
import sys
import time
from pathlib import Path

import compressed_segmentation
import numpy as np
import pyarrow
import pyarrow.parquet
from measuring import Rows, print_tables, spend
from skeletonize import DATA, SKELFLEET, Array, read

sys.path.insert(0, str(DATA.parent / "judge"))
from graphene import Graph, oversegment, save_token, serving, write_volume
from race import PEER_AT_ITS_BEST

CHUNK = (128, 128, 64)


def cortex(scratch: Path, mip: int) -> tuple[Array, Graph]:
    """Real cortex, cut into supervoxels of up to 32³."""
    voxels, supervoxels, objects = oversegment(read("pinky40", mip), CHUNK)
    graph = Graph(write_volume(scratch / "ids", voxels, CHUNK), CHUNK, supervoxels)
    graph.edit(objects, 0)
    os.environ.update(save_token(scratch))
    np.savez(scratch / "table.npz", fragment_segment_lut=np.stack([supervoxels, graph.history[0].roots]))
    return voxels, graph


def run(out: Path, *arguments: object) -> tuple[float, float]:
    """A new job's CPU seconds and peak MB."""
    shutil.rmtree(out, ignore_errors=True)
    return spend(SKELFLEET, "run", *arguments, "-o", out, "--threads", 1)[:2]


def report(out: Path) -> dict:
    return json.loads((out / "report.json").read_text())


def mapping(scratch: Path) -> Rows:
    voxels, graph = cortex(scratch, 1)
    flat = write_volume(scratch / "flat", graph.roots(voxels), CHUNK)
    with serving(graph) as url:
        inputs = {
            "Flat": [flat],
            "A table": [graph.volume, "--agglomeration", scratch / "table.npz"],
            "Graphene": [url],
        }
        inputs["Graphene, with --fix-autapses"] = [url, "--fix-autapses"]
        seconds = np.min([[run(scratch / "out", *it)[0] for it in inputs.values()] for _ in range(5)], axis=0)
    yield f"512³ of cortex in {len(graph.supervoxels):,} supervoxels", "CPU s", "times the flat volume"
    for title, took in zip(inputs, seconds, strict=True):
        yield title, f"{took:.2f}", f"{took / seconds[0]:.3f}"


def table(scratch: Path) -> Rows:
    (_, graph), random = cortex(scratch, 2), np.random.default_rng(1)
    yield "pairs, in Parquet and in random order", "whole job, CPU s", "peak MB", "the forge task, s"
    for millions in (0, 20, 175):
        schema = pyarrow.schema({"supervoxel_id": pyarrow.uint64(), "root_id": pyarrow.uint64()})
        with pyarrow.parquet.ParquetWriter(scratch / "table.parquet", schema) as file:
            file.write_table(pyarrow.table([graph.supervoxels, graph.history[0].roots], schema=schema))
            for million in range(millions):
                # Of chunks that lie between and beyond the volume's own.
                ids = (random.permutation(10**6).astype("u8") << np.uint64(26)) + np.uint64(
                    (1 << 56) + (1 << 20) + million
                )
                file.write_table(pyarrow.table([ids, random.integers(1, 10**7, 10**6, "u8")], schema=schema))
        seconds, peak = run(scratch / "out", graph.volume, "--agglomeration", scratch / "table.parquet")
        stages = report(scratch / "out")["usage"]["seconds"]
        task = stages["download"] + stages["decode"] + stages["skeletonize"]
        yield f"{millions * 10**6 + len(graph.supervoxels):,}", f"{seconds:.1f}", f"{peak:.0f}", f"{task:.2f}"


def tiled(folder: Path, side: int, grid: tuple[int, int, int]) -> tuple[Array, int, int]:
    """Mirrored tiles of cortex with ids of their own, and a neuron in the first 500. Also gives its id and a twig's."""
    tile = read("pinky40", 1)[-side:, -side:, -side:]
    _, numbers, sizes = np.unique(tile, return_inverse=True, return_counts=True)
    tile, count = numbers.reshape(tile.shape).astype("u4") + 1, len(sizes)
    scale = {"key": "s", "encoding": "compressed_segmentation", "compressed_segmentation_block_size": [8] * 3}
    scale |= {"chunk_sizes": [[side] * 3], "resolution": [16, 16, 40], "size": [side * it for it in grid]}
    (folder / "s").mkdir(parents=True)
    (folder / "info").write_text(
        json.dumps({"type": "segmentation", "data_type": "uint32", "num_channels": 1, "scales": [scale]})
    )
    for number, (z, y, x) in enumerate(np.ndindex(*grid[::-1])):
        ids = np.asfortranarray(np.flip(tile, [axis for axis, at in enumerate((x, y, z)) if at % 2]) + number * count)
        name = "_".join(f"{side * at}-{side * at + side}" for at in (x, y, z))
        (folder / "s" / name).write_bytes(compressed_segmentation.compress(ids, order="F"))
    pairs, (twig, neuron) = np.tile(np.arange(1, count * np.prod(grid) + 1, dtype="u8"), (2, 1)), np.argsort(sizes)[-2:]
    pairs[1, neuron : 500 * count : count] = neuron + 1
    return pairs, neuron + 1, 255 * count + twig + 1


def update(scratch: Path) -> Rows:
    yield (
        "tasks",
        "job, CPU s",
        "update, CPU s",
        "share",
        "update, wall s",
        "share of input requests",
        "forged",
        "renamed",
    )
    for side, depth in [(128, 10), (64, 10), (64, 100)]:
        volume, out, table = scratch / f"{side}-{depth}", scratch / "out", scratch / "table.npz"
        pairs, neuron, twig = tiled(volume, side, (10, 10, depth))
        np.savez(table, fragment_segment_lut=pairs)
        whole, _ = run(out, volume, "--agglomeration", table, "--shape", f"{side},{side},{side}")
        before = report(out)["usage"]["input"]
        # As on Graphene, the merged neuron has a new id.
        pairs[1, np.isin(pairs[1], [neuron, twig])] = 1 << 40
        np.savez(table, fragment_segment_lut=pairs)
        started = time.monotonic()
        seconds, *_ = spend(SKELFLEET, "update", out, "--agglomeration", table, "--threads", 1)
        wall, after = time.monotonic() - started, report(out)
        requests = [sum(it[kind] for kind in ("gets", "lists")) for it in (after["usage"]["input"], before)]
        shares = f"{seconds / whole:.1%}", f"{wall:.2f}", f"{requests[0] / requests[1]:.1%}"
        counts = after["update"]["forged_tasks"], after["update"]["renamed_tasks"]
        yield f"{100 * depth:,} of {side}³", f"{whole:.1f}", f"{seconds:.2f}", *shares, *counts


def neuron(scratch: Path) -> Rows:
    """Igneous 4.37 fails on Graphene with `--labels`, so it gets a flat volume of the same roots."""
    voxels, graph = cortex(scratch, 1)
    flat = f"file://{write_volume(scratch / 'flat', graph.roots(voxels), CHUNK)}"
    roots, sizes = np.unique(graph.roots(voxels), return_counts=True)
    igneous = Path(sys.executable).with_name("igneous")
    os.environ.update(PEER_AT_ITS_BEST)
    yield "one root of 512³ of cortex", "Igneous's forge, CPU s", "skelfleet's whole job, CPU s", "times"
    with serving(graph) as url:
        for title, rank in [("The largest", 1), ("The 30th", 30)]:
            root = roots[roots != 0][np.argsort(sizes[roots != 0])[-rank]]
            ours = min(run(scratch / "out", url, "--labels", root)[0] for _ in range(3))
            theirs, *_ = spend(igneous, "skeleton", "forge", flat, "--labels", root, "--sharded", "-o", title[4:])
            yield title, f"{theirs:.1f}", f"{ours:.2f}", f"{theirs / ours:.0f}"


if __name__ == "__main__":
    print_tables(mapping, table, update, neuron)
