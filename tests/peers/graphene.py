"""A Graphene server on loopback, for a graph that is made from a flat segmentation and can be edited."""

import contextlib
import gzip
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import numpy as np
from cloudvolume import CloudVolume
from standins import Endpoint, Forward, Reply, proxy

TOKEN = "d0" * 16
ROOT_LAYER, AXIS_BITS = 5, 10
COUNTER_BITS = 56 - 3 * AXIS_BITS
Triple = tuple[int, int, int]


def write_volume(folder: Path, labels: np.ndarray, chunk: Triple = (64, 64, 32), offset: Triple = (0, 0, 0)) -> Path:
    kind = {"layer_type": "segmentation", "encoding": "compressed_segmentation", "progress": False}
    place = {"resolution": (32, 32, 40), "chunk_size": chunk, "voxel_offset": offset}
    CloudVolume.from_numpy(np.asfortranarray(labels), folder.as_uri(), **kind, **place)
    return folder


def oversegment(labels: np.ndarray, chunk: Triple, cell: int = 32) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cuts labels along a grid. Returns each voxel's supervoxel, the sorted supervoxels, and the label of each."""
    voxels, ids, objects, counts = np.zeros(labels.shape, "u8", order="F"), [], [], dict[int, int]()
    for place in np.ndindex(*(-(-side // cell) for side in labels.shape)):
        box = tuple(slice(at * cell, at * cell + cell) for at in place)
        x, y, z = (at * cell // side for at, side in zip(place, chunk, strict=True))
        start = 1 << 56 | ((x << AXIS_BITS | y) << AXIS_BITS | z) << COUNTER_BITS
        found = np.unique(labels[box])
        new = np.arange(len(found), dtype="u8") + np.uint64(start + counts.get(start, 1))
        counts[start] = counts.get(start, 1) + len(found)
        voxels[box] = np.where(found == 0, 0, new)[np.searchsorted(found, labels[box])]
        ids.append(new[found != 0])
        objects.append(found[found != 0])
    order = np.argsort(np.concatenate(ids))
    return voxels, np.concatenate(ids)[order], np.concatenate(objects)[order].astype("u8")


def look_up(keys: np.ndarray, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The value of each wanted key, or 0. The keys are sorted."""
    places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[places] == wanted, values[places], 0).astype("u8")


@dataclass
class Moment:
    """Each supervoxel's id of layer 2 and its root, from a time on."""

    time: float
    parts: np.ndarray
    roots: np.ndarray


@dataclass
class Graph:
    volume: Path
    chunk: Triple
    supervoxels: np.ndarray
    history: list[Moment] = field(default_factory=list)
    requests: list[tuple[float, str, str | None]] = field(default_factory=list)
    # What a test may set: replies that come first, more keys of the info, and a date at which the table is frozen.
    faults: list[Reply] = field(default_factory=list)
    more_info: dict[str, Any] = field(default_factory=dict)
    frozen_at: float = float("inf")
    ids: dict[bytes, int] = field(default_factory=dict)

    def edit(self, objects: np.ndarray, at: float | None = None, sides: np.ndarray | None = None) -> None:
        """Regroups the supervoxels. Within a chunk, those of one object on different `sides` are not joined."""
        chunks = self.supervoxels >> np.uint64(COUNTER_BITS) << np.uint64(COUNTER_BITS)
        keys = np.stack([chunks, objects, np.zeros_like(chunks) if sides is None else sides.astype("u8")], axis=1)
        parts = self.name(np.unique(keys, axis=0, return_inverse=True)[1].ravel(), chunks + np.uint64(1 << 56), "parts")
        roots = self.name(objects, np.full_like(chunks, ROOT_LAYER << 56), "roots")
        self.history.append(Moment(time.time() if at is None else at, parts, roots))

    def name(self, groups: np.ndarray, starts: np.ndarray, layer: str) -> np.ndarray:
        """A group keeps its id if it is just as it was, and otherwise gets a new one."""
        names, order = np.empty_like(starts), np.argsort(groups, kind="stable")
        current = set(getattr(self.history[-1], layer).tolist()) if self.history else set()
        for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            key = layer.encode() + members.tobytes()
            if self.ids.get(key) not in current:
                self.ids[key] = self.ids[b"%d" % len(self.ids)] = int(starts[members[0]]) + len(self.ids) + 1
            names[members] = self.ids[key]
        return names

    def until(self, moment: float) -> list[Moment]:
        return [it for it in self.history if it.time <= min(moment, self.frozen_at)]

    def roots(self, ids: np.ndarray, moment: float = float("inf"), layer: str = "roots") -> np.ndarray:
        if not (past := self.until(moment)):
            return ids
        found = look_up(self.supervoxels, getattr(past[-1], layer), ids)
        # An id of layer 2 leads to the last root that it had.
        for it in reversed(past if (ids >> np.uint64(56) == 2).any() else []):
            order = np.argsort(it.parts)
            found = np.where(found == 0, look_up(it.parts[order], it.roots[order], ids), found)
        return found

    def leaves(self, root: int, layer: str) -> list[int]:
        it = next(it for it in self.history if root in it.roots)
        return [int(id) for id in np.unique((it.parts if layer == "2" else self.supervoxels)[it.roots == root])]

    def answer(self, path: str, query: dict[str, str], body: bytes) -> Any:
        moment = float(query.get("timestamp", time.time()))
        match path.split("/")[2:]:
            case ["table", "brain", "info"]:
                masks = {str(layer): AXIS_BITS for layer in range(1, ROOT_LAYER + 1)}
                graph = {"n_layers": ROOT_LAYER, "spatial_bit_masks": masks, "chunk_size": self.chunk, "cv_mip": 0}
                more = {"data_dir": self.volume.as_uri(), "chunks_start_at_voxel_offset": True, "graph": graph}
                versions = {"app": {"supported_api_versions": [0, 1]}}
                return json.loads((self.volume / "info").read_text()) | more | versions | self.more_info
            case ["api", "v1", "table", "brain", "roots_binary"]:
                ids = np.frombuffer(gzip.decompress(body) if body.startswith(b"\x1f\x8b\x08") else body, "<u8")
                return self.roots(ids, moment, "parts" if query.get("stop_layer") == "2" else "roots").tobytes()
            case ["api", "v1", "table", "brain", "node", "leaves_many"]:
                return {root: self.leaves(root, query.get("stop_layer", "1")) for root in json.loads(body)["node_ids"]}
            case ["api", "v1", "table", "brain", "node", root, "leaves"]:
                return {"leaf_ids": self.leaves(int(root), query.get("stop_layer", "1"))}
            case ["api", "v1", "table", "brain", "delta_roots"]:
                first = len(self.until(float(query["timestamp_past"]))) - 1
                roots = [set(it.roots.tolist()) for it in self.until(float(query["timestamp_future"]))[first:]]
                every = set().union(*roots)
                return {"old_roots": list(every - roots[-1]), "new_roots": list(every - roots[0])}
            case ["api", "v1", "table", "brain", "is_latest_roots"]:
                return {"is_latest": [root in self.until(moment)[-1].roots for root in json.loads(body)["node_ids"]]}
            case ["api", "v1", "table", "brain", "root_timestamps"]:
                made = (next(it for it in self.history if root in it.roots) for root in json.loads(body)["node_ids"])
                return {"timestamp": [it.time for it in made]}
            case ["api", "v1", "table", "brain", "oldest_timestamp"]:
                return {"iso": str(datetime.fromtimestamp(self.history[0].time, UTC))}
        return None

    def __call__(self, what: str, body: bytes, forward: Forward) -> Reply:
        url, headers = urlsplit(what.split()[1]), forward.__self__.headers  # type: ignore[attr-defined]
        self.requests.append((time.time(), url.path.rpartition("/")[2], headers["Authorization"]))
        if headers["Authorization"] is None:
            return 302, {"location": "/login"}, b""
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {}, b""
        if self.faults and url.path.endswith("roots_binary"):
            return self.faults.pop()
        if (answer := self.answer(url.path, dict(parse_qsl(url.query)), body)) is None:
            return 404, {}, b""
        content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        if len(self.requests) % 2 and "gzip" in headers.get("Accept-Encoding", ""):
            return 200, {"content-encoding": "gzip"}, gzip.compress(content, 1)
        return 200, {}, content


@contextlib.contextmanager
def serving(graph: Graph) -> Iterator[str]:
    """Gives the URL that a user would paste."""
    with proxy(Endpoint(0, 0), graph) as server:
        yield f"graphene://{server.url}/segmentation/table/brain"


def save_token(folder: Path, name: str = "cave-secret.json", token: str = TOKEN) -> dict[str, str]:
    """Returns the variables by which CloudVolume and skelfleet find it."""
    (folder / "secrets").mkdir(parents=True, exist_ok=True)
    (folder / "secrets" / name).write_text(json.dumps({"token": token}))
    return {"CLOUD_VOLUME_DIR": str(folder)}
