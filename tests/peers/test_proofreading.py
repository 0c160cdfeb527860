"""Supervoxels of real cortex, through each kind of table and a Graphene stand-in, and updates of their results."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import tensorstore
from cloudvolume import CloudVolume
from graphene import TOKEN, Graph, look_up, oversegment, save_token, serving, write_volume
from standins import DATA, SKELFLEET, moto, skelfleet

TASKS = ("--shape", "64,64,64", "--min-shards", "4")
CHUNK, OFFSET = (64, 64, 64), (1003, 2001, 77)
BUILT = 1_700_000_000.0


@dataclass
class Cortex:
    voxels: np.ndarray
    supervoxels: np.ndarray
    objects: np.ndarray
    volume: Path


@pytest.fixture(scope="module")
def cortex(tmp_path_factory: pytest.TempPathFactory) -> Cortex:
    labels = np.asarray(CloudVolume((DATA / "pinky40").as_uri(), mip=2, progress=False)[:])[64:, 128:, 384:, 0]
    voxels, supervoxels, objects = oversegment(labels, CHUNK)
    return Cortex(voxels, supervoxels, objects, write_volume(tmp_path_factory.mktemp("ids"), voxels, offset=OFFSET))


@pytest.fixture
def graph(cortex: Cortex, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Graph:
    monkeypatch.setenv("CLOUD_VOLUME_DIR", save_token(tmp_path / "home")["CLOUD_VOLUME_DIR"])
    monkeypatch.chdir(tmp_path)
    graph = Graph(shutil.copytree(cortex.volume, tmp_path / "ids"), CHUNK, cortex.supervoxels)
    graph.edit(cortex.objects, BUILT)
    return graph


@pytest.fixture
def url(graph: Graph) -> Iterator[str]:
    with serving(graph) as url:
        yield url


def files(out: str | Path) -> dict[str, bytes]:
    found = {file.name: file.read_bytes() for file in Path(out).iterdir() if file.is_file() and file.suffix != ".json"}
    assert "info" in found
    return found


def flat(folder: str | Path, labels: np.ndarray, *flags: object) -> Path:
    """The result of a volume that holds these labels."""
    shutil.rmtree(folder, ignore_errors=True)
    skelfleet("run", write_volume(Path(folder).resolve(), labels, offset=OFFSET), *TASKS, *flags)
    return Path(folder, "skeletons_mip_0").resolve()


def refusal(*arguments: object, env: dict[str, str] | None = None) -> str:
    command, env = [SKELFLEET, *map(str, arguments)], os.environ | (env or {})
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 1 and TOKEN not in done.stdout + done.stderr, done
    return done.stderr


def test_each_form_of_table_gives_the_bytes_of_the_flat_volume(cortex: Cortex, tmp_path: Path) -> None:
    # webKnossos needs small ids, and Neuroglancer names each object by its smallest.
    ids = np.arange(1, len(cortex.supervoxels) + 1, dtype="u8")
    objects = pd.Series(ids).groupby(cortex.objects).transform("min").to_numpy()
    volume = write_volume(tmp_path / "ids", look_up(cortex.supervoxels, ids, cortex.voxels), offset=OFFSET)
    expected = files(flat(tmp_path / "flat", look_up(cortex.supervoxels, objects, cortex.voxels)))
    table = pd.DataFrame({"root_id": objects.astype("i8"), "size": 1.5, "supervoxel_id": ids}).sample(
        frac=1, random_state=1
    )
    by_id = np.insert(objects, 0, 0)

    def write_zarr(path: Path) -> None:
        codecs = [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "zstd"}]
        shards = {"name": "sharding_indexed", "configuration": {"chunk_shape": [512], "codecs": codecs}}
        metadata = {"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2048]}}, "codecs": [shards]}
        spec = {"driver": "zarr3", "kvstore": f"{path.as_uri()}/segment_to_agglomerate/", "metadata": metadata}
        tensorstore.open(spec, create=True, dtype=tensorstore.uint64, shape=by_id.shape).result()[...] = by_id

    def write_hdf5(path: Path) -> None:
        with h5py.File(path, "w") as file:
            file["agglomerate_to_segments"], file["segment_to_agglomerate"] = ids, by_id

    groups = [list(map(str, group)) for _, group in table.groupby("root_id")["supervoxel_id"]]
    pairs = np.stack([ids, objects])
    writers: dict[str, Callable[[Path], object]] = {
        "a.csv": table.to_csv,
        "utf16.txt": lambda path: table.to_csv(path, sep="\t", encoding="utf-16", index=False),
        "a.parquet": table.to_parquet,
        "indexed.parquet": table.set_index("supervoxel_id")[["root_id"]].astype(str).to_parquet,
        "a.feather": table.reset_index(drop=True).to_feather,
        "a.npz": lambda path: np.savez_compressed(path, fragment_segment_lut=pairs),
        "fortran.npz": lambda path: np.savez(path, fragment_segment_lut=np.asfortranarray(pairs)),
        "dvid.txt": lambda path: np.savetxt(path, pairs.T[ids != objects], "%d"),
        "a.zarr": write_zarr,
        "a.hdf5": write_hdf5,
        "a.json": lambda path: path.write_text(json.dumps({"equivalences": groups})),
    }
    random = np.random.default_rng(1)
    for name, write in writers.items():
        write(path := tmp_path / name)
        skelfleet("run", volume, "--agglomeration", path, "-o", tmp_path / f"{name}.out", *TASKS)
        assert files(tmp_path / f"{name}.out") == expected, name
        if path.suffix in (".parquet", ".feather", ".npz", ".hdf5"):
            path.write_bytes(path.read_bytes()[: random.integers(9, path.stat().st_size)])
            assert "--agglomeration" in refusal("run", volume, "--agglomeration", path, "-o", tmp_path / "cut")


def test_graphene_gives_the_bytes_of_what_cloudvolume_reads_from_it(graph: Graph, url: str) -> None:
    roots = CloudVolume(url, secrets=TOKEN, agglomerate=True, progress=False)[:][..., 0]
    assert len(np.unique(roots)) > 300
    said = skelfleet("run", url.replace("//http", "//middleauth+http"), "-o", "out", *TASKS, "--log-level", "trace")
    assert files("out") == files(flat("flat", np.asarray(roots)))
    assert TOKEN not in said and not any(
        TOKEN.encode() in it.read_bytes() for it in Path("out").rglob("*") if it.is_file()
    )


def test_a_job_sees_one_moment(graph: Graph, url: str, cortex: Cortex) -> None:
    expected = files(flat("flat", graph.roots(cortex.voxels)))
    skelfleet("enqueue", url, "-o", "out", "--queue", "queue", *TASKS)
    graph.edit(cortex.objects // 1000)
    # The same command finds its own job, although now is later.
    skelfleet("run", url, "-o", "out", *TASKS)
    skelfleet("run", url, "-o", "then", "--timestamp", "2024-01-01", *TASKS)
    graph.frozen_at = BUILT + 1
    skelfleet("run", url, "-o", "frozen", *TASKS)
    assert files("out") == files("then") == files("frozen") == expected
    assert "is current" in skelfleet("update", "frozen")

    assert "before its graph was built" in refusal("run", url, "-o", "early", "--timestamp", BUILT - 5)
    assert "in the future" in refusal("run", url, "-o", "late", "--timestamp", int(time.time() + 60))
    graph.frozen_at = BUILT - 1
    assert "not of layer 5" in refusal("run", url, "-o", "unbuilt")


def test_each_fault_of_the_server_is_named(graph: Graph, url: str, cortex: Cortex) -> None:
    job = ("run", url, "-o", "out", *TASKS, "--threads", 1)
    for reply, words in [
        ((500, {}, json.dumps({"message": f"no such row; Bearer {TOKEN}"}).encode()), "no such row"),
        ((403, {}, b'{"error": "missing_tos"}'), "terms of use"),
        ((403, {}, b""), "may not view"),
        ((200, {}, b"12345678"), "with 8 bytes"),
    ]:
        graph.faults = [reply]
        assert words in refusal(*job)
    graph.faults = [(status, {}, b"") for status in (502, 503, 504)]
    skelfleet(*job)
    assert files("out") == files(flat("flat", graph.roots(cortex.voxels)))

    assert "check the table's name" in refusal("run", f"{url}s", "-o", "other")
    graph.history[0].roots[5] = 0
    assert "--unmapped drop" in refusal("run", url, "-o", "unknown", *TASKS)
    skelfleet("retry", "unknown", "--unmapped", "drop")
    assert files("unknown") == files(flat("flat", graph.roots(cortex.voxels)))
    graph.more_info = {"ocdbt_seg": True}
    assert "ocdbt_seg" in refusal("run", url, "-o", "other")


def test_a_token_goes_only_to_the_host_that_it_is_for(graph: Graph, url: str, tmp_path: Path) -> None:
    host, job = url.split("/")[4], ("run", url, "-o", "refused")
    assert "there is no token" in refusal(*job, env={"CLOUD_VOLUME_DIR": str(tmp_path / "none")})
    assert "does not accept the token" in refusal(*job, env=save_token(tmp_path / "old", token="expired"))
    assert "SKELFLEET_GRAPHENE_HOST" in refusal(*job, env={"SKELFLEET_GRAPHENE_HOST": "lab.example"})

    work, secret = ("work", "--queue", "queue", "--exit-when-done"), {"SKELFLEET_GRAPHENE_TOKEN": TOKEN}
    skelfleet("enqueue", url, "-o", "out", "--queue", "queue", *TASKS)
    graph.requests.clear()
    for env in ({}, secret, secret | {"SKELFLEET_GRAPHENE_HOST": "127.0.0.1:1"}):
        assert f"SKELFLEET_GRAPHENE_HOST={host}" in refusal(*work, env=env)
    assert {token for *_, token in graph.requests} == {None}
    skelfleet(*work, env=os.environ | secret | {"SKELFLEET_GRAPHENE_HOST": host, "CLOUD_VOLUME_DIR": "none"})
    skelfleet("enqueue", url, "-o", "second", "--queue", "queue", *TASKS)
    skelfleet(*work, env=os.environ | save_token(tmp_path / "own", f"{host}-cave-secret.json"))
    assert files("out") == files("second")


def test_all_workers_together_keep_to_the_rate(graph: Graph, url: str) -> None:
    skelfleet("enqueue", url, "-o", "out", "--queue", "queue", "--shape", "64,64,32", "--graph-rate", 4)
    graph.requests.clear()
    env = os.environ | {"SKELFLEET_GRAPHENE_HOST": url.split("/")[4]}
    work = [SKELFLEET, "work", "--queue", "queue", "--exit-when-done", "--log-level", "error"]
    assert [worker.wait() for worker in [subprocess.Popen(work, env=env) for _ in range(3)]] == [0] * 3
    times = [at for at, *_ in graph.requests]
    # A slow machine can only make them later.
    assert len(times) >= 24 and all(at - times[0] >= number / 4 - 1 for number, at in enumerate(times))


def test_some_roots_are_read_only_where_they_lie(graph: Graph, url: str, cortex: Cortex) -> None:
    roots = graph.roots(cortex.voxels)
    ids, sizes = np.unique(roots, return_counts=True)
    chosen = ",".join(map(str, ids[(sizes > 2000) & (sizes < 3000)][:2]))
    skelfleet("run", url, "-o", "out", "--labels", chosen, *TASKS)
    expected = flat("flat", roots, "--labels", chosen)
    assert files("out") == files(expected)
    ours, theirs = (json.loads(Path(it, "report.json").read_text())["usage"]["input"] for it in ("out", expected))
    assert ours["bytes_read"] < theirs["bytes_read"] and ours["gets"] < theirs["gets"] / 2

    graph.edit(cortex.objects * 0 + 1)
    assert "--timestamp 2023-11-14T22:13:20.001Z" in refusal("run", url, "-o", "retired", "--labels", chosen)
    assert "no root id" in refusal("run", url, "-o", "small", "--labels", cortex.supervoxels[0])


@pytest.mark.parametrize("shape", ["128,64,64", "40,20,64"])
def test_no_path_crosses_an_autapse(shape: str, graph: Graph) -> None:
    # A hairpin whose arms touch, and are joined only in the second chunk of the graph.
    labels = np.zeros((128, 64, 64), "u8")
    labels[4:120, 14:22, 20:28], labels[4:120, 22:30, 20:28] = 1, 2
    voxels, supervoxels, arms = oversegment(labels, CHUNK)
    hairpin = Graph(write_volume(graph.volume.with_name("hairpin"), voxels), CHUNK, supervoxels)
    hairpin.edit(arms * 0 + 1, BUILT, sides=arms * (supervoxels < supervoxels[len(supervoxels) // 2]))
    with serving(hairpin) as url:
        for out, flags in [("plain", ()), ("fixed", ("--fix-autapses",))]:
            skelfleet("run", url, "-o", out, "--shape", shape, "--const", 100, "--scale", 2.5, *flags)
            skelfleet("export", out, "--swc", f"{out}.swc")
    plain, fixed = (np.loadtxt(next(Path(f"{out}.swc").iterdir())) for out in ("plain", "fixed"))
    x, y, parents = fixed[:, 2] / 32, fixed[:, 3] / 32, fixed[:, 6].astype(int) - 1
    crosses = ((y < 22) != (y[parents] < 22)) & (parents >= 0)
    assert (parents < 0).sum() == 1 and (np.maximum(x, x[parents])[crosses] > 63).all()
    assert {bool(it) for it in y[x < 10] < 22} == {True, False}, "an arm is missing"
    assert len(set(plain[:, 6])) == len(plain), "without the flag, the two arms are one line"


def stored(out: Path) -> dict[int, bytes]:
    """Each label's bytes, as TensorStore reads them."""
    spec = {"base": f"{out.as_uri()}/", "metadata": json.loads((out / "info").read_text())["sharding"]}
    shards = tensorstore.KvStore.open({"driver": "neuroglancer_uint64_sharded"} | spec).result()
    return {int.from_bytes(key, "big"): shards[key] for key in shards.list().result()}


def answers(out: Path) -> list[object]:
    with contextlib.closing(sqlite3.connect(out / "index.sqlite")) as index:
        tables = ("skeletons", "file_lookup", "index_files", "file_bounds", "file_boxes")
        rows = [index.execute(f"SELECT * FROM {table} ORDER BY 1, 2").fetchall() for table in tables]
    others = {name: content for name, content in files(out).items() if not name.endswith((".shard", ".sqlite"))}
    box = skelfleet("query", out, "--bbox", "33000,65000,4000,35000,67000,5000")
    return [stored(out), rows, others, (out / "segment_properties/info").read_bytes(), box]


@pytest.mark.parametrize("source", ["table", "graphene"])
def test_edits_and_kills_end_as_a_fresh_run_and_never_fail_a_reader(
    source: str, graph: Graph, url: str, cortex: Cortex
) -> None:
    random, out = np.random.default_rng(len(source)), graph.volume / "skeletons"
    voxels, objects = cortex.voxels.copy(), cortex.objects.copy()

    def flags() -> list[str]:
        np.savez("table.npz", fragment_segment_lut=np.stack([cortex.supervoxels, graph.history[-1].roots]))
        return ["--agglomeration", "table.npz"] if source == "table" else ["--graph-rate", "1000"]

    def edit(kind: int) -> None:
        [a, b] = random.choice(objects, 2)
        if kind == 0:
            objects[objects == a] = b
        elif kind == 1:
            objects[(objects == a) & (random.random(len(objects)) < 0.5)] = objects.max() + 1
        else:
            box = tuple(slice(at, at + side) for side in (64, 64, 32) for at in [side * random.integers(2)])
            voxels[box][10:30, 10:30, 5:20] = voxels[box][10, 10, 5]
            moved = tuple(slice(side.start + at, side.stop + at) for side, at in zip(box, OFFSET, strict=True))
            CloudVolume(graph.volume.as_uri(), progress=False)[moved] = voxels[box]
        graph.edit(objects)

    skelfleet("run", url if source == "graphene" else graph.volume, "-o", out, *TASKS, *flags())
    info = json.loads((graph.volume / "info").read_text())
    (graph.volume / "info").write_text(json.dumps(info | {"skeletons": "skeletons"}))
    reader, first = CloudVolume(graph.volume.as_uri(), progress=False).skeleton, stored(out)
    whole = {label: [reader.get(label)] for label in first}
    took = 0.3
    for _ in range(4):
        for kind in random.permutation(3):
            edit(kind)
            with subprocess.Popen([SKELFLEET, "update", out, *flags()], stdout=subprocess.DEVNULL) as update:
                time.sleep(took * random.random())
                update.kill()
        edit(0)
        started = time.monotonic()
        skelfleet("update", out, *flags())
        took = min(time.monotonic() - started, 1)
        assert answers(out) == answers(flat("flat", graph.roots(voxels)))
        # It has cached where each skeleton lay, and so still gets those of the first result.
        assert all(reader.get(label) in skeletons for label, skeletons in whole.items())
    late = CloudVolume(graph.volume.as_uri(), progress=False).skeleton
    assert stored(out) != first and all(late.get(label).id == label for label in stored(out))


def test_a_graphene_edit_asks_the_server_little(graph: Graph, url: str, cortex: Cortex) -> None:
    skelfleet("run", url, "-o", "out", "--shape", "32,32,32", "--graph-rate", 1000)
    ids, counts = np.unique(cortex.objects, return_counts=True)
    graph.edit(np.where(cortex.objects == ids[counts.argmin()], ids[counts.argmax()], cortex.objects))
    graph.requests.clear()
    skelfleet("update", "out")
    counts = json.loads(Path("out/report.json").read_text())["update"]
    assert counts["changed_labels"] == 3 and counts["renamed_tasks"] > 20 and counts["forged_tasks"] <= 8
    assert len(graph.requests) < 8 + 2 * counts["forged_tasks"] + 27


def test_an_update_on_a_queue_reaches_a_cached_index(cortex: Cortex, tmp_path: Path) -> None:
    table, (old, other) = tmp_path / "table.npz", np.unique(cortex.objects, return_counts=True)
    old = old[other.argmax()]
    with moto() as aws:
        volume, queue, env = aws.upload(cortex.volume), aws.new_queue(), aws.env | {"XDG_CACHE_HOME": str(tmp_path)}
        for label, command in [(old, ("enqueue", volume)), (7, ("update", f"{volume}/skeletons_mip_0"))]:
            objects = np.where(cortex.objects == old, label, cortex.objects)
            np.savez(table, fragment_segment_lut=np.stack([cortex.supervoxels, objects]))
            skelfleet(*command, "--agglomeration", table, "--queue", queue, "--budget", 1, env=env)
            skelfleet("work", "--queue", queue, "--exit-when-done", env=env)
            skelfleet("query", f"{volume}/skeletons_mip_0", "--label", label, env=env)
        assert "no skeleton" in refusal("query", f"{volume}/skeletons_mip_0", "--label", old, env=env)
    assert len(list(tmp_path.glob("skelfleet/*"))) == 1
