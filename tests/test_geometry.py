import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from microdet import geometry

seeded = settings(derandomize=True, deadline=None, max_examples=60)
rects = st.tuples(
    st.floats(-200, 200), st.floats(-200, 200), st.floats(40, 90), st.floats(5, 35), st.floats(-179, 179)
)


def test_angles_turn_from_x_towards_y():
    quad = geometry.corners(np.array([[10, 20, 4, 2, 90]]))[0]
    assert quad == pytest.approx(np.array([[11, 18], [11, 22], [9, 22], [9, 18]]))


@seeded
@given(st.floats(-1e4, 1e4))
def test_wrapping_stays_in_range_and_keeps_the_direction(angle):
    assert -90 <= geometry.wrap_axis(angle) < 90
    assert -180 <= geometry.wrap_direction(angle) < 180
    assert geometry.unit(geometry.wrap_direction(angle)) == pytest.approx(geometry.unit(angle), abs=1e-9)
    assert geometry.unit(2 * geometry.wrap_axis(angle)) == pytest.approx(geometry.unit(2 * angle), abs=1e-9)


def test_a_hair_below_the_range_does_not_round_onto_its_open_end():
    assert geometry.wrap_axis(np.nextafter(-90, -91)) < 90


@seeded
@given(rects)
def test_a_rect_follows_a_mirrored_transform(rect):
    x, y, length, width, angle = rect
    # Twice the size, mirrored about the line at atan(1/2).
    mirrored = np.array([[1.2, 1.6, 7], [1.6, -1.2, -3]])
    moved = geometry.rects_from_corners(geometry.transform(geometry.corners(np.array([rect])), mirrored))[0]
    assert moved[:4] == pytest.approx(
        [1.2 * x + 1.6 * y + 7, 1.6 * x - 1.2 * y - 3, 2 * length, 2 * width], abs=1e-9
    )
    assert geometry.wrap_direction(moved[4] - (53.130102354 - angle)) == pytest.approx(0, abs=1e-6)


@seeded
@given(rects)
def test_enclosing_rect_finds_the_long_axis(rect):
    found = geometry.enclosing_rect(geometry.corners(np.array([rect]))[0])
    assert found[:4] == pytest.approx(rect[:4], abs=1e-2)
    assert geometry.wrap_axis(found[4] - rect[4]) == pytest.approx(0, abs=1e-2)


@pytest.mark.parametrize(
    ("other", "gap"),
    [
        ((13, 0, 10, 4, 0), 3),
        ((13, 8, 10, 4, 0), 5),
        ((0, 5, 2, 2, 45), 3 - 2**0.5),
        ((9, 0, 10, 4, 0), -1),
        ((0, 0, 10, 4, 90), -7),
    ],
)
def test_gaps(other, gap):
    assert geometry.gaps(np.array([[0.0, 0, 10, 4, 0]]), np.array([other])) == pytest.approx([gap])


@seeded
@given(st.lists(rects, max_size=12))
def test_clearances_equal_a_search_of_all_pairs(rows):
    table = np.array(rows).reshape(-1, 5)
    expected = [
        min((geometry.gaps(table[[i]], table[[j]])[0] for j in range(len(table)) if j != i), default=np.inf)
        for i in range(len(table))
    ]
    assert geometry.clearances(table) == pytest.approx(expected)


@pytest.mark.parametrize(("way", "centre"), [((1, 0), (2.5, 0)), ((0, 1), (0, 2.5 / 3))])
def test_a_bending_map_moves_the_centre_with_the_edges(way, centre):
    def bend(points):
        return points + 1e-3 * points[..., :1] ** 2 * way

    # Both ends move by 2.5, and a side by the mean of a parabola, which is a third of that.
    assert geometry.mapped_centres(np.array([[0.0, 0, 100, 40, 0]]), bend)[0] == pytest.approx(centre)
