"""Training batches: small random crops, from the simulator or from a data set's images."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch.utils.data import DataLoader, Dataset

from microdet.calibration.packages import PACKAGES_UM
from microdet.datasets.labels import IGNORE, Labels
from microdet.detector.targets import Targets
from microdet.geometry import Floats
from microdet.images import Rgb
from microdet.inference.manifest import LARGEST_PX
from microdet.simulation.chips import PACKAGES
from microdet.simulation.paint import log_uniform, pick
from microdet.simulation.scenes import random_scene
from microdet.training import ranks
from microdet.training.techniques import Techniques

Source = Callable[[Generator, int], tuple[Rgb, Labels]]
"""Gives a square crop of the side asked for."""

_SMALLEST_PX = 6


def simulated_crop(rng: Generator, side: int) -> tuple[Rgb, Labels]:
    if rng.random() < 0.04:
        # The inside of a very large part, so that its digits and its die are not taken for parts.
        length_px, lengths_px = log_uniform(rng, 240, 600), (230.0, 800.0)
    else:
        # Large parts come few to a crop, so they are drawn more often than a log-uniform share.
        length_px, lengths_px = 14 * 8.5 ** (rng.random() ** 0.9), (11.5, 1.3 * LARGEST_PX)
    um_per_px = PACKAGES_UM[pick(rng, PACKAGES)][0] / length_px
    scene = random_scene(rng, (side, side), um_per_px, harsh=rng.random() < 0.65, lengths_px=lengths_px)
    return scene.rgb, scene.labels


def lengths_px(labels: Labels) -> Floats:
    return np.where(
        np.isnan(labels.rects[:, 2]),
        (labels.boxes[:, 2:] - labels.boxes[:, :2]).max(axis=1),
        labels.rects[:, 2],
    )


def to_targets(labels: Labels) -> Targets:
    """Parts far past the network's range are background, since a coarser copy of the frame finds them."""
    labels = labels[lengths_px(labels) < 2.2 * LARGEST_PX]
    lengths, sides = lengths_px(labels), labels.boxes[:, 2:] - labels.boxes[:, :2]
    in_range = (lengths > _SMALLEST_PX) & (lengths < 1.6 * LARGEST_PX) & (sides.min(axis=1) > 1)
    labels = replace(labels, classes=np.where(in_range, labels.classes, IGNORE))
    parts = labels[labels.classes != IGNORE]
    return Targets(
        torch.tensor(parts.classes, dtype=torch.long),
        torch.tensor(parts.boxes, dtype=torch.float),
        torch.tensor(parts.rects, dtype=torch.float),
        torch.tensor(parts.faces, dtype=torch.long),
        torch.tensor(parts.cathodes_deg, dtype=torch.float),
        torch.tensor(labels.boxes[labels.classes == IGNORE], dtype=torch.float),
    )


class Batches(Dataset):
    """Each step's batch depends on its number alone, so a resumed run sees what it would have seen."""

    def __init__(
        self, sources: tuple[Source, ...], pixels: int, workers: int, techniques: Techniques
    ) -> None:
        self._sources, self._pixels, self._workers, self._techniques = sources, pixels, workers, techniques

    def __getitem__(self, step: int) -> list[torch.Tensor | Targets]:
        rng = np.random.default_rng([1, step, self._techniques.seed])
        side = pick(rng, self._techniques.crop_sides)
        crops = [pick(rng, self._sources)(rng, side) for _ in range(max(2, round(self._pixels / side**2)))]
        return [
            torch.from_numpy(np.stack([rgb for rgb, _ in crops])),
            *(to_targets(labels) for _, labels in crops),
        ]

    def examples(self, count: int) -> list[Rgb]:
        rng = np.random.default_rng(3)
        return [pick(rng, self._sources)(rng, 192)[0] for _ in range(count)]

    def starting_at(self, step: int) -> Iterator[list[torch.Tensor | Targets]]:
        """The ranks take the batches in turn."""
        context = "spawn" if self._workers else None
        steps = range(step * ranks.count() + ranks.rank(), 2**31, ranks.count())
        return iter(
            DataLoader(self, None, sampler=steps, num_workers=self._workers, multiprocessing_context=context)
        )
