"""Real tissue that has lost chunks is never published, a lone neurite is, and linking keeps a bucket's settings."""

import gzip
import itertools
import json
import shutil
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import tensorstore
from cloudvolume import CloudVolume
from scipy import ndimage
from standins import DATA, SKELFLEET, Endpoint, Forward, Reply, moto, proxy, skelfleet

Box = tuple[slice, ...]
SIDE, CHUNK = 192, 32
CHUNKS = SIDE // CHUNK
SHARDING = {"hash": "identity", "preshift_bits": 3, "minishard_bits": 0, "shard_bits": 6}


def precomputed(**more: object) -> dict[str, Any]:
    scale = {"resolution": [32, 32, 40], "encoding": "compressed_segmentation", "chunk_size": [CHUNK] * 3} | more
    kind = {"type": "segmentation"}
    return {"driver": "neuroglancer_precomputed", "multiscale_metadata": kind, "scale_metadata": scale}


def zarr3(chunk: int, codecs: list[object]) -> dict[str, Any]:
    grid = {"name": "regular", "configuration": {"chunk_shape": [chunk] * 3}}
    return {"driver": "zarr3", "metadata": {"chunk_grid": grid, "codecs": codecs}}


FORMS = {
    "precomputed": precomputed(),
    "precomputed shards": precomputed(sharding={"@type": "neuroglancer_uint64_sharded_v1"} | SHARDING),
    "zarr": {"driver": "zarr", "metadata": {"chunks": [CHUNK] * 3, "dtype": "<u4", "fill_value": 0}},
    "zarr shards": zarr3(2 * CHUNK, [{"name": "sharding_indexed", "configuration": {"chunk_shape": [CHUNK] * 3}}]),
    "n5": {"driver": "n5", "metadata": {"blockSize": [CHUNK] * 3, "compression": {"type": "raw"}}},
}


@pytest.fixture(scope="module")
def cortex() -> np.ndarray:
    return np.asarray(CloudVolume((DATA / "pinky40").as_uri(), mip=2, progress=False)[:])[..., 0]


def write(folder: Path, form: str, labels: np.ndarray) -> None:
    """TensorStore leaves out each chunk that is all background, as if it had been lost."""
    shutil.rmtree(folder, ignore_errors=True)
    labels = labels[..., None] if "precomputed" in form else labels
    spec = FORMS[form] | {"kvstore": f"{folder.as_uri()}/"}
    tensorstore.open(spec, create=True, dtype=tensorstore.uint32, shape=labels.shape).result()[...] = labels


def is_refused(volume: Path, *flags: object) -> bool:
    """Whether a job stops for absent chunks and publishes nothing. It may fail in no other way."""
    out = volume.with_suffix(".out")
    shutil.rmtree(out, ignore_errors=True)
    # With all dust, nothing is traced, and only the chunks are judged.
    command = [SKELFLEET, "run", volume, "-o", out, "--resolution", "32,32,40", "--dust-threshold", 10**9, *flags]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert done.returncode == 0 or done.returncode == 1 and "--fill-missing" in done.stderr, done.stderr
    assert (out / "info").exists() == (done.returncode == 0)
    return done.returncode == 1


def random_box(random: np.random.Generator, first: int, end: int) -> Box:
    """Whole chunks, from these along each axis."""
    ends = [sorted(random.choice(np.arange(first, end + 1), 2, replace=False)) for _ in range(3)]
    return tuple(slice(CHUNK * low, CHUNK * high) for low, high in ends)


def without(labels: np.ndarray, box: Box) -> np.ndarray:
    labels = labels.copy()
    labels[box] = 0
    return labels


@pytest.mark.parametrize("form", FORMS)
def test_no_loss_from_dense_tissue_is_published(form: str, cortex: np.ndarray, tmp_path: Path) -> None:
    volume, random = tmp_path / "volume", np.random.default_rng(list(FORMS).index(form))
    for _ in range(4):
        tissue = cortex[tuple(slice(at, at + SIDE) for at in random.integers(np.subtract(cortex.shape, SIDE)))]
        tasks = ("--shape", ",".join(map(str, random.choice([40, 64, 100, 512], 3))))
        lost = without(tissue, box := random_box(random, 0, CHUNKS))
        if lost.any():
            write(volume, form, lost)
            assert is_refused(volume, *tasks), (box, tasks)

        # A mask takes one corner, and the hole lies within what is left.
        masked = without(tissue, np.s_[:CHUNK, : CHUNK * random.integers(1, CHUNKS), :CHUNK])
        write(volume, form, masked)
        assert is_refused(volume, *tasks) and not is_refused(volume, *tasks, "--masked-edges"), tasks
        write(volume, form, without(masked, box := random_box(random, 1, CHUNKS - 1)))
        assert is_refused(volume, *tasks, "--masked-edges"), (box, tasks)
        assert not is_refused(volume, *tasks, "--fill-missing")

        write(volume, form, tissue)
        assert not is_refused(volume, *tasks)
        files = [file for file in sorted(volume.rglob("*")) if file.is_file() and file.name[0].isdigit()]
        (file := files[random.integers(len(files))]).unlink()
        assert is_refused(volume, *tasks), (file, tasks)


@pytest.mark.parametrize("chunk", [(64, 64, 16), (128, 128, 64)])
def test_a_lone_real_label_is_seldom_taken_for_a_cut(
    chunk: tuple[int, ...], cortex: np.ndarray, tmp_path: Path
) -> None:
    ids, numbers = np.unique(cortex, return_inverse=True)
    numbers = numbers.reshape(cortex.shape) + int(ids[0] != 0)
    scale = {"key": "s", "encoding": "raw", "chunk_sizes": [chunk], "resolution": [32, 32, 40], "size": cortex.shape}
    info = {"type": "segmentation", "data_type": "uint8", "num_channels": 1, "scales": [scale]}

    def is_refused_alone(number: int, box: Box) -> bool:
        voxels = np.argwhere(numbers[box] == number) + [side.start for side in box]
        chunks = {tuple(it) for it in np.unique(voxels // chunk, axis=0)}
        beside = np.concatenate([voxels + step for step in (*np.eye(3, dtype=int), *-np.eye(3, dtype=int))])
        beside = beside[((beside >= 0) & (beside < cortex.shape)).all(axis=1)]
        # A label that touches no absent chunk gives nothing to judge.
        if chunks.issuperset(map(tuple, np.unique(beside // chunk, axis=0))):
            return False
        volume = tmp_path / str(number)
        (volume / "s").mkdir(parents=True)
        (volume / "info").write_text(json.dumps(info))
        for place in chunks:
            sides = tuple(slice(at * n, at * n + n) for at, n in zip(place, chunk, strict=True))
            name = "_".join(f"{side.start}-{side.stop}" for side in sides)
            (volume / f"s/{name}.gz").write_bytes(gzip.compress((numbers[sides] == number).tobytes("F"), 1))
        return is_refused(volume, "--threads", 1)

    # Every fifth label, which keeps this to a minute.
    boxes = ndimage.find_objects(numbers)[::5]
    with ThreadPoolExecutor(2) as pool:
        refused = sum(pool.map(is_refused_alone, itertools.count(1, 5), boxes))
    print(f"{refused} of {len(boxes)} lone labels refused in chunks of {chunk}")
    assert len(boxes) > 500 and refused < 0.005 * len(boxes)


@pytest.fixture(scope="module")
def s3() -> Iterator[Endpoint]:
    with moto() as endpoint:
        yield endpoint


def bucket_with_info(s3: Endpoint, **settings: str) -> tuple[str, Callable[[], Any]]:
    """A volume whose `info` has these settings, and a way to get that object."""
    volume, client = s3.upload(DATA / "fib25"), s3.client("s3")
    place = {"Bucket": volume.split("/")[2], "Key": "volume/info"}
    client.put_object(**place, Body=(DATA / "fib25/info").read_bytes(), **settings)
    return volume, lambda: client.get_object(**place) | {"Grants": client.get_object_acl(**place)["Grants"]}


def test_linking_keeps_the_headers(s3: Endpoint) -> None:
    volume, get = bucket_with_info(s3, CacheControl="no-cache", ContentType="application/json")
    assert "points at these skeletons" in skelfleet("run", volume, env=s3.env)
    info = get()
    assert info["CacheControl"] == "no-cache" and json.load(info["Body"])["skeletons"] == "skeletons_mip_0"


def test_a_public_info_is_left_as_it_is(s3: Endpoint) -> None:
    volume, get = bucket_with_info(s3, ACL="public-read")
    before = get()
    assert "has an ACL of its own" in skelfleet("run", volume, env=s3.env)
    assert [get()[key] for key in ("ETag", "Grants")] == [before[key] for key in ("ETag", "Grants")]


def test_linking_loses_no_change_by_another_program(s3: Endpoint) -> None:
    (volume, get), changes = bucket_with_info(s3), [{"mesh": "theirs"}]

    def interfere(what: str, body: bytes, forward: Forward) -> Reply:
        if what.startswith("PUT") and what.endswith("/volume/info") and changes:
            theirs = json.dumps(json.load(get()["Body"]) | changes.pop())
            s3.client("s3").put_object(Bucket=volume.split("/")[2], Key="volume/info", Body=theirs)
        return forward(body)

    with proxy(s3, interfere) as contested:
        skelfleet("run", volume, env=contested.env)
    assert json.load(get()["Body"]).items() >= {"mesh": "theirs", "skeletons": "skeletons_mip_0"}.items()


def test_a_rewritten_chunk_in_a_bucket_is_noticed(s3: Endpoint) -> None:
    (volume, _), client = bucket_with_info(s3), s3.client("s3")
    skelfleet("run", volume, env=s3.env)
    assert "already done" in skelfleet("run", volume, env=s3.env)
    bucket = volume.split("/")[2]
    client.put_object(Bucket=bucket, Key=client.list_objects_v2(Bucket=bucket)["Contents"][0]["Key"], Body=b"new")
    done = subprocess.run([SKELFLEET, "run", volume], env=s3.env, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "the volume has changed" in done.stderr


def test_a_path_on_this_machine_is_refused_for_workers_elsewhere(s3: Endpoint, tmp_path: Path) -> None:
    job = (s3.upload(DATA / "fib25"), "--queue", s3.new_queue(), "-o", str(tmp_path / "out"))
    for command in ("enqueue", "doctor"):
        done = subprocess.run([SKELFLEET, command, *job], env=s3.env, capture_output=True, text=True, check=False)
        assert done.returncode == 1 and "--shared-disk" in done.stdout + done.stderr
    assert not (tmp_path / "out").exists()
    skelfleet("enqueue", *job, "--shared-disk", env=s3.env)
