"""The centre shift between zoom levels, through which one hand-eye calibration serves them all."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field

from microdet.calibration.hand_eye import (
    MIN_SIGMA_PX,
    checked_pairs,
    checked_points,
    measured_level,
    required_hand_eye,
)
from microdet.calibration.lens import Xy, field_grid_px
from microdet.calibration.levels import require_size
from microdet.calibration.mapping import Mapping
from microdet.calibration.model import Calibration
from microdet.calibration.targets.marks import blur, sample
from microdet.errors import CalibrationError
from microdet.geometry import Floats, from_opencv
from microdet.images import Rgb, to_rgb
from microdet.sensor import Sensor

MAX_SCATTER_PX = 2.0
_MIN_CORRELATION = 0.7
_NODES = 65


class AlignReport(BaseModel):
    zoom: str
    reference: str
    shift_um: Xy = Field(description="Where the centre of `zoom` lies in the image microns of `reference`")
    sigma_um: float


def align_by_points(
    calibration: Calibration,
    zoom: str,
    sensor: Sensor,
    points_px: ArrayLike,
    reference: str,
    reference_px: ArrayLike,
) -> tuple[Calibration, AlignReport]:
    """From one or more things that lay still while the zoom was changed."""
    points, others = checked_pairs(points_px, reference_px, sensor.size_wh)
    here, there = (calibration.plane_mapping(name, sensor) for name in (zoom, reference))
    shifts_um = there.to_um(checked_points(others, sensor.size_wh)) - here.to_um(points)
    return _with_shift(calibration, zoom, reference, shifts_um, max(here.um_per_px, there.um_per_px))


def align_by_positions(
    calibration: Calibration,
    zoom: str,
    sensor: Sensor,
    points_px: ArrayLike,
    positions_um: ArrayLike,
    stage_um: Xy | None = None,
) -> tuple[Calibration, AlignReport]:
    """From one or more things at known positions of the manipulator, once there is a hand-eye calibration."""
    hand_eye = required_hand_eye(calibration)
    points, positions = checked_pairs(points_px, positions_um, sensor.size_wh)
    seen_px = calibration.mapping(hand_eye.zoom, sensor, stage_um).to_px(positions)
    here, there = (calibration.plane_mapping(name, sensor) for name in (zoom, hand_eye.zoom))
    shifts_um = there.to_um(seen_px) - here.to_um(points)
    return _with_shift(calibration, zoom, hand_eye.zoom, shifts_um, max(here.um_per_px, there.um_per_px))


def align_by_pictures(
    calibration: Calibration, zoom: str, sensor: Sensor, rgb: Rgb, reference: str, reference_rgb: Rgb
) -> tuple[Calibration, AlignReport]:
    """From two pictures of one scene that does not repeat itself, such as a few loose parts."""
    views = []
    for name, picture in ((zoom, rgb), (reference, reference_rgb)):
        require_size(picture, sensor)
        gray = cv2.cvtColor(to_rgb(picture), cv2.COLOR_RGB2GRAY).astype(np.float32)
        views.append((calibration.plane_mapping(name, sensor), gray))
    close, wide = sorted(views, key=lambda view: view[0].um_per_px)
    shift_um = _register(*close, *wide) * (1 if close is views[0] else -1)
    return _with_shift(calibration, zoom, reference, shift_um[None], wide[0].um_per_px)


def _register(close: Mapping, close_gray: Floats, wide: Mapping, wide_gray: Floats) -> Floats:
    """Where the close view's origin lies in the wide view's microns."""
    size = np.array(wide_gray.shape[::-1])
    ratio = wide.um_per_px / close.um_per_px
    # Both are drawn undistorted, at the wide view's scale. The patch has room to move in the scene.
    patch_wh = (size * min(0.9 / ratio, 0.8)).astype(int)
    scene, scene_corner_um = _undistort(wide, wide_gray, wide.um_per_px, size)
    patch, patch_corner_um = _undistort(close, blur(close_gray, 0.4 * ratio), wide.um_per_px, patch_wh)
    scene, patch = (blur(image, 1.2) - blur(image, 5) for image in (scene, patch))
    margin = 12  # The filters have seen past the patch's edge here.
    patch = patch[margin:-margin, margin:-margin]
    unclear = CalibrationError(
        "the two pictures cannot be matched. Both must show one unmoved scene, in focus, "
        "with a few parts near the centre; a regular grid matches in many places"
    )
    if min(patch.shape) < 16 or patch.std() < 0.2:
        raise unclear
    scores = cv2.matchTemplate(scene, patch, cv2.TM_CCOEFF_NORMED)
    _, best, _, (x, y) = cv2.minMaxLoc(scores)
    rivals = (scores == cv2.dilate(scores, np.ones((9, 9), np.uint8))) & (scores > 0.9 * best)
    if best < _MIN_CORRELATION or rivals.sum() > 1:
        raise unclear
    start = np.array([[1, 0, x], [0, 1, y]], np.float32)
    try:
        until = (cv2.TERM_CRITERIA_COUNT, 15, 0)
        warp = cv2.findTransformECC(patch, scene, start, cv2.MOTION_TRANSLATION, until)[1]
    except cv2.error as error:
        raise unclear from error
    return scene_corner_um + (warp[:, 2] - margin) * wide.um_per_px - patch_corner_um


def _undistort(
    mapping: Mapping, gray: Floats, um_per_px: float, size_wh: np.ndarray
) -> tuple[Floats, Floats]:
    """The middle of a picture on a square grid of microns, and where that grid's corner lies."""
    width, height = size_wh.tolist()
    corner_um = mapping.to_um(np.divide(gray.shape[::-1], 2)) - size_wh / 2 * um_per_px
    nodes_px = mapping.to_px(corner_um + field_grid_px((width, height), _NODES) * um_per_px).astype(
        np.float32
    )
    pixels = from_opencv(np.moveaxis(np.indices((width, height), np.float32), 0, -1).swapaxes(0, 1))
    among_nodes = from_opencv(pixels / size_wh * (_NODES - 1))
    places = np.stack([sample(nodes_px[..., axis].copy(), among_nodes) for axis in (0, 1)], axis=-1)
    return sample(gray, places), corner_um


def _with_shift(
    calibration: Calibration, zoom: str, reference: str, shifts_um: Floats, um_per_px: float
) -> tuple[Calibration, AlignReport]:
    zoom, reference = measured_level(calibration, zoom), measured_level(calibration, reference)
    if zoom == reference:
        raise CalibrationError(f'zoom "{zoom}" cannot be aligned to itself; name another level')
    misses_px = np.linalg.norm(shifts_um - np.median(shifts_um, axis=0), axis=1) / um_per_px
    good = shifts_um[misses_px <= min(max(5 * np.median(misses_px), 0.5), MAX_SCATTER_PX)]
    if 2 * len(good) <= len(shifts_um):
        raise CalibrationError(
            f"poor fit: only {len(good)} of {len(shifts_um)} points agree on the centre shift. "
            "Check that they are the same things, and that nothing moved"
        )
    shift_um = good.mean(axis=0)
    sigma_um = math.sqrt(good.var(axis=0).mean() / max(len(good) - 1, 1) + (MIN_SIGMA_PX * um_per_px) ** 2)

    levels = dict(calibration.levels)
    aligned = [name for name, level in levels.items() if level.centre_um is not None]
    moved, anchor, step_um = zoom, reference, shift_um
    if reference not in aligned and zoom in aligned:
        moved, anchor, step_um = reference, zoom, -shift_um
    elif reference not in aligned and len(aligned) > 1:
        raise CalibrationError(f"first align one of the two to a level that is aligned: {', '.join(aligned)}")
    elif reference not in aligned:
        levels = {name: level.model_copy(update={"centre_um": None}) for name, level in levels.items()}
        levels[anchor] = levels[anchor].model_copy(update={"centre_um": (0.0, 0.0), "centre_sigma_um": 0.0})
    levels[moved] = levels[moved].model_copy(
        update={
            "centre_um": tuple((step_um + levels[anchor].centre_um).tolist()),
            "centre_sigma_um": math.hypot(sigma_um, levels[anchor].centre_sigma_um),
        }
    )
    report = AlignReport(zoom=zoom, reference=reference, shift_um=shift_um.tolist(), sigma_um=sigma_um)
    return calibration.model_copy(update={"levels": levels}), report
