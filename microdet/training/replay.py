"""Simulated crops that keep the shipped classes from being forgotten while new ones are learnt."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from microdet import geometry
from microdet.datasets.labels import IGNORE, Labels
from microdet.images import Rgb
from microdet.training.crops import Source

_MOST_PASTED, _MOST_COVERED = 3, 0.25


def with_new_parts(
    simulated: Source, own: Source, first_new: int, rng: Generator, side: int
) -> tuple[Rgb, Labels]:
    """A simulated crop, onto which parts of the classes from `first_new` are pasted.

    Apart, the network would tell a new class from its nearest old one by the tray that it lies on.
    """
    rgb, labels = simulated(rng, side)
    donor, parts = own(rng, side)
    whole = (parts.boxes.min(axis=1) > 0) & (parts.boxes.max(axis=1) < side)
    parts = parts[rng.permutation(np.flatnonzero(whole & (parts.classes >= first_new)))[:_MOST_PASTED]]
    mask = np.zeros((side, side), np.uint8)
    for quad in geometry.corners(parts.outlines):
        cv2.fillConvexPoly(mask, (16 * geometry.to_opencv(quad)).astype(np.int32), 255, shift=4)
    share = cv2.blur(mask, (3, 3)) / np.float32(255)
    boxes = labels.boxes.astype(int).clip(0, side - 1)
    covered = [share[top : bottom + 1, left : right + 1].mean() for left, top, right, bottom in boxes]
    labels = replace(labels, classes=np.where(np.greater(covered, _MOST_COVERED), IGNORE, labels.classes))
    joined = Labels(*map(np.concatenate, zip(vars(labels).values(), vars(parts).values(), strict=True)))
    return np.asarray(cv2.blendLinear(donor, rgb, share, 1 - share), np.uint8), joined
