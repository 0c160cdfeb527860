"""Clean-up of skeletons, with Kimimaro's arguments."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np

from . import _arrays, _native

if TYPE_CHECKING:
    from osteoid import Skeleton


def postprocess(skeleton: Skeleton, dust_threshold: float = 1500.0, tick_threshold: float = 3000.0) -> Skeleton:
    """A copy without short trees, cycles or short end branches, and with trees that touch joined."""
    dust = _arrays.at_least(0, dust_threshold, "dust_threshold")
    tick = _arrays.at_least(0, tick_threshold, "tick_threshold")
    return _with_edges(skeleton, lambda parts: _native.clean(parts, dust, tick))


def join_close_components(
    skeletons: Skeleton | Iterable[Skeleton], radius: float | None = math.inf, restrict_by_radius: bool = False
) -> Skeleton:
    """One skeleton, in which trees are joined at their nearest vertices if those are closer than `radius`.

    With `restrict_by_radius` the two must also be closer than the sum of their own radii.
    """
    from osteoid import Skeleton

    distance = math.inf if radius is None else _arrays.at_least(0, radius, "radius")
    merged = skeletons if isinstance(skeletons, Skeleton) else Skeleton.simple_merge(list(skeletons))
    return _with_edges(merged, lambda parts: _native.join(parts, distance, bool(restrict_by_radius)))


def _with_edges(skeleton: Skeleton, change: Callable[[tuple[bytes, bytes, bytes]], list[bytearray]]) -> Skeleton:
    """A copy with equal vertices fused, the edges changed, and vertices that are left with none dropped."""
    from osteoid import Skeleton

    radii = getattr(skeleton, "radius", np.zeros(len(skeleton.vertices)))
    vertices, radii = (np.asarray(values, np.float32).tobytes() for values in (skeleton.vertices, radii))
    parts = (vertices, radii, np.asarray(skeleton.edges, np.uint32).tobytes())
    kept, edges = (np.frombuffer(values, np.uint32) for values in change(parts))
    result = Skeleton(
        skeleton.vertices[kept],
        edges.reshape(-1, 2),
        segid=skeleton.id,
        transform=skeleton.transform.copy(),
        space=skeleton.space,
        extra_attributes=list(skeleton.extra_attributes),
    )
    for name in (attribute["id"] for attribute in skeleton.extra_attributes):
        setattr(result, name, getattr(skeleton, name)[kept])
    return result
