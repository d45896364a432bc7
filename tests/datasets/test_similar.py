import numpy as np
import pytest

from microdet.datasets.similar import fingerprint, near_identical
from microdet.errors import DatasetError


@pytest.mark.parametrize("count", [0, 1, 30])
@pytest.mark.parametrize(
    "change", [{}, {"gain": 0.6}, {"gain": 1.3}, {"shift_px": (3, -2)}, {"shift_px": (-17, 11)}]
)
def test_the_same_scene_is_near_identical(tray, count, change):
    assert near_identical(fingerprint(tray(1, count)), fingerprint(tray(1, count, **change)))


@pytest.mark.parametrize(
    ("first", "second"), [((1, 1), (2, 1)), ((1, 30), (2, 30)), ((1, 0), (1, 1)), ((1, 30), (1, 31))]
)
def test_other_parts_on_the_same_background_are_not(tray, first, second):
    one, other = fingerprint(tray(*first)), fingerprint(tray(*second))
    assert not near_identical(one, other)
    assert not near_identical(other, one)


def test_flat_and_tiny_frames():
    black, white = (fingerprint(np.full((2, 3, 3), level, np.uint8)) for level in (0, 255))
    assert near_identical(black, white)
    with pytest.raises(DatasetError, match="another version"):
        near_identical(black, b"\x02" + black[1:])
