"""Grids of dark or bright dots."""

from functools import partial
from typing import NamedTuple

import numpy as np

from microdet.calibration.targets.lattice import SEARCH_SIGMA_PX, Seeds, find_seeds, grow, peaks
from microdet.calibration.targets.marks import Marks, blur, disc, sample, shrink, within
from microdet.geometry import Floats, unit

_WORKING_RADIUS_PX = 5  # Larger dots are measured on a shrunken picture, which keeps their centres.
_SPOKES = np.linspace(0, 0.5, 101)[:, None, None] * unit(np.arange(0, 360, 15))


class _Dot(NamedTuple):
    radius_px: float
    edge_px: float
    level: float
    ground: float


def find_dots(gray: Floats) -> Marks | None:
    options = [(seeds, sign) for sign in (-1, 1) for seeds in find_seeds(gray, partial(_blobs, sign=sign))]
    for seeds, sign in sorted(options, key=lambda option: -option[0].strength)[:2]:
        if (shape := _shape(sign * gray, seeds)) and (marks := _measure(sign * gray, seeds, shape)):
            return marks
    return None


def _blobs(image: Floats, sign: int = 1, sigma_px: float = SEARCH_SIGMA_PX) -> Floats:
    return sign * (blur(image, sigma_px) - blur(image, 1.6 * sigma_px))


def _shape(image: Floats, seeds: Seeds) -> _Dot | None:
    """The typical bright dot, if it is round.

    Squares are not: a checkerboard's would pass for a grid with 1.41 times the pitch.
    """
    some = slice(None, None, len(seeds.points_px) // 200 + 1)
    places = seeds.points_px[some, None] + _SPOKES.reshape(-1, 2) @ seeds.bases[some]
    spokes = np.median(sample(image, places), axis=0).reshape(_SPOKES.shape[:2])
    profile = spokes.mean(axis=1)
    low, high = np.median(spokes[-1]), profile.max()

    def reach(values: Floats, share: float) -> Floats:
        outside_in = values[::-1] > low + share * (high - low)
        return (len(values) - outside_in.argmax(axis=0)) * 0.5 / (len(values) - 1) * seeds.pitch_px

    radii = reach(spokes, 0.5)
    if radii.max() > 1.2 * radii.min() + 0.01 * seeds.pitch_px or radii.max() > 0.48 * seeds.pitch_px:
        return None
    edge_px = float(reach(profile, 0.25) - reach(profile, 0.75))
    return _Dot(float(radii.mean()), edge_px, float(high), float(low))


def _measure(image: Floats, seeds: Seeds, shape: _Dot) -> Marks | None:
    factor = max(int(shape.radius_px / _WORKING_RADIUS_PX), 1)
    image, radius, pitch = shrink(image, factor), shape.radius_px / factor, seeds.pitch_px / factor
    response = _blobs(image, sigma_px=max(radius / 1.8, 1))
    typical = np.median(sample(response, seeds.points_px[:, None] / factor))
    points = peaks(response, pitch / 4, 0.08 * float(typical))[0]

    # Each patch is fitted as a soft disc that may move and grow, under light that may slope.
    edge = max(shape.edge_px / factor, 0.15 * radius, 1.2)
    offsets = disc(max(min(1.5 * radius + 2 * edge, 0.85 * pitch - radius - edge), radius + 1))
    distance = np.maximum(np.hypot(*offsets.T), 1e-6)
    dot = (1 - np.tanh((distance - radius) / edge)) / 2
    rim = 2 * dot * (1 - dot) / edge
    slopes = offsets * (shape.ground + (shape.level - shape.ground) * dot)[:, None] / 255
    if shape.radius_px > 12 and radius > 4 * edge:
        # Glare slopes otherwise than light does. A dot that is large enough for it to matter shows its own.
        slopes = np.hstack([offsets * dot[:, None], offsets])
    design = np.column_stack([dot, offsets * (rim / distance)[:, None], rim, np.ones(len(dot)), slopes])
    solver = np.linalg.pinv(design).T.astype(np.float32)
    for _ in range(6):
        patches = sample(image, points.astype(np.float32)[:, None] + offsets)
        weights = patches @ solver
        contrast = np.maximum(weights[:, :1], 1e-3)
        move = np.clip(weights[:, 1:3] / contrast, -edge, edge)
        points = points + move
    misfit = (patches - weights @ design.T).std(axis=1) / contrast[:, 0]
    good = (misfit < 0.35) & (np.abs(move).max(axis=1) < 0.05) & within(image, points, radius + edge + 1)
    grid = grow(points[good], seeds, factor)
    return grid[0] if grid else None
