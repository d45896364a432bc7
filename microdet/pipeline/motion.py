"""Whether and how far a whole picture has moved, judged on a small copy."""

from functools import cached_property, lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from microdet.geometry import Floats
from microdet.images import Rgb

_LEAST_CHANGE, _MOST_NOISE = 10, 30
"""In grey levels of the small copy."""
_SHIFT_SIDE = 320


class Thumbnail:
    """A quarter of the size, at which the smallest part still covers a few pixels."""

    def __init__(self, rgb: Rgb) -> None:
        self.size_wh = rgb.shape[1], rgb.shape[0]
        self._small = _halved(_halved(rgb))

    def differs(self, other: "Thumbnail") -> bool:
        """Anywhere, by more than noise."""
        if self.size_wh != other.size_wh:
            return True
        typical = cv2.norm(self._small, other._small, cv2.NORM_L1) / self._small.size
        limit = min(max(_LEAST_CHANGE, 8 * typical), _MOST_NOISE)
        return cv2.norm(self._small, other._small, cv2.NORM_INF) > limit

    def shift_px(self, earlier: "Thumbnail", least_match: float = -np.inf) -> Floats:
        """How far most of the picture has moved, to about a pixel.

        Meaningless for unrelated pictures, which match by about 0 and not 1. Below `least_match` it is zero.
        """
        if self.size_wh != earlier.size_wh or min(self._plane.shape) < 8:
            return np.zeros(2)
        # phaseCorrelate may work in place.
        shift, match = cv2.phaseCorrelate(earlier._plane.copy(), self._plane.copy())
        if match < least_match:
            return np.zeros(2)
        return np.nan_to_num(np.multiply(shift, self.size_wh) / self._plane.shape[::-1])

    @cached_property
    def _plane(self) -> NDArray[np.float32]:
        grey: NDArray = cv2.cvtColor(self._small, cv2.COLOR_RGB2GRAY)
        while max(grey.shape) > _SHIFT_SIDE:
            grey = _halved(grey)
        # Sides that the Fourier transform would pad to an odd length bias the shift by half a pixel.
        height, width = (2 * cv2.getOptimalDFTSize(-(-side // 2)) for side in grey.shape)
        plane = cv2.resize(grey.astype(np.float32), (width, height))
        return (plane - plane.mean()) * _window(width, height)


def _halved(pixels: NDArray) -> NDArray:
    return cv2.resize(pixels, (max(pixels.shape[1] // 2, 1), max(pixels.shape[0] // 2, 1)))


@lru_cache(4)
def _window(width: int, height: int) -> NDArray[np.float32]:
    """Flat in the middle, so that a few parts near the border still count."""
    across, down = (np.minimum(4 * np.hanning(side), 1) for side in (width, height))
    return np.outer(down, across).astype(np.float32)
