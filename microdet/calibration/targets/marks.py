"""What every finder returns, and the picture operations that they share."""

from dataclasses import dataclass

import cv2
import numpy as np

from microdet.geometry import Floats, to_opencv

MIN_MARKS = 12
_REMAP_ROWS = 30_000  # OpenCV's limit is 32,767.


@dataclass(frozen=True)
class Marks:
    points_px: Floats
    """(N, 2)."""
    steps: np.ndarray
    """Each point's place on the target, in pitches: (N, 2) on a grid, (N, 1) across a micrometer's lines."""


def blur(image: Floats, sigma_px: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma_px), np.float32)


def shrink(image: Floats, factor: int) -> Floats:
    """Means of whole blocks, so that a point times `factor` is the same point in `image`."""
    height, width = (max(side // factor, 1) for side in image.shape)
    whole = image[: height * factor, : width * factor]
    return np.asarray(cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA), np.float32)


def sample(image: Floats, points_px: Floats) -> Floats:
    """(N, K): the image's values at (N, K, 2) points, interpolated linearly."""
    places = to_opencv(points_px).astype(np.float32)
    values = np.empty(places.shape[:2], np.float32)
    for start in range(0, len(places), _REMAP_ROWS):
        x, y = np.moveaxis(places[start : start + _REMAP_ROWS], -1, 0)
        values[start : start + _REMAP_ROWS] = cv2.remap(
            image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
    return values


def disc(radius_px: float) -> Floats:
    """(K, 2): the whole offsets within a circle."""
    span = np.arange(-int(radius_px), int(radius_px) + 1, dtype=np.float32)
    offsets = np.stack(np.meshgrid(span, span), axis=-1).reshape(-1, 2)
    return offsets[np.hypot(*offsets.T) <= radius_px]


def within(image: Floats, points_px: Floats, margin_px: float) -> np.ndarray:
    return np.minimum(points_px, image.shape[::-1] - points_px).min(axis=-1) >= margin_px
