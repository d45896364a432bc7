"""Tells whether two frames show the same scene.

Perceptual hashes fail under a microscope: any two trays of small parts are mostly the same plain background.
So two thumbnails are aligned and matched in brightness, and must then agree at every spot.
"""

from functools import lru_cache

import cv2
import numpy as np

from microdet.errors import DatasetError
from microdet.geometry import Floats
from microdet.images import Rgb

_VERSION = b"\x01"
_WIDTH, _HEIGHT = 96, 72
_COARSE_CELLS = (np.argwhere(np.ones((18, 24))) + 0.5) / (18, 24)
_MAX_SHIFT_CELLS = 4
# A spot may differ by what noise leaves, plus a share of the contrast around it.
_NOISE_LEVELS = 3.5
_CONTRAST_SHARE = 0.2
_OTHER_LAYOUT = 1.0
"""Unrelated scenes lie about 1.4 apart."""


def fingerprint(rgb: Rgb) -> bytes:
    """About 7 kB: a version byte and a grey thumbnail."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    return _VERSION + cv2.resize(grey, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_AREA).tobytes()


def near_identical(first: bytes, second: bytes) -> bool:
    """Whether two fingerprints differ only by noise, exposure and a shift of up to 3% of the frame."""
    here, there = layout(first), layout(second)
    if here is not None and there is not None and np.linalg.norm(here - there) > _OTHER_LAYOUT:
        return False
    one, other = _thumbnail(first), _thumbnail(second)
    # Without a part in view, the best shift is one of noise; so none is tried as well.
    return _agree(one, other, np.zeros(2)) or _agree(one, other, _shift_cells(one, other))


@lru_cache(512)  # Each new capture is held against the same recent ones.
def layout(stored: bytes) -> Floats | None:
    """Where a fingerprint has its detail, as `waves`; None if it has none but noise."""
    detail = _detail(_thumbnail(stored))
    if np.abs(detail).max() <= _NOISE_LEVELS:
        return None
    energy = cv2.resize(detail**2, (24, 18), interpolation=cv2.INTER_AREA)
    return waves(_COARSE_CELLS, np.asarray(energy, float).ravel(), 6)


def waves(points: Floats, weights: Floats, count: int) -> Floats:
    """A unit vector that a small shift hardly changes: the longest cosines of (N, 2) points from 0 to 1."""
    along_x, along_y = np.cos(np.pi * points.T[..., None] * np.arange(count))
    amplitudes = ((along_x.T * weights) @ along_y).ravel()[1:]
    return amplitudes / (np.linalg.norm(amplitudes) + 1e-9)


def _thumbnail(stored: bytes) -> Floats:
    if stored[:1] != _VERSION or len(stored) != 1 + _WIDTH * _HEIGHT:
        raise DatasetError("the image fingerprint is damaged, or from another version of microdet")
    grey = np.frombuffer(stored, np.uint8, offset=1).reshape(_HEIGHT, _WIDTH)
    # Smooth enough to be shifted by a fraction of a cell.
    return _blurred(grey.astype(np.float32), 0.9)


def _blurred(grey: Floats, sigma_cells: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(grey, (0, 0), sigma_cells), np.float32)


def _detail(grey: Floats) -> Floats:
    """Without the lighting, which stays in place when the tray moves."""
    # An odd reflection carries the lighting's slope past the edge.
    lighting = _blurred(np.pad(grey, 9, "reflect", reflect_type="odd"), 3)
    return grey - lighting[9:-9, 9:-9]


def _shift_cells(one: Floats, other: Floats) -> Floats:
    """(x, y): how far the scene has moved in `other`."""
    reach = _MAX_SHIFT_CELLS + 1
    padded = np.pad(_detail(other), reach)
    match = np.asarray(cv2.matchTemplate(padded, _detail(one), cv2.TM_CCORR), float)
    x, y = np.add(cv2.minMaxLoc(match[1:-1, 1:-1])[3], 1)
    before, peak, after = np.transpose([match[y, x - 1 : x + 2], match[y - 1 : y + 2, x]])
    fraction = (after - before) / np.maximum(2 * (2 * peak - before - after), 1e-9)
    return np.array([x, y]) - reach + fraction.clip(-0.5, 0.5)


def _agree(one: Floats, other: Floats, shift_cells: Floats) -> bool:
    affine = np.column_stack([np.eye(2), -shift_cells])
    moved = cv2.warpAffine(other, affine, (_WIDTH, _HEIGHT), flags=cv2.INTER_CUBIC)
    left, top = np.ceil(np.maximum(-shift_cells, 0)).astype(int) + 1
    right, bottom = (_WIDTH, _HEIGHT) - np.ceil(np.maximum(shift_cells, 0)).astype(int) - 1
    one, other = one[top:bottom, left:right], np.asarray(moved[top:bottom, left:right], np.float32)
    # Both ways: a gain of zero makes any tray explain an empty one.
    return _explains(_detail(one), _detail(other)) and _explains(_detail(other), _detail(one))


def _explains(source: Floats, target: Floats) -> bool:
    gain = max(np.vdot(source, target), 0) / (np.vdot(source, source) + 1e-6)
    contrast = cv2.morphologyEx(target, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    return bool((np.abs(target - gain * source) <= _NOISE_LEVELS + _CONTRAST_SHARE * contrast).all())
