"""Straightened patches round guessed rects, for the gauge.

A patch has 32 x 48 samples. Near the four guessed edges they are one *pitch* apart, and between the edges
they spread out to cover the part, each the mean of a few points. So the edges always fall on the same rows and
columns, and a large part is measured at the frame's full resolution for the price of a small one. At the
coarsest pitch the grid is even.

An *offset* takes a guess to the truth, in pitches: centre along, centre across, half length, half width, and
the turn as the travel of the part's end.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from microdet import geometry
from microdet.geometry import Floats
from microdet.images import Rgb

ROWS, COLUMNS = 32, 48
OUTSIDE = 7
"""Samples beyond each edge."""
_MOST_LOOKS = 8
_REMAP_BATCH = 1000 // _MOST_LOOKS
"""OpenCV's remap takes fewer than 32,768 rows."""


def coarsest_pitch_px(rects: Floats) -> Floats:
    return rects[:, 2] / (COLUMNS - 2 * OUTSIDE)


def finest_pitch_px(rects: Floats) -> Floats:
    """One pixel, except on parts so large that their own roughness would fill the view."""
    return np.minimum(coarsest_pitch_px(rects), np.maximum(1, rects[:, 2] / 500))


def shapes(rects: Floats, pitches_px: Floats) -> NDArray[np.float32]:
    """What the network cannot see in a patch: its proportions and its scale."""
    ratios = [2 * rects[:, 3] / rects[:, 2], coarsest_pitch_px(rects) / pitches_px, pitches_px]
    return np.log(np.column_stack(ratios), dtype=np.float32)


def offsets(guesses: Floats, truth: Floats, pitches_px: Floats) -> Floats:
    shift = np.einsum("nij,nj->ni", geometry.axes(guesses), truth[:, :2] - guesses[:, :2])
    turn = np.radians(geometry.wrap_axis(truth[:, 4] - guesses[:, 4])) * guesses[:, 2] / 2
    return np.column_stack([shift, (truth[:, 2:4] - guesses[:, 2:4]) / 2, turn]) / pitches_px[:, None]


def corrected(guesses: Floats, offsets: Floats, pitches_px: Floats) -> Floats:
    moves = offsets * pitches_px[:, None]
    centres = guesses[:, :2] + np.einsum("ni,nij->nj", moves[:, :2], geometry.axes(guesses))
    sides = np.maximum(guesses[:, 2:4] + 2 * moves[:, 2:4], guesses[:, 2:4] / 2)
    return np.column_stack([centres, sides, guesses[:, 4] + np.degrees(2 * moves[:, 4] / guesses[:, 2])])


def _stations(
    sides_px: Floats, pitches_px: Floats, phases: Floats, count: int, inside: int
) -> NDArray[np.float32]:
    """(N, count) positions from the centre, along one axis. A phase from 0 to 1 slides those between the edges."""
    half, pitch = sides_px[:, None] / 2, pitches_px[:, None]
    inner_pitch = np.minimum(pitch, half / (count / 2 - OUTSIDE))
    core, middle = half - inside * inner_pitch, count - 2 * (OUTSIDE + inside)
    steps = np.arange(count) + 0.5
    edge = np.hstack([core + inner_pitch * steps[:inside], half + pitch * steps[:OUTSIDE]])
    between = core * (2 * (np.arange(middle) + phases[:, None]) / middle - 1)
    return np.hstack([-edge[:, ::-1], between, edge], dtype=np.float32)


class Sampler:
    """Cuts patches from one frame, halving it as far as a coarse pitch needs to avoid aliasing."""

    def __init__(self, rgb: Rgb) -> None:
        self._levels: list[NDArray] = [rgb]

    def __call__(self, rects: Floats, pitches_px: Floats) -> NDArray[np.uint8]:
        deepest = int(np.log2(min(self._levels[0].shape[:2])))
        levels = np.clip(np.log2(pitches_px / 0.8), 0, deepest).astype(int)
        patches = np.empty((len(rects), ROWS, COLUMNS, 3), np.uint8)
        for level in set(levels.tolist()):
            chosen = np.flatnonzero(levels == level)
            for start in range(0, len(chosen), _REMAP_BATCH):
                rows = chosen[start : start + _REMAP_BATCH]
                patches[rows] = self._cut(level, rects[rows], pitches_px[rows])
        return patches

    def _cut(self, level: int, rects: Floats, pitches_px: Floats) -> NDArray:
        while len(self._levels) <= level:
            height, width = np.floor_divide(self._levels[-1].shape[:2], 2)
            even = self._levels[-1][: 2 * height, : 2 * width]
            self._levels.append(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
        # Where samples lie far apart, several looks are averaged, so that the whole of each edge counts.
        looks = np.clip(coarsest_pitch_px(rects) / pitches_px / 1.5, 1, _MOST_LOOKS).astype(int)
        owners, starts = np.repeat(np.arange(len(rects)), looks), np.cumsum(looks) - looks
        phases = (np.arange(len(owners)) - starts[owners] + 0.5) / looks[owners]
        rects, pitches_px = rects[owners], pitches_px[owners]
        along = _stations(rects[:, 2], pitches_px, phases, COLUMNS, 7)[:, None, :]
        across = _stations(rects[:, 3], pitches_px, phases, ROWS, 5)[:, :, None]
        x, y = geometry.to_opencv(rects[:, :2] / 2**level).astype(np.float32).T[..., None, None]
        cos, sin = (geometry.unit(rects[:, 4]) / 2**level).astype(np.float32).T[..., None, None]
        map_x = ((x + along * cos) - across * sin).reshape(-1, COLUMNS)
        map_y = ((y + along * sin) + across * cos).reshape(-1, COLUMNS)
        strip = cv2.remap(
            self._levels[level], map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        views = strip.reshape(-1, ROWS, COLUMNS, 3)
        for start, count in zip(starts[looks > 1], looks[looks > 1], strict=True):
            views[start] = views[start : start + count].mean(axis=0, dtype=np.float32).round()
        return views[starts]
