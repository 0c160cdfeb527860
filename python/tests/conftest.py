from typing import Any

import numpy as np
import numpy.typing as npt
import pytest


@pytest.fixture
def labels() -> npt.NDArray[Any]:
    """A rod along x with a side branch as label 7, and a rod along y as label 9."""
    array = np.zeros((90, 60, 12), np.uint32)
    array[2:88, 3:10, 3:10] = 7
    array[40:47, 3:58, 3:10] = 7
    array[70:77, 14:58, 3:10] = 9
    return array
