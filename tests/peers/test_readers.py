"""TensorStore and CloudVolume find in our shards exactly what we put there."""

import json
import shutil

import numpy as np
import pytest
import tensorstore
from cloudvolume import CloudVolume
from standins import DATA, skelfleet

SHAPE = ("--shape", "128,128,128")


@pytest.fixture(scope="module")
def unsharded(tmp_path_factory):
    out = tmp_path_factory.mktemp("unsharded")
    skelfleet("run", DATA / "fib25", *SHAPE, "--unsharded", "-o", out)
    skeletons = {int(file.name): file.read_bytes() for file in out.iterdir() if file.name.isdigit()}
    assert len(skeletons) > 50
    return skeletons


@pytest.mark.parametrize("shards", [1, 32])
def test_both_read_every_skeleton(tmp_path, unsharded, shards):
    volume = shutil.copytree(DATA / "fib25", tmp_path / "volume", copy_function=shutil.copyfile)
    volume.chmod(0o755)
    skelfleet("run", volume, *SHAPE, "--min-shards", shards)
    out = volume / "skeletons_mip_0"
    sharding = json.loads((out / "info").read_text())["sharding"]
    assert 2 ** sharding["shard_bits"] == shards

    spec = {"driver": "neuroglancer_uint64_sharded", "base": f"file://{out}/", "metadata": sharding}
    store = tensorstore.KvStore.open(spec).result()
    assert {int.from_bytes(key, "big"): store.read(key).result().value for key in store.list().result()} == unsharded

    # Through the volume, so by the `skeletons` key that the job set.
    source = CloudVolume(f"file://{volume}", progress=False).skeleton
    for label, stored in unsharded.items():
        skeleton = source.get(label)
        arrays = (skeleton.vertices, skeleton.edges, skeleton.radius)
        assert b"".join(np.ascontiguousarray(array).tobytes() for array in arrays) == stored[8:]
