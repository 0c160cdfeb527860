"""Skeletonize a brain segmentation of any size. `import skelfleet as kimimaro` drops in for Kimimaro."""

from ._jobs import enqueue, estimate, run, status, update
from ._native import VERSION as __version__
from ._results import Skeletons, attach, export, open
from ._sections import cross_sectional_area, cross_sectional_area_single
from ._skeletons import join_close_components, postprocess
from ._tracing import connect_points, skeletonize, synapses_to_targets
from ._voxels import extract_skeleton_from_binary_image, oversegment
from .errors import DimensionError, InputError, JobError, ParameterError, SkelfleetError, StorageError

__all__ = [
    "DimensionError",
    "InputError",
    "JobError",
    "ParameterError",
    "Skeletons",
    "SkelfleetError",
    "StorageError",
    "__version__",
    "attach",
    "connect_points",
    "cross_sectional_area",
    "cross_sectional_area_single",
    "enqueue",
    "estimate",
    "export",
    "extract_skeleton_from_binary_image",
    "join_close_components",
    "open",
    "oversegment",
    "postprocess",
    "run",
    "skeletonize",
    "status",
    "synapses_to_targets",
    "update",
]
