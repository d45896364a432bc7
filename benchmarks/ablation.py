"""Measures the papers' claims on 1,500 simulated images at three zooms. The same command resumes.

    python -m benchmarks.ablation FOLDER [--share 1] [--only TEXT]

It takes about three hours of one core. Several copies may run at once on one folder, and share out the runs.
"""

import json
import logging
import statistics
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer
from filelock import FileLock, Timeout

from microdet.datasets.labels import Dataset, Sample
from microdet.files import write_atomic
from microdet.images import encode_image
from microdet.inference.network import Network
from microdet.inference.search import search
from microdet.simulation.chips import CLASSES
from microdet.simulation.scenes import ZOOMS_UM_PER_PX, unseen_scenes
from microdet.training.augment import AugmentedCrops
from microdet.training.crops import Batches
from microdet.training.evaluate import MIN_SCORE, precision_table, readable
from microdet.training.loop import Budget
from microdet.training.techniques import ALL_TECHNIQUES, Techniques
from microdet.training.train import train
from microdet.training.weights import load_detector

STEPS = {"resnet50": 1500, "compact": 1000}
IMAGES_PER_ZOOM = 500
FIGURES = ("AP50", "AP", "AP small", "AP50 low zoom", "Positives", "Search, ms", "Step, ms")


class Row(NamedTuple):
    name: str
    published: str
    variant: str
    settings: dict[str, Any]
    switched_off: str | None = None


_CLASSIC = {"assigner": "fixed", "box_loss": "smooth_l1"}
ROWS = (
    Row("1. VGG16", "", "resnet50", _CLASSIC | {"backbone": "vgg16", "neck": "none"}),
    Row("2. ResNet50", "", "resnet50", _CLASSIC | {"neck": "none"}),
    Row("3. With RFPN", "", "resnet50", _CLASSIC),
    Row("4. With the adaptive sampler", "", "resnet50", {"box_loss": "smooth_l1"}),
    Row("5. With CIoU", "+6.07 over 1", "resnet50", {}),
    Row("compact", "", "compact", {}),
    Row("Fixed assigner", "", "compact", {"assigner": "fixed"}),
    Row("ALAS", "+3.1", "compact", {"assigner": "alas"}),
    Row("No augmentation", "-0.22", "compact", {}, "augmentation"),
    Row("No label smoothing", "-0.61", "compact", {"label_smoothing": 0}),
    Row("No warm-up and cosine", "-1.79", "compact", {}, "warm_cosine"),
    Row("No random sizes", "-0.38 (YOLOv3)", "compact", {}, "random_sizes"),
)


def simulated_set(folder: Path, per_zoom: int) -> Dataset:
    """Split 8:1:1. Nothing is chosen on the validation tenth, so it is left out."""
    splits: dict[str, list[Sample]] = {"train": [], "test": []}
    folder.mkdir(parents=True, exist_ok=True)
    for zoom in ZOOMS_UM_PER_PX:
        for index, scene in enumerate(unseen_scenes(zoom, per_zoom)):
            if not (path := folder / f"{zoom}-{index}.png").exists():
                write_atomic(path, encode_image(scene.rgb))
            if index % 10 != 8:
                split = "test" if index % 10 == 9 else "train"
                splits[split].append(Sample(path, scene.rgb.shape[1::-1], scene.labels))
    return Dataset(CLASSES, splits, [])


def score(folder: Path, data: Dataset) -> dict[str, float]:
    """Of the detector's own boxes: the gauge would hide what the box loss does."""
    network, samples, images, seconds = Network(folder, threads=1), data.splits["test"], [], []
    for one, rgb in readable(samples):
        started = time.process_time()
        images.append((one.labels, search(network, rgb, min_score=MIN_SCORE)))
        seconds.append(time.process_time() - started)
    low = [image for image, one in zip(images, samples, strict=True) if one.path.name.startswith("low")]
    every, small = (precision_table(images, CLASSES, small)[0] for small in (False, True))
    tables = every[0], every, small, precision_table(low, CLASSES)[0][0]
    figures = [100 * table[table >= 0].mean() for table in tables]
    figures += [small_box_positives(folder, data), 1000 * statistics.median(seconds)]
    figures.append(json.loads((folder / "step-ms.json").read_bytes()))
    return dict(zip(FIGURES, map(float, figures), strict=True))


def small_box_positives(folder: Path, data: Dataset) -> float:
    model, counts = load_detector(folder).eval(), []
    batches = Batches((AugmentedCrops(data.splits["test"], 1, augment=False),), 4 * 192**2, 0, ALL_TECHNIQUES)
    for step in range(25):
        images, *targets = batches[step]
        boxes = np.vstack([one.boxes for one in targets])
        counts += (
            model.positives(images, *targets).numpy()[(boxes[:, 2:] - boxes[:, :2]).prod(1) < 32**2].tolist()
        )
    return statistics.mean(counts)


def runs(out: Path, row: Row) -> Iterator[tuple[Path, Techniques]]:
    for seed in range(3 if row.variant == "compact" else 1):
        off = {row.switched_off: False} if row.switched_off else {}
        yield out / f"{row.name} (seed {seed})", Techniques(seed=seed, **off)


def complete(folder: Path, row: Row, techniques: Techniques, data: Dataset, share: float) -> None:
    if (folder / "scores.json").exists():
        return
    if not (folder / "step-ms.json").exists():
        logging.warning("Training %s", folder.name)
        budget, ticks = Budget(steps=round(share * STEPS[row.variant])), [time.process_time()]

        def tick(*_: object) -> bool:
            ticks.append(time.process_time())
            return False

        start = f"imagenet:{row.variant}"
        train(data, folder, budget, start, row.settings, watch=tick, techniques=techniques)
        write_atomic(folder / "step-ms.json", json.dumps(1000 * np.median(np.diff(ticks))).encode())
    write_atomic(folder / "scores.json", json.dumps(score(folder, data)).encode())


def print_table(out: Path) -> None:
    print("| Configuration | Runs |", " | ".join(FIGURES), "| Published change in mAP |")
    print("|---" * (len(FIGURES) + 3) + "|")
    for row in ROWS:
        files = [folder / "scores.json" for folder, _ in runs(out, row)]
        if scores := [json.loads(file.read_bytes()) for file in files if file.exists()]:
            columns = ([one[name] for one in scores] for name in FIGURES)
            cells = [
                f"{statistics.mean(values):.1f}"
                + (f" ± {statistics.stdev(values):.1f}" if values[1:] else "")
                for values in columns
            ]
            print("|", " | ".join([row.name, str(len(scores)), *cells, row.published]), "|")


def main(out: Path, share: float = 1, only: str = "") -> None:
    """`share` shortens the schedules and the data set, for a trial. `only` picks rows by a part of their name."""
    data = simulated_set(out / "images", max(20, round(share * IMAGES_PER_ZOOM)))
    chosen = [(folder, row, how) for row in ROWS if only in row.name for folder, how in runs(out, row)]
    for folder, row, techniques in sorted(chosen, key=lambda run: run[2].seed):
        with suppress(Timeout), FileLock(f"{folder}.lock", timeout=0):
            complete(folder, row, techniques, data, share)
    print_table(out)


if __name__ == "__main__":
    typer.run(main)
