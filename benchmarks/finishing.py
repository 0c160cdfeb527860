"""`attach`, reading skeletons and healing, at two sizes, beside CloudVolume, SciPy and navis.

finishing.py [attach] [reading] [healing]

Run it with the Python of the peers, with skelfleet and navis installed there.
"""

import json
import shutil
from functools import partial
from pathlib import Path

import deflate
import numpy as np
import pandas as pd
import skelfleet
from cloudvolume import CloudVolume
from measuring import Rows, cpu, least_cpu, print_tables, spend
from osteoid import Skeleton
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree
from skeletonize import CORTEX, DATA, SKELFLEET, read


def cortex(scratch: Path) -> CloudVolume:
    """The cube, with its skeletons in `scratch / "out"`."""
    spend(SKELFLEET, "run", DATA / "pinky40", "--mip", 1, "-o", scratch / "out")
    info = json.loads((DATA / "pinky40/info").read_text()) | {"skeletons": "out"}
    return CloudVolume(f"file://{scratch}", info=info, progress=False)


def load(path: Path) -> pd.DataFrame:
    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)


def save(table: pd.DataFrame, path: Path) -> None:
    (table.to_parquet if path.suffix == ".parquet" else table.to_csv)(path, index=False)


def attach_with_scipy(volume: CloudVolume, points: Path, placed: Path) -> None:
    """The usual script. It finds the nearest vertex, which is less work than the nearest point of an edge."""
    table = load(points)
    xyz, added = table[["x", "y", "z"]].to_numpy(), np.zeros((len(table), 3))
    for label, rows in table.groupby("root_id").indices.items():
        skeleton = volume.skeleton.get(int(label))
        lengths = np.linalg.norm(np.subtract(*skeleton.vertices[skeleton.edges.T]), axis=1)
        graph = coo_matrix((lengths, tuple(skeleton.edges.T)), (len(skeleton.vertices),) * 2)
        distances, vertices = cKDTree(skeleton.vertices).query(xyz[rows])
        added[rows] = np.c_[vertices, distances, dijkstra(graph, directed=False, indices=0)[vertices]]
    save(table.assign(vertex=added[:, 0].astype(int), distance_nm=added[:, 1], path_nm=added[:, 2]), placed)


def attach(scratch: Path) -> Rows:
    volume, random, cells = cortex(scratch), np.random.default_rng(1), skelfleet.open(scratch / "out").read()
    vertices = np.concatenate([cell.vertices for cell in cells.values()])
    labels = np.repeat(list(cells), [len(cell.vertices) for cell in cells.values()])
    yield "points", "form", "skelfleet, CPU s", "peak MB", "CloudVolume with SciPy, CPU s", "times", "its files alone"
    for count in (10**6, 10**7):
        near = random.integers(len(vertices), size=count)
        table = pd.DataFrame((vertices[near] + random.normal(0, 200, (count, 3))).astype(int), columns=list("xyz"))
        table["root_id"] = labels[near]
        for form in ("parquet", "csv"):
            points, placed = scratch / f"points.{form}", scratch / f"placed.{form}"
            save(table, points)
            command = "attach", scratch / "out", points, "-o", placed, "--points-unit", "nm", "--force"
            (ours, peak, _), theirs = (
                spend(SKELFLEET, *command),
                cpu(partial(attach_with_scipy, volume, points, placed)),
            )
            files = cpu(partial(load, points)) + cpu(partial(save, load(placed), placed))
            yield (
                f"{count:,}",
                form,
                f"{ours:.2f}",
                f"{peak:.0f}",
                f"{theirs:.1f}",
                f"{theirs / ours:.1f}",
                f"{files:.1f}",
            )


def reading(scratch: Path) -> Rows:
    """The last column only inflates the same skeletons and makes empty `Skeleton` objects, as any reader must."""
    volume, cells = cortex(scratch), skelfleet.open(scratch / "out").read()
    yield "skeletons", "skelfleet, CPU s", "CloudVolume", "times", "inflating and objects alone"
    for some in (list(cells)[::10], list(cells)):
        ours = least_cpu(lambda some=some: skelfleet.open(scratch / "out").read(some))
        theirs = least_cpu(partial(volume.skeleton.get, some))
        stored = [deflate.gzip_compress(cells[label].to_precomputed()) for label in some]
        floor = least_cpu(lambda stored=stored: [(deflate.gzip_decompress(it), Skeleton()) for it in stored])
        yield f"{len(some):,}", f"{ours:.4f}", f"{theirs:.3f}", f"{theirs / ours:.1f}", f"{floor:.4f}"


def healing(scratch: Path) -> Rows:
    """One label that is an eighth of cortex's neurites, with every 25th slice lost."""
    import navis

    mask = (read("pinky40", 1) % 8 == 1).view("u1")
    mask[:, :, ::25] = 0
    yield (
        "vertices",
        "trees",
        "`merge`, CPU s",
        "with `--heal`",
        "navis's healing",
        "times the difference",
        "times the whole",
    )
    for depth in (51, 512):
        np.save(volume := scratch / f"{depth}.npy", np.asfortranarray(mask[:, :, :depth]))
        out, resolution = scratch / str(depth), ",".join(map(str, CORTEX))
        spend(SKELFLEET, "run", volume, "-o", out, "--resolution", resolution, "--keep-fragments", "--simplify", 0)

        def merge(*flags: object, out: Path = out) -> float:
            shutil.rmtree(scratch / "again", ignore_errors=True)
            return spend(SKELFLEET, "merge", out, "-o", scratch / "again", "--threads", 1, *flags)[0]

        plain, healed = np.min([[merge(), merge("--heal", 2000)] for _ in range(7)], axis=0)
        skelfleet.export(out, parquet=scratch / "cell.parquet", force=True)
        cell = navis.NeuronList(navis.read_parquet(scratch / "cell.parquet", progress=False))[0]
        theirs = least_cpu(partial(navis.heal_skeleton, cell, max_dist=2000))
        seconds = [f"{it:.3f}" for it in (plain, healed, theirs)]
        yield f"{cell.n_nodes:,}", cell.n_trees, *seconds, f"{theirs / (healed - plain):.1f}", f"{theirs / healed:.1f}"


if __name__ == "__main__":
    print_tables(attach, reading, healing)
