"""Searches a frame of any size for parts of any size, by scaling and tiling."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, product

import cv2
import numpy as np

from microdet.geometry import Floats
from microdet.images import Rgb
from microdet.inference.detections import Detections
from microdet.inference.duplicates import distinct
from microdet.inference.manifest import KEPT_LENGTHS_PX, LARGEST_PX, LEVEL_STEP
from microdet.inference.network import Network

_TILE_PX = 1280
_SHORTEST_PX = 11
_SMALL_PX = 22
"""Parts shorter than this get a closer look."""
_SMALLEST_PART_PX = 28
_LEAST_SEARCH_PIXELS = 640 * 480
_SEAM_PX = 6
_MANY = 12


def search(
    network: Network, rgb: Rgb, um_per_px: float | None = None, min_score: float | None = None
) -> Detections:
    """Each part once, best first, in the frame's pixels."""
    min_score = min_score or network.manifest.score_threshold
    height, width = rgb.shape[:2]
    whole = np.array([0, 0, width, height])
    native, smallest_um = (
        network.manifest.preprocessing.scale,
        network.manifest.preprocessing.smallest_part_um,
    )
    scale = native
    if um_per_px and smallest_um:
        needed = max(
            _SMALLEST_PART_PX * um_per_px / smallest_um, math.sqrt(_LEAST_SEARCH_PIXELS / (width * height))
        )
        scale = min(native, needed)
    finest = _scan(network, rgb, whole, scale, min_score)
    finest = finest[finest.lengths_px * scale >= _SHORTEST_PX]
    sure = finest.above(network.manifest.score_threshold)
    if scale < native and (not len(sure) or sure.lengths_px.min() * scale < _SMALL_PX):
        # The calibration promised larger parts than these, so it cannot be trusted to save work.
        return search(network, rgb, None, min_score)
    levels = [(finest, scale)]
    if len(small := sure.boxes[sure.lengths_px * scale < _SMALL_PX]):
        regions = _regions_round(small, math.ceil(2 * _SMALL_PX / scale), (width, height))
        closer = [_scan(network, rgb, region, 2 * scale, min_score) for region in regions]
        levels.insert(0, (Detections.joined(closer), 2 * scale))
    while max(width, height) * scale > KEPT_LENGTHS_PX[1]:
        # The next level only adds parts of over half the frame, which are unlikely among many small ones.
        all_small = levels[-1][0].lengths_px.max(initial=0) * scale < LARGEST_PX / 2
        if len(sure) >= _MANY and all_small and max(width, height) * scale < 2 * KEPT_LENGTHS_PX[1]:
            break
        scale /= LEVEL_STEP
        levels.append((_scan(network, rgb, whole, scale, min_score, 0.8 * KEPT_LENGTHS_PX[0]), scale))
    kept = []
    for index, (found, scale) in enumerate(levels):
        shortest = (
            _SHORTEST_PX * scale / native
            if index == 0
            else _SMALL_PX
            if scale >= native
            else KEPT_LENGTHS_PX[0]
        )
        kept.append(
            found[(found.lengths_px * scale >= shortest) & (found.lengths_px * scale < KEPT_LENGTHS_PX[1])]
        )
    found = Detections.joined(kept)
    return found[distinct(found)]


def _regions_round(boxes: Floats, margin_px: int, size_wh: tuple[int, int]) -> np.ndarray:
    """A box round each cluster of `boxes`, with at least the margin to spare."""
    width, height = size_wh
    cells = np.zeros((height // margin_px + 1, width // margin_px + 1), np.uint8)
    for left, top, right, bottom in (boxes // margin_px).astype(int):
        cells[max(top - 1, 0) : bottom + 2, max(left - 1, 0) : right + 2] = 1
    corners, sides = np.hsplit(cv2.connectedComponentsWithStats(cells)[2][1:, :4] * margin_px, 2)
    return np.hstack([corners, np.minimum(corners + sides, size_wh)])


def _scan(
    network: Network, rgb: Rgb, region: np.ndarray, scale: float, min_score: float, shortest_px: float = 0
) -> Detections:
    """One level, in tiles. A part belongs to the tile that has its centre furthest inside."""
    left, top, right, bottom = region.tolist()
    size_wh = max(1, round((right - left) * scale)), max(1, round((bottom - top) * scale))
    picture = _resized(rgb[top:bottom, left:right], size_wh)
    found = []
    for (columns, own_x), (rows, own_y) in product(*map(_tiles, size_wh)):
        tile = network(picture[rows, columns], min_score, shortest_px).moved((columns.start, rows.start))
        x, y = tile.rects[:, :2].T
        found.append(tile[(own_x[0] < x) & (x < own_x[1]) & (own_y[0] < y) & (y < own_y[1])])
    joined = Detections.joined(found).moved(
        (left, top), ((right - left) / size_wh[0], (bottom - top) / size_wh[1])
    )
    boxes = joined.boxes.clip(0, rgb.shape[1::-1] * 2)
    # Where the region ends inside the frame, what it cuts is left to the level that sees it whole.
    inner = np.array([left > 0, top > 0, right < rgb.shape[1], bottom < rgb.shape[0]])
    cut = inner & ((boxes - region) * [1, 1, -1, -1] < _SEAM_PX / scale)
    return replace(joined, boxes=boxes)[~cut.any(axis=1) & ((boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 1)]


def _resized(rgb: Rgb, size_wh: tuple[int, int]) -> Rgb:
    """Halves while that is not too far, which is as clean as averaging areas and much quicker."""
    while rgb.shape[1] > 2 * size_wh[0] and rgb.shape[0] > 2 * size_wh[1]:
        rgb = np.asarray(cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2)), np.uint8)
    return rgb if rgb.shape[1::-1] == size_wh else np.asarray(cv2.resize(rgb, size_wh), np.uint8)


def _tiles(size: int) -> Iterator[tuple[slice, tuple[float, float]]]:
    """Along one axis: each tile, and the span of the centres that it answers for."""
    reach = math.ceil(KEPT_LENGTHS_PX[1] * 0.6)
    count = math.ceil(size / _TILE_PX)
    for start, end in pairwise(size * seam // count for seam in range(count + 1)):
        own = (start - _SEAM_PX if start else -math.inf, end + _SEAM_PX if end < size else math.inf)
        yield slice(max(start - reach, 0), end + reach), own
