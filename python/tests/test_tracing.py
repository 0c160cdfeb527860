import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt
import pytest
import skelfleet
from osteoid import Skeleton

Array = npt.NDArray[Any]
SIZE = (16, 16, 40)


def trace(labels: Array, **arguments: Any) -> dict[int, Skeleton]:
    return skelfleet.skeletonize(labels, anisotropy=SIZE, **arguments)


def voxels(skeleton: Skeleton) -> set[tuple[int, ...]]:
    return set(map(tuple, (skeleton.vertices / SIZE).tolist()))


def test_vertices_are_indices_times_anisotropy(labels: Array) -> None:
    skeletons = trace(labels)
    assert [(label, len(skeleton.terminals())) for label, skeleton in skeletons.items()] == [(7, 3), (9, 2)]
    rod = skeletons[9]
    assert isinstance(rod, Skeleton) and (rod.id, rod.space) == (9, "physical")
    assert (73, 30) in {at[:2] for at in voxels(rod)} and rod.radius.max() == 64
    assert np.array_equal(rod.transform, [[16, 0, 0, 0], [0, 16, 0, 0], [0, 0, 40, 0]])
    assert Skeleton.from_swc(rod.to_swc()).cable_length() == pytest.approx(rod.cable_length())


LAYOUTS: list[Callable[[Array], Array]] = [
    np.asfortranarray,
    lambda array: np.repeat(array, 2, axis=1)[:, ::2],
    lambda array: array[::-1, :, ::-1].copy()[::-1, :, ::-1],
    lambda array: array.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    lambda array: array[..., None],
]


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">i2", "i4", ">u4", "u8", "i8"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_type_and_layout_change_nothing(labels: Array, dtype: str, layout: Callable[[Array], Array]) -> None:
    array = layout(labels.astype(dtype))
    array.flags.writeable = False
    assert trace(array, in_place=True, parallel=2) == trace(labels)


def test_every_label_comes_back_as_it_was(labels: Array) -> None:
    assert list(trace(labels == 9)) == [1]
    assert list(trace((labels == 9) * np.uint64(2**64 - 1))) == [2**64 - 1]
    assert list(trace(-labels.astype(np.int16), object_ids=[-7, 2**40])) == [-7]
    assert trace(np.zeros((0, 5, 5), int)) == trace(np.zeros((5, 5), int)) == {}


def test_an_image_is_one_slice(labels: Array) -> None:
    skeletons = skelfleet.skeletonize(labels[:, :, 5], anisotropy=(16, 16), dust_threshold=0)
    assert list(skeletons) == [7, 9] and not skeletons[7].vertices[:, 2].any()


def test_separate_pieces_of_a_label_make_one_skeleton(labels: Array) -> None:
    apart, together = trace(labels), trace(labels > 0)[1]
    assert len(together.components()) == 2
    assert together.cable_length() == pytest.approx(apart[7].cable_length() + apart[9].cable_length())


def test_keys_that_are_left_out_are_not_the_defaults(labels: Array) -> None:
    given = {"scale": 10, "const": 10, "pdrf_scale": 5000, "pdrf_exponent": 16}
    assert trace(labels, teasar_params={}) == trace(labels, teasar_params=given) != trace(labels)
    assert len(trace(labels, teasar_params={"scale": 1.5, "max_paths": 1})[7].terminals()) == 2


def test_options_take_effect(labels: Array) -> None:
    assert list(trace(labels, dust_threshold=3000)) == [7]
    synapses = {7: [((20.2, 0, 5), 3)], 9: [((99, 30, 5), 4)], 8: [((1, 1, 1), 2)]}
    targets = skelfleet.synapses_to_targets(labels, synapses)
    assert targets == {(20, 3, 5): 3, (76, 30, 5): 4}
    for when in ("extra_targets_before", "extra_targets_after"):
        assert (20, 3, 5) in voxels(trace(labels, **{when: targets})[7]) - voxels(trace(labels)[7])
    assert trace(labels[10:]) != trace(labels[10:], fix_borders=False)
    assert len(trace(labels, fix_branching=False)[7].terminals()) == 3
    hollow = labels.copy()
    hollow[73, 20:50, 6] = 5
    assert trace(hollow, fill_holes=True, dust_threshold=0) == trace(labels)
    graph = np.full(labels.shape, 2**26 - 1, np.uint32)
    graph[:, 36] &= ~np.uint32(4)
    assert len(trace(labels, voxel_graph=graph, dust_threshold=0)[9].components()) == 2


def test_a_nucleus_joins_its_cell() -> None:
    distance = np.linalg.norm(np.indices((90, 90, 90)) - 45, axis=0)
    cell = np.where(distance < 20, 2, distance < 40)
    params = {"scale": 1, "const": 1, "soma_detection_threshold": 12}
    assert [list(skelfleet.skeletonize(cell, params, fix_avocados=fix)) for fix in (False, True)] == [[1, 2], [1]]


def test_a_soma_with_a_thin_shell_is_one_hub_with_a_spoke_for_each_neurite() -> None:
    x, y, z = np.indices((120, 64, 64)) - np.reshape([60, 32, 32], (3, 1, 1, 1))
    distance = np.sqrt(x**2 + y**2 + z**2)
    cell = (distance > 22) & ((distance < 25) | (y**2 + z**2 < 6))
    found = skelfleet.skeletonize(cell, anisotropy=(200, 200, 200))[1]
    assert np.linalg.norm(found.vertices[0] / 200 - [60, 32, 32]) < 2
    assert found.radius[0] == pytest.approx(5000, rel=0.05)
    assert ((found.edges == 0).sum(), len(found.terminals())) == (2, 2)


def test_two_points_are_connected(labels: Array) -> None:
    path = skelfleet.connect_points(labels == 7, (3, 4, 4), (44, 56, 8), anisotropy=SIZE)
    assert (path.vertices[[0, -1]] / SIZE).tolist() == [[3, 4, 4], [44, 56, 8]] and len(path.terminals()) == 2
    with pytest.raises(skelfleet.InputError, match="not in one connected piece"):
        skelfleet.connect_points(labels > 0, (3, 4, 4), (73, 30, 6))


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"all_labels": np.ones((4, 4, 4))}, skelfleet.InputError, "float64"),
        ({"all_labels": np.ones((4, 4, 4, 2), int)}, skelfleet.DimensionError, "three axes"),
        ({"all_labels": np.broadcast_to(1, (5000,) * 3)}, skelfleet.InputError, "too large"),
        ({"gpu": True}, skelfleet.ParameterError, "gpu"),
        ({"teasar_params": {"sclae": 2}}, skelfleet.ParameterError, "sclae"),
        ({"teasar_params": {"scale": float("nan")}}, skelfleet.ParameterError, "scale"),
        ({"anisotropy": (1, 0, 1)}, skelfleet.ParameterError, "resolution"),
        ({"extra_targets_after": [(90, 0, 0)]}, skelfleet.ParameterError, "outside"),
        ({"voxel_graph": np.ones((2, 2, 2), np.uint32)}, skelfleet.InputError, "shape"),
    ],
)
def test_bad_arguments_name_their_cause(labels: Array, arguments: Any, error: type[Exception], cause: str) -> None:
    with pytest.raises(error, match=cause):
        skelfleet.skeletonize(**{"all_labels": labels, **arguments})


@pytest.mark.skipif(sys.platform != "linux", reason="it counts the threads in /proc")
def test_other_threads_run_and_ctrl_c_stops_it() -> None:
    noise = np.random.default_rng(1).integers(0, 2, (256, 256, 256), dtype=np.uint8)
    idle = set(os.listdir("/proc/self/task"))

    def workers() -> set[str]:
        return set(os.listdir("/proc/self/task")) - idle - {str(watcher.native_id)}

    def press_once_at_work() -> None:
        while not workers():
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    def interrupt(*_: object) -> None:
        raise KeyboardInterrupt(len(workers()))

    before = signal.signal(signal.SIGINT, interrupt)
    watcher = threading.Thread(target=press_once_at_work, daemon=True)
    watcher.start()
    with pytest.raises(KeyboardInterrupt) as raised:
        skelfleet.skeletonize(noise, {"scale": 1, "const": 0}, progress=False)
    signal.signal(signal.SIGINT, before)
    assert raised.value.args[0] > 0, "the handler ran only after the work had ended"


def test_noise_is_left_out_with_a_warning() -> None:
    with pytest.warns(UserWarning, match="noise.*: 3"):
        assert trace(np.random.default_rng(1).integers(0, 4, (80, 80, 80))) == {}
