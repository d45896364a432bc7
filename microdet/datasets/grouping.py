"""Finds the groups of near-identical frames in a set, without decoding or comparing most of it."""

import contextlib

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from microdet import geometry
from microdet.datasets import similar
from microdet.datasets.labels import Sample
from microdet.errors import ImageError
from microdet.geometry import Floats
from microdet.images import read_image

# Up to this many pixels in all, a few seconds of decoding, the labels are not asked.
_SMALL_SET_PIXELS = 100e6
_NEIGHBOURS = 4
_MAX_SHIFT = 0.05


def groups(samples: list[Sample], new: set[int]) -> list[list[int]]:
    """The positions in `samples`, grouped. Only likenesses to the `new` positions are looked for."""
    is_small = sum(np.prod(sample.size_wh) for sample in samples) <= _SMALL_SET_PIXELS
    prints, layouts = {}, {}
    for position in range(len(samples)) if is_small else _labelled_alike(samples, new):
        with contextlib.suppress(ImageError):  # Whoever needs its pixels reports it.
            prints[position] = similar.fingerprint(read_image(samples[position].path))
            # A frame that shows nothing can give nothing away.
            if (layout := similar.layout(prints[position])) is not None:
                layouts[position] = layout
    joined = DisjointSet(range(len(samples)))
    tried: set[tuple[int, int]] = set()
    # A burst fills its members' lists of neighbours, so its leader gets another round among the leaders.
    while True:
        count = joined.n_subsets
        for first, second in sorted(_near_pairs(layouts, new, 0.8) - tried):
            tried.add((first, second))
            if not joined.connected(first, second) and similar.near_identical(prints[first], prints[second]):
                joined.merge(first, second)
        if joined.n_subsets == count:
            return sorted(map(sorted, joined.subsets()))
        leaders = {joined[position]: position for position in sorted(layouts, key=new.__contains__)}
        layouts = {position: layouts[position] for position in leaders.values()}


def _near_pairs(layouts: dict[int, Floats], new: set[int], max_distance: float) -> set[tuple[int, int]]:
    """Each position with the few nearest of the new ones."""
    targets = sorted(new & layouts.keys())
    if not targets:
        return set()
    tree = KDTree([layouts[position] for position in targets])
    nearest = tree.query(list(layouts.values()), _NEIGHBOURS + 1, distance_upper_bound=max_distance)
    return {
        (min(position, targets[row]), max(position, targets[row]))
        for position, distances, rows in zip(layouts, *nearest, strict=True)
        for row in rows[np.isfinite(distances)]
        if targets[row] != position
    }


def _labelled_alike(samples: list[Sample], new: set[int]) -> list[int]:
    """Near-identical frames have most of their boxes in the same places."""
    boxes = [sample.labels.boxes / np.tile(sample.size_wh, 2) for sample in samples]
    rects = {position: geometry.box_rects(each)[:, :4] for position, each in enumerate(boxes) if len(each)}
    layouts = {
        position: similar.waves(each[:, :2], np.ones(len(each)), 4) for position, each in rects.items()
    }
    backgrounds = set(range(len(samples))) - rects.keys()
    alike = backgrounds if backgrounds & new else set()
    for pair in _near_pairs(layouts, new, 0.5):
        if not alike.issuperset(pair) and _boxes_agree(rects[pair[0]], rects[pair[1]]):
            alike.update(pair)
    return sorted(alike)


def _boxes_agree(first: Floats, second: Floats) -> bool:
    """Rows are centre and size, in fractions of the image."""
    tree = KDTree(second[:, :2])
    shift = np.median(second[tree.query(first[:, :2])[1], :2] - first[:, :2], axis=0)
    moved = first + np.append(shift, [0, 0])
    errors = np.abs(second[tree.query(moved[:, :2])[1]] - moved) / np.tile(first[:, 2:], 2)
    matches = (errors.max(axis=1) < 0.3).sum()
    return np.abs(shift).max() < _MAX_SHIFT and matches >= max(len(first), len(second)) / 2
