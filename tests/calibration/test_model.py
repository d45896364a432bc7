import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from microdet.calibration.lens import Lens
from microdet.calibration.levels import set_scale
from microdet.calibration.mapping import Mapping
from microdet.calibration.model import Calibration, Level
from microdet.calibration.packages import fits_a_package, sizes_match
from microdet.errors import CalibrationError, ConfigError
from microdet.sensor import Sensor

FULL = Sensor(size_wh=(1280, 960), camera="genicam:1", offset_xy=(0, 0), binning_xy=(1, 1))
BENT = Lens(
    um_per_px=4,
    tilt=(0.02, -0.01),
    terms=[(1, 0, 1.01, 0.003), (0, 1, 0.003, 0.99), (3, 0, 0.05, 0), (1, 2, 0.05, 0.01), (0, 3, 0, -0.04)],
    sigma_px=[[0.1, 0.2], [0.3, 0.4]],
)
CALIBRATION = Calibration(sensor=FULL, levels={"1x": Level(lens=BENT), "4x": Level(lens=Lens(um_per_px=1))})
quick = settings(derandomize=True, deadline=None, max_examples=40)


@quick
@given(st.floats(-500, 2000), st.floats(-500, 2000), st.sampled_from(["1x", "1.7", "4X"]))
def test_to_px_undoes_to_um(x, y, zoom):
    mapping = CALIBRATION.mapping(zoom, FULL)
    assert mapping.to_px(mapping.to_um([x, y])) == pytest.approx([x, y], abs=1e-5)


@pytest.mark.parametrize("shape", [(2,), (0, 2), (0, 4, 2), (3, 4, 2)])
def test_points_keep_their_shape(shape):
    for mapping in (CALIBRATION.mapping("2x", FULL), Mapping.from_scale(2, (10, 10))):
        assert mapping.to_um(np.ones(shape)).shape == mapping.to_px(np.ones(shape)).shape == shape
        assert mapping.sigma_um(np.ones(shape)).shape == shape[:-1]


def test_the_uncertainty_is_stored_row_by_row():
    assert CALIBRATION.mapping("1x", FULL).sigma_um([[1280, 0], [0, 960]]) == pytest.approx([0.8, 1.2])


@quick
@given(st.integers(1, 4), st.integers(1, 4), st.integers(0, 100), st.integers(0, 100))
def test_binning_and_region_are_converted_exactly(bin_x, bin_y, left, top):
    sensor = Sensor(size_wh=(200, 100), offset_xy=(left, top), binning_xy=(bin_x, bin_y))
    points = np.array([[100, 50], [0.5, 0.5], [180, 30]])
    expected = CALIBRATION.mapping("1x", FULL).to_um(np.add(points, (left, top)) * (bin_x, bin_y))
    assert CALIBRATION.plane_mapping("1x", sensor).to_um(points) == pytest.approx(expected)
    assert CALIBRATION.mapping("1x", sensor).to_um(points) == pytest.approx(expected - expected[0])
    typed = set_scale(CALIBRATION, "2x", sensor, 3).calibration
    assert typed.mapping("2x", sensor).to_um([101, 52]) == pytest.approx([3, 6])


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"camera": "sim"}, "is for camera"),
        ({"size_wh": (640, 480), "binning_xy": None}, "scale is unknown"),
        ({"offset_xy": (8, 0)}, "outside the calibrated"),
        ({"size_wh": (640, 480), "decimation_xy": (2, 2)}, "decimated"),
        ({"size_wh": (640, 480), "reverse_xy": (True, False)}, "flipped"),
    ],
)
def test_other_geometry_is_refused(changes, reason):
    with pytest.raises(CalibrationError, match=reason):
        CALIBRATION.mapping("1x", FULL.model_copy(update=changes))


def test_zoom_is_interpolated_with_a_larger_uncertainty():
    between = CALIBRATION.mapping("2x", FULL)
    assert between.um_per_px == pytest.approx(2)
    assert between.sigma_um([0, 0]) > 10 * CALIBRATION.mapping("1x", FULL).sigma_um([0, 0])


@pytest.mark.parametrize("zoom", ["0.9x", "4.1x", "high", "", "nan", None])
def test_zoom_is_never_extrapolated_or_guessed(zoom):
    with pytest.raises(CalibrationError, match="calibrated: 1x, 4x"):
        CALIBRATION.mapping(zoom, FULL)


def test_sizes_tell_a_turned_zoom_knob():
    lengths = np.array([590, 612, 1010, 985, 1040, 300])
    assert fits_a_package(lengths, ["0201", "0402"]).tolist() == [True] * 5 + [False]
    assert sizes_match(lengths, ["0201", "0402"])
    assert not sizes_match(lengths * 1.12, ["0201", "0402"])
    assert not sizes_match([800], ["0402"])
    assert sizes_match([], ["0402"])
    assert sizes_match(lengths, [])
    with pytest.raises(ConfigError, match="imperial"):
        sizes_match(lengths, ["1005"])
