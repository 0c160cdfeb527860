import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pytest
import skelfleet

COMMAND = Path(sys.executable).with_name("skelfleet")
FLAGS: dict[str, Any] = {"resolution": (16, 16, 40), "shape": (64, 64, 64), "min_cable_length": 100}


@pytest.fixture
def volume(labels: npt.NDArray[Any], tmp_path: Path) -> Path:
    path = tmp_path / "cells, 1.npy"
    np.save(path, labels)
    return path


def test_the_command_is_installed_and_runs_the_demo(tmp_path: Path) -> None:
    subprocess.run([COMMAND, "demo"], cwd=tmp_path, check=True)
    assert list(tmp_path.rglob("*.shard"))
    assert subprocess.run([COMMAND, "status", tmp_path], check=False).returncode == 1


def test_a_job_is_estimated_run_and_enqueued(volume: Path, tmp_path: Path) -> None:
    assert skelfleet.estimate(volume, **FLAGS)["tasks"] == 2
    assert skelfleet.estimate(size=(1024, 1024, 512), task_seconds=3)["tasks"] == 4
    for _ in range(2):
        assert skelfleet.run(volume, tmp_path / "here", labels=[7, 9], **FLAGS)["outcome"] == "done"
    assert skelfleet.enqueue(volume, tmp_path / "queue", tmp_path / "there", **FLAGS)["outcome"] is None
    subprocess.run([COMMAND, "work", "--queue", tmp_path / "queue", "--exit-when-done"], check=True)
    assert skelfleet.status(tmp_path / "there")["outcome"] == "done"
    assert (tmp_path / "here/0.shard").read_bytes() == (tmp_path / "there/0.shard").read_bytes()


def test_failures_are_typed(volume: Path, tmp_path: Path) -> None:
    with pytest.raises(skelfleet.ParameterError, match="--sclae"):
        skelfleet.run(volume, sclae=2)
    with pytest.raises(skelfleet.ParameterError, match="scale"):
        skelfleet.run(volume, scale=0, **FLAGS)
    with pytest.raises(skelfleet.InputError, match="nowhere"):
        skelfleet.run(tmp_path / "nowhere")
    with pytest.raises(skelfleet.JobError, match="no job"):
        skelfleet.status(tmp_path)
