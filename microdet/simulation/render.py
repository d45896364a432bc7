"""Puts sprites on a canvas under a lamp. A *quad* is a sprite's four corners, as `geometry.corners` orders them."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from microdet import geometry
from microdet.geometry import Floats
from microdet.simulation.paint import MARGIN, Canvas, Sprite, blend


@dataclass(frozen=True)
class Lamp:
    """The defaults are a soft ring light, seen through a telecentric lens."""

    slant_xy: tuple[float, float] = (0.1, 0.15)
    """How far a shadow falls for each unit of height."""
    shadow: float = 0.2
    penumbra: float = 0.1
    """In part lengths, as is `bevel`."""
    contact: float = 0.1
    """Darkening of whatever lies close round an outline."""
    bevel: float = 0.03
    rim: float = 0.15
    """Darkening of an object's own rounded edge."""
    front: float = 1.0
    """Light on the objects relative to the tray: low under a back light."""
    parallax_xy: tuple[float, float] = (0, 0)
    """How far the top is shifted from the foot for each unit of height. The quad lies half way between."""


def render(canvas: Canvas, sprites: list[Sprite], quads: Floats, lamp: Lamp) -> NDArray[np.int16]:
    """Draws in place, later sprites over earlier ones. Returns the sprite that each pixel shows, or -1."""
    owners = np.full(canvas.shape[:2], -1, np.int16)
    if not sprites:
        return owners
    lengths = np.linalg.norm(quads[:, 1] - quads[:, 0], axis=1)
    heights = lengths * [sprite.height for sprite in sprites]
    _cast_shadows(canvas, quads, heights, float(np.median(lengths)), lamp)
    for index, (sprite, quad, length) in enumerate(zip(sprites, quads, lengths.tolist(), strict=True)):
        lean = heights[index] * np.array(lamp.parallax_xy) / 2
        if lean.any():
            _draw(canvas, owners, index, sprite, quad - lean, length, lamp, 0.6)
        _draw(canvas, owners, index, sprite, quad + lean, length, lamp, 1)
    return owners


def _cast_shadows(canvas: Canvas, quads: Floats, heights: Floats, length_px: float, lamp: Lamp) -> None:
    penumbra_px = lamp.penumbra * length_px
    shrink = max(1, int(penumbra_px / 2))
    height, width = canvas.shape[:2]
    shade = np.zeros((-(-height // shrink), -(-width // shrink)), np.uint8)
    for quad, rise in zip(quads, heights, strict=True):
        foot = quad + 0.08 * (quad.mean(axis=0) - quad)
        swept = geometry.to_opencv(np.vstack([foot, foot + rise * np.array(lamp.slant_xy)]) / shrink)
        cv2.fillConvexPoly(shade, cv2.convexHull((swept * 16).astype(np.int32)), 255, cv2.LINE_8, 4)
    light = cv2.GaussianBlur(1 - shade * np.float32(lamp.shadow / 255), (0, 0), penumbra_px / shrink)
    canvas *= cv2.cvtColor(cv2.resize(light, None, fx=shrink, fy=shrink)[:height, :width], cv2.COLOR_GRAY2RGB)


def _draw(
    canvas: Canvas,
    owners: NDArray,
    index: int,
    sprite: Sprite,
    quad: Floats,
    length: float,
    lamp: Lamp,
    gain: float,
) -> None:
    reach = 0.8 * MARGIN * length
    left, top = np.maximum(quad.min(axis=0) - reach - 1, 0).astype(int)
    right, bottom = np.minimum(quad.max(axis=0) + reach + 2, canvas.shape[1::-1]).astype(int)
    if right <= left or bottom <= top:
        return
    near, (far_y, far_x) = sprite.margin, np.subtract(sprite.texels.shape[:2], sprite.margin)
    source = geometry.to_opencv([[near, near], [far_x, near], [far_x, far_y]]).astype(np.float32)
    affine = cv2.getAffineTransform(source, geometry.to_opencv(quad[:3] - (left, top)).astype(np.float32))
    warped = cv2.warpAffine(
        sprite.texels, affine, (right - left, bottom - top), borderMode=cv2.BORDER_REPLICATE
    )
    distance = warped[..., 3] * length
    slant_x, slant_y = lamp.slant_xy
    towards_lamp = np.array([[0, slant_y, 0], [slant_x, 0, -slant_x], [0, -slant_y, 0]], np.float32) / 4
    edge = np.clip(1 + distance / (lamp.bevel * length + 0.5), 0, 1)
    shade = gain * lamp.front * (1 + edge * (cv2.filter2D(distance, -1, towards_lamp) - lamp.rim))
    window = canvas[top:bottom, left:right]
    window *= (1 - lamp.contact * np.clip(1 - distance / reach, 0, 1) ** 3)[..., None]
    blend(window, warped[..., :3] * shade[..., None], np.clip(0.5 - distance, 0, 1))
    owners[top:bottom, left:right][distance < 0] = index
