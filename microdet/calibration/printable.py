"""Targets to print, as SVG at their true size."""

from collections.abc import Iterator

import cv2
import numpy as np

from microdet.calibration.levels import checked_pitch
from microdet.calibration.model import Target
from microdet.errors import CalibrationError

STEPS = range(5, 201)
_MAX_CHARUCO_STEPS = 44  # The dictionary has 1,000 markers.
_MARGIN = 2


def target_svg(target: Target, pitch_um: float, steps: int) -> str:
    """A square of `steps` dots or squares each way, or a micrometer of `steps` divisions."""
    most = _MAX_CHARUCO_STEPS if target == "charuco" else STEPS[-1]
    if not STEPS[0] <= steps <= most:
        raise CalibrationError(f"this target can have {STEPS[0]} to {most} steps, not {steps}")
    width = steps + 2 * _MARGIN
    height = (16 if target == "micrometer" else steps) + 3 * _MARGIN
    pitch_mm = checked_pitch(pitch_um) / 1000
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width * pitch_mm:g}mm" '
        f'height="{height * pitch_mm:g}mm" viewBox="{-_MARGIN} {-_MARGIN} {width} {height}">\n'
        f'<rect x="{-_MARGIN}" y="{-_MARGIN}" width="{width}" height="{height}" fill="white"/>\n'
        f'<path d="{"".join(_outlines(target, steps))}"/>\n'
        f'<text y="{height - 1.5 * _MARGIN:g}" font-family="sans-serif" font-size="{min(steps / 30, 1.5):g}">'
        f"{target}, pitch {pitch_um:g} um; {steps} steps are {steps * pitch_mm:g} mm</text>\n</svg>\n"
    )


def _box(x: float, y: float, width: float, height: float) -> str:
    return f"M{x:g} {y:g}h{width:g}v{height:g}h{-width:g}z"


def _outlines(target: Target, steps: int) -> Iterator[str]:
    """In pitches."""
    if target == "micrometer":
        for step in range(steps + 1):
            length = 8 + 4 * (step % 5 == 0) + 4 * (step % 10 == 0)
            yield _box(step - 0.15, 8 - length / 2, 0.3, length)
        return
    dictionary = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_1000)
    for row, column in np.ndindex(steps, steps):
        if target == "dots":
            yield f"M{column + 0.25} {row + 0.5}a.25.25 0 0 0 .5 0a.25.25 0 0 0-.5 0"
        elif (row + column) % 2 == 0:
            yield _box(column, row, 1, 1)
        elif target == "charuco":
            bits = dictionary.generateImageMarker((row * steps + column) // 2, 6)
            for y, x in np.argwhere(bits == 0):
                yield _box(column + 0.2 + x / 10, row + 0.2 + y / 10, 0.1, 0.1)
