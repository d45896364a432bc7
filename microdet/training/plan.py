"""What a run learns from, and what its model will be able to tell."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator

from microdet.datasets.labels import IGNORE, Dataset, Labels, Sample
from microdet.errors import DatasetError
from microdet.images import Rgb
from microdet.inference.manifest import DetectorManifest, PartClass, Preprocessing
from microdet.simulation.chips import CLASSES
from microdet.training.augment import AugmentedCrops
from microdet.training.crops import Source, lengths_px, simulated_crop
from microdet.training.replay import with_new_parts

SIMULATOR = "sim"
_SIMULATED_CLASSES = {
    name: PartClass(name=name, oriented=True, has_face=name != "capacitor", polar=name == "led")
    for name in CLASSES
}
_BEST_LENGTHS_PX = (28, 56)
_SHORT_PX, _DUST_PX = 14, 20
_MANY_LABELS = 1000
"""Fewer are soon learnt by heart, so the simulator then gets the larger share of the crops."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    classes: list[PartClass]
    preprocessing: Preprocessing
    sources: tuple[Source, ...]
    """Each is drawn from equally often."""
    validation: Sequence[Sample] = ()
    """Numbered as `classes`."""
    gentle: bool = False
    """Whether the starting model has something to lose."""


def plan_run(
    data: Dataset | None, start: DetectorManifest | None = None, forget: bool = False, augment: bool = True
) -> Plan:
    """Without `data`, the simulator alone teaches."""
    if data is None:
        plan = Plan(list(_SIMULATED_CLASSES.values()), Preprocessing(smallest_part_um=400), (simulated_crop,))
    else:
        plan = _plan_for(data, start, forget, augment)
    kept = {part.name.casefold() for part in plan.classes}
    named = [*(part.name for part in (start.classes if start else ())), *(data.classes if data else ())]
    if dropped := {name.casefold(): name for name in named if name.casefold() not in kept}:
        log.warning(
            "No training image has a label of these classes, so they are dropped: %s",
            ", ".join(dropped.values()),
        )
    return plan


def _plan_for(data: Dataset, start: DetectorManifest | None, forget: bool, augment: bool) -> Plan:
    """The simulator's classes are kept through a share of simulated crops.

    That also keeps their angle, face and polarity, which upright boxes cannot teach.
    """
    samples = data.splits.get("train", [])
    used = np.unique(np.concatenate([[IGNORE], *(sample.labels.classes for sample in samples)]))[1:]
    if not len(used):
        raise DatasetError("no training image has a label")
    taught = {data.classes[index].casefold(): data.classes[index] for index in used}
    known = {part.name.casefold(): part.name for part in start.classes} if start else {}
    replayed = [] if forget else [key for key in CLASSES if key in known or key in taught]
    keys = list(dict.fromkeys([*replayed, *taught]))
    samples, validation = (
        [replace(sample, labels=renumbered(sample.labels, data.classes, keys)) for sample in some]
        for some in (samples, data.splits.get("val", []))
    )
    parts = [sample.labels[sample.labels.classes != IGNORE] for sample in samples]
    classes = [
        _SIMULATED_CLASSES[key].model_copy(update={"name": (known | taught)[key]})
        if key in replayed
        else _abilities(taught[key], [labels[labels.classes == index] for labels in parts])
        for index, key in enumerate(keys)
    ]
    median_px = np.median(np.concatenate([lengths_px(labels) for labels in parts]))
    if not replayed:
        scale = min(np.clip(median_px, *_BEST_LENGTHS_PX) / median_px, 2)
        return Plan(
            classes, Preprocessing(scale=scale), (AugmentedCrops(samples, scale, augment),), validation
        )
    preprocessing = start.preprocessing if start else Preprocessing()
    if not set(keys) <= set(known):  # A new kind of part may be smaller than any before.
        preprocessing = Preprocessing(scale=preprocessing.scale)
    if median_px * preprocessing.scale < _SHORT_PX:
        log.warning(
            "The parts are only %.0f px long; with --forget the images are enlarged for them", median_px
        )
    crops = AugmentedCrops(samples, preprocessing.scale, augment)
    replay = partial(_replay, keys)
    if len(keys) > len(replayed):
        replay = partial(with_new_parts, replay, crops, len(replayed))
    own, simulated = (2, 1) if sum(map(len, parts)) > _MANY_LABELS else (2, 3)
    return Plan(classes, preprocessing, (crops,) * own + (replay,) * simulated, validation, start is not None)


def renumbered(labels: Labels, names: Sequence[str], keys: list[str]) -> Labels:
    """From indices into `names` to indices into the case-folded `keys`. Other classes become ignored regions."""
    indices = [keys.index(name.casefold()) if name.casefold() in keys else IGNORE for name in names]
    # IGNORE is -1, so it looks itself up at the end.
    return replace(labels, classes=np.array([*indices, IGNORE])[labels.classes])


def _replay(keys: list[str], rng: Generator, side: int) -> tuple[Rgb, Labels]:
    rgb, labels = simulated_crop(rng, side)
    return rgb, renumbered(labels, CLASSES, keys)


def _abilities(name: str, examples: list[Labels]) -> PartClass:
    oriented = sum(np.isfinite(labels.rects[:, 4]).sum() for labels in examples) > sum(map(len, examples)) / 2
    return PartClass(
        name=name,
        oriented=oriented,
        has_face=any((labels.faces >= 0).any() for labels in examples),
        polar=oriented and any(np.isfinite(labels.cathodes_deg).any() for labels in examples),
        speck_px=min(round(0.75 * np.percentile(np.concatenate([*map(lengths_px, examples)]), 2)), _DUST_PX),
    )
