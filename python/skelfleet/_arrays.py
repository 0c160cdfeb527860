"""Arguments as the native module takes them."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from .errors import DimensionError, InputError, ParameterError

Array: TypeAlias = npt.NDArray[Any]
Triple: TypeAlias = Sequence[float] | Array


def volume(labels: npt.ArrayLike) -> Array:
    """A view of an array of labels with exactly three axes."""
    array = np.asarray(labels)
    if array.dtype.kind not in "biu":
        raise InputError(f"labels must be integers or booleans, not {array.dtype}")
    if any(side != 1 for side in array.shape[3:]):
        raise DimensionError(f"labels must have at most three axes, not the shape {array.shape}")
    index: tuple[Any, ...] = (slice(None),) * min(array.ndim, 3) + (0,) * (array.ndim - 3) + (None,) * (3 - array.ndim)
    return np.asarray(array[index])


def stored(label: int, array: Array) -> int:
    """A label as the unsigned bits that an array holds it in, or 0 if it cannot hold it."""
    limits = np.iinfo(np.uint8 if array.dtype.kind == "b" else array.dtype)
    return int(label) % (1 << limits.bits) if limits.min <= int(label) <= limits.max else 0


def label_of(bits: int, array: Array) -> int:
    """The reverse of `stored`."""
    width = 8 * array.itemsize
    return bits - (1 << width) if array.dtype.kind == "i" and bits >> (width - 1) else bits


def triple(values: Triple, name: str, third: float) -> list[float]:
    """Three finite numbers. Two will do for an image, and are followed by `third`."""
    numbers = [float(value) for value in np.ravel(values)]
    if len(numbers) not in (2, 3) or not np.isfinite(numbers).all():
        raise ParameterError(f"{name} must be two or three finite numbers, not {values}")
    return [*numbers, third][:3]


def voxel(point: Triple, name: str, array: Array) -> list[int]:
    """The index of a voxel of an array."""
    index = triple(point, name, 0)
    if not all(0 <= at < side for at, side in zip(index, array.shape, strict=True)):
        raise ParameterError(f"{name} {point} lies outside the labels, whose shape is {array.shape}")
    return [int(at) for at in index]


def at_least(least: float, value: float, name: str) -> float:
    if not value >= least:
        raise ParameterError(f"{name} is {value}, but must be {least} or more")
    return value
