"""Answers paired with labels: what is taken for what, and the score threshold that does best."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torchvision.ops import box_iou

from microdet.datasets.labels import IGNORE, Labels, Sample
from microdet.files import write_atomic
from microdet.geometry import Floats
from microdet.inference.detections import Detections
from microdet.inference.manifest import MANIFEST_FILE
from microdet.pipeline.stills import Detector
from microdet.training.evaluate import average_precision, readable

ENOUGH_LABELS = 50
_THRESHOLDS = np.linspace(0.2, 0.9, 15).round(2)
_MOST_IMAGES = 100
_SAME_F1 = 0.005
_MIN_IOU = 0.5

log = logging.getLogger(__name__)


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


def best_threshold(images: Sequence[tuple[Labels, Detections]], names: Sequence[str]) -> float:
    """Of those whose F1 is about the best, the nearest to one half: a few images must not push it far."""

    def f1(threshold: float) -> float:
        pairs = [pair(labels, found.above(threshold), names)[0] for labels, found in images]
        return precision_recall_f1(confusion(pairs, len(names)), range(len(names)))[2]

    scores = np.array([f1(threshold) for threshold in _THRESHOLDS])
    good = _THRESHOLDS[scores >= scores.max() - _SAME_F1]
    return float(good[abs(good - 0.5).argmin()])


def validate(folder: Path, validation: Sequence[Sample]) -> float | None:
    """Writes the best threshold into the model's manifest, and gives its AP50. Classes are numbered as the model's."""
    samples, detector = validation[:: -(-len(validation) // _MOST_IMAGES) or 1], Detector(folder)
    manifest = detector.network.manifest
    names = [part.name for part in manifest.classes]
    images = [(one.labels, detector.find(rgb, min_score=_THRESHOLDS[0])) for one, rgb in readable(samples)]
    if (count := sum((labels.classes != IGNORE).sum() for labels, _ in images)) < ENOUGH_LABELS:
        log.info("The score threshold stays at 0.5: %d validation labels are too few to choose it", count)
    else:
        threshold = best_threshold(images, names)
        log.info("The score threshold is %.2f, chosen on %d validation images", threshold, len(images))
        chosen = manifest.model_copy(update={"score_threshold": threshold})
        write_atomic(folder / MANIFEST_FILE, chosen.model_dump_json(indent=2).encode() + b"\n")
    return average_precision(images, names)["ap50"] if count else None
