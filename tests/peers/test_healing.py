"""Drawn neurons with slices cut out, whose true tree is known."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from standins import DATA, SKELFLEET

sys.path.insert(0, str(DATA.parent / "judge"))
import truth

# In these coarse voxels, several µm of a thin branch would be dust by default.
FLAGS = ["--heal", "3000", "--dust-threshold", "300"]


def cuts_across(neuron, axis, place):
    """Whether a plane splits no neurite along its length, and cuts off no tip that would be dust."""
    for strand in neuron.stems + neuron.branches:
        is_near = abs(strand.points[:, axis] - place) < strand.radii + 300
        slopes = abs(np.gradient(strand.points[:, axis])) / truth.STEP_NM
        if is_near[-30:].any() or (slopes[is_near] < 0.35).any():
            return False
    return True


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "6"))))
def test_healing_restores_the_true_tree(tmp_path, seed):
    neuron, random = truth.grow(seed), np.random.default_rng(seed)
    cut, size = neuron.labels.copy(order="F"), np.array(neuron.labels.shape)
    # On each side of the soma, along each axis, two or three slices are lost.
    for axis, side in np.ndindex(3, 2):
        places = neuron.centre[axis] + (2 * side - 1) * random.uniform(7000, 14000, 50)
        for place in [it for it in places if cuts_across(neuron, axis, it)][:1]:
            first = int(place / neuron.voxel[axis])
            np.moveaxis(cut, axis, 0)[first : first + random.integers(2, 4)] = 0
    np.save(tmp_path / "neuron.npy", cut.view("u1"))
    assert truth.skeletonize(SKELFLEET, neuron, size + 1, [], tmp_path).trees() > 2

    for shape in (size, size // 2 + 9):
        found = truth.skeletonize(SKELFLEET, neuron, shape, FLAGS, tmp_path)
        if folder := os.environ.get("PICTURES"):
            truth.draw([(f"seed {seed}", cut.any(axis=2), found)], Path(folder, f"{seed}-{shape[0]}.png"))
        row = truth.measure(neuron, found)
        assert (row["trees"], row["tips missed"], row["false tips"]) == (1, 0, 0), row
        assert row["cable outside"] == pytest.approx(1, abs=0.04)
