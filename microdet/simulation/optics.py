"""What the lens and the camera do to a canvas."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from microdet import geometry
from microdet.images import Rgb
from microdet.simulation.paint import Canvas, log_uniform, noise, tint


@dataclass(frozen=True)
class Optics:
    blur_px: float = 0.7
    motion_px: float = 0
    gains_rgb: tuple[float, ...] = (1, 1, 1)
    saturation: float = 1
    vignette: float = 0
    glare: float = 0
    gamma: float = 1
    noise: float = 0.006
    sharpening: float = 0
    jpeg_quality: int | None = None

    @property
    def total_blur_px(self) -> float:
        return float(np.sqrt(self.blur_px**2 + self.motion_px**2 / 12))


def random_optics(rng: Generator, part_px: float, harsh: bool) -> Optics:
    """A decent colour camera in focus; or, if `harsh`, anything that one might be handed."""

    def sometimes(chance: float) -> bool:
        return harsh and rng.random() < chance

    blur_px = rng.uniform(0.35, 0.6 + min(part_px, 80) / 100)
    return Optics(
        blur_px=blur_px + (part_px * rng.uniform(0, 0.07) if sometimes(0.25) else 0),
        motion_px=part_px * rng.uniform(0.05, 0.2) if sometimes(0.08) else 0,
        gains_rgb=tuple(
            tint(rng, (1, 1, 1), 0.11 if harsh else 0.04)
            * (log_uniform(rng, 0.45, 1.35) if harsh else rng.uniform(0.7, 1.1))
        ),
        saturation=0 if sometimes(0.15) else rng.uniform(0.6 if harsh else 0.85, 1.25),
        vignette=rng.uniform(0, 0.5 if harsh else 0.15),
        glare=rng.uniform(0, 0.4) if sometimes(0.2) else 0,
        gamma=log_uniform(rng, 0.7, 1.4) if harsh else 1,
        noise=log_uniform(rng, 0.003, 0.035 if harsh else 0.01),
        sharpening=rng.uniform(0.3, 1.6) if sometimes(0.5) else 0,
        jpeg_quality=int(rng.integers(40, 96)) if sometimes(0.5) else None,
    )


def photograph(rng: Generator, canvas: Canvas, optics: Optics) -> Rgb:
    height, width = canvas.shape[:2]
    image: Any = cv2.GaussianBlur(canvas, (0, 0), optics.blur_px)
    if optics.motion_px > 1:
        image = cv2.filter2D(image, -1, _streak(optics.motion_px, rng.uniform(0, 180)))
    mixing = optics.saturation * np.eye(3) + (1 - optics.saturation) * np.array([0.3, 0.59, 0.11])
    # A monochrome camera has no colour cast; otherwise the cast comes last.
    gains = np.diag(optics.gains_rgb)
    image = cv2.transform(image, gains @ mixing if optics.saturation else mixing @ gains)
    x, y = (
        np.linspace(-0.7, 0.7, size, dtype=np.float32) + rng.uniform(-0.3, 0.3) for size in (width, height)
    )
    image *= cv2.cvtColor(1 - optics.vignette * 0.6 * (x**2 + y[:, None] ** 2), cv2.COLOR_GRAY2RGB)
    veil = optics.glare * np.maximum(noise(rng, image.shape, (3, 3)), 0) if optics.glare else 0
    cell = rng.uniform(1, 1.7)
    grain = optics.noise * noise(rng, image.shape, (height / cell, width / cell))
    image += cv2.cvtColor(veil + grain, cv2.COLOR_GRAY2RGB)
    if optics.saturation:
        blotches = [noise(rng, image.shape, (height / 3, width / 3)) for _ in range(3)]
        image += optics.noise / 2 * cv2.merge(blotches)
    image = np.clip(image, 0, 1)
    if optics.gamma != 1:
        image **= optics.gamma
    rgb = cv2.convertScaleAbs(image, alpha=255)
    if optics.sharpening:
        smooth = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.8, 2))
        rgb = cv2.addWeighted(rgb, 1 + optics.sharpening, smooth, -optics.sharpening, 0)
    if optics.jpeg_quality:
        jpeg = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, optics.jpeg_quality])[1]
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB), np.uint8)
    return np.asarray(rgb, np.uint8)


def _streak(length_px: float, angle_deg: float) -> Canvas:
    reach = int(length_px / 2) + 1
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    cos, sin = geometry.unit(angle_deg)
    kernel = np.clip(1 - abs(y * cos - x * sin), 0, 1) * np.clip(
        length_px / 2 + 0.5 - abs(x * cos + y * sin), 0, 1
    )
    return (kernel / kernel.sum()).astype(np.float32)
