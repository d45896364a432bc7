"""Oriented rectangles and upright boxes.

Pixels are continuous: pixel (0, 0) spans 0 to 1, so its centre is (0.5, 0.5).
A *rect* is a row (x, y, length, width, angle_deg); a *box* is a row (left, top, right, bottom).
Angles turn from +x towards +y, so the long axis points along (cos, sin):

    +-------> x
    | `.  ) angle
    |   `.
    v y   `
"""

from collections.abc import Callable

import cv2
import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating]

CUT_PX = 1
"""A part that comes nearer to the frame's edge may go on beyond it."""

_CORNER_SIGNS = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
_END_STATIONS = np.array([[x, y] for x in (0.5, -0.5) for y in (12**-0.5, -(12**-0.5))])
_EDGE_STATIONS = np.vstack([_END_STATIONS, _END_STATIONS[:, ::-1]])
"""Gauss's two points on each end and then on each side: their mean is that of the whole edge."""


def to_opencv(points_px: ArrayLike) -> Floats:
    """OpenCV puts the centre of the first pixel at 0."""
    return np.asarray(points_px) - 0.5


def from_opencv(points: ArrayLike) -> Floats:
    return np.asarray(points) + 0.5


def _wrap(angle_deg: ArrayLike, period: float) -> Floats:
    # The second modulo catches a tiny negative number, whose remainder rounds up to the period.
    return (np.asarray(angle_deg, float) + period / 2) % period % period - period / 2


def wrap_axis(angle_deg: ArrayLike) -> Floats:
    """An axis has no head or tail: [-90, 90)."""
    return _wrap(angle_deg, 180)


def wrap_direction(angle_deg: ArrayLike) -> Floats:
    """[-180, 180)."""
    return _wrap(angle_deg, 360)


def unit(angle_deg: ArrayLike) -> Floats:
    """(..., 2) vectors of length one."""
    return np.exp(np.multiply(angle_deg, np.pi / 180 * 1j, dtype=complex))[..., None].view(float)


def heading_deg(vectors: Floats) -> Floats:
    return wrap_direction(np.degrees(np.arctan2(vectors[..., 1], vectors[..., 0])))


def axes(rects: Floats) -> Floats:
    """(N, 2, 2): for each rect, the unit vector along it and the one across it."""
    return unit(rects[:, 4:5] + [0, 90])


def corners(rects: Floats) -> Floats:
    """(N, 4, 2), in order around each rect; the first edge is a long one."""
    return rects[:, None, :2] + (_CORNER_SIGNS * rects[:, None, 2:4]) @ axes(rects)


def mapped_centres(rects: Floats, bend: Callable[[Floats], Floats]) -> Floats:
    """Half way between opposite edges after a map. Where that bends, this is not the map of the centre."""
    points = bend(rects[:, None, :2] + (_EDGE_STATIONS * rects[:, None, 2:4]) @ axes(rects))
    ends, sides = points[:, :4].mean(axis=1), points[:, 4:].mean(axis=1)
    along = unit(heading_deg(points[:, 0] + points[:, 1] - points[:, 2] - points[:, 3]))
    return sides + along * ((ends - sides) * along).sum(axis=1, keepdims=True)


def bounds(points: Floats) -> Floats:
    """The upright boxes around (..., K, 2) points."""
    return np.concatenate([points.min(axis=-2), points.max(axis=-2)], axis=-1)


def room_px(quads: Floats, size_wh: tuple[int, int]) -> Floats:
    """From each outline to the frame's edge; negative where it reaches beyond."""
    return np.minimum(quads, size_wh - quads).min(axis=(1, 2))


def is_cut(rects: Floats, size_wh: tuple[int, int]) -> NDArray[np.bool_]:
    return room_px(corners(rects), size_wh) < CUT_PX


def box_rects(boxes: Floats) -> Floats:
    """Upright boxes as rects at angle 0; such a rect's length may be less than its width."""
    rects = np.zeros((len(boxes), 5))
    rects[:, :2], rects[:, 2:4] = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    return rects


def rects_from_corners(quads: Floats) -> Floats:
    """Undoes `corners`, also after a transform: the first edge stays the length, with its direction."""
    along = (quads[:, 1] - quads[:, 0] + quads[:, 2] - quads[:, 3]) / 2
    across = (quads[:, 3] - quads[:, 0] + quads[:, 2] - quads[:, 1]) / 2
    return np.column_stack([quads.mean(axis=1), np.hypot(*along.T), np.hypot(*across.T), heading_deg(along)])


def enclosing_rect(points: Floats) -> Floats:
    """The smallest rect around (K, 2) points, with length >= width."""
    # The angle comes from the corners: minAreaRect's own range differs between OpenCV versions.
    quad = cv2.boxPoints(cv2.minAreaRect(points.astype(np.float32))).astype(float)
    x, y, length, width, angle = rects_from_corners(quad[None])[0]
    if width > length:
        length, width, angle = width, length, angle + 90
    return np.array([x, y, length, width, wrap_axis(angle)])


def transform(points: Floats, affine: Floats) -> Floats:
    """(..., 2) points through a 2x3 matrix."""
    return points @ affine[:, :2].T + affine[:, 2]


def shared_area(first: Floats, second: Floats) -> float:
    """The area that two convex polygons have in common."""
    return max(cv2.intersectConvexConvex(first.astype(np.float32), second.astype(np.float32))[0], 0.0)


def gaps(first: Floats, second: Floats) -> Floats:
    """The distance between the outlines of each pair of rects; negative by their depth of overlap."""
    separations, distances = [], []
    for one, other in ((first, second), (second, first)):
        local = (corners(other) - one[:, None, :2]) @ axes(one).transpose(0, 2, 1)
        half = one[:, 2:4] / 2
        separations.append((np.maximum(local.min(axis=1), -local.max(axis=1)) - half).max(axis=1))
        distances.append(np.linalg.norm(np.maximum(np.abs(local) - half[:, None], 0), axis=2).min(axis=1))
    separation = np.maximum(*separations)
    return np.where(separation > 0, np.minimum(*distances), separation)


def near_pairs(rects: Floats, reach: Floats | float = 0) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Ordered pairs of rows, sorted by the first, that include all whose gap is within the first's `reach`."""
    boxes = bounds(corners(rects))
    grown = boxes + np.reshape(reach, (-1, 1)) * [-1, -1, 1, 1]
    first, second = shapely.STRtree(shapely.box(*boxes.T)).query(shapely.box(*grown.T))
    return first[first != second], second[first != second]


def clearances(rects: Floats) -> Floats:
    """Each rect's smallest gap to another; infinite for one that is alone."""
    smallest, reach, centres = np.full(len(rects), np.inf), np.zeros(len(rects)), shapely.points(rects[:, :2])
    (rows, _), apart = shapely.STRtree(centres).query_nearest(centres, return_distance=True, exclusive=True)
    reach[rows] = np.maximum(apart - rects[rows, 2:4].min(axis=1) / 2, 0)
    first, second = near_pairs(rects, reach)
    np.minimum.at(smallest, first, gaps(rects[first], rects[second]))
    return smallest
