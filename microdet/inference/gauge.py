"""Measures found parts on the full-resolution frame, by correcting a guessed rect until it rests on the edges."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from microdet import geometry
from microdet.geometry import Floats
from microdet.images import Rgb
from microdet.inference import patches
from microdet.inference.detections import Detections
from microdet.inference.manifest import SHIPPED_FOLDER, Manifest, read_model
from microdet.inference.runtime import CPU, open_session

_MAX_PASSES = 5
_SETTLED_PITCHES = 0.5
_BATCH = 128
_LARGE_PX = 140
"""A longer part is also read in its three mirror images, whose errors partly cancel. A frame holds few of them."""
_MIRRORS = ((-1, -1), (1, -1), (-1, 1))
_SIGMA_FACTOR = 1.5
"""From the network's spreads to a sigma that holds 95% of the centre's errors within twice itself."""


class Gauge:
    def __init__(self, folder: Path = SHIPPED_FOLDER / "gauge", threads: int | None = None) -> None:
        # The batches are too small to gain from a GPU.
        self._session = open_session(read_model(folder, Manifest)[1], str(folder), CPU, threads)

    def __call__(self, rgb: Rgb, found: Detections, guess_error_px: float = np.inf) -> Detections:
        """The same rows, measured where that can be done. A small `guess_error_px` skips the coarse passes."""
        sampler, rects = patches.Sampler(rgb), found.rects.copy()
        readings, pitches = np.zeros((len(found), 14)), np.ones(len(found))
        rows = np.flatnonzero(found.oriented)
        wanted = np.full(len(rows), guess_error_px / 2)
        for _ in range(_MAX_PASSES):
            if not len(rows):
                break
            guesses = rects[rows]
            pitch = np.clip(wanted, patches.finest_pitch_px(guesses), patches.coarsest_pitch_px(guesses))
            reading = self._read(sampler, guesses, pitch)
            readings[rows], pitches[rows] = reading, pitch
            rects[rows] = patches.corrected(guesses, reading[:, :5], pitch)
            # The next pitch is the finest that still spans this pass's step, its doubt and the blur.
            step, doubt = abs(reading[:, :5]).max(axis=1), np.exp(reading[:, 5:10].max(axis=1))
            wanted = pitch * np.maximum.reduce([step / 4, 1.5 * doubt, 0.6 * np.exp(reading[:, 10])])
            finer = np.maximum(wanted, patches.finest_pitch_px(guesses)) < pitch / 1.3
            again = finer | (step > _SETTLED_PITCHES)
            if guess_error_px < np.inf and again.any():
                # A cut part seldom settles and is never picked, so it must not hold up each frame.
                again &= ~geometry.is_cut(guesses, (rgb.shape[1], rgb.shape[0]))
            rows, wanted = rows[again], wanted[again]
        outline = geometry.bounds(geometry.corners(rects))
        boxes = outline.clip(0, rgb.shape[1::-1] * 2)
        # An edge that lies beyond the frame is only assumed.
        unseen_px = abs(outline - boxes).max(axis=1)
        sigma_px = np.hypot(_SIGMA_FACTOR * np.hypot(*np.exp(readings[:, 5:7]).T) * pitches, unseen_px / 4)
        measured = (
            found.oriented
            & (readings[:, 11] > 0)
            & (abs(readings[:, :5]).max(axis=1) < 3 * _SETTLED_PITCHES)
            & (sigma_px < 0.3 + 0.025 * rects[:, 2])
            # Further than this, the gauge has slid onto a neighbour.
            & (np.hypot(*(rects - found.rects)[:, :2].T) < 0.5 * np.sqrt(found.rects[:, 2:4].prod(axis=1)))
        )
        return replace(
            found,
            boxes=np.where(measured[:, None], boxes, found.boxes),
            rects=np.where(measured[:, None], rects, found.rects),
            measured=measured,
            sigma_px=np.where(measured, sigma_px, np.nan),
            blur_px=np.where(found.oriented, np.exp(readings[:, 10]) * pitches, np.nan),
            covered=readings[:, 12] > 0,
            mark=readings[:, 13],
        )

    def _read(self, sampler: patches.Sampler, rects: Floats, pitches_px: Floats) -> Floats:
        """Rows of five offsets, their log spreads, log blur, and log-odds of: fits, covered, cathode ahead."""
        cut, shapes = sampler(rects, pitches_px), patches.shapes(rects, pitches_px)
        readings = self._run(cut, shapes)
        large = (rects[:, 2] > _LARGE_PX) & (pitches_px < 2 * patches.finest_pitch_px(rects))
        if large.any():
            for x, y in _MIRRORS:
                signs = [x, y, 1, 1, x * y, *[1] * 8, x]
                readings[large] += self._run(cut[large, ::y, ::x], shapes[large]) * signs
            readings[large] /= 1 + len(_MIRRORS)
        return readings

    def _run(self, cut: np.ndarray, shapes: Floats) -> Floats:
        batches = (slice(start, start + _BATCH) for start in range(0, len(cut), _BATCH))
        return np.vstack(
            [self._session.run(None, {"patches": cut[rows], "shapes": shapes[rows]})[0] for rows in batches]
        )
