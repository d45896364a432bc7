"""A microscope made of formulas, which shares no code with the calibration that it tests."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pytest

from microdet.sensor import Sensor


def _dots(x, y):
    return np.hypot(x % 1 - 0.5, y % 1 - 0.5) < 0.22


def _squares(x, y):
    return (np.floor(x) + np.floor(y)) % 2 == 0


def _charuco(x, y):
    bits = np.random.default_rng(0).random((97, 89)) < 0.5
    reach = np.maximum(abs(x % 1 - 0.5), abs(y % 1 - 0.5))
    code = bits[np.floor(x * 10).astype(int) % 97, np.floor(y * 10).astype(int) % 89]
    return _squares(x, y) | (reach < 0.3) & ((reach > 0.2) | code)


def _lines(x, y):
    step = np.round(x)
    return (abs(x - step) < 0.15) & (abs(y) < 4 + 2 * (step % 5 == 0) + 2 * (step % 10 == 0))


def _parts(x, y):
    places = np.random.default_rng(1).uniform(-4, 4, (25, 2))
    return np.any([(abs(x - a) < 0.3) & (abs(y - b) < 0.15) for a, b in places], axis=0)


PATTERNS = {
    "dots": _dots,
    "checkerboard": _squares,
    "charuco": _charuco,
    "micrometer": _lines,
    "parts": _parts,
}


@dataclass(frozen=True)
class Scope:
    um_per_px: float = 2.0
    barrel: float = 0.02
    skew: float = 0.004
    centre_um: tuple = (0, 0)
    size_wh: tuple = (480, 360)

    @property
    def sensor(self):
        return Sensor(size_wh=self.size_wh)

    def to_um(self, points_px):
        half = np.hypot(*self.size_wh) / 2
        u = (np.asarray(points_px) - np.divide(self.size_wh, 2)) / half
        u = u * (1 + self.barrel * (u**2).sum(axis=-1, keepdims=True)) / (1 + self.skew * u[..., :1])
        return (u + self.skew * u[..., ::-1]) * half * self.um_per_px + self.centre_um

    def field_px(self, nodes=7):
        return np.stack(np.meshgrid(*[np.linspace(0.01, 0.99, nodes)] * 2), -1).reshape(-1, 2) * self.size_wh

    def photo(self, pattern, pitch_um, angle_deg=7.0, noise=2.0, blur_px=0.9):
        """Unevenly lit, with dark corners."""
        width, height = self.size_wh
        fine = (np.stack(np.meshgrid(np.arange(2 * width), np.arange(2 * height)), -1) + 0.5) / 2
        place = self.to_um(fine) @ [1, 1j] * np.exp(1j * np.radians(angle_deg)) / pitch_um + 0.13 + 0.31j
        ink = PATTERNS.get(pattern, pattern)(place.real, place.imag).astype(np.float32)
        ink = cv2.GaussianBlur(cv2.resize(ink, self.size_wh, interpolation=cv2.INTER_AREA), (0, 0), blur_px)
        x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height))
        gray = (220 - 190 * ink) * (1 - 0.25 * (x**2 + y**2) + 0.08 * x)
        gray += np.random.default_rng(2).normal(0, noise, gray.shape)
        return np.repeat(gray.clip(0, 255).round().astype(np.uint8)[..., None], 3, axis=2)


@pytest.fixture(scope="session")
def scope():
    return Scope()


@pytest.fixture(scope="session")
def photos(scope):
    pitches = {"dots": 50, "checkerboard": 70, "charuco": 110, "micrometer": 20, "parts": 100}
    return {name: (scope.photo(name, pitch), pitch) for name, pitch in pitches.items()}


@pytest.fixture
def real_data():
    folder = Path(__file__).parents[3] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real photos are not here")
    return folder
