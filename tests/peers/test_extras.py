"""Repairs, cross-sections, targets and SWC beside Kimimaro and Igneous, on real data."""

import json
from dataclasses import replace

import fastmorph
import numpy as np
import pytest
from cloudvolume.datasource.precomputed.sharding import ShardingSpecification, ShardReader
from crops import NUCLEUS, SOMA, Crop, avocado
from osteoid import Skeleton
from scipy import ndimage
from standins import DATA, skelfleet


@pytest.fixture(scope="module")
def cortex():
    return Crop.of("pinky40", 1, np.s_[64:192, 64:192, 200:264])


def cable(skeletons):
    return sum(skeleton.cable_length() for skeleton in skeletons.values())


def stored(skeletons):
    return {label: skeleton.to_precomputed() for label, skeleton in skeletons.items()}


@pytest.mark.parametrize("level", [1, 2])
def test_filled_holes_are_those_of_igneous_kernel(level):
    crop = Crop.of("fib25", 0, np.s_[0:250, 0:250, 0:250])
    filled = fastmorph.fill_holes_v2(crop.labels, fix_borders=level == 2)[0]
    ours, theirs, before = (
        stored(it.ours("--dust-threshold", 100, "--fill-holes", own))
        for it, own in [(crop, level), (replace(crop, labels=filled), 0), (crop, 0)]
    )
    same, changed = (sum(ours.get(label) == data for label, data in it.items()) for it in (theirs, before))
    print(f"level {level}: {same} of {len(theirs)} identical, of {len(ours)}; {len(before) - changed} changed")
    assert changed < len(before) and same >= 0.97 * max(len(theirs), len(ours))


def test_fill_holes_and_avocados_remove_what_kimimaro_removes():
    crop = avocado(4)
    assert NUCLEUS in crop.ours()
    cell = ndimage.binary_fill_holes(np.isin(crop.labels, [SOMA, NUCLEUS]))
    # Three faces of the crop cut the nucleus, so it is no hole.
    bodies = {"fix_avocados": cell, "fill_holes": crop.labels == SOMA}
    for flags, option in [(["--fix-avocados"], "fix_avocados"), (["--fill-holes", 1], "fill_holes")]:
        ours, theirs = crop.ours(*flags), crop.kimimaro(**{option: True})
        depth = ndimage.distance_transform_edt(bodies[option], crop.resolution).max()
        print(option, len(ours), len(theirs), ours[SOMA].radius.max() / depth, theirs[SOMA].radius.max() / depth)
        assert ours.keys() == theirs.keys()
        assert ours[SOMA].radius.max() == pytest.approx(depth, rel=0.05)
        assert option == "fill_holes" or NUCLEUS not in ours


def test_a_tilted_cylinder_in_flat_voxels():
    x, y, z = np.ogrid[-880:880:16, -320:320:16, -880:880:40]
    cylinder = Crop(((x - z) ** 2 / 2 + y**2 < 200**2).astype("u4", order="F"), (16, 16, 40))
    ours = cylinder.ours("--cross-section", 5)
    ratios = [np.median(it[1].cross_sectional_area) / (np.pi * 200**2) for it in (ours, cylinder.their_sections(ours))]
    print(f"cylinder: {ratios[0]:.3f} of the true area, and Kimimaro {ratios[1]:.3f}")
    assert ratios[0] == pytest.approx(1, abs=0.05)


def test_cross_sections_are_kimimaros(cortex):
    # Its areas are true only in cubic voxels: see the cylinder.
    cortex = replace(cortex, resolution=(16, 16, 16))
    for shape in ["128,128,64", "64,64,32"]:
        ours = cortex.ours("--cross-section", 5, "--shape", shape)
        theirs = cortex.their_sections(ours)
        pairs = np.hstack([[ours[id].cross_sectional_area, theirs[id].cross_sectional_area] for id in ours])
        ratios = pairs[0, pairs[1] > 0] / pairs[1, pairs[1] > 0]
        close = np.mean(abs(ratios - 1) < 0.1)
        print(f"{shape}: {len(ratios)} vertices, median ratio {np.median(ratios):.4f}, {close:.0%} within 10%")
        assert np.median(ratios) == pytest.approx(1, abs=0.01) and close > 0.7


def test_targets_are_reached_with_as_much_cable(cortex, tmp_path):
    points, flags = cortex.points(1000, tmp_path)
    ours, theirs = cortex.ours(*flags), cortex.kimimaro(extra_targets_after=[tuple(it) for it in points])

    def reached(skeletons):
        vertices = {tuple(it) for skeleton in skeletons.values() for it in skeleton.vertices / cortex.resolution}
        return {tuple(point) for point in points} & vertices

    print(f"reached {len(reached(ours))} and {len(reached(theirs))}; cable ratio {cable(ours) / cable(theirs):.3f}")
    assert len(reached(theirs)) > 900 and reached(ours) >= reached(theirs)
    assert reached(cortex.ours(*flags, "--shape", "64,64,32", "--tick-threshold", 900)) >= reached(theirs)
    assert cable(ours) == pytest.approx(cable(theirs), rel=0.1)


def test_max_paths_leaves_as_much_cable(cortex):
    ours, theirs = cortex.ours("--max-paths", 8), cortex.kimimaro(max_paths=8)
    print(f"max paths: {len(ours)} and {len(theirs)} labels; cable ratio {cable(ours) / cable(theirs):.3f}")
    assert cable(ours) < cable(cortex.ours())
    assert cable({label: ours[label] for label in theirs}) == pytest.approx(cable(theirs), rel=0.1)


def test_global_dust_goes_by_whole_voxel_counts(cortex):
    labels, voxels = np.unique(cortex.labels, return_counts=True)
    expected = set(labels[(voxels > 1000) & (labels > 0)].tolist())
    assert cortex.ours("--dust-global", "--shape", "64,64,32").keys() == expected


def test_swc_of_igneous_result(tmp_path):
    reference = DATA / "reference/fib25"
    skelfleet("export", reference, "--swc", tmp_path)
    info = json.loads((reference / "info").read_text())
    reader = ShardReader(None, None, ShardingSpecification.from_dict(info["sharding"]))
    theirs = reader.disassemble_shard((reference / "0.shard").read_bytes())
    # Igneous stores an empty skeleton for a label whose trees were all too short.
    theirs = {label: data for label, data in theirs.items() if any(data[:4])}
    assert {int(file.stem) for file in tmp_path.iterdir()} == theirs.keys()
    for label, data in theirs.items():
        skeleton, rows = (
            Skeleton.from_precomputed(data, label, info["vertex_attributes"]),
            np.loadtxt(tmp_path / f"{label}.swc", "f4", ndmin=2),
        )
        assert sorted(rows[:, 2:6].tolist()) == sorted(np.c_[skeleton.vertices, skeleton.radius].tolist())
        children = rows[rows[:, 6] > 0]
        steps = children[:, 2:5] - rows[children[:, 6].astype(int) - 1, 2:5]
        assert np.linalg.norm(steps, axis=1).sum() == pytest.approx(skeleton.cable_length(), rel=1e-4)
