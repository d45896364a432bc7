"""Teaches `compact` a diode from 20 reviewed images, as a user would, and scores what it learnt and forgot.

    python -m benchmarks.retraining FOLDER [--minutes 5] [--kind plain|ordinary]

The diode is dark with bright ends, much like a resistor. Plain scenes are one cell; ordinary ones change the
tray, the light and the clutter with every image.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal
from unittest.mock import patch

import numpy as np
import typer

from microdet import Detector
from microdet.simulation.chips import BLOCK, CLASSES, Chip, Finish
from microdet.simulation.paint import Canvas, Sheet
from microdet.simulation.scenes import Scene, plain_scene, random_scene
from microdet.training.compare import simulated_examples
from microdet.training.evaluate import MIN_SCORE, average_precision
from microdet.workspace.folder import Workspace
from microdet.workspace.records import Origin, from_arrays

NAMES = (*CLASSES, "diode")


def paint_diode(rng: np.random.Generator, sheet: Sheet, _: Chip, finish: Finish) -> Canvas:
    half = sheet.aspect / 2
    body = sheet.box(0, 0, 0.38, half, 0.03)
    sheet.rgb[:] = finish.metal * rng.uniform(0.6, 0.9)
    sheet.fill(body, np.full(3, rng.uniform(0.05, 0.15)))
    sheet.fill(sheet.box(0.24, 0, 0.04, half), np.full(3, rng.uniform(0.4, 0.8)))
    sheet.grain(rng, 0.06)
    return np.minimum(body, sheet.box(0, 0, 0.5, half * 0.45))


def scenes(kind: str, seeds: range) -> Iterator[Scene]:
    for seed in seeds:
        rng, classes = np.random.default_rng([4, seed]), (BLOCK, *CLASSES)
        view = (640, 480), (12, 20)[seed % 2]
        with patch("microdet.simulation.chips._block", paint_diode):
            if kind == "plain":
                yield plain_scene(rng, *view, (28, 90), classes)
            else:
                yield random_scene(rng, *view, harsh=False, lengths_px=(28, 90), count=16, classes=classes)


def review(root: Path, kind: str) -> None:
    captures = Workspace(root, create=True).captures
    for scene in scenes(kind, range(20)):
        capture = captures.add(scene.rgb, Origin(captured_at=time.time(), reason="request"))
        faces = np.where(scene.labels.classes < len(CLASSES), scene.labels.faces, -1)
        captures.label(capture.id, from_arrays(replace(scene.labels, faces=faces), NAMES))


def report(model: str | Path, kind: str) -> None:
    detector = Detector(model)
    for title, examples, names in (
        ("60 unseen scenes with diodes", scenes(kind, range(100, 160)), NAMES),
        ("180 scenes without", simulated_examples(60), CLASSES),
    ):
        images = [(one.labels, detector.find(one.rgb, min_score=MIN_SCORE)) for one in examples]
        scores = average_precision(images, names)
        by_class = ", ".join(f"{name} {row['ap50']}" for name, row in scores["classes"].items())
        print(f"{Path(model).name}, AP50 on {title}: {scores['ap50']} ({by_class})")


def main(root: Path, minutes: float = 5, kind: Literal["plain", "ordinary"] = "plain") -> None:
    review(root, kind)
    command = [sys.executable, "-m", "microdet", "retrain", root, "--minutes", str(minutes)]
    subprocess.run(command, check=True)
    report("compact", kind)
    report(Workspace(root).jobs.folder(1), kind)


if __name__ == "__main__":
    typer.run(main)
