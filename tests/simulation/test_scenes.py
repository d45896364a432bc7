import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from microdet import geometry
from microdet.calibration.packages import PACKAGES_UM
from microdet.simulation.chips import PACKAGES
from microdet.simulation.layout import scatter
from microdet.simulation.paint import Sheet
from microdet.simulation.render import Lamp, render
from microdet.simulation.scenes import random_scene

seeded = settings(derandomize=True, deadline=None, max_examples=30)


@seeded
@given(st.floats(60, 68), st.floats(60, 68), st.floats(14, 90), st.floats(-180, 180))
def test_the_drawing_lies_exactly_on_its_label(x, y, length, angle):
    sheet, canvas = Sheet(0.5, length, (1, 1, 1)), np.zeros((128, 128, 3), np.float32)
    quads = geometry.corners(np.array([[x, y, length, length / 2, angle]]))
    render(canvas, [sheet.cut(sheet.box(0, 0, 0.5, 0.25), 0.3)], quads, Lamp((0, 0), rim=0))
    weights, (rows, columns) = canvas[..., 0], np.indices((128, 128)) + 0.5
    assert np.average(columns, weights=weights) == pytest.approx(x, abs=0.02)
    assert np.average(rows, weights=weights) == pytest.approx(y, abs=0.02)
    assert weights.sum() == pytest.approx(length**2 / 2, rel=0.01)


@seeded
@given(st.integers(0, 2**31), st.floats(3, 120), st.booleans())
def test_scenes_repeat_and_hold_parts_of_true_size(seed, um_per_px, harsh):
    first, second = (
        random_scene(np.random.default_rng(seed), (160, 120), um_per_px, harsh=harsh) for _ in range(2)
    )
    assert first.rgb.shape == (120, 160, 3)
    assert np.array_equal(first.rgb, second.rgb)
    ratios = first.labels.rects[:, 2:3] * um_per_px / [PACKAGES_UM[name][0] for name in PACKAGES]
    assert (abs(ratios - 1).min(axis=1) < 0.041).all()
    assert ((first.labels.boxes > -1e-3) & (first.labels.boxes < [160.001, 120.001] * 2)).all()


def test_touching_parts_touch_without_overlapping():
    rects = scatter(np.random.default_rng(0), np.tile([40.0, 20], (30, 1)), (600, 600), touching=1)
    clearances = geometry.clearances(rects[~np.isnan(rects[:, 0])])
    assert clearances.min() > -2
    assert np.median(clearances) < 1
