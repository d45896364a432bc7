"""What the parts lie on."""

import cv2
import numpy as np
from numpy.random import Generator

from microdet.simulation.paint import Canvas, log_uniform, noise, pick, tint

KINDS = ("paper", "paper", "paper", "paper", "glass", "gel", "metal", "coloured", "dark")


def paint_tray(rng: Generator, size_wh: tuple[int, int], kind: str) -> Canvas:
    width, height = size_wh

    def pattern(cell_x: float, cell_y: float | None = None) -> Canvas:
        return noise(rng, (height, width), (height / (cell_y or cell_x), width / cell_x))

    colour = {
        "paper": tint(rng, (1, 1, 1), 0.015) * rng.uniform(0.7, 0.95),
        "glass": tint(rng, (0.95, 1, 1)) * rng.uniform(0.2, 0.9),
        "gel": tint(rng, pick(rng, ((1, 0.8, 0.45), (0.8, 0.85, 0.9), (0.5, 0.45, 0.4))))
        * rng.uniform(0.3, 0.9),
        "metal": tint(rng, (1, 1, 1), 0.03) * rng.uniform(0.35, 0.9),
        "coloured": rng.uniform(0.05, 0.85, 3).astype(np.float32),
        "dark": tint(rng, (1, 1, 1), 0.12) * log_uniform(rng, 0.03, 0.25),
    }[kind]
    rough = {"paper": 0.04, "glass": 0.01, "gel": 0.04, "metal": 0.12, "coloured": 0.07, "dark": 0.35}[kind]
    cell = log_uniform(rng, 1.3, 8)
    shade = 1 + rough * rng.random() ** 1.5 * pattern(
        cell, cell * (rng.uniform(5, 40) if kind == "metal" else 1)
    )
    shade += rng.uniform(0, 0.05) * pattern(log_uniform(rng, 25, 200))
    if kind == "gel":
        pitch = log_uniform(rng, 1, 6)
        mesh = np.sin(np.arange(height) / pitch)[:, None] * np.sin(np.arange(width) / pitch)
        shade += (rng.uniform(0, 0.1) * mesh).astype(np.float32)
    return np.asarray(cv2.merge([shade * channel for channel in colour]), np.float32)
