"""Gives a part the id that it had before, by where it lies among the others.

The pattern of the parts is matched, so a stage move or a zoom needs no calibration and no report.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from microdet import geometry
from microdet.geometry import Floats
from microdet.inference.detections import Detections

Ids = NDArray[np.int64]

MAX_UNSEEN = 2000
"""Parts that are remembered while hidden or out of view."""
_NEAR = 0.35
"""In part lengths: less than lies between the centres of two that touch."""
_NEAREST, _SAMPLE, _MAX_GUESSES = 3, 40, 1000
_FAR_PX = 1e5


class Identities:
    """For one thread. A *view* is a row (scale, x, y) that takes a new frame's pixels to the remembered ones."""

    def __init__(self) -> None:
        self._known: Detections | None = None
        self._ids: Ids = np.zeros(0, np.int64)
        self._last_id = 0

    def moved(self, followed: Detections, ids: Ids, size_wh: tuple[int, int]) -> None:
        """Takes note of where known parts were followed to. The others are taken to have moved with them."""
        _, theirs, ours = np.intersect1d(ids, self._ids, return_indices=True)
        if self._known and len(ours):
            rects = self._known.rects
            rects[:, :2] += np.median(followed.rects[theirs, :2] - rects[ours, :2], axis=0)
            sure = is_sure(followed, size_wh)[theirs]
            rects[ours[sure]] = followed.rects[theirs[sure]]

    def assign(self, found: Detections, size_wh: tuple[int, int]) -> Ids:
        ids = np.zeros(len(found), np.int64)
        if not found:
            return ids
        sure = is_sure(found, size_wh)
        found = replace(found, measured=found.measured & sure)
        unseen, unseen_ids = found[:0], ids[:0]
        if known := self._known:
            view = _register(known, found, np.divide(size_wh, 2))
            rows = _matches(known, found, view[None], 15)[0]
            _, first = np.unique(rows, return_index=True)
            first = first[rows[first] >= 0]
            ids[first] = self._ids[rows[first]]
            known = known.moved(-view[1:] / view[0], (1 / view[0], 1 / view[0]))
            # Only a sure sighting takes the place of what is remembered.
            kept = np.flatnonzero(~np.isin(self._ids, ids[sure]))
            kept = kept[np.argsort(~np.isin(self._ids[kept], ids), kind="stable")][:MAX_UNSEEN]
            unseen, unseen_ids = known[kept], self._ids[kept]
        new = np.flatnonzero(ids == 0)
        ids[new] = self._last_id + 1 + np.arange(len(new))
        self._last_id += len(new)
        fresh = ~np.isin(ids, unseen_ids)
        self._known, self._ids = Detections.joined([found[fresh], unseen]), np.r_[ids[fresh], unseen_ids]
        return ids


def is_sure(found: Detections, size_wh: tuple[int, int]) -> NDArray[np.bool_]:
    """Whether a rect is the whole part's, and not a guess from what the frame's edge or a tool leaves."""
    inside = np.all((found.boxes > 1) & (found.boxes < np.subtract(size_wh * 2, 1)), axis=1)
    return inside & ~found.covered & (found.measured | ~found.oriented)


def _matches(known: Detections, found: Detections, views: Floats, most_turn_deg: float) -> NDArray[np.intp]:
    """(views, found): the row of `known` that each part is under each view, or -1."""
    scales = views[:, :1]
    places = scales[..., None] * found.rects[:, :2] + views[:, None, 1:]
    # Several are tried, since a tool or an earlier part may be remembered at the same place.
    ranks = list(range(1, min(len(known), _NEAREST) + 1))
    distances, rows = (np.moveaxis(each, -1, 0) for each in KDTree(known.rects[:, :2]).query(places, ranks))
    turn_deg = abs(geometry.wrap_axis(known.rects[rows, 4] - found.rects[:, 4]))
    growth = abs(np.log(scales * found.lengths_px / known.lengths_px[rows]))
    apart, exact = distances / known.lengths_px[rows], known.measured[rows] & found.measured
    shaped = np.where(exact, (turn_deg < most_turn_deg) & (growth < 0.12), growth < 0.7)
    alike = (known.labels[rows] == found.labels) & shaped & (apart < _NEAR)
    # The network may change its mind about the class of a part that has not stirred.
    very_same = exact & (turn_deg < 2) & (growth < 0.04) & (apart < 0.1)
    merit = 2 * very_same + alike
    best = np.take_along_axis(rows, merit.argmax(axis=0)[None], axis=0)[0]
    return np.where(merit.any(axis=0), best, -1)


def _register(known: Detections, found: Detections, centre_px: Floats) -> Floats:
    """The view under which most parts are known ones; no move at all unless there is good evidence."""
    unmoved = np.array([1.0, 0, 0])
    sample = found[np.argsort(np.hypot(*(found.rects[:, :2] - centre_px).T))[:_SAMPLE]]
    agreed = np.sum(_matches(known, sample, unmoved[None], 3) >= 0)
    if 2 * agreed > len(sample):
        return unmoved
    if len(sample) > 1 and agreed < min(0.1 * len(sample), 2):
        unmoved[1] = (
            _FAR_PX  # Another place, unless a view fits: the earlier one is set aside until it returns.
        )
    # Neither a stage nor a zoom turns a part, so each pair at one angle proposes a view.
    turns_deg = abs(geometry.wrap_axis(known.rects[:, 4:] - sample.rects[:, 4]))
    old, new = np.argwhere((known.labels[:, None] == sample.labels) & (turns_deg < 3))[:_MAX_GUESSES].T
    if not len(old):
        return unmoved
    scales = known.lengths_px[old] / sample.lengths_px[new]
    scales[abs(np.log(scales)) < 0.04] = 1
    views = np.column_stack([scales, known.rects[old, :2] - scales[:, None] * sample.rects[new, :2]])
    rows = _matches(known, sample, views, 3)
    counts = (rows >= 0).sum(axis=1)
    # Boxes without an angle agree by chance far more often, and a zoom about the centre far less.
    enough = min(max(3, 0.15 * len(sample)), len(sample) / 2) if sample.measured.any() else len(sample) / 2
    drift_px = np.hypot(*((scales[:, None] - 1) * centre_px + views[:, 1:]).T) / np.maximum(scales, 1)
    zoomed = (scales != 1) & (drift_px < 0.08 * np.hypot(*centre_px)) & sample.measured[new]
    counts[~zoomed & (counts < max(2, enough))] = 0
    best = counts.argmax()
    if counts[best] <= agreed:
        return unmoved
    if counts[best] == 1:
        return views[best]
    here, there = sample.rects[rows[best] >= 0, :2], known.rects[rows[best][rows[best] >= 0], :2]
    scale = np.sqrt((there.var(axis=0).sum() + 1e-9) / (here.var(axis=0).sum() + 1e-9))
    scale = np.clip(scale, 0.9 * scales[best], 1.1 * scales[best])
    return np.array([scale, *(there.mean(axis=0) - scale * here.mean(axis=0))])
