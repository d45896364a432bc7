import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from microdet import geometry
from microdet.errors import ConfigError
from microdet.simulation.eyepiece import Eyepiece
from microdet.simulation.microscope import SENSOR, Build, Microscope, Scatter

CROOKED = Build(distortion=0.03, rotation_deg=23, mirrored=True, centre_shift_um=(40, -25))


@settings(max_examples=20, derandomize=True, deadline=None)
@given(
    st.integers(0, 999), st.floats(-0.05, 0.05), st.floats(-180, 180), st.booleans(), st.sampled_from("124")
)
def test_every_zoom_sees_each_class_where_the_exact_calibration_says(seed, distortion, turn, mirrored, zoom):
    build = Build(distortion=distortion, rotation_deg=turn, mirrored=mirrored, centre_shift_um=(40, -25))
    microscope = Microscope(build, Scatter(seed=seed))
    assert geometry.clearances(microscope.look()[0].rects_um()).min() > 300
    microscope.set_zoom(zoom)
    seen = [part for part in microscope.truth() if part.in_view]
    assert len({part.label for part in seen}) == 3
    mapped_um = build.exact_calibration().mapping(zoom, SENSOR).to_um([part.px for part in seen])
    assert mapped_um == pytest.approx(np.array([(part.x_um, part.y_um) for part in seen]), abs=1e-3)


@pytest.mark.parametrize("build", [Build(), CROOKED])
def test_the_picture_follows_the_truth_as_the_stage_slides(build):
    microscope, eyepiece, offsets_px = Microscope(build, Scatter(count=1)), Eyepiece(build), []
    for stage_um in [(2000, 1500), (2003, 1501), (2300, 1100), (-2501, -702)]:
        microscope.move_stage(stage_um)
        green = eyepiece(microscope.look()[0])[..., 1].astype(np.float32)
        moments = cv2.moments(np.maximum(np.median(green) - green - 60, 0))
        centre_px = geometry.from_opencv([moments["m10"], moments["m01"]] / np.array(moments["m00"]))
        offsets_px.append(centre_px - microscope.truth()[0].px)
    assert np.ptp(offsets_px, axis=0).max() < 0.15
    assert np.abs(offsets_px).max() < 2


def test_the_gripper_reports_its_error_and_keeps_it():
    microscope = Microscope(parts=Scatter(count=1))
    (part,) = microscope.truth()
    assert microscope.pick((part.x_um + 900, part.y_um), 0).part is None
    landing = microscope.pick((part.x_um + 3, part.y_um - 4), part.angle_deg + 182)
    assert (landing.error_um, landing.error_deg, microscope.truth()) == (
        pytest.approx(5),
        pytest.approx(2),
        [],
    )
    microscope.move_stage((500, 0))
    microscope.place((100, 200), part.angle_deg + 272)
    (placed,) = microscope.truth()
    assert (placed.x_um, placed.y_um) == pytest.approx((96, 197))
    with pytest.raises(ConfigError, match="empty"):
        microscope.place((0, 0), 0)
