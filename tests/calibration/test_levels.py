from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from microdet.calibration.check import check
from microdet.calibration.fit import fit_lens
from microdet.calibration.levels import calibrate_level, set_scale
from microdet.calibration.targets import find_marks
from microdet.calibration.targets.marks import Marks
from microdet.errors import CalibrationError
from microdet.images import read_image
from microdet.sensor import Sensor

TARGETS = ["micrometer", "dots", "checkerboard", "charuco"]


def calibrate(rgb, target, pitch_um):
    return calibrate_level(None, "1x", Sensor(size_wh=rgb.shape[1::-1]), [rgb], target, pitch_um)


def errors_px(done, scope):
    found = done.calibration.mapping("1x", scope.sensor).to_um(scope.field_px())
    return np.hypot(*(found - scope.to_um(scope.field_px())).T) / scope.um_per_px


@pytest.mark.parametrize("target", TARGETS[1:])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_grid_gives_the_whole_field(scope, photos, target, mirrored):
    rgb, pitch_um = photos[target]
    if mirrored:
        scope = replace(scope, skew=-0.004, barrel=-0.03)
        rgb = scope.photo(target, -pitch_um, angle_deg=41)
    done = calibrate(rgb, target, pitch_um)
    assert done.report.um_per_px == pytest.approx(2, rel=5e-4)
    assert done.report.residual_px < 0.15
    assert np.sqrt(np.mean(errors_px(done, scope) ** 2)) < 0.12


@pytest.mark.parametrize("angle_deg", [0, 33, 45, 90, 161])
def test_a_micrometer_gives_the_scale_at_any_angle(scope, angle_deg):
    rgb = replace(scope, skew=0).photo("micrometer", 20, angle_deg)
    for picture in (rgb, 255 - rgb):
        assert calibrate(picture, "micrometer", 20).report.um_per_px == pytest.approx(2, rel=1e-3)


def test_micrometers_in_three_directions_give_the_skew(scope):
    pictures = [scope.photo("micrometer", 20, angle) for angle in (5, 65, 125)]
    done = calibrate_level(None, "1x", scope.sensor, pictures, "micrometer", 20)
    assert "skew" in done.report.model
    assert errors_px(done, scope).mean() < 0.3


@pytest.mark.parametrize("pitch_um", [3.1, 4.5, 6])
def test_long_lines_are_never_taken_for_short_ones_that_have_merged(scope, pitch_um):
    with pytest.raises(CalibrationError, match="no target"):
        calibrate(scope.photo("micrometer", pitch_um, blur_px=1.3), "micrometer", pitch_um)


@pytest.mark.parametrize(("pitch_px", "radius"), [(8, 0.25), (30, 0.07), (30, 0.42), (85, 0.25)])
def test_dots_of_any_size_and_polarity(scope, pitch_px, radius):
    rgb = scope.photo(lambda x, y: np.hypot(x % 1 - 0.5, y % 1 - 0.5) < radius, 2 * pitch_px)
    for picture in (rgb, 255 - rgb):
        assert calibrate(picture, "dots", 2 * pitch_px).report.um_per_px == pytest.approx(2, rel=1e-3)


def test_dirt_a_hair_and_a_round_field_stop_do_no_harm(scope, photos):
    rgb = photos["dots"][0].copy()
    for x, y, radius in np.random.default_rng(0).integers([0, 0, 1], [480, 360, 7], (40, 3)).tolist():
        cv2.circle(rgb, (x, y), radius, (50, 50, 50), -1)
    cv2.line(rgb, (200, 0), (260, 360), (20, 20, 20), 5)
    cv2.circle(rgb, (240, 180), 330, (4, 4, 4), 150)
    done = calibrate(rgb, "dots", 50)
    assert done.report.points > 150
    assert np.median(errors_px(done, scope)) < 0.1


def test_the_uncertainty_grows_away_from_a_small_target(scope, photos):
    rgb = photos["dots"][0].copy()
    rgb[:, 200:], rgb[200:] = 180, 180
    sigma = (
        calibrate(rgb, "dots", 50).calibration.mapping("1x", scope.sensor).sigma_um([[99, 99], [470, 350]])
    )
    assert sigma[0] < 0.1 < 2 < sigma[1]


@pytest.mark.parametrize("target", TARGETS)
def test_a_picture_without_the_target_is_refused(scope, photos, target):
    noise = np.random.default_rng(0).integers(0, 256, (360, 480, 3), np.uint8)
    others = [
        *(rgb for name, (rgb, _) in photos.items() if name != target),
        *(noise, cv2.GaussianBlur(noise, (0, 0), 2), noise * 0, noise * 0 + 255),
        scope.photo(
            lambda x, y: np.hypot((x + np.floor(y / 0.866) / 2) % 1 - 0.5, y % 0.866 - 0.43) < 0.2, 50
        ),
        scope.photo(lambda x, y: (abs(x % 1 - 0.5) < 0.3) & (abs(y % 1 - 0.5) < 0.15), 60),
    ]
    for rgb in others:
        with pytest.raises(CalibrationError, match=f'no target "{target}"'):
            find_marks(rgb, target)


def test_pictures_at_two_zooms_are_a_poor_fit(scope, photos):
    pictures = [photos["dots"][0], replace(scope, um_per_px=2.1).photo("dots", 50)]
    with pytest.raises(CalibrationError, match="poor fit"):
        calibrate_level(None, "1x", scope.sensor, pictures, "dots", 50)


@pytest.mark.parametrize(("shape", "reason"), [((20, 1), "collinear"), ((3, 3), "too few")])
def test_marks_must_spread(shape, reason):
    steps = np.array(list(np.ndindex(shape)))
    with pytest.raises(CalibrationError, match=reason):
        fit_lens([Marks(steps * 20.0 + 30, steps)], 10, (480, 360))


def test_the_residual_is_the_noise_and_not_what_the_fit_has_learnt_of_it():
    steps, rng = np.array(list(np.ndindex(4, 4))), np.random.default_rng(0)
    noisy = [Marks(steps * 100 + 30 + rng.normal(0, 0.2, steps.shape), steps) for _ in range(30)]
    residuals = [fit_lens([marks], 10, (480, 360)).residuals.rms_px for marks in noisy]
    assert 0.2 * 2**0.5 < np.mean(residuals) < 0.33


def test_crooked_rows_show_in_the_residual_and_the_uncertainty_but_not_in_the_scatter():
    steps, rng = np.array(list(np.ndindex(30, 30))), np.random.default_rng(0)
    points = steps * 30 + 50 + rng.normal(0, 0.03, steps.shape) + rng.normal(0, 0.3, (30, 2))[steps[:, 1]]
    fit = fit_lens([Marks(points, steps)], 10, (1000, 1000))
    assert fit.residuals.scatter_px == pytest.approx(0.03 * 2**0.5, rel=0.3)
    assert fit.residuals.rms_px > 0.3
    assert np.min(fit.lens.sigma_px) > 0.2


@pytest.mark.parametrize("bad", [0, -1, float("nan"), float("inf")])
def test_a_pitch_or_scale_must_be_positive(scope, photos, bad):
    with pytest.raises(CalibrationError, match="pitch"):
        calibrate(photos["dots"][0], "dots", bad)
    with pytest.raises(CalibrationError, match="scale"):
        set_scale(None, "1x", scope.sensor, bad)


def test_a_check_notices_a_turned_zoom_knob_and_other_optics(scope, photos):
    calibration = calibrate(photos["dots"][0], "dots", 50).calibration
    for target in TARGETS:
        assert check(calibration, None, scope.sensor, photos[target][0], target, photos[target][1])[0].ok
    turned, _ = check(
        calibration, "1x", scope.sensor, replace(scope, um_per_px=1.98).photo("dots", 50), "dots", 50
    )
    assert not turned.ok
    assert turned.scale_error == pytest.approx(2 / 1.98 - 1, abs=2e-4)
    assert not check(
        calibration, "1x", scope.sensor, replace(scope, skew=0.02).photo("dots", 50), "dots", 50
    )[0].ok


@pytest.mark.parametrize("angle_deg", [0, 28, 90, 135])
def test_the_real_micrometer(real_data, angle_deg):
    with Image.open(real_data / "targets" / "stage-micrometer-10um.png") as image:
        rgb = np.asarray(image.rotate(angle_deg, Image.Resampling.BICUBIC).convert("RGB"))
    assert calibrate(rgb, "micrometer", 10).report.um_per_px == pytest.approx(0.730, rel=0.002)


@pytest.mark.parametrize(
    ("name", "target", "points", "scatter_px"),
    [
        ("dots-02.jpg", "dots", 1300, 0.3),
        ("dots-05.jpg", "dots", 4300, 0.05),
        ("dots-06.jpg", "dots", 1900, 0.3),
        ("charuco.jpg", "charuco", 22, 0.3),
        ("charuco-occluded.jpg", "charuco", 16, 0.3),
    ],
)
def test_real_grids(real_data, name, target, points, scatter_px):
    report = calibrate(read_image(real_data / "targets" / name), target, 100).report
    assert report.points >= points
    assert report.scatter_px < scatter_px
