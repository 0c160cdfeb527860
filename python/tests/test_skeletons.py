from typing import Any

import numpy as np
import numpy.typing as npt
import pytest
import skelfleet
from osteoid import Skeleton

Array = npt.NDArray[Any]


def line(*points: tuple[float, float], radius: float = 1) -> Skeleton:
    vertices = np.array([(x, y, 0) for x, y in points], np.float32)
    edges = np.array([(at, at + 1) for at in range(len(points) - 1)], np.uint32)
    return Skeleton(vertices, edges, np.full(len(points), radius, np.float32), segid=5, space="physical")


def test_postprocess_drops_dust_cycles_and_ticks_from_a_copy() -> None:
    trunk = line((0, 0), (100, 0), (200, 0), (300, 0), (400, 0))
    parts = [trunk, line((100, 0), (150, 90), (200, 0)), line((300, 0), (300, 20)), line((0, 500), (30, 500))]
    merged = Skeleton.simple_merge(parts)
    result = skelfleet.postprocess(merged, dust_threshold=50, tick_threshold=30)
    assert Skeleton.equivalent(result, trunk) and result.id == 5 and len(merged.vertices) == 12
    assert skelfleet.postprocess(trunk).empty() and skelfleet.postprocess(Skeleton()).empty()


def test_postprocess_keeps_each_vertex_with_its_attributes() -> None:
    merged = Skeleton.simple_merge([line((0, 500), (5, 500)), line((0, 0), (90, 0)), line((90, -0.0), (200, 0))])
    merged.radius, merged.vertex_types = merged.vertices[:, 0] / 10, merged.vertices[:, 0].astype(np.uint8)
    result = skelfleet.postprocess(merged, dust_threshold=50, tick_threshold=0)
    assert (
        result.vertex_types.tolist() == (10 * result.radius).tolist() == result.vertices[:, 0].tolist() == [0, 90, 200]
    )
    assert result.edges.tolist() == [[0, 1], [1, 2]] and result.space == "physical"


@pytest.mark.parametrize(
    ("arguments", "trees", "cable"),
    [
        ({}, 1, 340),
        ({"radius": None}, 1, 340),
        ({"radius": 20}, 2, 310),
        ({"radius": 5}, 3, 300),
        ({"restrict_by_radius": True}, 2, 310),
        ({"restrict_by_radius": True, "radius": 5}, 3, 300),
    ],
)
def test_trees_are_joined_at_their_nearest_vertices(arguments: Any, trees: int, cable: float) -> None:
    parts = [line((start, 0), (start + 100, 0), radius=6) for start in (0, 110, 240)]
    joined = skelfleet.join_close_components(parts, **arguments)
    assert (len(joined.components()), joined.cable_length()) == (trees, cable)


def test_a_broken_skeleton_is_refused() -> None:
    with pytest.raises(skelfleet.InputError, match="finite"):
        skelfleet.postprocess(line((0, 0), (float("inf"), 0)))


def test_cross_sections_are_added_and_repaired(labels: Array) -> None:
    rod = line(*((x * 2, 12) for x in range(10, 30)))
    rod.id, rod.vertices[:, 2] = 7, 18
    assert skelfleet.cross_sectional_area(labels[:, :8], {7: rod}, anisotropy=(2, 2, 3))[7] is rod
    assert set(rod.cross_sectional_area) == {5 * 7 * 6} and set(rod.cross_sectional_area_contacts) == {8}
    rod.cross_sectional_area_contacts[0] = 0
    skelfleet.cross_sectional_area(labels, rod, anisotropy=(2, 2, 3), repair_contacts=True)
    assert rod.cross_sectional_area[:2].tolist() == [5 * 7 * 6, 7 * 7 * 6]
    assert [attribute["id"] for attribute in rod.extra_attributes].count("cross_sectional_area") == 1
    rod.vertices[:, 0] -= 1000
    assert not skelfleet.cross_sectional_area(labels, [rod], anisotropy=(2, 2, 3))[0].cross_sectional_area.any()
    with pytest.raises(skelfleet.ParameterError, match="step"):
        skelfleet.cross_sectional_area(labels, rod, step=2)
