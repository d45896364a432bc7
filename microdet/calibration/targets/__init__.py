"""Finds a target's marks in a picture, without being told its rows, columns or angle."""

import cv2
import numpy as np

from microdet.calibration.model import Target
from microdet.calibration.targets.dots import find_dots
from microdet.calibration.targets.marks import MIN_MARKS, Marks
from microdet.calibration.targets.micrometer import find_lines
from microdet.calibration.targets.squares import find_corners
from microdet.errors import CalibrationError
from microdet.images import Rgb, to_rgb

_MIN_SIDE_PX = 48
_MAX_SIDE_PX = 20_000


def find_marks(rgb: Rgb, target: Target) -> Marks:
    """Raises CalibrationError if the picture does not show this kind of target."""
    gray = cv2.cvtColor(to_rgb(rgb), cv2.COLOR_RGB2GRAY).astype(np.float32)
    if min(gray.shape) < _MIN_SIDE_PX or max(gray.shape) > _MAX_SIDE_PX:
        raise CalibrationError(f"a picture's sides must be {_MIN_SIDE_PX} to {_MAX_SIDE_PX} px long")
    match target:
        case "micrometer":
            marks, wanted = find_lines(gray), "evenly spaced lines, at least 4 px apart"
        case "dots":
            marks, wanted = find_dots(gray), "round dots in a square grid"
        case "checkerboard":
            marks, wanted = find_corners(gray, markers=False), "inner corners between plain squares"
        case "charuco":
            marks, wanted = find_corners(gray, markers=True), "inner corners between squares with markers"
        case _:
            raise CalibrationError(
                f'unknown target "{target}": use micrometer, dots, checkerboard or charuco'
            )
    if marks is None:
        raise CalibrationError(
            f'no target "{target}" found: it must show {MIN_MARKS} or more {wanted}. '
            "Check the kind of target, the focus and the light"
        )
    return marks
