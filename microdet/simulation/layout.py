"""Where loose objects come to rest: apart, touching, in rows, or on each other."""

import numpy as np
from numpy.random import Generator

from microdet import geometry
from microdet.geometry import Floats
from microdet.simulation.paint import pick


def scatter(
    rng: Generator, sizes: Floats, field_wh: tuple[float, float], touching: float = 0, stacked: float = 0
) -> Floats:
    """Rects for (N, 2) lengths and widths; a row is NaN where no room was found.

    `touching` and `stacked` are the shares of objects that lie against, and on top of, an earlier one.
    """
    rects, quads = np.full((len(sizes), 5), np.nan), np.zeros((len(sizes), 4, 2))
    placed: list[int] = []
    for index, size in enumerate(sizes):
        luck = rng.random() if placed else np.inf
        for _ in range(6):
            rect = np.array([*(rng.random(2) * field_wh), *size, rng.uniform(-180, 180)])
            if luck < touching + stacked:
                _lay_against(rng, rect, rects[pick(rng, tuple(placed))], on_top=luck < stacked)
            if not (-size[1] / 4 < rect[:2].min() and (rect[:2] - field_wh).max() < size[1] / 4):
                continue
            quad = geometry.corners(rect[None])[0]
            near = np.flatnonzero(np.hypot(*(rects[:, :2] - rect[:2]).T) < 0.7 * (rects[:, 2] + size[0]))
            shares = (
                geometry.shared_area(quad, quads[other]) / min(size.prod(), sizes[other].prod())
                for other in near
            )
            if sum(shares) < (0.45 if luck < stacked else 0.005):
                rects[index], quads[index] = rect, quad
                placed.append(index)
                break
    return rects


def _lay_against(rng: Generator, rect: Floats, other: Floats, on_top: bool) -> None:
    """Slides `rect` away from `other`'s centre until they just part."""
    heading = rng.uniform(0, 360)
    if rng.random() < 0.55:
        rect[4] = other[4] + pick(rng, (0, 180, 0, 180, 90, -90)) + rng.normal(0, 4)
        heading = other[4] + pick(rng, (0, 180, 90, -90, 90, -90)) + rng.normal(0, 12)
    way = geometry.unit(heading)
    normals = geometry.axes(np.array([rect, other])).reshape(4, 2)
    reaches = abs(normals @ normals.T) @ np.concatenate([rect[2:4], other[2:4]]) / 2
    contact = (reaches / (abs(normals @ way) + 1e-9)).min()
    slack = rng.uniform(0.5, 0.9) if on_top else 1 + 0.3 * rng.random() ** 3
    rect[:2] = other[:2] + way * contact * slack
