"""A result drawn on its picture: outlines, axes, names and a scale bar."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

from microdet import geometry
from microdet.images import Rgb
from microdet.result import Part, Result

_PICKABLE, _NOT_PICKABLE, _CATHODE = (0, 220, 90), (255, 140, 0), (255, 40, 40)
_SHIFT = 4


def draw_result(rgb: Rgb, result: Result) -> Rgb:
    """Parts that cannot be picked are orange, with a `!` after the name. A red dot marks a cathode."""
    picture, parts = rgb.copy(), result.parts or []
    weight = max(1, round(max(rgb.shape) / 1500))
    for part in parts:
        _draw_part(picture, part, weight)
    scales = [
        part.um.length / part.px.length for part in parts if part.um and part.um.length and part.px.length
    ]
    per_px, unit = (float(np.median(scales)), "um") if scales else (1, "px")
    span = per_px * rgb.shape[1] / 5
    power = 10 ** math.floor(math.log10(span))
    length = power * max((step for step in (2, 5) if step * power <= span), default=1)
    left, bottom = 12 * weight, rgb.shape[0] - 12 * weight
    bar = [(left, bottom), (left + length / per_px, bottom)]
    _line(picture, bar, (0, 0, 0), 5 * weight)
    _line(picture, bar, (255, 255, 255), 2 * weight)
    _text(picture, f"{length:g} {unit}", (left, bottom - 8 * weight), (255, 255, 255), weight)
    return picture


def _draw_part(picture: Rgb, part: Part, weight: int) -> None:
    pose, colour = part.px, _PICKABLE if part.pickable else _NOT_PICKABLE
    centre, rect = np.array([pose.x, pose.y]), geometry.box_rects(np.array([pose.box]))
    if pose.length is not None and pose.angle_deg is not None:
        rect = np.array([[*centre, pose.length, pose.width, pose.angle_deg]])
        _line(
            picture,
            centre + np.outer([-0.3, 0.3], geometry.unit(pose.angle_deg)) * pose.length,
            colour,
            weight,
        )
        if pose.cathode_deg is not None:
            _line(
                picture,
                [centre + geometry.unit(pose.cathode_deg) * pose.length / 2] * 2,
                _CATHODE,
                7 * weight,
            )
    _line(picture, geometry.corners(rect)[0], colour, weight)
    _line(picture, [centre, centre], colour, 3 * weight)
    name = f"{part.id} {part.label}{'' if part.pickable else ' !'}"
    _text(picture, name, (round(pose.box[0]), round(pose.box[1]) - 3 * weight), colour, weight)


def _line(picture: Rgb, points_px: ArrayLike, colour: tuple[int, int, int], weight: int) -> None:
    points = (geometry.to_opencv(points_px) * 2**_SHIFT).round().astype(np.int32)
    cv2.polylines(picture, [points], True, colour, weight, cv2.LINE_AA, _SHIFT)


def _text(
    picture: Rgb, text: str, origin: tuple[int, int], colour: tuple[int, int, int], weight: int
) -> None:
    for shift, ink in ((weight, (0, 0, 0)), (0, colour)):
        at = origin[0] + shift, origin[1] + shift
        cv2.putText(picture, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.4 * weight, ink, weight, cv2.LINE_AA)
