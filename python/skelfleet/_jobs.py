"""Whole jobs. Keyword arguments are the command's flags, with underscores for dashes."""

import json
import os
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, TypeAlias

from . import _native
from .errors import ParameterError

Path: TypeAlias = str | os.PathLike[str]


def run(volume: Path, out: Path | None = None, **flags: Any) -> dict[str, Any]:
    """Skeletonizes a volume on this machine, and returns the job's status. The same call resumes it."""
    return _parsed(_native.run(os.fspath(volume), _keywords(out=out, **flags)))


def estimate(volume: Path | None = None, out: Path | None = None, **flags: Any) -> dict[str, Any]:
    """Prices a job from a sample of its cutouts or, with no volume, from `size` and `task_seconds`."""
    return _parsed(_native.estimate(None if volume is None else os.fspath(volume), _keywords(out=out, **flags)))


def enqueue(volume: Path, queue: Path, out: Path | None = None, **flags: Any) -> dict[str, Any]:
    """Submits a job to a queue, and returns its status."""
    return _parsed(_native.enqueue(os.fspath(volume), os.fspath(queue), _keywords(out=out, **flags)))


def update(out: Path, queue: Path | None = None, **flags: Any) -> dict[str, Any]:
    """Brings a result up to date, here or on a queue, and returns its status. With `estimate=True` it returns the price."""
    return _parsed(_native.update(os.fspath(out), None if queue is None else os.fspath(queue), _keywords(**flags)))


def status(out: Path) -> dict[str, Any]:
    """Where the job in a skeleton folder stands, as `skelfleet status --json` prints it."""
    return _parsed(_native.status(os.fspath(out)))


def _parsed(text: str) -> dict[str, Any]:
    return dict(json.loads(text))


def _keywords(**flags: Any) -> dict[str, Any]:
    usual = {name: os.environ.get(f"SKELFLEET_{name.upper()}") for name in ("threads", "memory_mib", "prices")}
    given = {
        name: value
        for name, value in flags.items()
        if value is not None and (value is not False or name == "keep_fragments")
    }
    return {name: _plain(name, value) for name, value in (usual | given).items() if value is not None}


def _plain(name: str, value: Any) -> Any:
    """A value in one of the few forms that the native half takes."""
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if hasattr(value, "columns"):
        # A long array in a cell would be printed with dots, and one of floats with too few digits.
        arrays = [
            it for it in value.columns if len(value) and hasattr(value[it].iloc[0], "shape") and value[it].iloc[0].shape
        ]
        value = value.assign(**{str(it): [cell.tolist() for cell in value[it]] for it in arrays})
        return SimpleNamespace(csv=value.to_csv(index=name == "agglomeration" and len(value.columns) == 1))
    if name == "agglomeration":
        rows = value.items() if hasattr(value, "items") else value
        return SimpleNamespace(csv="".join(",".join(map(str, row)) + "\n" for row in rows))
    if name == "timestamp":
        return str(value)
    if name in ("targets", "somas"):
        # Imported here so that the command does not wait for it.
        import numpy as np

        points = np.asarray(value)
        if points.shape[1:] != (3,) or points.dtype.kind not in "iuf" or not np.isfinite(points).all():
            raise ParameterError(f"{name} must be a path, a table, or rows of three finite numbers")
        return points.astype(np.float64).tobytes()
    if name.endswith("labels") and isinstance(value, Iterable):
        return [int(label) if isinstance(label, str) and label.isdecimal() else label for label in value]
    return (
        list(value)
        if isinstance(value, Iterable)
        else str(value)
        if name in ("labels", "exclude_labels", "labels_column")
        else value
    )
