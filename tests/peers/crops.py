"""Crops of the real data, and skeletons of them from skelfleet and from Kimimaro."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import kimimaro
import numpy as np
from cloudvolume import CloudVolume
from osteoid import Skeleton
from scipy import ndimage
from standins import DATA, skelfleet

SOMA = 25024949
NUCLEUS = 1
TEASAR = {
    "scale": 4,
    "const": 10,
    "pdrf_scale": 100_000,
    "pdrf_exponent": 4,
    "soma_detection_threshold": 1100,
    "soma_acceptance_threshold": 3500,
    "soma_invalidation_scale": 1,
    "soma_invalidation_const": 300,
}


@dataclass(frozen=True)
class Crop:
    labels: np.ndarray
    resolution: tuple[int, ...]

    @classmethod
    def of(cls, name: str, mip: int, box: Any) -> "Crop":
        volume = CloudVolume((DATA / name).as_uri(), mip=mip, progress=False)
        moved = tuple(slice(it.start + at, it.stop + at) for it, at in zip(box, volume.voxel_offset, strict=True))
        return cls(np.asfortranarray(volume[moved][..., 0]), tuple(map(int, volume.resolution)))

    def save(self, folder: Path) -> list[object]:
        """Returns the arguments that name it."""
        np.save(folder / "labels.npy", self.labels)
        return [folder / "labels.npy", "--resolution", ",".join(map(str, self.resolution))]

    def ours(self, *flags: object) -> dict[int, Skeleton]:
        """With every voxel and every short tree, and with vertices where Kimimaro puts them: at their voxels' corners."""
        with tempfile.TemporaryDirectory() as name:
            out = Path(name, "out")
            plain = ("--unsharded", "--min-cable-length", 0, "--simplify", 0)
            skelfleet("run", *self.save(Path(name)), *plain, "-o", out, *flags)
            names = ["radius"] + ["cross_sectional_area"] * ("--cross-section" in flags)
            attributes = [{"id": id, "data_type": "float32", "num_components": 1} for id in names]
            files = {int(file.name): file.read_bytes() for file in out.iterdir() if file.name.isdigit()}
        skeletons = {id: Skeleton.from_precomputed(data, id, attributes) for id, data in files.items()}
        for skeleton in skeletons.values():
            skeleton.vertices = skeleton.vertices - np.float32(self.resolution) / 2
        return skeletons

    def kimimaro(self, max_paths: int | None = None, **options: Any) -> dict[int, Skeleton]:
        teasar = TEASAR | {"max_paths": max_paths}
        return kimimaro.skeletonize(self.labels.copy("F"), teasar, self.resolution, progress=False, **options)

    def their_sections(self, skeletons: dict[int, Skeleton]) -> dict[int, Skeleton]:
        """Kimimaro's areas on copies of these skeletons."""
        bare = {
            id: Skeleton(it.vertices.copy(), it.edges.copy(), segid=id, space="physical")
            for id, it in skeletons.items()
        }
        return kimimaro.cross_sectional_area(self.labels, bare, self.resolution, smoothing_window=5, progress=False)

    def points(self, count: int, folder: Path) -> tuple[np.ndarray, list[object]]:
        """Random voxels, and the flags that make them targets."""
        points = np.random.default_rng(1).integers(self.labels.shape, size=(count, 3))
        np.savetxt(folder / "points.csv", points, "%d", ",")
        return points, ["--targets", folder / "points.csv", "--targets-unit", "voxels"]


def avocado(step: int) -> Crop:
    """The real soma and its surroundings at every `step`th voxel. The data has no nucleus apart, so its core gets one."""
    whole = Crop.of("pinky40", 2, np.s_[0:256, 0:256, 0:512])
    (box,) = ndimage.find_objects((whole.labels == SOMA).view(np.uint8))
    crop = Crop(whole.labels[box][::step, ::step, ::step].copy("F"), tuple(step * it for it in whole.resolution))
    depth = ndimage.distance_transform_edt(ndimage.binary_fill_holes(crop.labels == SOMA), crop.resolution)
    return replace(crop, labels=np.where(depth > depth.max() * 0.45, NUCLEUS, crop.labels).astype("u4", order="F"))
