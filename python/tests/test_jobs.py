import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
import pytest
import skelfleet

COMMAND = Path(sys.executable).with_name("skelfleet")
FLAGS: dict[str, Any] = {"resolution": (16, 16, 40), "shape": (64, 64, 64), "min_cable_length": 100}
PROOFREADING: dict[str, Any] = {
    "agglomeration": {1: 7, 2: 8}, "agglomeration_columns": ("1", "2"), "unmapped": "drop", "graph_rate": 5,
    "delete_fragments": True, "timestamp": datetime(2026, 1, 1, tzinfo=UTC), "fix_autapses": True,
}  # fmt: skip


@pytest.fixture
def volume(labels: npt.NDArray[Any], tmp_path: Path) -> Path:
    path = tmp_path / "cells, 1.npy"
    np.save(path, labels)
    return path


def test_the_command_is_installed_and_runs_the_demo(tmp_path: Path) -> None:
    subprocess.run([COMMAND, "demo"], cwd=tmp_path, check=True)
    assert list(tmp_path.rglob("*.shard"))
    assert subprocess.run([COMMAND, "status", tmp_path], check=False).returncode == 1


def test_axes_and_downsample_are_keywords(volume: Path, labels: npt.NDArray[Any], tmp_path: Path) -> None:
    np.save(tmp_path / "finer.npy", labels.repeat(2, 0).T)
    skelfleet.run(volume, tmp_path / "plain", **FLAGS)
    finer = FLAGS | {"resolution": (8, 16, 40), "axes": "zyx", "downsample": (2, 1, 1), "allow_image": True}
    skelfleet.run(tmp_path / "finer.npy", tmp_path / "coarse", **finer)
    plain, coarse = ([file.read_bytes() for file in (tmp_path / out).glob("*.shard")] for out in ("plain", "coarse"))
    assert plain and plain == coarse
    with pytest.raises(skelfleet.ParameterError, match="axes"):
        skelfleet.run(volume, axes="xxz", **FLAGS)


def test_a_job_is_estimated_run_and_enqueued(volume: Path, tmp_path: Path) -> None:
    assert skelfleet.estimate(volume, **FLAGS)["tasks"] == 2
    assert skelfleet.estimate(size=(1024, 1024, 512), task_seconds=3)["tasks"] == 4
    for _ in range(2):
        assert skelfleet.run(volume, tmp_path / "here", labels=[7, 9], **FLAGS)["outcome"] == "done"
    assert skelfleet.enqueue(volume, tmp_path / "queue", tmp_path / "there", **FLAGS)["outcome"] is None
    subprocess.run([COMMAND, "work", "--queue", tmp_path / "queue", "--exit-when-done"], check=True)
    assert skelfleet.status(tmp_path / "there")["outcome"] == "done"
    assert (tmp_path / "here/0.shard").read_bytes() == (tmp_path / "there/0.shard").read_bytes()


def test_labels_and_targets_may_be_arrays_tables_or_files(volume: Path, tmp_path: Path) -> None:
    table = pd.DataFrame({"pt_root_id": [9], "z": [6], "y": [31], "x": [73]})
    table.to_csv(tmp_path / "table.csv")
    forms = [
        (np.array([9], np.uint64), np.array([[73, 31, 6]])),
        (table["pt_root_id"], [(73.5, 31, 6)]),
        (table, table),
        (tmp_path / "table.csv", tmp_path / "table.csv"),
        (9, table),
        (["9"], table),
    ]
    for number, (labels, targets) in enumerate(forms):
        out = tmp_path / str(number)
        report = skelfleet.run(volume, out, labels=labels, targets=targets, targets_unit="voxels", **FLAGS)["report"]
        assert (report["result"]["skeletons"], report["targets"]["reached"]) == (1, 1)
        assert (out / "0.shard").read_bytes() == (tmp_path / "0/0.shard").read_bytes()


def test_every_flag_is_a_keyword_with_the_same_effect(volume: Path, tmp_path: Path) -> None:
    (tmp_path / "table.csv").write_text("a,b,p\n1,9,[292 124 6]")
    (tmp_path / "prices.toml").write_text("")
    flags: dict[str, Any] = FLAGS | {
        "mip": 0, "xrange": (1, 79), "yrange": (1, 60), "zrange": (1, 11), "labels": tmp_path / "table.csv",
        "labels_column": 2, "fill_missing": True, "keep_fragments": True, "scale": 2, "const": 30, "soma_detect": 900,
        "soma_accept": 3000, "soma_scale": 2, "soma_const": 200, "dust_threshold": 9, "max_paths": 8, "fill_holes": 2,
        "fix_avocados": True, "dust_global": True, "cross_section": 3, "targets": tmp_path / "table.csv",
        "targets_unit": (4, 4, 40), "targets_column": ["p"], "max_cable_length": 1e9, "tick_threshold": 5,
        "simplify": 2, "max_labels_per_shard": 5, "min_shards": 2, "unsharded": True, "budget": 7, "target": "lambda",
        "vcpus": 3, "speed_factor": 2, "prices": tmp_path / "prices.toml", "sample_sec": 1, "sample_tasks": 1,
        "seed": 3, "threads": 1, "memory_mib": 900, "log_level": "warn", "log_format": "text",
        "masked_edges": True, "allow_noise": True, "exclude_labels": 4, "targets_label": "b",
        "axes": "xyz", "downsample": (1, 1, 2), "allow_image": True, "heal": 500, "somas": tmp_path / "table.csv",
        "somas_unit": (4, 4, 40), "somas_column": "p", "somas_label": "b", "block": (2, 1, 1),
    }  # fmt: skip
    manual = subprocess.check_output([COMMAND, "run", "--help"], text=True)
    names = {name.replace("-", "_") for name in re.findall(r"^ +--([a-z-]+)", manual, re.MULTILINE)}
    # An array cannot be linked, and those for proofread volumes have a test of their own.
    assert names - {"link"} - PROOFREADING.keys() == flags.keys()

    texts = {name: ",".join(map(str, it)) if isinstance(it, tuple | list) else it for name, it in flags.items()}
    line = [f"--{name.replace('_', '-')}" + ("" if it is True else f"={it}") for name, it in texts.items()]
    subprocess.run([COMMAND, "run", volume, "-o", tmp_path / "command", *line], check=True)
    expected = skelfleet.status(tmp_path / "command")
    for name, given in [("values", flags), ("texts", texts)]:
        status = skelfleet.run(volume, tmp_path / name, **given)
        assert status["report"]["spec"] == expected["report"]["spec"] and status["report"]["fill_missing"]
        assert (status["cost"]["budget_usd"], status["cost"]["estimate"]["vcpus"]) == (7, 3)


def test_failures_are_typed(volume: Path, tmp_path: Path) -> None:
    with pytest.raises(skelfleet.ParameterError, match="--sclae"):
        skelfleet.run(volume, sclae=2)
    with pytest.raises(skelfleet.ParameterError, match="scale"):
        skelfleet.run(volume, scale=0, **FLAGS)
    wrong: dict[str, Any] = {"labels": [7.5], "targets": [1, 2, 3], "shape": (1, 2), "budget": -1, "fill_holes": 4}
    for name, value in wrong.items():
        with pytest.raises(skelfleet.ParameterError, match=name):
            skelfleet.run(volume, **FLAGS | {name: value})
    with pytest.raises(skelfleet.InputError, match="nowhere"):
        skelfleet.run(tmp_path / "nowhere")
    with pytest.raises(skelfleet.JobError, match="no job"):
        skelfleet.status(tmp_path)


def test_a_table_in_memory_is_mapped_and_updated(tmp_path: Path) -> None:
    ids = np.zeros((96, 16, 16), "u1")
    ids[:48, 4:12, 4:12], ids[48:, 4:12, 4:12] = 1, 2
    np.save(volume := tmp_path / "ids.npy", ids)
    out = tmp_path / "out"
    status = skelfleet.run(volume, out, resolution=(32, 32, 40), agglomeration={1: 7, 2: 8})
    assert status["report"]["result"]["skeletons"] == 2
    joined = np.array([[1, 9], [2, 9]])
    assert skelfleet.update(out, agglomeration=joined, estimate=True)["total_usd"] > 0
    report = skelfleet.update(out, agglomeration=joined)["report"]
    assert (report["result"]["skeletons"], report["update"]["changed_labels"]) == (1, 3)

    flags = {"resolution": (32, 32, 40)} | PROOFREADING
    for name in ("timestamp", "fix_autapses"):
        with pytest.raises(skelfleet.ParameterError, match=f"{name.replace('_', '-')} needs a graphene"):
            skelfleet.run(volume, tmp_path / "other", **flags)
        del flags[name]
    spec = skelfleet.run(volume, tmp_path / "other", **flags)["report"]["spec"]
    assert (spec["keep_fragments"], spec["mapping"]["unmapped"]) == (False, "drop")
