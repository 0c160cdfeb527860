"""Cross sections, with Kimimaro's arguments."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import numpy.typing as npt

from . import _arrays, _native
from ._arrays import Array, Triple
from ._progress import progress_line
from .errors import InputError, ParameterError

if TYPE_CHECKING:
    from osteoid import Skeleton

Skeletons = TypeVar("Skeletons", bound="Skeleton | list[Skeleton] | dict[int, Skeleton]")

_AREA, _CONTACTS = "cross_sectional_area", "cross_sectional_area_contacts"


def cross_sectional_area(
    all_labels: npt.ArrayLike,
    skeletons: Skeletons,
    anisotropy: Triple = (1, 1, 1),
    smoothing_window: int = 1,
    progress: bool = False,
    in_place: bool = False,
    fill_holes: bool = False,
    multipass: bool = False,
    repair_contacts: bool = False,
    visualize_section_planes: bool = False,
    step: int = 1,
) -> Skeletons:
    """Gives each skeleton the attributes `cross_sectional_area` and `cross_sectional_area_contacts`, and returns them.

    `repair_contacts` changes only vertices whose section met the array's faces before; `multipass` also those that
    have no area yet. The array is never changed.
    """
    if visualize_section_planes:
        raise ParameterError("visualize_section_planes=True cannot be honoured: skelfleet has no voxel viewer")
    if step != 1:
        raise ParameterError("step cannot be honoured: skelfleet measures every vertex, so leave it at 1")
    window = int(min(_arrays.at_least(1, smoothing_window, "smoothing_window"), 2**32 - 1))
    array, resolution = _arrays.volume(all_labels), _arrays.triple(anisotropy, "anisotropy", 1)
    each = each_of(skeletons)

    labels = _native.Labels(array, resolution, 1)
    parts = [_parts(skeleton, array, resolution) for skeleton in each]
    if fill_holes:
        labels.keep_only([label for label, _, _ in parts])
        labels.fill_holes()
    with progress_line("Measuring cross sections", progress):
        sections = labels.cross_sections(parts, window)
    for skeleton, (areas, contacts) in zip(each, sections, strict=True):
        new: dict[str, Array] = {_AREA: np.frombuffer(areas, np.float32), _CONTACTS: np.frombuffer(contacts, np.uint8)}
        if (multipass or repair_contacts) and hasattr(skeleton, _AREA) and hasattr(skeleton, _CONTACTS):
            is_open = (getattr(skeleton, _CONTACTS) != 0) | (multipass & (getattr(skeleton, _AREA) == 0))
            is_changed = is_open & (new[_AREA] > 0)
            new = {name: np.where(is_changed, values, getattr(skeleton, name)) for name, values in new.items()}
        for name, values in new.items():
            set_attribute(skeleton, name, values)
    return skeletons


def cross_sectional_area_single(
    binimg: npt.ArrayLike,
    skel: Skeleton,
    roi: Any = None,
    anisotropy: Triple = (1, 1, 1),
    smoothing_window: int = 1,
    progress: bool = False,
    in_place: bool = False,
    multipass: bool = False,
    repair_contacts: bool = False,
    visualize_section_planes: bool = False,
    step: int = 1,
) -> Skeleton:
    """The same for one skeleton and its binary image, whose first voxel is `roi.minpt` if that box is given."""
    moved, corner = skel.clone(), np.zeros(3) if roi is None else np.asarray(roi.minpt, float)
    moved.vertices = skel.vertices - corner * (
        _arrays.triple(anisotropy, "anisotropy", 1) if skel.space == "physical" else 1
    )
    image, how = np.asarray(binimg) != 0, (multipass, repair_contacts, visualize_section_planes, step)
    cross_sectional_area(image, moved, anisotropy, smoothing_window, progress, in_place, False, *how)
    for name in (_AREA, _CONTACTS):
        set_attribute(skel, name, getattr(moved, name))
    return skel


def each_of(skeletons: Skeleton | list[Skeleton] | dict[int, Skeleton]) -> list[Skeleton]:
    from osteoid import Skeleton

    each = [skeletons] if isinstance(skeletons, Skeleton) else skeletons
    return list(each.values() if isinstance(each, Mapping) else each)


def set_attribute(skeleton: Skeleton, name: str, values: Array) -> None:
    setattr(skeleton, name, values)
    if all(attribute["id"] != name for attribute in skeleton.extra_attributes):
        attribute = {"id": name, "data_type": values.dtype.name, "num_components": 1}
        skeleton.extra_attributes = [*skeleton.extra_attributes, attribute]


def _parts(skeleton: Skeleton, array: Array, resolution: list[float]) -> tuple[int, bytes, bytes]:
    label = 1 if array.dtype.kind == "b" else skeleton.id
    if label is None:
        raise InputError("a skeleton needs its label as its id, unless the labels are booleans")
    voxels = np.asarray(skeleton.vertices) / (resolution if skeleton.space == "physical" else 1)
    if not (np.abs(voxels) < 2**30).all():
        raise InputError(f"skeleton {skeleton.id} has a vertex that is not a voxel's position")
    edges = np.asarray(skeleton.edges, np.uint32)
    return _arrays.stored(label, array), voxels.round().astype(np.int32).tobytes(), edges.tobytes()
