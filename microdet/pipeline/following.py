"""Measures the parts that the network found on one frame again on later ones.

A part counts only while its patch still looks as it did to the network, so nothing is reported that has gone.
"""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from microdet import geometry
from microdet.geometry import Floats
from microdet.images import Rgb
from microdet.inference.detections import Detections
from microdet.inference.gauge import Gauge

_SAMPLES = 20
_SPAN = 1.15
"""Of a rect's sides: enough to show its outline, and little of its neighbours."""
_SEARCH = 3
"""Samples each way."""
_ALIKE = 0.8
_MOST_CONTRAST_CHANGE = 2.0
_REMAP_BATCH = 1000


class Follower:
    """`ids` are those of the rows of `found`. A part that is hidden for a while is taken up again."""

    def __init__(self, gauge: Gauge, rgb: Rgb, found: Detections, ids: NDArray[np.int64]) -> None:
        self._gauge, self._found, self._parts, self._ids = gauge, found, found, ids
        self._templates = _patches(rgb, found.rects)
        self._references, self._contrasts = _normalised(self._templates)
        self._step_px = np.zeros(2)
        self.travel_px = np.zeros(2)
        """How far the parts as a whole have moved since the network saw them."""

    def __len__(self) -> int:
        return len(self._ids)

    def in_place(self, rgb: Rgb) -> tuple[Detections, NDArray[np.int64]]:
        """All parts and their ids, on a frame that is known to show what the network saw."""
        parts = self._gauge(rgb, self._found, 0.5)
        self._parts, self.travel_px = self._completed(rgb, parts, parts.measured, self._found), np.zeros(2)
        return self._within(rgb, np.ones(len(self), bool))

    def follow(self, rgb: Rgb, shift_px: Floats | None) -> tuple[Detections, NDArray[np.int64]]:
        """The parts that are there, and their ids. `shift_px` is the picture's since the last call, if any."""
        before = guess = self._parts
        # A stage keeps its speed, and the last step is known more exactly than the picture's shift.
        steady = shift_px is not None and abs(shift_px - self._step_px).max() < 1
        if steady:
            guess = before.moved(self._step_px)
        elif shift_px is not None:
            # What moved most in the picture may have been a gripper.
            choices = before, before.moved(shift_px)
            guess = max(choices, key=lambda parts: (self._likeness(rgb, parts).clip(0) ** 2).sum())
        parts = self._gauge(rgb, guess, 0.5 if steady or shift_px is None else 3)
        there = parts.measured & (self._likeness(rgb, parts) > _ALIKE)
        if not there.all():
            parts = self._completed(rgb, parts, there, guess)
            there = self._likeness(rgb, parts) > _ALIKE
        step_px = np.median((parts.rects - before.rects)[there, :2], axis=0) if there.any() else np.zeros(2)
        self._step_px, self.travel_px = step_px, self.travel_px + step_px
        self._parts = _merged(there, parts[there], before[~there].moved(step_px))
        return self._within(rgb, there)

    def _within(self, rgb: Rgb, there: NDArray[np.bool_]) -> tuple[Detections, NDArray[np.int64]]:
        boxes = self._parts.boxes.clip(0, rgb.shape[1::-1] * 2)
        there = there & (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        return replace(self._parts, boxes=boxes)[there], self._ids[there]

    def _likeness(self, rgb: Rgb, parts: Detections) -> Floats:
        patches, contrasts = _normalised(_patches(rgb, parts.rects))
        # Correlation alone would take a part's faint imprint in a gel tray for the part.
        faded = abs(np.log(contrasts / self._contrasts)) > np.log(_MOST_CONTRAST_CHANGE)
        return np.where(faded, 0, np.einsum("ij,ij->i", patches, self._references))

    def _completed(
        self, rgb: Rgb, parts: Detections, done: NDArray[np.bool_], guess: Detections
    ) -> Detections:
        """The rows not `done` go to where their patches match best: a position without an outline."""
        if done.all():
            return parts
        rest = guess[~done]
        for _ in range(2):
            windows = zip(_patches(rgb, rest.rects, _SEARCH), self._templates[~done], strict=True)
            steps = np.array([_peak(cv2.matchTemplate(*pair, cv2.TM_CCOEFF_NORMED)) for pair in windows])
            local_px = steps * rest.rects[:, 2:4] * _SPAN / _SAMPLES
            rest = rest.moved(np.einsum("ni,nij->nj", local_px, geometry.axes(rest.rects)))
        rest = replace(rest, measured=np.zeros(len(rest), bool), sigma_px=np.full(len(rest), np.nan))
        return _merged(done, parts[done], rest)


def _merged(mask: NDArray[np.bool_], chosen: Detections, others: Detections) -> Detections:
    """Undoes a split into `[mask]` and `[~mask]`."""
    return Detections.joined([chosen, others])[np.argsort(np.argsort(~mask, kind="stable"))]


def _patches(rgb: Rgb, rects: Floats, margin: int = 0) -> NDArray[np.uint8]:
    """(N, side, side, 3), each stretched to its rect."""
    side = _SAMPLES + 2 * margin
    stations = ((np.arange(side) - (side - 1) / 2) * _SPAN / _SAMPLES).astype(np.float32)
    patches = np.empty((len(rects), side, side, 3), np.uint8)
    for start in range(0, len(rects), _REMAP_BATCH):
        some = rects[start : start + _REMAP_BATCH]
        centres = geometry.to_opencv(some[:, :2]).astype(np.float32).T[..., None, None]
        sides = (geometry.axes(some) * some[:, 2:4, None]).astype(np.float32)
        along, across = sides.transpose(1, 2, 0)[..., None, None]
        x, y = (centres + along * stations + across * stations[:, None]).reshape(2, -1, side)
        strip = cv2.remap(rgb, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        patches[start : start + _REMAP_BATCH] = strip.reshape(-1, side, side, 3)
    return patches


def _normalised(patches: NDArray[np.uint8]) -> tuple[Floats, Floats]:
    """Rows of length one without their mean colour, and the lengths that they had."""
    planes = patches.reshape(-1, _SAMPLES**2, 3).transpose(0, 2, 1).astype(np.float32, order="C")
    rows = (planes - planes.mean(axis=2, keepdims=True)).reshape(-1, 3 * _SAMPLES**2)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows)) + 1e-3
    return rows / lengths[:, None], lengths


def _peak(scores: NDArray) -> list[float]:
    """From the middle of `scores` to its top, by a parabola along each axis."""
    x, y = cv2.minMaxLoc(scores)[3]
    offsets = []
    for line, at in ((scores[y], x), (scores[:, x], y)):
        low, top, high = line[at - 1 : at + 2].tolist() if 0 < at < len(line) - 1 else (0, 1, 0)
        offsets.append(at - _SEARCH + (high - low) / (2 * (2 * top - low - high) + 1e-9))
    return offsets
