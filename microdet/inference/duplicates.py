"""Tells a second sighting of a part from its neighbour, by outline where there is one."""

import numpy as np
from numpy.typing import NDArray

from microdet import geometry
from microdet.inference.detections import COVERED_SHARE, Detections

_SAME_IOU, _SAME_BOX_IOU = 0.45, 0.55
"""The upright boxes of two neighbours overlap more than their outlines."""
_MOST_HIDDEN = 0.6
"""Of a rect by better ones together. A ghost between two neighbours overlaps neither very much."""
_WHOLE_TO_DETAIL = 2.5
_SURE = 0.9


def distinct(found: Detections) -> NDArray[np.intp]:
    """The rows to keep, best first."""
    quads, areas = geometry.corners(found.rects), found.rects[:, 2:4].prod(axis=1)
    first, second = geometry.near_pairs(found.rects)
    shared = np.array(
        [geometry.shared_area(quads[one], quads[other]) for one, other in zip(first, second, strict=True)]
    )
    solid = found.oriented[first] & found.oriented[second]
    same = shared > np.where(solid, _SAME_IOU, _SAME_BOX_IOU) * (areas[first] + areas[second] - shared)
    hidden = np.where(same, 1, solid * shared / areas[first])
    # A die or a digit within a large part can look like a small part, and a tray of parts like a large one.
    within = solid & (hidden > 0.8) & (areas[second] > _WHOLE_TO_DETAIL * areas[first])
    sure = found.presence > _SURE
    # A terminal looks like a part that lies across its own, from side to side.
    across = abs(geometry.wrap_axis(found.rects[first, 4] - found.rects[second, 4])) > 70
    terminal = across & (found.rects[first, 2] > 0.6 * found.rects[second, 3])
    # The gauge would have seen anything this large that lay on the part.
    bare = found.measured[second] & ~found.covered[second] & (areas[first] > COVERED_SHARE * areas[second])
    separate = within & sure[first] & ~(sure[second] & (terminal | bare))
    eligible = np.bincount(second[separate], minlength=len(found)) < 2
    eligible[first[within & ~separate & sure[second] & eligible[second]]] = False
    hidden[separate] = 0
    starts, kept = np.searchsorted(first, np.arange(len(found) + 1)), np.zeros(len(found), bool)
    order = np.argsort(-found.presence, kind="stable")
    for row in order[eligible[order]]:
        pairs = slice(starts[row], starts[row + 1])
        kept[row] = hidden[pairs] @ kept[second[pairs]] < _MOST_HIDDEN
    return order[kept[order]]
