"""Small pictures of a part that no shipped model knows."""

import cv2
import numpy as np

from microdet.workspace.records import Label, Origin


def beads(seed):
    rng, rgb, labels = np.random.default_rng(seed), np.full((160, 240, 3), 170, np.uint8), []
    for x in (40, 120, 200):
        y, radius = int(rng.integers(30, 130)), int(rng.integers(14, 24))
        cv2.circle(rgb, (x, y), radius, (40, 60, 200), -1)
        labels.append(Label(label="bead <b>", x=x, y=y, length=2 * radius, width=2 * radius))
    return rgb, labels


def origin(reason="request", **more):
    return Origin(captured_at=1.8e9, reason=reason, **more)


def add_reviewed(captures, seeds):
    added = []
    for seed in seeds:
        rgb, labels = beads(seed)
        added.append(captures.label(captures.add(rgb, origin(zoom=f"{1 + seed % 2}x")).id, labels))
    return added
