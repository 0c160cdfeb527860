from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
import pytest
import skelfleet


@pytest.fixture
def bars() -> npt.NDArray[Any]:
    labels = np.zeros((120, 40, 16), "u8")
    labels[4:116, 4:13, 4:13], labels[4:60, 24:33, 4:13] = 2**63 + 1, 5
    return labels


@pytest.fixture(params=[False, True])
def out(bars: npt.NDArray[Any], tmp_path: Path, request: pytest.FixtureRequest) -> Path:
    np.save(tmp_path / "bars.npy", bars)
    skelfleet.run(tmp_path / "bars.npy", tmp_path / "out", resolution=(40, 40, 40), unsharded=request.param)
    return tmp_path / "out"


def test_a_result_is_read_by_label_by_box_and_as_a_table(out: Path) -> None:
    cells = skelfleet.open(out)
    assert list(cells) == [5, 2**63 + 1] and 6 not in cells and list(cells.read([6, 5])) == [5]
    assert list(cells.in_box((3000, 0, 0), (3100, 1600, 640))) == [2**63 + 1]
    table = cells.table()
    assert list(table["volume"]) == [56 * 81 * 40**3, 112 * 81 * 40**3] and table["soma_x"].isna().all()
    for label, skeleton in cells.items():
        assert skeleton.cable_length() == pytest.approx(table["cable_length"][label])
    assert skelfleet.export(out, table=out.parent / "cells.csv") == 2
    saved = pd.read_csv(out.parent / "cells.csv", index_col="label")
    pd.testing.assert_frame_equal(saved, table, check_dtype=False)
    with pytest.raises(skelfleet.SkelfleetError, match="nowhere"):
        skelfleet.open(out / "nowhere")


def test_a_frame_and_a_file_attach_alike(out: Path) -> None:
    points = pd.DataFrame({"root_id": [5, 6, 5], "x": [500, 0, 1500], "y": 1140, "z": 440, "note": ["#", None, "a,b"]})
    placed = skelfleet.attach(out, points.set_index(pd.Index([9, 8, 7])), points_unit="nm")
    assert list(placed.index) == [9, 8, 7] and list(placed["vertex"].isna()) == [False, True, False]
    assert abs(placed["path_nm"][9] - placed["path_nm"][7]) == pytest.approx(1000, rel=0.02)
    points.to_csv(out.parent / "points.csv", index=False)
    counts = skelfleet.attach(out, out.parent / "points.csv", out.parent / "placed.csv", points_unit="nm")
    assert (counts["rows"], counts["placed"]) == (3, 2)
    np.testing.assert_allclose(pd.read_csv(out.parent / "placed.csv")["path_nm"], placed["path_nm"], atol=0.001)


def test_oversegmenting_gives_each_voxel_a_vertex_of_its_own_label(bars: npt.NDArray[Any]) -> None:
    numbers, skeletons = skelfleet.oversegment(
        bars, skelfleet.skeletonize(bars, teasar_params={"scale": 4, "const": 9})
    )
    assert ((numbers > 0) == (bars > 0)).all()
    for label, skeleton in skeletons.items():
        assert set(numbers[bars == label]) == set(skeleton.segments)
        assert len(set(skeleton.segments)) == len(skeleton.vertices)


def test_a_thin_image_becomes_its_graph() -> None:
    skeleton = skelfleet.extract_skeleton_from_binary_image(np.eye(4, dtype=bool)[:, :, None])
    assert skeleton.vertices.tolist() == [[at, at, 0] for at in range(4)]
    assert sorted(map(sorted, skeleton.edges.tolist())) == [[0, 1], [1, 2], [2, 3]]


def test_one_cropped_image_has_the_areas_of_the_whole(bars: npt.NDArray[Any]) -> None:
    skeleton = skelfleet.skeletonize(bars, anisotropy=(2, 2, 2))[5]
    whole = skelfleet.cross_sectional_area(bars, skeleton.clone(), (2, 2, 2))
    box = SimpleNamespace(minpt=(2, 20, 1))
    single = skelfleet.cross_sectional_area_single(bars[2:, 20:, 1:] == 5, skeleton, box, (2, 2, 2))
    assert np.median(single.cross_sectional_area) == 18 * 18
    np.testing.assert_allclose(single.cross_sectional_area, whole.cross_sectional_area, rtol=1e-5)
