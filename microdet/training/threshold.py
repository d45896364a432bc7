"""Chooses a model's score threshold on images that it has not learnt from."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from microdet.datasets.labels import IGNORE, Labels, Sample
from microdet.files import write_atomic
from microdet.geometry import Floats
from microdet.inference.detections import Detections
from microdet.inference.manifest import MANIFEST_FILE
from microdet.pipeline.stills import Detector
from microdet.simulation.chips import CLASSES
from microdet.simulation.scenes import ZOOMS_UM_PER_PX, unseen_scenes
from microdet.training.evaluate import average_precision, readable
from microdet.training.matching import confusion, pair, precision_recall_f1

ENOUGH_LABELS = 50
_THRESHOLDS = np.linspace(0.2, 0.9, 15).round(2)
_MOST_IMAGES = 100
_SAME_F1, _SAME_SIMULATED_F1 = 0.005, 0.002
_SCENES_PER_ZOOM, _FIRST_SCENE = 30, 10_000
"""Far past the scenes that models are scored and compared on."""

Answered = Sequence[tuple[Labels, Detections]]

log = logging.getLogger(__name__)


def best_threshold(images: Answered, names: Sequence[str]) -> float:
    """Of those whose F1 is about the best, the nearest to one half: a few images must not push it far."""
    scores = _f1_by_threshold(images, names)
    good = _THRESHOLDS[scores >= scores.max() - _SAME_F1]
    return float(good[abs(good - 0.5).argmin()])


def raised_over_clutter(threshold: float, own: Answered, names: Sequence[str], simulated: Answered) -> float:
    """As far as that helps on the `simulated` scenes, and costs nothing on the user's `own` images.

    Fine-tuning makes clutter look more like parts, and a few clean validation images do not show it.
    """
    scores, higher = _f1_by_threshold(own, names), threshold <= _THRESHOLDS
    free = higher & (scores >= scores[higher][0] - _SAME_F1)
    helped = _f1_by_threshold(simulated, CLASSES)[free]
    return float(_THRESHOLDS[free][helped >= helped.max() - _SAME_SIMULATED_F1][0])


def validate(folder: Path, validation: Sequence[Sample], replayed: bool) -> float | None:
    """Writes the best threshold into the model's manifest, and gives its AP50. Classes are numbered as the model's.

    `replayed` says that the model was fine-tuned and keeps the simulator's classes.
    """
    samples, detector = validation[:: -(-len(validation) // _MOST_IMAGES) or 1], Detector(folder)
    manifest = detector.network.manifest
    names, threshold = [part.name for part in manifest.classes], manifest.score_threshold
    images = [(one.labels, detector.find(rgb, min_score=_THRESHOLDS[0])) for one, rgb in readable(samples)]
    if (count := sum((labels.classes != IGNORE).sum() for labels, _ in images)) < ENOUGH_LABELS:
        log.info("The score threshold starts at 0.5: %d validation labels are too few to choose it", count)
    else:
        threshold = best_threshold(images, names)
        log.info("The score threshold is %.2f, chosen on %d validation images", threshold, len(images))
    if replayed and count:
        simulated = [
            (scene.labels, detector.find(scene.rgb, min_score=threshold))
            for zoom in ZOOMS_UM_PER_PX
            for scene in unseen_scenes(zoom, _SCENES_PER_ZOOM, first=_FIRST_SCENE)
        ]
        if (raised := raised_over_clutter(threshold, images, names, simulated)) > threshold:
            log.info("It is raised to %.2f, which leaves out more of the simulator's clutter", raised)
        threshold = raised
    chosen = manifest.model_copy(update={"score_threshold": threshold})
    write_atomic(folder / MANIFEST_FILE, chosen.model_dump_json(indent=2).encode() + b"\n")
    return average_precision(images, names)["ap50"] if count else None


def _f1_by_threshold(images: Answered, names: Sequence[str]) -> Floats:
    def f1(threshold: float) -> float:
        pairs = [pair(labels, found.above(threshold), names)[0] for labels, found in images]
        return precision_recall_f1(confusion(pairs, len(names)), range(len(names)))[2]

    return np.array([f1(threshold) for threshold in _THRESHOLDS])
