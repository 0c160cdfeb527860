"""Finished results: their skeletons, their table of cells, and what is written from them."""

from __future__ import annotations

import json
import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from . import _native
from ._jobs import Path, _keywords
from .errors import InputError, ParameterError

if TYPE_CHECKING:
    from osteoid import Skeleton

    from ._arrays import Triple

_RADIUS, _AREA = ({"id": it, "data_type": "float32", "num_components": 1} for it in ("radius", "cross_sectional_area"))


class Skeletons(Mapping[int, "Skeleton"]):
    """The skeletons of a result by label, in nm. Each is read when it is asked for."""

    def __init__(self, out: Path) -> None:
        self._folder = _native.Folder(os.fspath(out))

    @cached_property
    def _labels(self) -> list[int]:
        return sorted(self._folder.labels())

    def __iter__(self) -> Iterator[int]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, label: int) -> Skeleton:
        return self.read([label])[operator.index(label)]

    def read(self, labels: Iterable[int] | None = None) -> dict[int, Skeleton]:
        """Many at once, or all, which is far quicker than one by one. A label with no skeleton is left out."""
        # Imported here so that the command does not wait for them.
        import numpy as np
        from osteoid import Skeleton

        wanted = (
            self._labels if labels is None else [label for label in map(operator.index, labels) if 0 < label < 2**64]
        )
        found = {}
        for label, (vertices, edges, radii, areas) in self._folder.read(wanted):
            skeleton = found[label] = Skeleton(
                np.ndarray((len(vertices) // 12, 3), np.float32, vertices),
                np.ndarray((len(edges) // 8, 2), np.uint32, edges),
                np.frombuffer(radii, np.float32),
                segid=label,
                space="physical",
                extra_attributes=[_RADIUS, _AREA] if areas else [_RADIUS],
            )
            if areas:
                skeleton.cross_sectional_area = np.frombuffer(areas, np.float32)
        return {label: found[label] for label in wanted if label in found}

    def labels_in(self, low: Triple, high: Triple) -> list[int]:
        """The labels that have a vertex or an edge in the box between two corners, in nm."""
        corners = [[float(at) for at in corner] for corner in (low, high)]
        if [len(corner) for corner in corners] != [3, 3] or not all(map(operator.le, *corners)):
            raise ParameterError(f"a box needs its low corner and then its high one, not {low} and {high}")
        return self._folder.labels_in(*corners)

    def in_box(self, low: Triple, high: Triple) -> dict[int, Skeleton]:
        """The whole skeletons of those labels."""
        return self.read(self.labels_in(low, high))

    def table(self) -> Any:
        """A pandas DataFrame with one row a cell, as `export(table=...)` writes it, indexed by label."""
        import numpy as np
        import pandas as pd

        labels, columns = self._folder.table()
        values = {name: np.frombuffer(it).astype(np.int64 if counts else np.float64) for name, counts, it in columns}
        return pd.DataFrame(values, index=pd.Index(np.frombuffer(labels, np.uint64), name="label"))


def open(out: Path) -> Skeletons:
    """Opens a skeleton folder on disk or in a bucket, or the one that a volume points at."""
    return Skeletons(out)


def export(out: Path, **flags: Any) -> int:
    """Writes `swc`, `parquet`, `table` or `index`, and returns how many cells each has."""
    return _native.Folder(os.fspath(out)).export(_keywords(**flags))


def attach(out: Path, points: Any, table: Path | None = None, **flags: Any) -> Any:
    """Places each point on its own neuron.

    With `table` it writes that file, and returns the counts. Otherwise `points` must be a DataFrame, and it returns a
    copy with the columns `label`, `vertex`, `distance_nm` and `path_nm`.
    """
    folder = _native.Folder(os.fspath(out))
    if table is not None:
        return json.loads(folder.attach(_keywords(points=points, **flags), os.fspath(table)))
    if not hasattr(points, "assign"):
        raise ParameterError("attach needs a table to write, unless the points are a DataFrame")
    import numpy as np

    # With its row numbers, no row is taken for an empty one or a comment.
    labels, numbers = folder.places(_keywords(points=points.reset_index(drop=True).reset_index(names="_"), **flags))
    vertex, distance, path = np.frombuffer(numbers).reshape(-1, 3).T
    if len(path) != len(points):
        raise InputError("the points' rows cannot be told apart from their header")
    added = points.assign(label=np.frombuffer(labels, np.uint64), vertex=vertex, distance_nm=distance, path_nm=path)
    return added.astype({"vertex": "Int64"})
