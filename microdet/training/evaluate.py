"""COCO's average precision of upright boxes, from the same path that serves."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from rich.console import Console
from rich.progress import track

from microdet.datasets.labels import IGNORE, Labels, Sample
from microdet.datasets.reading import read_dataset
from microdet.errors import DatasetError, ImageError
from microdet.geometry import Floats
from microdet.images import Rgb, read_image
from microdet.inference.detections import Detections
from microdet.pipeline.parts import MAX_PARTS
from microdet.pipeline.stills import Detector
from microdet.simulation.chips import CLASSES
from microdet.simulation.scenes import ZOOMS_UM_PER_PX, unseen_scenes
from microdet.training.plan import SIMULATOR
from microdet.workspace.problems import warn_of

MIN_SCORE = 0.05
SCENES_PER_ZOOM = 40

log = logging.getLogger(__name__)


def evaluate(
    dataset: str | Path, model: str | Path | None = None, split: str | None = None
) -> dict[str, Any]:
    """`ap` and `ap50` from 0 to 1, over all and for each class. Classes are matched by name, in any letter case."""
    detector = Detector(model)
    names: Sequence[str]
    examples: Iterable[tuple[Rgb, Labels]]
    if dataset == SIMULATOR:
        names, split, count = CLASSES, "test", SCENES_PER_ZOOM * len(ZOOMS_UM_PER_PX)
        examples = (
            (scene.rgb, scene.labels)
            for zoom in ZOOMS_UM_PER_PX
            for scene in unseen_scenes(zoom, SCENES_PER_ZOOM)
        )
    else:
        data = read_dataset(Path(dataset))
        warn_of(data.problems)
        present = [name for name in ("train", "val", "test") if data.splits.get(name)]
        split = (
            {"valid": "val", "validation": "val"}.get(split.lower(), split.lower()) if split else present[-1]
        )
        if split not in present:
            raise DatasetError(f'{dataset} has no split "{split}" (it has: {", ".join(present)})')
        names, count = data.classes, len(data.splits[split])
        examples = ((rgb, sample.labels) for sample, rgb in readable(data.splits[split]))
    known = [part.name for part in detector.network.manifest.classes]
    if not {name.casefold() for name in names} & {name.casefold() for name in known}:
        raise DatasetError(f"the model ({', '.join(known)}) knows no class of {dataset} ({', '.join(names)})")
    console = Console(stderr=True)
    shown = track(
        examples, "Scoring", count, console=console, disable=not console.is_terminal, transient=True
    )
    images = [(labels, detector.find(rgb, min_score=MIN_SCORE)) for rgb, labels in shown]
    if not images or not (scores := average_precision(images, names))["labels"]:
        raise DatasetError(f'split "{split}" of {dataset} has no labels to score against')
    return {**scores, "split": split, "images": len(images), "model": detector.network.manifest.name}


def readable(samples: Iterable[Sample]) -> Iterator[tuple[Sample, Rgb]]:
    for sample in samples:
        try:
            yield sample, read_image(sample.path)
        except ImageError as error:
            log.warning("%s; image left out", error)


def precision_table(
    images: Sequence[tuple[Labels, Detections]], names: Sequence[str], small: bool = False
) -> tuple[Floats, np.ndarray]:
    """Precision by IoU threshold from 0.5, recall and class; and each class's number of labels.

    With `small`, only boxes under 32 x 32 px are scored, and a class that has none gets -1.
    """
    indices = {name.casefold(): index for index, name in enumerate(names)}
    truths, answers = [], []
    for image, (labels, found) in enumerate(images):
        for box, index in zip(labels.boxes, labels.classes.tolist(), strict=True):
            categories = indices.values() if index == IGNORE else [index]
            truths += [
                _annotation(image, category, box, iscrowd=int(index == IGNORE)) for category in categories
            ]
        for box, label, score in zip(found.boxes, found.labels, found.scores.tolist(), strict=True):
            if label.casefold() in indices:
                answers.append(_annotation(image, indices[label.casefold()], box, score=score, iscrowd=0))
    evaluator = COCOeval_faster(_coco(truths, len(images), names), _coco(answers, len(images), names), "bbox")
    evaluator.params.maxDets = [MAX_PARTS]  # COCO's own 100 would cut a full tray short.
    evaluator.evaluate()
    evaluator.accumulate()
    classes = np.concatenate([labels.classes for labels, _ in images])
    counts = np.bincount(classes[classes != IGNORE], minlength=len(names))
    return np.asarray(evaluator.eval["precision"])[..., int(small), -1], counts


def average_precision(images: Sequence[tuple[Labels, Detections]], names: Sequence[str]) -> dict[str, Any]:
    precision, counts = precision_table(images, names)

    def summary(chosen: np.ndarray) -> dict[str, Any]:
        values = precision[:, :, chosen & (counts > 0)]
        ap, ap50 = (round(float(part.mean()), 4) if values.size else None for part in (values, values[0]))
        return {"ap": ap, "ap50": ap50, "labels": int(counts[chosen].sum())}

    return summary(counts > 0) | {
        "classes": dict(zip(names, map(summary, np.eye(len(names), dtype=bool)), strict=True))
    }


def _annotation(image: int, category: int, box: Floats, **extra: float) -> dict[str, Any]:
    left, top, right, bottom = box.tolist()
    size = [right - left, bottom - top]
    return {
        "image_id": image + 1,
        "category_id": category + 1,
        "bbox": [left, top, *size],
        "area": size[0] * size[1],
        **extra,
    }


def _coco(annotations: list[dict[str, Any]], image_count: int, names: Sequence[str]) -> COCO:
    return COCO(
        {
            "images": [{"id": image + 1} for image in range(image_count)],
            "categories": [{"id": number, "name": name} for number, name in enumerate(names, 1)],
            "annotations": [annotation | {"id": number} for number, annotation in enumerate(annotations, 1)],
        }
    )
