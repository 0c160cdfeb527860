"""Skeletonize a brain segmentation of any size. `import skelfleet as kimimaro` drops in for Kimimaro."""

from ._jobs import enqueue, estimate, run, status, update
from ._native import VERSION as __version__
from ._sections import cross_sectional_area
from ._skeletons import join_close_components, postprocess
from ._tracing import connect_points, skeletonize, synapses_to_targets
from .errors import DimensionError, InputError, JobError, ParameterError, SkelfleetError, StorageError

__all__ = [
    "DimensionError",
    "InputError",
    "JobError",
    "ParameterError",
    "SkelfleetError",
    "StorageError",
    "__version__",
    "connect_points",
    "cross_sectional_area",
    "enqueue",
    "estimate",
    "join_close_components",
    "postprocess",
    "run",
    "skeletonize",
    "status",
    "synapses_to_targets",
    "update",
]
