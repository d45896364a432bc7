"""Times a training step and evaluation, on a data set of the usual size and on one ten times as large.

python -m benchmarks.training [--images 100]
"""

import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import typer

from benchmarks.datasets import write_set
from microdet.errors import TrainingError
from microdet.training.evaluate import evaluate
from microdet.training.loop import Budget
from microdet.training.train import train


def step_ms(data: Path, out: Path, model: str, steps: int) -> float:
    ticks = []

    def tick(step: int, *_: object) -> bool:
        ticks.append(time.perf_counter())
        return step == steps

    with suppress(TrainingError):
        train(data, out, Budget(steps=1000), model, watch=tick)
    return 1000 * np.median(np.diff(ticks))


def main(images: int = 100) -> None:
    for count in (images, 10 * images):
        with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as out:
            write_set(Path(data), count, 10)
            for model, steps in (("compact", 30), ("resnet50", 10)):
                took_ms = step_ms(Path(data), Path(out, model), model, steps)
                print(f"{count} images: a step of {model} takes {took_ms:.0f} ms")
            started = time.perf_counter()
            scored = evaluate(data, "compact")["images"]
            print(f"{count} images: evaluating {scored} takes {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    typer.run(main)
