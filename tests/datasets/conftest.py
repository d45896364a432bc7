import json

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def write(tmp_path):
    """Writes files by relative path: a size gives an image, a dict gives JSON, and text stays text."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / "set" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, tuple):
                Image.new("RGB", content).save(path)
            else:
                path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return tmp_path / "set"

    return write


@pytest.fixture
def tray():
    """Draws dark parts of 12x6 px under uneven light, with fresh noise each time."""
    random = np.random.default_rng(0)
    noise = random.integers(-8, 9, (2000, 640), np.int8)
    y, x = np.ogrid[-1:1:480j, -1:1:640j]
    light = (190 - 25 * (x**2 + y**2)).astype(np.float32)

    def corners_px(seed, count):
        return np.random.default_rng(seed).integers(30, (600, 440), (count, 2))

    def tray(seed, count, gain=1.0, shift_px=(0, 0)):
        grey = light.copy()
        for left, top in corners_px(seed, count) + shift_px:
            grey[top : top + 6, left : left + 12] *= 0.3
        grey = (gain * grey + noise[random.integers(1500) :][:480]).clip(0, 255).astype(np.uint8)
        return np.dstack([grey] * 3)

    tray.corners_px = corners_px
    return tray
