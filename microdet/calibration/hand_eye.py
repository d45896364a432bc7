"""From the image's microns to the manipulator's."""

import math
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field

from microdet.calibration.lens import Xy, half_diagonal_px
from microdet.calibration.model import POSITION_SIGN, Calibration, HandEye, Mount
from microdet.errors import CalibrationError
from microdet.geometry import Floats, heading_deg, transform
from microdet.sensor import Sensor

MAX_PAIRS = 10_000
MAX_SCALE_ERROR = 0.05
MAX_SHIFT_UM = 500.0
"""A larger offset more likely comes from the wrong part or unit than from drift."""
MIN_SIGMA_PX = 0.05
"""No point is taken to be measured better than this, however well a few happen to agree."""

_MIN_INLIER_SHARE = 0.6
_MAX_COORDINATE = 1e9


class HandEyeReport(BaseModel):
    zoom: str
    mount: Mount
    rotation_deg: float = Field(
        description="Where the image's +x points, from the manipulator's +x to its +y"
    )
    mirrored: bool
    scale: float = Field(description="The manipulator's microns for each of the target's")
    residual_um: float = Field(description="RMS on points that were left out of the fit")
    residual_px: float
    points: int
    outliers: list[int] = Field(description="Indices, from 0, of the pairs that were not used")
    unaligned: list[str] = Field(
        description="Levels that cannot be used until their centre shift is measured"
    )


def checked_points(points: ArrayLike, size_wh: tuple[int, int] | None = None) -> Floats:
    """(N, 2) finite numbers; within the picture if its size is given."""
    array = np.atleast_2d(np.asarray(points, float))
    if array.shape[1:] != (2,) or not 1 <= len(array) <= MAX_PAIRS:
        raise CalibrationError(f"expected 1 to {MAX_PAIRS} points of x and y, got the shape {array.shape}")
    if not (np.abs(array) < _MAX_COORDINATE).all():
        raise CalibrationError(f"coordinates must be finite numbers below {_MAX_COORDINATE:g}")
    if size_wh and (outside := ((array < 0) | (array > size_wh)).any(axis=1)).any():
        raise CalibrationError(f"pixel {array[outside][0].tolist()} lies outside the picture of {size_wh}")
    return array


def checked_pairs(points_px: ArrayLike, others: ArrayLike, size_wh: tuple[int, int]) -> tuple[Floats, Floats]:
    first, second = checked_points(points_px, size_wh), checked_points(others)
    if len(first) != len(second):
        raise CalibrationError(f"{len(first)} points cannot be paired with {len(second)}")
    return first, second


def measured_level(calibration: Calibration, zoom: str | None) -> str:
    name, *more = calibration.shares(zoom)
    if more:
        raise CalibrationError(f'zoom "{zoom}" is only interpolated; do this at "{name}" or "{more[0]}"')
    return name


def fit_hand_eye(
    calibration: Calibration,
    zoom: str | None,
    sensor: Sensor,
    points_px: ArrayLike,
    positions_um: ArrayLike,
    mount: Mount | None = None,
    landmark_um: Xy | None = None,
) -> tuple[Calibration, HandEyeReport]:
    """From where one thing was seen while the controller reported each of `positions_um`.

    With a fixed camera, the positions are the thing's own. Else they are the stage's or the camera's, and
    the thing is a landmark. Without `landmark_um`, the origin is the image's centre at position (0, 0).
    A new fit keeps the mount and the origin of the one before, unless others are given.
    """
    zoom, before = measured_level(calibration, zoom), calibration.hand_eye
    mount = mount or (before.mount if before else "fixed")
    if mount not in POSITION_SIGN:
        raise CalibrationError(f'unknown mount "{mount}": use {", ".join(POSITION_SIGN)}')
    sign = POSITION_SIGN[mount]
    if landmark_um is not None and not sign:
        raise CalibrationError("a landmark is only for a moving stage or camera")
    points, positions = checked_pairs(points_px, positions_um, sensor.size_wh)
    plane = calibration.plane_mapping(zoom, sensor)
    seen, wanted = plane.to_um(points), positions * (-sign or 1)
    field_um = half_diagonal_px(sensor.size_wh) * plane.um_per_px
    _require_spread(seen, field_um)

    used = _consensus(seen, wanted, 0.02 * field_um)
    _require_spread(seen[used], field_um)
    used = _inliers(seen, wanted, used, field_um, 0.5 * plane.um_per_px)
    matrix, errors = _best_fit(seen[used], wanted[used])

    residual_um, limit_um = float(np.sqrt(np.mean(errors**2))), max(2 * plane.um_per_px, 2)
    if residual_um > limit_um or used.mean() < _MIN_INLIER_SHARE:
        raise CalibrationError(
            f"poor fit: {used.sum()} of {len(used)} points agree, to {residual_um:.2f} um "
            f"(limit {limit_um:.2f}). Let the manipulator settle, and approach each position from one side"
        )
    determinant = np.linalg.det(matrix[:, :2])
    scale = math.sqrt(abs(determinant))
    if abs(scale - 1) > MAX_SCALE_ERROR:
        raise CalibrationError(
            f'the manipulator moved {scale:.4g} times as far as zoom "{zoom}" saw. '
            "Check that positions are in microns, and the zoom and the target's pitch"
        )
    if landmark_um is not None:
        matrix[:, 2] += checked_points(landmark_um)[0]
    elif sign and before and before.mount == mount and np.any(before.matrix, axis=0)[2]:
        matrix[:, 2] = transform(calibration.centre_shift_um(zoom, before.zoom)[0], np.array(before.matrix))
    elif sign:
        matrix[:, 2] = 0
    design = np.insert(seen[used], 2, 1, axis=1)
    variance = max(residual_um**2 / 2, (MIN_SIGMA_PX * plane.um_per_px) ** 2)
    hand_eye = HandEye(
        mount=mount,
        zoom=zoom,
        matrix=matrix.tolist(),
        covariance=(variance * np.linalg.inv(design.T @ design)).tolist(),
        points=len(design),
        residual_um=residual_um,
    )
    aligned = [name for name, level in calibration.levels.items() if level.centre_um is not None]
    report = HandEyeReport(
        zoom=zoom,
        mount=mount,
        rotation_deg=float(heading_deg(matrix[:, 0])),
        mirrored=bool(determinant < 0),
        scale=scale,
        residual_um=residual_um,
        residual_px=residual_um / plane.um_per_px,
        points=len(design),
        outliers=np.flatnonzero(~used).tolist(),
        unaligned=[name for name in calibration.levels if name != zoom and not {name, zoom} <= {*aligned}],
    )
    return calibration.model_copy(update={"hand_eye": hand_eye, "hand_eye_dropped": False}), report


def correct_offset(
    calibration: Calibration,
    zoom: str | None,
    sensor: Sensor,
    point_px: Xy,
    position_um: Xy,
    stage_um: Xy | None = None,
    force: bool = False,
) -> tuple[Calibration, Xy]:
    """Shifts every level so that `point_px` is at `position_um`. Also returns the shift in microns."""
    hand_eye = required_hand_eye(calibration)
    point, position = checked_pairs(point_px, position_um, sensor.size_wh)
    shift = (position - calibration.mapping(zoom, sensor, stage_um).to_um(point))[0]
    if not force and math.hypot(*shift) > MAX_SHIFT_UM:
        raise CalibrationError(
            f"that would move all positions by {math.hypot(*shift):.0f} um. Check the part and the unit; "
            f"a shift of over {MAX_SHIFT_UM:g} um must be forced"
        )
    matrix = np.array(hand_eye.matrix)
    matrix[:, 2] += shift
    # The error is now that of one measurement at this point, and grows from there.
    seen = calibration.plane_mapping(zoom, sensor).to_um(point[0])
    pivot = np.vstack([np.eye(2), -(seen + calibration.centre_shift_um(zoom, hand_eye.zoom)[0])])
    covariance = pivot @ np.array(hand_eye.covariance)[:2, :2] @ pivot.T
    floor_um = MIN_SIGMA_PX * calibration.plane_mapping(zoom, sensor).um_per_px
    covariance[2, 2] += max(hand_eye.residual_um**2 / 2, floor_um**2)
    moved = HandEye(**hand_eye.model_dump() | {"matrix": matrix.tolist(), "covariance": covariance.tolist()})
    return calibration.model_copy(update={"hand_eye": moved}), (float(shift[0]), float(shift[1]))


def required_hand_eye(calibration: Calibration) -> HandEye:
    if calibration.hand_eye is None:
        raise CalibrationError("there is no hand-eye calibration yet. Run: microdet calibration hand-eye ...")
    return calibration.hand_eye


def _is_spread(points: Floats, field_um: float) -> bool:
    wide, narrow = np.linalg.svd(points - points.mean(axis=0), compute_uv=False) / math.sqrt(len(points))
    return bool(narrow > max(0.1 * wide, 0.02 * field_um))


def _require_spread(points: Floats, field_um: float) -> None:
    if len(points) < 3:
        raise CalibrationError(f"too few points ({len(points)}): at least 3 are needed, and 9 are better")
    if not _is_spread(points, field_um):
        raise CalibrationError("the points are collinear or close together: spread them over the whole field")


def _consensus(seen: Floats, wanted: Floats, tolerance_um: float) -> np.ndarray:
    """The most points that agree roughly with a turn, a scale and perhaps a mirror taken from two of them."""
    source, goal = seen @ [1, 1j], wanted @ [1, 1j]
    best = np.zeros(len(seen), bool)
    for one, other in combinations(np.random.default_rng(0).permutation(len(seen))[:20], 2):
        for z in (source, source.conj()) if abs(source[one] - source[other]) > tolerance_um else ():
            factor = (goal[one] - goal[other]) / (z[one] - z[other])
            agree = np.abs((z - z[one]) * factor - (goal - goal[one])) < tolerance_um * abs(factor)
            best = max(best, agree, key=np.sum)
    if best.sum() < max(min(len(seen), 4), _MIN_INLIER_SHARE * len(seen)):
        raise CalibrationError(
            f"poor fit: only {best.sum()} of {len(seen)} points agree. "
            "Check that each pixel is paired with its own position, and that one thing was followed"
        )
    return best


def _inliers(seen: Floats, wanted: Floats, used: np.ndarray, field_um: float, floor_um: float) -> np.ndarray:
    """Small outliers hide each other, so a third of the points is set aside, and let in again if it fits."""
    core = used.copy()
    while core.sum() > max(4, math.ceil(2 / 3 * used.sum())):
        errors = _best_fit(seen[core], wanted[core])[1]
        rest = core.copy()
        rest[np.flatnonzero(core)[np.argsort(errors)[-1 - len(errors) // 50 :]]] = False
        if not _is_spread(seen[rest], field_um):
            break
        core = rest
    for _ in range(5):
        matrix, errors = _best_fit(seen[core], wanted[core])
        misses = np.hypot(*(transform(seen, matrix) - wanted).T)
        core |= misses <= max(5 * float(np.median(errors)), floor_um)
    return core


def _best_fit(seen: Floats, wanted: Floats) -> tuple[Floats, Floats]:
    """The 2x3 matrix, and each point's distance from a fit without it.

    The manipulator's axes may be skewed or unequal, but that is fitted only where it predicts clearly better.
    """
    x, y = seen.T
    one = np.ones(len(x))
    fits = []
    for columns, directions, handicap in (
        ([x + 1j * y, one], [[1, 1j, 0], [0, 0, 1]], 1),
        ([x - 1j * y, one], [[1, -1j, 0], [0, 0, 1]], 1),
        ([x, y, one], np.eye(3), 1.2),
    )[: 3 if len(x) >= 5 else 2]:
        design, goal = np.column_stack(columns), wanted @ [1, 1j]
        solver = np.linalg.pinv(design)
        leverage = np.einsum("ij,ji->i", design, solver).real
        errors = np.abs(design @ (solver @ goal) - goal) / np.maximum(1 - leverage, 1e-9)
        row = solver @ goal @ np.array(directions)
        fits.append((handicap * np.linalg.norm(errors), np.array([row.real, row.imag]), errors))
    return min(fits, key=lambda fit: fit[0])[1:]
