"""Trains the gauge on simulated parts, each seen through many wrong guesses."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from microdet import geometry
from microdet.calibration.packages import PACKAGES_UM
from microdet.datasets.labels import IGNORE
from microdet.detector.gauge_net import GaugeNet
from microdet.geometry import Floats
from microdet.inference import patches
from microdet.inference.detections import COVERED_SHARE
from microdet.simulation.chips import BLOCK, CLASSES, PACKAGES
from microdet.simulation.paint import log_uniform, pick
from microdet.simulation.scenes import Scene, plain_scene, random_scene
from microdet.training.export import export_gauge
from microdet.training.loop import CHECKPOINT_FILE, Budget, fit
from microdet.training.optimisers import best_device, make_optimisers
from microdet.training.quantise import Feed

_GUESSES_PER_PART = 6
_BATCH, _POOL = 192, 40_000
_PLAIN_SHARE = 0.12


def train_gauge(out: Path, budget: Budget) -> None:
    torch.manual_seed(0)
    model = GaugeNet().to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimisers = make_optimisers((weights, 2e-3, True) for weights in model.parameters())
    out.mkdir(parents=True, exist_ok=True)
    used = fit(model, model.losses, optimisers, _batches, budget, out, "gauge")
    export_gauge(model, out, {"data": "sim", **used}, _feeds())
    (out / CHECKPOINT_FILE).unlink()


def _feeds() -> Iterator[Feed]:
    rng = np.random.default_rng(3)
    for _ in range(40):
        cut, shapes, _ = _examples(rng, _scene(rng))
        if len(cut):
            yield {"patches": cut, "shapes": shapes}


def _batches(step: int) -> Iterator[list[torch.Tensor]]:
    rng = np.random.default_rng([0, step])
    while True:
        pool, count = [], 0
        while count < _POOL:
            pool.append(_examples(rng, _scene(rng)))
            count += len(pool[-1][0])
        columns = [np.concatenate(column) for column in zip(*pool, strict=True)]
        for rows in rng.permutation(count)[: count // _BATCH * _BATCH].reshape(-1, _BATCH):
            yield [torch.from_numpy(column[rows]) for column in columns]


def _scene(rng: Generator) -> Scene:
    length_px = log_uniform(rng, 13, 70) if rng.random() < 0.75 else log_uniform(rng, 60, 480)
    side = int(max(160, length_px * (4 if length_px < 70 else 2)))
    um_per_px = PACKAGES_UM[pick(rng, PACKAGES)][0] / length_px
    lengths_px = max(12, length_px / 2.1), length_px * 1.3
    if rng.random() < _PLAIN_SHARE:
        return plain_scene(rng, (side, side), um_per_px, lengths_px)
    harsh, classes = rng.random() < 0.55, (*CLASSES, *CLASSES, BLOCK)
    return random_scene(rng, (side, side), um_per_px, harsh=harsh, lengths_px=lengths_px, classes=classes)


def _examples(rng: Generator, scene: Scene) -> tuple[NDArray, NDArray, NDArray]:
    """Patches, their shapes, and the truth in the order of `GaugeNet.losses`."""
    size_wh, centres = scene.rgb.shape[1::-1], scene.labels.rects[:, :2]
    margin = 0.15 * scene.labels.rects[:, 2:3]
    usable = (scene.labels.classes != IGNORE) & ((centres > margin) & (centres < size_wh - margin)).all(
        axis=1
    )
    # A large part takes long to draw, so more is made of it.
    repeats = _GUESSES_PER_PART * np.maximum(1, scene.labels.rects[usable, 2] / 60)
    rows = np.repeat(np.flatnonzero(usable), repeats.astype(int))
    labels, count = scene.labels[rows], len(rows)
    truth = labels.rects + np.outer(rng.integers(2, size=count), [0, 0, 0, 0, 180])
    fine, coarse = patches.finest_pitch_px(truth), patches.coarsest_pitch_px(truth)
    pitches = fine * (coarse / fine) ** np.clip(rng.uniform(-1.3, 1.5, count), 0, 1)
    spread = 0.5 * 4.5 ** rng.random((count, 1)) ** 1.5 * [1, 0.8, 0.7, 0.5, 1]
    guesses = patches.corrected(truth, spread * rng.standard_normal((count, 5)).clip(-2.5, 2.5), pitches)
    astray = rng.random(count) < 0.1
    guesses[astray] = _strays(rng, truth[astray], size_wh)
    # Only the guess is known in use, so the pitch must not give the true length away.
    pitches *= guesses[:, 2] / truth[:, 2] * rng.uniform(0.95, 1.05, count)
    pitches = np.clip(pitches, patches.finest_pitch_px(guesses), patches.coarsest_pitch_px(guesses))
    towards = np.cos(np.radians(labels.cathodes_deg - guesses[:, 4]))
    targets = np.column_stack(
        [
            patches.offsets(guesses, truth, pitches),
            np.log(scene.blur_px / pitches),
            ~astray,
            scene.hidden[rows] > COVERED_SHARE,
            (1 + np.sign(np.nan_to_num(towards))) / 2,
        ]
    )
    keep = ~astray | ~_near_a_part(guesses, pitches, scene.labels.rects)
    cut = patches.Sampler(scene.rgb)(guesses[keep], pitches[keep])
    return cut, patches.shapes(guesses, pitches)[keep], targets[keep].astype(np.float32)


def _strays(rng: Generator, truth: Floats, size_wh: tuple[int, ...]) -> Floats:
    """Guesses anywhere in the picture, or beside and askew of a part."""
    strays, anywhere = truth.copy(), rng.random(len(truth)) < 0.5
    strays[:, :2] += (
        geometry.unit(rng.uniform(0, 360, len(truth))) * truth[:, 2:3] * rng.random((len(truth), 1))
    )
    strays[anywhere, :2] = rng.random((anywhere.sum(), 2)) * size_wh
    strays[:, 4] += rng.uniform(-90, 90, len(truth)) * rng.integers(2, size=len(truth))
    return strays


def _near_a_part(guesses: Floats, pitches: Floats, rects: Floats) -> NDArray[np.bool_]:
    mine, theirs = np.indices((len(guesses), len(rects))).reshape(2, -1)
    distances = abs(patches.offsets(guesses[mine], rects[theirs], pitches[mine])).max(axis=1)
    return (distances.reshape(len(guesses), len(rects)) < patches.OUTSIDE).any(axis=1)
