"""Square grids of unknown pitch and extent: first a few clean cells at any scale, then the rest from them.

A *basis* is a 2x2 matrix whose rows are the steps, in pixels, to the next column and the next row.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from microdet.calibration.targets.marks import MIN_MARKS, Marks, shrink
from microdet.geometry import Floats, from_opencv

SEARCH_SIGMA_PX = 1.5
"""The scale of the filters that run on each level of the pyramid."""

_SEARCH_SIDE_PX = 1024
_MIN_RESPONSE = 0.5  # Grey levels.
_TOLERANCE = 0.15  # Pitches between a point and where its neighbours put it.
_RING = np.array([(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j])
_JUMPS = np.array([(i, j) for i in range(-2, 3) for j in range(-2, 3) if i or j])
"""Also over a missing point."""


@dataclass(frozen=True)
class Seeds:
    """Points that have all eight neighbours in their places."""

    points_px: Floats
    bases: Floats
    strength: float

    @property
    def pitch_px(self) -> float:
        return float(np.sqrt(np.median(np.linalg.det(self.bases))))


def _window_max(image: Floats, radius_px: float) -> Floats:
    side = 2 * max(round(radius_px), 1) + 1
    return np.asarray(cv2.dilate(image, np.ones((side, side), np.uint8)), np.float32)


def peaks(response: Floats, apart_px: float, least: Floats | float) -> tuple[Floats, Floats]:
    """The local maxima above `least`, to a fraction of a pixel, and their heights."""
    found = (response >= _window_max(response, apart_px)) & (response > least)
    y, x = np.add(np.nonzero(found[1:-1, 1:-1]), 1)
    height = response[y, x]
    before, after = (np.stack([response[y, x + side], response[y + side, x]], axis=1) for side in (-1, 1))
    shift = (after - before) / np.maximum(2 * (2 * height[:, None] - before - after), 1e-6)
    points = from_opencv(np.column_stack([x, y]) + shift)
    # A flat top gives several maxima.
    twins = KDTree(points).query_pairs(1.5, output_type="ndarray")[:, 1]
    return np.delete(points, twins, axis=0), np.delete(height, twins)


def find_seeds(gray: Floats, respond: Callable[[Floats], Floats]) -> Iterator[Seeds]:
    """For each level of a pyramid in which the maxima of `respond` form some cells of a grid."""
    image, factor = gray, 1
    while min(image.shape) >= 20:
        top, left = (max((side - _SEARCH_SIDE_PX) // 2, 0) for side in image.shape)
        response = respond(image[top : top + _SEARCH_SIDE_PX, left : left + _SEARCH_SIDE_PX])
        least = np.maximum(0.3 * _window_max(response, 24), _MIN_RESPONSE)
        points, heights = peaks(response, 1, least)
        if len(points) >= MIN_MARKS:
            clean, bases = _clean_cells(points)
            if clean.any():
                side_px = np.sqrt(np.linalg.det(bases[clean]).sum()) * factor
                strength = float(np.median(heights[clean]) * side_px)
                yield Seeds((points[clean] + (left, top)) * factor, bases[clean] * factor, strength)
        image, factor = shrink(image, 2), factor * 2


def _clean_cells(points: Floats) -> tuple[np.ndarray, Floats]:
    tree = KDTree(points)
    near = points[tree.query(points, k=5)[1][:, 1:]] - points[:, None]
    lengths = np.linalg.norm(near, axis=2)
    sines = (near[:, :1, 0] * near[..., 1] - near[:, :1, 1] * near[..., 0]) / (lengths[:, :1] * lengths)
    rows, across = np.arange(len(points)), sines.argmax(axis=1)
    bases = np.stack([near[:, 0], near[rows, across]], axis=1)
    # A hexagonal grid, at 60 degrees, is no square one.
    square = (sines[rows, across] > np.sin(np.radians(68))) & (lengths[rows, across] < 1.4 * lengths[:, 0])
    ring = points[tree.query(points[:, None] + _RING @ bases)[1]] - points[:, None]
    bases = np.linalg.pinv(_RING) @ ring
    misses = np.linalg.norm(ring - _RING @ bases, axis=2).max(axis=1)
    return square & (misses < 0.08 * lengths[:, 0]) & (np.linalg.det(bases) > 0.6 * lengths[:, 0] ** 2), bases


def grow(points_px: Floats, seeds: Seeds, factor: int) -> tuple[Marks, Floats] | None:
    """The largest grid among the points of a picture shrunk by `factor`, and each point's basis."""
    if len(points_px) < MIN_MARKS:
        return None
    points = points_px * factor
    tree = KDTree(points)
    neighbours = tree.query(points, k=MIN_MARKS)[1]
    order = np.argsort(np.linalg.norm(seeds.points_px - np.median(seeds.points_px, axis=0), axis=1))
    grids = []
    tried = np.zeros(len(points), bool)
    for seed in order[:: len(order) // 5 + 1]:
        start = tree.query(seeds.points_px[seed])[1]
        if not tried[start]:
            grids.append(_grow_from(tree, neighbours, start, seeds.bases[seed]))
            tried |= grids[-1][0]
    placed, steps, bases = max(grids, key=lambda grid: grid[0].sum())
    return (Marks(points[placed], steps[placed]), bases[placed]) if placed.sum() >= MIN_MARKS else None


def _grow_from(
    tree: KDTree, neighbours: np.ndarray, start: int, basis: Floats
) -> tuple[np.ndarray, np.ndarray, Floats]:
    """Spreads in waves. Each point takes its basis from the points around it, and so follows distortion."""
    points = tree.data
    placed, steps, bases = np.zeros(tree.n, bool), np.zeros((tree.n, 2), int), np.zeros((tree.n, 2, 2))
    placed[start], bases[start] = True, basis
    front = np.array([start])
    while len(front):
        misses, found = tree.query(points[front, None] + _JUMPS @ bases[front])
        misses /= np.linalg.norm(bases[front], axis=2).min(axis=1, keepdims=True)
        parent, jump = np.nonzero((misses < _TOLERANCE) & ~placed[found])
        best_first = np.argsort(misses[parent, jump])
        parent, jump = parent[best_first], jump[best_first]
        new, first = np.unique(found[parent, jump], return_index=True)
        parents = front[parent[first]]
        placed[new], steps[new] = True, steps[parents] + _JUMPS[jump[first]]

        near = neighbours[new]
        moves = (steps[near] - steps[new, None]) * placed[near][..., None]
        errors = points[near] - points[new, None] - moves @ bases[parents]
        bases[new] = bases[parents] + np.linalg.solve(moves.mT @ moves + np.eye(2), moves.mT @ errors)
        front = new[np.linalg.det(bases[new]) > 0.1 * np.linalg.det(basis)]
    return placed, steps, bases
