"""Inputs with known answers."""

from dataclasses import replace

import numpy as np

from microdet import geometry
from microdet.inference.detections import Detections
from microdet.simulation.chips import CLASSES, Finish, paint_chip, random_chip
from microdet.simulation.optics import Optics, photograph
from microdet.simulation.render import Lamp, render


def detections(rects, **columns):
    rects = np.array(rects, float).reshape(-1, 5)
    defaults = {
        "labels": "led",
        "scores": 0.9,
        "presence": 0.95,
        "oriented": True,
        "faces": "up",
        "polarity": 0.0,
        "measured": True,
    }
    defaults |= {"sigma_px": 0.1, "blur_px": 0.8, "covered": False, "mark": 0.0}
    filled = {name: np.full(len(rects), value) for name, value in (defaults | columns).items()}
    return Detections(boxes=geometry.bounds(geometry.corners(rects)), rects=rects, **filled)


def tray(columns, rows, length_px, blur_px=0.7, pitch=1.7):
    """A picture of face-up parts on a grid, the classes in turn, with their rects; cathodes lie along the angle."""
    rng, count = np.random.default_rng(4), columns * rows
    centres = (np.indices((rows, columns)).reshape(2, -1).T[:, ::-1] + 0.5) * pitch * length_px + rng.random(
        (count, 2)
    )
    rects = np.column_stack(
        [centres, np.tile([length_px, length_px / 2], (count, 1)), rng.uniform(-180, 180, count)]
    )
    chips = [random_chip(rng, CLASSES[index % 3], "0402", "up") for index in range(min(count, 30))]
    chips = [replace(chip, length_um=1000, width_um=500, marked=chip.label == "led") for chip in chips]
    sprites = [paint_chip(chip, length_px, Finish()) for chip in chips]
    canvas = np.full(
        (round(rows * pitch * length_px), round(columns * pitch * length_px), 3), 0.55, np.float32
    )
    render(canvas, [sprites[index % 30] for index in range(count)], geometry.corners(rects), Lamp())
    return photograph(rng, canvas, Optics(blur_px)), rects


def matched(parts, rects):
    """The part nearest to each rect, and its distance."""
    centres = np.array([(part.px.x, part.px.y) for part in parts])
    distances = np.linalg.norm(rects[:, None, :2] - centres, axis=2)
    return [parts[row] for row in distances.argmin(axis=1)], distances.min(axis=1)
