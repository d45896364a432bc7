from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from microdet.calibration.align import align_by_pictures, align_by_points, align_by_positions
from microdet.calibration.hand_eye import correct_offset, fit_hand_eye
from microdet.calibration.levels import calibrate_level, set_scale
from microdet.errors import CalibrationError
from microdet.sensor import Sensor

SENSOR = Sensor(size_wh=(640, 480))
CENTRE = np.array([320, 240])
POINTS = np.array([(x, y) for x in (60, 330, 590) for y in (50, 230, 440)], float)
PLAIN = set_scale(set_scale(None, "1x", SENSOR, 2).calibration, "4x", SENSOR, 0.5).calibration


def to_manipulator(image_um, angle_deg=31.0, mirrored=True):
    z = (
        np.asarray(image_um) @ [1, -1j if mirrored else 1j] * np.exp(1j * np.radians(angle_deg))
        + 9000
        - 2500j
    )
    return np.stack([z.real, z.imag], axis=-1)


POSITIONS = to_manipulator((POINTS - CENTRE) * 2)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.floats(-179, 179), st.booleans(), st.sets(st.integers(0, 8), max_size=2), st.sampled_from([8, 60, 5e3])
)
def test_any_turn_and_mirror_with_outliers(angle_deg, mirrored, wrong, by_um):
    truth = to_manipulator((POINTS - CENTRE) * 2, angle_deg, mirrored)
    positions = truth + np.random.default_rng(0).normal(0, 0.1, truth.shape)
    positions[sorted(wrong)] += np.array([(by_um, 0), (0, -by_um)])[: len(wrong)]
    calibration, report = fit_hand_eye(PLAIN, "1x", SENSOR, POINTS, positions)
    assert (report.mirrored, report.outliers, report.unaligned) == (mirrored, sorted(wrong), ["4x"])
    assert report.rotation_deg == pytest.approx(angle_deg, abs=0.05)
    mapping = calibration.mapping("1x", SENSOR)
    assert mapping.coordinates == "manipulator"
    assert np.all(np.abs(mapping.to_um(POINTS) - truth) < 4 * mapping.sigma_um(POINTS)[:, None])
    assert mapping.sigma_um(POINTS).max() < 0.3


def test_three_points_are_enough():
    calibration, _ = fit_hand_eye(PLAIN, "1x", SENSOR, POINTS[[0, 2, 7]], POSITIONS[[0, 2, 7]])
    assert calibration.mapping("1x", SENSOR).to_um(POINTS) == pytest.approx(POSITIONS)


def test_skewed_axes_are_fitted():
    positions = POSITIONS @ [[1.004, 0.01], [0, 0.995]]
    calibration, report = fit_hand_eye(PLAIN, "1x", SENSOR, POINTS, positions)
    assert report.outliers == []
    assert calibration.mapping("1x", SENSOR).to_um(POINTS) == pytest.approx(positions)


@pytest.mark.parametrize(
    ("points", "positions", "reason"),
    [
        (POINTS[:2], POSITIONS[:2], "too few"),
        (POINTS[:3], POSITIONS[:3], "collinear"),
        (POINTS, POSITIONS / 1000, "microns"),
        (POINTS, POSITIONS * 0, "poor fit"),
        (POINTS, POSITIONS[[3, 0, 8, 1, 7, 2, 5, 6, 4]], "poor fit"),
        (POINTS, POSITIONS + np.random.default_rng(0).normal(0, 6, (9, 2)), "poor fit"),
        (POINTS, POSITIONS * np.nan, "finite"),
        (POINTS + 100, POSITIONS, "outside"),
        (POINTS, POSITIONS[1:], "paired"),
    ],
)
def test_bad_pairs_are_refused(points, positions, reason):
    with pytest.raises(CalibrationError, match=reason):
        fit_hand_eye(PLAIN, "1x", SENSOR, points, positions)


@pytest.mark.parametrize(("mount", "sign"), [("moving_camera", 1), ("moving_stage", -1)])
def test_a_landmark_stays_put_while_the_mount_moves(mount, sign):
    landmark = (700.0, -40.0)
    stages = sign * (landmark - POSITIONS)
    calibration, report = fit_hand_eye(PLAIN, "1x", SENSOR, POINTS, stages, mount, landmark)
    assert report.rotation_deg == pytest.approx(31)
    for point, stage in zip(POINTS, stages, strict=True):
        assert calibration.mapping("1x", SENSOR, tuple(stage)).to_um(point) == pytest.approx(landmark)
    with pytest.raises(CalibrationError, match="report its position"):
        calibration.mapping("1x", SENSOR)
    again = fit_hand_eye(calibration, "1x", SENSOR, POINTS, stages)[0]
    assert again.mapping("1x", SENSOR, tuple(stages[0])).to_um(POINTS[0]) == pytest.approx(landmark)


def test_one_point_corrects_the_offset_at_every_zoom():
    calibration, _ = fit_hand_eye(PLAIN, "1x", SENSOR, POINTS, POSITIONS)
    with pytest.raises(CalibrationError, match="centre shift"):
        calibration.mapping("4x", SENSOR)
    calibration, _ = align_by_points(calibration, "4x", SENSOR, [300, 200], "1x", [318, 228])
    moved, shift = correct_offset(calibration, "1x", SENSOR, POINTS[0], POSITIONS[0] + (5, -7))
    assert shift == pytest.approx((5, -7))
    for zoom in ("1x", "2x", "4x"):
        before, after = (each.mapping(zoom, SENSOR).to_um(POINTS) for each in (calibration, moved))
        assert after - before == pytest.approx(np.tile((5, -7), (9, 1)))


def test_a_new_scale_drops_what_rested_on_the_old_one():
    calibration, _ = fit_hand_eye(PLAIN, "1x", SENSOR, POINTS, POSITIONS)
    calibration, _ = align_by_points(calibration, "4x", SENSOR, CENTRE, "1x", CENTRE)
    assert set_scale(calibration, "1X", SENSOR, 2.0001).calibration.hand_eye == calibration.hand_eye
    done = set_scale(calibration, "1x", SENSOR, 2.2)
    assert (done.report.dropped, done.calibration.hand_eye) == (["centre shift", "hand-eye"], None)
    again = set_scale(done.calibration, "1x", SENSOR, 2).calibration
    with pytest.raises(CalibrationError, match="make it again"):
        again.mapping("1x", SENSOR)
    assert (
        fit_hand_eye(again, "1x", SENSOR, POINTS, POSITIONS)[0].mapping("1x", SENSOR).coordinates
        == "manipulator"
    )


def test_a_large_offset_must_be_forced():
    calibration, _ = fit_hand_eye(PLAIN, "1x", SENSOR, POINTS, POSITIONS)
    sighting = calibration, "1x", SENSOR, POINTS[0], POSITIONS[0] + (3000, 4000)
    with pytest.raises(CalibrationError, match="by 5000 um"):
        correct_offset(*sighting)
    assert correct_offset(*sighting, force=True)[1] == pytest.approx((3000, 4000))


def test_a_still_from_a_moving_stage_is_in_image_microns_without_its_position():
    calibration, _ = fit_hand_eye(PLAIN, "1x", SENSOR, POINTS, POSITIONS, "moving_stage")
    assert calibration.still_mapping("1x", SENSOR).coordinates == "image"
    assert calibration.still_mapping("1,0\u00d7", SENSOR, (0, 0)).coordinates == "manipulator"


@pytest.fixture(scope="module")
def zooms(scope):
    scopes = {"1x": scope, "2.5x": replace(scope, um_per_px=0.8, barrel=-0.01, centre_um=(23.3, -14.1))}
    calibration = None
    for zoom, each in scopes.items():
        calibration = calibrate_level(
            calibration, zoom, each.sensor, [each.photo("dots", 30)], "dots", 30
        ).calibration
    points = scope.field_px(3)
    return scopes, fit_hand_eye(calibration, "1x", scope.sensor, points, to_manipulator(scope.to_um(points)))[
        0
    ]


@pytest.mark.parametrize("way", ["pictures", "pictures, swapped", "positions"])
def test_one_hand_eye_serves_every_zoom(zooms, way):
    scopes, calibration = zooms
    wide, close = scopes.values()
    if way == "positions":
        positions = to_manipulator(close.to_um(POINTS[:1]))
        calibration, _ = align_by_positions(calibration, "2.5x", wide.sensor, POINTS[:1], positions)
    else:
        first, second = list(scopes)[:: -1 if way == "pictures" else 1]
        pictures = {zoom: each.photo("parts", 50) for zoom, each in scopes.items()}
        calibration, _ = align_by_pictures(
            calibration, first, wide.sensor, pictures[first], second, pictures[second]
        )
    for zoom, each in scopes.items():
        found = calibration.mapping(zoom, each.sensor).to_um(each.field_px())
        errors = np.hypot(*(found - to_manipulator(each.to_um(each.field_px()))).T)
        assert np.sqrt(np.mean(errors**2)) < 0.1 * each.um_per_px


@pytest.mark.parametrize("patterns", [("dots", "dots"), ("parts", "checkerboard"), (lambda x, y: x * 0,) * 2])
def test_pictures_that_do_not_match_in_one_place_are_refused(zooms, patterns):
    scopes, calibration = zooms
    wide, close = (each.photo(pattern, 50) for each, pattern in zip(scopes.values(), patterns, strict=True))
    with pytest.raises(CalibrationError, match="cannot be matched"):
        align_by_pictures(calibration, "2.5x", scopes["1x"].sensor, close, "1x", wide)


def test_a_scale_error_that_hand_eye_absorbed_widens_the_uncertainty_of_other_levels():
    calibration, _ = fit_hand_eye(PLAIN, "1x", SENSOR, POINTS, POSITIONS * 1.02)
    calibration, _ = align_by_points(calibration, "4x", SENSOR, CENTRE, "1x", CENTRE)
    assert calibration.mapping("1x", SENSOR).sigma_um([0, 0]) < 0.2
    assert calibration.mapping("4x", SENSOR).sigma_um([0, 0]) == pytest.approx(0.02 * 200, rel=0.01)
