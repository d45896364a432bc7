"""What a calibration gives for one zoom, one sensor geometry and one stage position."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from microdet.errors import CalibrationError
from microdet.geometry import Floats
from microdet.result import Coordinates

_SCALE_LIMITS_UM_PER_PX = 1e-6, 1e6
_NEWTON_STEPS = 30


def checked_scale(um_per_px: float) -> float:
    least, most = _SCALE_LIMITS_UM_PER_PX
    if not least <= um_per_px <= most:
        raise CalibrationError(
            f"the scale must be positive ({least:g} to {most:g} microns per pixel), got {um_per_px}"
        )
    return um_per_px


@dataclass(frozen=True)
class Mapping:
    """Points are (..., 2) arrays. For angles and sizes, send corners through `to_um`."""

    coordinates: Coordinates
    um_per_px: float
    """The scale at the centre of the field."""
    _forward: Callable[[Floats], Floats]
    _sigma: Callable[[Floats], Floats]

    @classmethod
    def from_scale(cls, um_per_px: float, size_wh: tuple[int, int]) -> "Mapping":
        """A scale that is taken at its word, so its uncertainty is zero."""
        centre = np.divide(size_wh, 2)
        return cls(
            "image",
            checked_scale(um_per_px),
            lambda points: (points - centre) * um_per_px,
            lambda points: np.zeros(points.shape[:-1]),
        )

    def to_um(self, points_px: ArrayLike) -> Floats:
        return self._forward(np.asarray(points_px, float))

    def sigma_um(self, points_px: ArrayLike) -> Floats:
        """(...): the calibration's own standard uncertainty of x and of y."""
        return self._sigma(np.asarray(points_px, float))

    def to_px(self, points_um: ArrayLike) -> Floats:
        wanted = np.asarray(points_um, float)
        points = np.zeros(wanted.shape)
        for _ in range(_NEWTON_STEPS):
            here = self._forward(points)
            slope = np.stack([self._forward(points + step) - here for step in np.eye(2)], axis=-1)
            move = np.linalg.solve(slope, (wanted - here)[..., None])[..., 0]
            points += move
            if math.isclose(np.abs(move).max(initial=0), 0, abs_tol=1e-8):
                break
        return points
