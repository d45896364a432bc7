"""Painting tools. Colours are float32 RGB from 0 to 1, and above 1 in highlights."""

from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

Canvas = NDArray[np.float32]
T = TypeVar("T")

MARGIN = 0.125
"""The room around a sprite's rectangle, as a share of its length."""


@dataclass(frozen=True)
class Sprite:
    """An object seen from above, lying along x."""

    texels: Canvas
    """RGB, then the signed distance to the outline in lengths, which keeps edges exact at any scale."""
    margin: int
    height: float
    """In lengths; it sets the shadow."""


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def pick(rng: Generator, options: tuple[T, ...]) -> T:
    return options[rng.integers(len(options))]


def tint(rng: Generator, rgb: ArrayLike, spread: float = 0.04) -> Canvas:
    return (np.asarray(rgb) * (1 + spread * rng.standard_normal(3))).astype(np.float32)


@cache
def _white_noise() -> Canvas:
    return np.random.default_rng(0).standard_normal((1024, 1024), np.float32)


def noise(rng: Generator, shape_hw: tuple[int, ...], cells_hw: tuple[float, float]) -> Canvas:
    """Smooth noise with a deviation near 1. The same draws give the same pattern at every resolution."""
    rows, columns = (min(max(round(cells), 2), 1000) for cells in cells_hw)
    top, left = int(rng.random() * (1024 - rows)), int(rng.random() * (1024 - columns))
    cells = _white_noise()[top : top + rows, left : left + columns]
    return np.asarray(cv2.resize(cells, (shape_hw[1], shape_hw[0]), interpolation=cv2.INTER_CUBIC))


def blend(canvas: Canvas, colour: ArrayLike, alpha: NDArray) -> None:
    canvas += (np.asarray(colour, np.float32) - canvas) * alpha[..., None]


@cache
def _lettering(text: str, weight: int) -> NDArray[np.uint8]:
    sheet = np.zeros((64, 40 * len(text) + 16), np.uint8)
    cv2.putText(sheet, text, (8, 48), cv2.FONT_HERSHEY_SIMPLEX, 1.4, 255, 1, cv2.LINE_AA)
    sheet = np.asarray(cv2.dilate(sheet, np.ones((weight, weight), np.uint8)))
    left, top, width, height = cv2.boundingRect(sheet)
    return sheet[top : top + height, left : left + width]


class Sheet:
    """A sprite being painted. Positions are in lengths from its centre."""

    def __init__(self, aspect: float, length_px: float, colour: ArrayLike) -> None:
        self.aspect = aspect
        self._scale = int(np.clip(1.25 * length_px, 32, 640))
        self._margin = round(MARGIN * self._scale)
        rows = max(round(aspect * self._scale), 4)
        self.x = self._centres(self._scale)[None, :]
        self.y = self._centres(rows)[:, None] * np.float32(aspect)
        self.rgb = np.empty((self.y.size, self.x.size, 3), np.float32)
        self.rgb[:] = colour

    def _centres(self, count: int) -> Canvas:
        return ((np.arange(-self._margin, count + self._margin) + 0.5) / count - 0.5).astype(np.float32)

    def box(self, x: float, y: float, half_x: float, half_y: float, radius: float = 0) -> Canvas:
        """The signed distance to a box with rounded corners."""
        x, y, radius = float(x), float(y), float(min(radius, half_x, half_y))
        dx, dy = abs(self.x - x) - (float(half_x) - radius), abs(self.y - y) - (float(half_y) - radius)
        outside = np.sqrt(np.maximum(dx, 0) ** 2 + np.maximum(dy, 0) ** 2)
        return outside + np.minimum(np.maximum(dx, dy), 0) - radius

    def fill(self, distance: Canvas, colour: ArrayLike, opacity: float = 1, soft: float = 0) -> None:
        blend(self.rgb, colour, np.clip(0.5 - distance / (soft + 1 / self._scale), 0, 1) * opacity)

    def noise(self, rng: Generator, cells_x: float, cells_y: float | None = None) -> Canvas:
        return noise(rng, self.rgb.shape, ((cells_y or cells_x) * (self.aspect + 2 * MARGIN), cells_x))

    def grain(self, rng: Generator, strength: float) -> None:
        self.rgb *= 1 + (strength * self.noise(rng, log_uniform(rng, 5, 70)))[..., None]

    def write(self, text: str, weight: int, half_x: float, half_y: float, colour: Canvas) -> None:
        columns, rows = np.flatnonzero(abs(self.x) < half_x), np.flatnonzero(abs(self.y) < half_y)
        if rows.size and columns.size:
            ink = cv2.resize(
                _lettering(text, weight), (columns.size, rows.size), interpolation=cv2.INTER_AREA
            )
            blend(
                self.rgb[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], colour, ink / np.float32(255)
            )

    def cut(self, distance: Canvas, height: float) -> Sprite:
        return Sprite(np.dstack([self.rgb, distance]).astype(np.float32, copy=False), self._margin, height)
