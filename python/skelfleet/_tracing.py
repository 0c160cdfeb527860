"""Labels to skeletons, with Kimimaro's arguments."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from . import _arrays, _native
from ._arrays import Array, Triple
from ._progress import progress_line
from .errors import InputError, ParameterError

if TYPE_CHECKING:
    from osteoid import Skeleton

DEFAULT_TEASAR_PARAMS: Mapping[str, float] = MappingProxyType(
    {
        "scale": 1.5,
        "const": 300,
        "pdrf_scale": 100000,
        "pdrf_exponent": 4,
        "soma_acceptance_threshold": 3500,
        "soma_detection_threshold": 750,
        "soma_invalidation_const": 300,
        "soma_invalidation_scale": 2,
    }
)
# Kimimaro fills a partial dictionary with these, not with its defaults.
_LEFT_OUT = {
    "scale": 10,
    "const": 10,
    "pdrf_scale": 5000,
    "pdrf_exponent": 16,
    "soma_acceptance_threshold": 4000,
    "soma_detection_threshold": 1100,
    "soma_invalidation_const": 0,
    "soma_invalidation_scale": 0.5,
    "max_paths": None,
}


def skeletonize(
    all_labels: npt.ArrayLike,
    teasar_params: Mapping[str, Any] = DEFAULT_TEASAR_PARAMS,
    anisotropy: Triple = (1, 1, 1),
    object_ids: Iterable[int] | None = None,
    dust_threshold: float = 1000,
    progress: bool = True,
    fix_branching: bool = True,
    in_place: bool = False,
    fix_borders: bool = True,
    parallel: int = 1,
    parallel_chunk_size: int = 100,
    extra_targets_before: Iterable[Triple] = (),
    extra_targets_after: Iterable[Triple] = (),
    fill_holes: bool = False,
    fix_avocados: bool = False,
    voxel_graph: npt.ArrayLike | None = None,
    gpu: bool = False,
) -> dict[int, Skeleton]:
    """One skeleton for each label of a 2-D or 3-D array, with vertices at index × `anisotropy`.

    `parallel` is the number of threads, or all cores if it is 0 or less. The array is never changed, which `in_place`
    allows but does not demand, and threads take one label at a time, which is within any `parallel_chunk_size`.
    """
    if gpu:
        raise ParameterError("gpu=True cannot be honoured: skelfleet runs on the CPU")
    _arrays.at_least(1, parallel_chunk_size, "parallel_chunk_size")
    if unknown := sorted(teasar_params.keys() - _LEFT_OUT.keys()):
        raise ParameterError(f"teasar_params has the unknown keys {unknown}; it may have {list(_LEFT_OUT)}")
    array, resolution = _arrays.volume(all_labels), _arrays.triple(anisotropy, "anisotropy", 1)
    tracing: dict[str, Any] = {
        **_LEFT_OUT,
        **teasar_params,
        "dust_threshold": int(min(_arrays.at_least(0, dust_threshold, "dust_threshold"), 2**63)),
        "fix_branching": bool(fix_branching),
        "fix_borders": bool(fix_borders),
        "extra_targets_before": [_arrays.voxel(point, "the extra target", array) for point in extra_targets_before],
        "extra_targets_after": [_arrays.voxel(point, "the extra target", array) for point in extra_targets_after],
    }
    if tracing["max_paths"] is not None:
        tracing["max_paths"] = int(min(_arrays.at_least(1, tracing["max_paths"], "max_paths"), 2**32 - 1))

    labels = _native.Labels(array, resolution, max(int(parallel), 0))
    if object_ids is not None:
        labels.keep_only([_arrays.stored(label, array) for label in object_ids])
    if fill_holes:
        labels.fill_holes()
    if fix_avocados:
        labels.fix_avocados(tracing["soma_detection_threshold"])
    if voxel_graph is not None:
        labels.part_contacts(_steps(np.asarray(voxel_graph)))
    with progress_line("Skeletonizing", progress) as report:
        trees, noisy = labels.skeletonize(tracing, report)
    if noisy:
        warnings.warn(f"objects that are noise, and so were traced coarsely or left out: {noisy}", stacklevel=2)

    named = ((_arrays.label_of(bits, array), tree) for bits, tree in trees)
    return {label: _skeleton(tree, label, resolution) for label, tree in named}


def connect_points(
    labels: npt.ArrayLike,
    start: Triple,
    end: Triple,
    anisotropy: Triple = (1, 1, 1),
    fill_holes: bool = False,
    in_place: bool = False,
    pdrf_scale: float = 100000,
    pdrf_exponent: float = 4,
) -> Skeleton:
    """The centre line from one voxel of a binary image to another. The image is never changed."""
    array, resolution = _arrays.volume(labels).astype(bool, copy=False), _arrays.triple(anisotropy, "anisotropy", 1)
    ends = [_arrays.voxel(start, "start", array), _arrays.voxel(end, "end", array)]
    image = _native.Labels(array, resolution, 1)
    if fill_holes:
        image.fill_holes()
    return _skeleton(image.connect(ends, pdrf_scale, pdrf_exponent), None, resolution)


def synapses_to_targets(
    labels: npt.ArrayLike, synapses: Mapping[int, Iterable[tuple[Triple, int]]], progress: bool = False
) -> dict[tuple[int, ...], int]:
    """Moves each synapse of `{label: [(centroid, swc_label), ...]}` to its label's nearest voxel.

    Returns `{voxel: swc_label}`, without the synapses of labels that the array lacks.
    """
    array = _arrays.volume(labels)
    flat = [(label, *synapse) for label, own in synapses.items() for synapse in own]
    points = [(_arrays.stored(label, array), _arrays.triple(centroid, "a centroid", 0)) for label, centroid, _ in flat]
    with progress_line("Placing synapses", progress):
        voxels = _native.Labels(array, (1, 1, 1), 1).nearest_voxels(points)
    return {tuple(voxel): swc_label for voxel, (_, _, swc_label) in zip(voxels, flat, strict=True) if voxel}


def _steps(graph: Array) -> Array:
    """A voxel connectivity graph, with its bits as for three dimensions."""
    if graph.dtype.kind not in "iu":
        raise InputError(f"voxel_graph must be of integers, not {graph.dtype}")
    steps = np.asfortranarray(_arrays.volume(graph), dtype=np.uint32)
    return steps & 0xF | (steps & 0xF0) << 2 if graph.ndim == 2 else steps


def _skeleton(tree: tuple[bytearray, ...], label: int | None, resolution: list[float]) -> Skeleton:
    # Imported here so that the command does not wait for it.
    from osteoid import Skeleton

    vertices, radii, edges = tree
    return Skeleton(
        np.frombuffer(vertices, np.float32).reshape(-1, 3),
        np.frombuffer(edges, np.uint32).reshape(-1, 2),
        np.frombuffer(radii, np.float32),
        segid=label,
        transform=np.diag([*resolution, 0])[:3].astype(np.float32),
        space="physical",
    )
