"""Skeletons beside the voxels that they came from, with Kimimaro's arguments."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import numpy.typing as npt

from . import _arrays, _native
from ._arrays import Array, Triple
from ._progress import progress_line
from ._sections import Skeletons, _parts, each_of, set_attribute

if TYPE_CHECKING:
    from osteoid import Skeleton


def extract_skeleton_from_binary_image(image: npt.ArrayLike) -> Skeleton:
    """The graph of an image that is already thin: an edge between each two voxels that touch, even at a corner."""
    from osteoid import Skeleton

    pairs = _native.Labels(_arrays.volume(np.asarray(image) != 0), (1, 1, 1), 1).touching_voxels()
    vertices, ends = np.unique(np.frombuffer(pairs, np.uint32).reshape(-1, 3), axis=0, return_inverse=True)
    return Skeleton(vertices, ends.reshape(-1, 2).astype(np.uint32))


def oversegment(
    all_labels: npt.ArrayLike,
    skeletons: Skeletons,
    anisotropy: Triple = (1, 1, 1),
    progress: bool = False,
    fill_holes: bool = False,
    in_place: bool = False,
    downsample: int = 0,
) -> tuple[Array, Skeletons]:
    """Gives each voxel the number, from 1, of its skeleton's vertex that is nearest along a way through its label.

    Returns that array, and copies of the skeletons with each vertex's number as `segments`. With `downsample`, only
    about one vertex in so many gets a number of its own. The labels are never changed.
    """
    array, resolution = _arrays.volume(all_labels), _arrays.triple(anisotropy, "anisotropy", 1)
    copies = [skeleton.clone() for skeleton in each_of(skeletons)]
    seeds = [_parts(it.downsample(downsample) if downsample > 0 else it, array, resolution)[:2] for it in copies]
    labels = _native.Labels(array, resolution, 1)
    if fill_holes:
        labels.keep_only([label for label, _ in seeds])
        labels.fill_holes()
    with progress_line("Oversegmenting", progress):
        numbers = np.frombuffer(labels.nearest_seeds(seeds), np.uint32).reshape(array.shape, order="F")
    numbers = numbers.astype(np.min_scalar_type(numbers.max(initial=0)), copy=False)
    for copy in copies:
        voxels = np.frombuffer(_parts(copy, array, resolution)[1], np.int32).reshape(-1, 3)
        is_inside, segments = ((voxels >= 0) & (voxels < array.shape)).all(axis=1), np.zeros(len(voxels), np.uint64)
        segments[is_inside] = numbers[tuple(voxels[is_inside].T)]
        set_attribute(copy, "segments", segments)
    if isinstance(skeletons, Mapping):
        return numbers, dict(zip(skeletons, copies, strict=True))  # type: ignore[return-value]
    return numbers, copies if isinstance(skeletons, list | tuple) else copies[0]  # type: ignore[return-value]
