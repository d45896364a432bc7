"""What a run learns from, and what its model will be able to tell."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from microdet.datasets.labels import IGNORE, Labels, Sample
from microdet.datasets.reading import read_dataset
from microdet.errors import DatasetError
from microdet.inference.manifest import PartClass, Preprocessing
from microdet.simulation.chips import CLASSES
from microdet.training.augment import AugmentedCrops
from microdet.training.crops import Source, lengths_px, simulated_crop

SIMULATOR = "sim"
_SIMULATED_CLASSES = [
    PartClass(name=name, oriented=True, has_face=name != "capacitor", polar=name == "led") for name in CLASSES
]
_BEST_LENGTHS_PX = (28, 56)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    classes: list[PartClass]
    preprocessing: Preprocessing
    sources: tuple[Source, ...]
    """Each is drawn from equally often."""


def plan_run(dataset: str | Path) -> Plan:
    """A data set that names one of the simulator's classes keeps all three, through a share of simulated crops.

    That also keeps their angle, face and polarity, which upright boxes cannot teach.
    """
    if dataset == SIMULATOR:
        return Plan(_SIMULATED_CLASSES, Preprocessing(smallest_part_um=400), (simulated_crop,))
    data = read_dataset(Path(dataset))
    for problem in data.problems:
        log.warning("%s", problem)
    samples = data.splits.get("train", [])
    parts = [sample.labels[sample.labels.classes != IGNORE] for sample in samples]
    if not any(map(len, parts)):
        raise DatasetError(f"{dataset}: no training image has a label")
    keeps_simulated = any(name.casefold() in CLASSES for name in data.classes)
    classes = list(_SIMULATED_CLASSES) if keeps_simulated else []
    indices = []
    for index, name in enumerate(data.classes):
        if name.casefold() in CLASSES:
            indices.append(CLASSES.index(name.casefold()))
            classes[indices[-1]] = classes[indices[-1]].model_copy(update={"name": name})
        else:
            indices.append(len(classes))
            classes.append(_abilities(name, [labels[labels.classes == index] for labels in parts]))
    median_px = np.median(np.concatenate([lengths_px(labels) for labels in parts]))
    scale = 1 if keeps_simulated else min(np.clip(median_px, *_BEST_LENGTHS_PX) / median_px, 2)
    crops = AugmentedCrops([_renumbered(sample, indices) for sample in samples], scale)
    return Plan(
        classes, Preprocessing(scale=scale), (crops, crops, simulated_crop) if keeps_simulated else (crops,)
    )


def _abilities(name: str, examples: list[Labels]) -> PartClass:
    oriented = sum(np.isfinite(labels.rects[:, 4]).sum() for labels in examples) > sum(map(len, examples)) / 2
    return PartClass(
        name=name,
        oriented=oriented,
        has_face=any((labels.faces >= 0).any() for labels in examples),
        polar=oriented and any(np.isfinite(labels.cathodes_deg).any() for labels in examples),
    )


def _renumbered(sample: Sample, indices: list[int]) -> Sample:
    # IGNORE is -1, so it looks itself up at the end.
    return replace(
        sample, labels=replace(sample.labels, classes=np.array([*indices, IGNORE])[sample.labels.classes])
    )
