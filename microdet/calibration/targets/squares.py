"""The inner corners of a checkerboard or a ChArUco board.

The markers of a ChArUco board are not decoded: its corners alone give the scale, whatever its dictionary.
"""

import cv2
import numpy as np

from microdet.calibration.targets.lattice import SEARCH_SIGMA_PX, Seeds, find_seeds, grow, peaks
from microdet.calibration.targets.marks import MIN_MARKS, Marks, blur, disc, sample, shrink, within
from microdet.geometry import Floats, unit

_WORKING_PITCH_PX = 40
_DIAGONALS = np.array([(1, 1), (-1, -1), (1, -1), (-1, 1)])
_REACHES = np.array([0.08, 0.15, 0.3, 0.4, 0.5])  # Pitches from a corner, along each diagonal.


def find_corners(gray: Floats, markers: bool) -> Marks | None:
    for seeds in sorted(find_seeds(gray, _crossings), key=lambda seeds: -seeds.strength)[:3]:
        if marks := _measure(gray, seeds, markers):
            return marks
    return None


def _crossings(image: Floats, sigma_px: float = SEARCH_SIGMA_PX) -> Floats:
    """High at a saddle without a slope, as where four squares meet."""
    smooth = blur(image, sigma_px)
    x, y, xx, xy, yy = (
        cv2.Sobel(smooth, cv2.CV_32F, dx, dy, scale=sigma_px ** (dx + dy) / 2 ** (4 - dx - dy))
        for dx, dy in ((1, 0), (0, 1), (2, 0), (1, 1), (0, 2))
    )
    return np.sqrt(np.maximum(xy**2 - xx * yy, 0)) - 0.5 * np.hypot(x, y)


def _measure(gray: Floats, seeds: Seeds, markers: bool) -> Marks | None:
    factor = max(int(seeds.pitch_px / _WORKING_PITCH_PX), 1)
    image, pitch = shrink(gray, factor), seeds.pitch_px / factor
    # A marker may come within a tenth of a pitch of the corner.
    sigma = max((0.035 if markers else 0.07) * pitch, 1.2)
    response = _crossings(image, max(0.08 * pitch, 1.2))
    typical = np.median(sample(response, seeds.points_px[:, None] / factor))
    points = peaks(response, pitch / 6, max(0.1 * float(typical), 0.1))[0]

    # A corner is its own mirror image, so the saddle of a quadric fitted around it lies on it.
    offsets = disc(3 * sigma)
    x, y = offsets.T
    root_weight = np.exp(-(x**2 + y**2) / (4 * sigma**2))
    design = np.column_stack([x, y, x * x / 2, x * y, y * y / 2, np.ones(len(x))])
    solver = (np.linalg.pinv(design * root_weight[:, None]) * root_weight).T
    for _ in range(6):
        gx, gy, xx, xy, yy, _level = (sample(image, points[:, None] + offsets) @ solver).T
        determinant = np.minimum(xx * yy - xy**2, -1e-9)
        move = np.clip(np.column_stack([xy * gy - yy * gx, xy * gx - xx * gy]) / determinant[:, None], -1, 1)
        points = points + move
    good = (np.abs(move).max(axis=1, initial=0) < 0.02) & within(image, points, 3 * sigma + 1)
    if not (grid := grow(points[good], seeds, factor)):
        return None
    marks, bases = grid
    crisp, marked = _inspect(blur(image, 0.6), marks.points_px / factor, bases / factor, marks.steps)
    if crisp.sum() < max(MIN_MARKS, len(crisp) / 2) or (marked[crisp].mean() > 0.5) != markers:
        return None
    return Marks(marks.points_px[crisp], marks.steps[crisp])


def _inspect(
    image: Floats, points: Floats, bases: Floats, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which points have squares that reach right up to them, and which of those squares hold a marker.

    The saddles between dots form a grid too, of 0.71 times the pitch, but no dot reaches them.
    """
    places = (_DIAGONALS[:, None] * _REACHES[:, None]).reshape(-1, 2)
    values = sample(image, points[:, None] + places @ bases).reshape(len(points), 2, 2, -1)
    parity = steps.sum(axis=1) % 2
    near = values[..., :2].mean(axis=(2, 3))
    if np.median((near[:, 0] - near[:, 1]) * (1 - 2 * parity)) < 0:
        parity = 1 - parity
    rows = np.arange(len(points))
    light, dark = values[rows, parity], values[rows, 1 - parity]
    white, black = light.max(axis=2).mean(axis=1), dark.min(axis=2).mean(axis=1)
    contrast = np.maximum(white - black, 1e-3)
    close = light[..., :2].max(axis=2).min(axis=1) - dark[..., :2].min(axis=2).max(axis=1)
    middle = (sample(image, points[:, None])[:, 0] - black) / contrast
    crisp = (close > 0.4 * contrast) & (np.abs(middle - 0.5) < 0.38)

    inner = 0.5 + np.concatenate([reach * unit(np.arange(0, 360, 30)) for reach in (0.1, 0.2, 0.27)])
    cells = sample(image, points[:, None] + (_DIAGONALS[:, None] * inner).reshape(-1, 2) @ bases)
    spread = np.ptp(cells.reshape(len(points), 2, 2, -1), axis=3).min(axis=2).max(axis=1)
    return crisp, spread > 0.4 * contrast
