"""Runs two models on the same images, by the path that serves, and scores them by class and zoom."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from microdet.datasets.labels import IGNORE, Labels
from microdet.geometry import Floats
from microdet.images import Rgb
from microdet.inference.detections import Detections
from microdet.pipeline.stills import Detector
from microdet.simulation.scenes import ZOOMS_UM_PER_PX, unseen_scenes
from microdet.training.evaluate import MIN_SCORE, SCENES_PER_ZOOM, precision_table
from microdet.training.matching import confusion, pair, precision_recall_f1
from microdet.workspace.comparison import Contender, Row, Scores, Trial, TrialName
from microdet.workspace.thumbnails import thumbnail_jpeg

_WORST_COUNT, _PICTURE_PX = 6, 800


class Example(NamedTuple):
    name: str
    rgb: Rgb
    labels: Labels
    zoom: str | None
    um_per_px: float | None = None


class Picture(NamedTuple):
    """An image with the candidate's mistakes, each as (box, true class, answer)."""

    name: str
    jpeg: bytes
    size_wh: tuple[int, int]
    mistakes: list[tuple[list[float], str | None, str | None]]


class _Answer(NamedTuple):
    labels: Labels
    found: Detections
    pairs: NDArray[np.int_]
    boxes: Floats


def contender(detector: Detector) -> Contender:
    manifest = detector.network.manifest
    return Contender(
        name=manifest.name,
        sha256=manifest.sha256,
        score_threshold=manifest.score_threshold,
        classes=[part.name for part in manifest.classes],
    )


def simulated_examples(per_zoom: int = SCENES_PER_ZOOM) -> Iterator[Example]:
    for zoom in ZOOMS_UM_PER_PX:
        for number, scene in enumerate(unseen_scenes(zoom, per_zoom), 1):
            yield Example(f"scene {number} at {zoom} zoom", scene.rgb, scene.labels, zoom)


def run_trial(
    name: TrialName, examples: Iterable[Example], names: Sequence[str], serving: Detector, candidate: Detector
) -> tuple[Trial, list[Picture]]:
    """The figures, and the candidate's worst pictures. Only one image is in memory at a time."""
    answers: list[tuple[_Answer, _Answer]] = []
    zooms: dict[str, list[tuple[_Answer, _Answer]]] = {}
    worst: list[Picture] = []
    for example in examples:
        answers.append((_answer(serving, example, names), _answer(candidate, example, names)))
        if example.zoom:
            zooms.setdefault(example.zoom, []).append(answers[-1])
        if (picture := _picture(example, answers[-1][1], names)).mistakes:
            worst = sorted([*worst, picture], key=lambda one: -len(one.mistakes))[:_WORST_COUNT]
    rows = _rows(answers, names)
    for zoom in sorted(zooms):
        rows += [
            row.model_copy(update={"group": "zoom", "name": zoom}) for row in _rows(zooms[zoom], names)[:1]
        ]
    counts = confusion([np.zeros((0, 2), int), *(answer.pairs for _, answer in answers)], len(names))
    return Trial(name=name, images=len(answers), rows=rows, classes=names, confusion=counts.tolist()), worst


def _answer(detector: Detector, example: Example, names: Sequence[str]) -> _Answer:
    found = detector.find(example.rgb, example.um_per_px, MIN_SCORE)
    in_service = found.above(detector.network.manifest.score_threshold)
    return _Answer(example.labels, found, *pair(example.labels, in_service, names))


def _rows(answers: Sequence[tuple[_Answer, _Answer]], names: Sequence[str]) -> list[Row]:
    """One for all, then one for each class that has labels."""
    if not any((answer.labels.classes != IGNORE).any() for answer, _ in answers):
        return []
    sides = []
    for side in zip(*answers, strict=True):
        precision, labels = precision_table([(answer.labels, answer.found) for answer in side], names)
        sides.append((precision, confusion([answer.pairs for answer in side], len(names))))

    def row(group: str, name: str, classes: list[int]) -> Row:
        labelled = [index for index in classes if labels[index]]
        before, after = (_scores(table[:, :, labelled], counts, classes) for table, counts in sides)
        return Row(group=group, name=name, labels=labels[classes].sum(), serving=before, candidate=after)

    by_class = [row("class", names[index], [index]) for index in np.flatnonzero(labels).tolist()]
    return [row("all", "all", list(range(len(names)))), *by_class]


def _scores(precision: Floats, counts: NDArray[np.int_], classes: list[int]) -> Scores:
    figures = precision[0].mean(), precision.mean(), *precision_recall_f1(counts, classes)
    named = dict(zip(("ap50", "ap", "precision", "recall", "f1"), np.round(figures, 4).tolist(), strict=True))
    return Scores(**named, curve=precision[0].mean(axis=1).round(3).tolist())


def _picture(example: Example, answer: _Answer, names: Sequence[str]) -> Picture:
    rgb, called = example.rgb, [*names, None]
    mistakes = [
        (box, called[truth], called[said])
        for (truth, said), box in zip(answer.pairs.tolist(), answer.boxes.round(1).tolist(), strict=True)
        if truth != said
    ]
    jpeg = thumbnail_jpeg(rgb, _PICTURE_PX) if mistakes else b""
    return Picture(example.name, jpeg, (rgb.shape[1], rgb.shape[0]), mistakes)
