"""Answers paired with labels: what is taken for what."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torchvision.ops import box_iou

from microdet.datasets.labels import IGNORE, Labels
from microdet.geometry import Floats
from microdet.inference.detections import Detections

_MIN_IOU = 0.5


def pair(labels: Labels, found: Detections, names: Sequence[str]) -> tuple[NDArray[np.int_], Floats]:
    """Rows of (true class, answer), in which `len(names)` stands for none, and a box for each row.

    Answers in ignored regions, and those of classes that the labels do not cover, count neither way.
    """
    indices, none = {name.casefold(): index for index, name in enumerate(names)}, len(names)
    parts, ignored = labels[labels.classes != IGNORE], labels.boxes[labels.classes == IGNORE]
    overlaps = box_iou(torch.tensor(found.boxes), torch.tensor(parts.boxes)).numpy()
    free, rows = np.ones(len(parts), bool), []
    for answer in np.argsort(-found.presence):
        index, box = indices.get(found.labels[answer].casefold(), none), found.boxes[answer]
        centre, fits = (box[:2] + box[2:]) / 2, overlaps[answer] * free
        if fits.max(initial=0) >= _MIN_IOU:
            free[fits.argmax()] = False
            rows.append([parts.classes[fits.argmax()], index, *box])
        elif index != none and not ((ignored[:, :2] < centre) & (centre < ignored[:, 2:])).all(axis=1).any():
            rows.append([none, index, *box])
    rows += [[index, none, *box] for index, box in zip(parts.classes[free], parts.boxes[free], strict=True)]
    table = np.array(rows, float).reshape(-1, 6)
    return table[:, :2].astype(int), table[:, 2:]


def confusion(pairs: Sequence[NDArray[np.int_]], class_count: int) -> NDArray[np.int_]:
    counts = np.zeros((class_count + 1, class_count + 1), int)
    np.add.at(counts, tuple(np.concatenate(pairs).T), 1)
    return counts


def precision_recall_f1(counts: NDArray[np.int_], classes: Sequence[int]) -> tuple[float, float, float]:
    hits, answers, labels = counts.diagonal()[classes].sum(), counts[:, classes].sum(), counts[classes].sum()
    return hits / max(answers, 1), hits / max(labels, 1), 2 * hits / max(answers + labels, 1)
