"""Things that are not our parts: other packages, debris, marks on the tray, and tools."""

import cv2
import numpy as np
from numpy.random import Generator

from microdet import geometry
from microdet.simulation.chips import Finish
from microdet.simulation.paint import Canvas, Sheet, Sprite, blend, log_uniform, pick, tint


def foreign_object(rng: Generator, part_px: float, finish: Finish) -> tuple[Sprite, float, float]:
    """A sprite with its length and width in pixels, sized to lie beside parts of `part_px`."""
    painter, smallest, largest = pick(
        rng,
        ((_leaded, 1.2, 2.6), (_leaded, 2.5, 8)) * 2
        + ((_leaded, 1.2, 4), (_moulded, 1.2, 4), (_crumb, 0.25, 1.5), (_ball, 0.3, 2)),
    )
    length_px = min(part_px * log_uniform(rng, smallest, largest), 400)
    aspect = 1 if painter is _ball else rng.uniform(0.55, 1)
    sheet = Sheet(aspect, min(length_px, 160), tint(rng, (1, 1, 1)) * log_uniform(rng, 0.03, 0.22))
    return sheet.cut(painter(rng, sheet, finish), 0.3), length_px, length_px * aspect


def tool(rng: Generator, length_px: float, aspect: float) -> Sprite:
    """A needle, or the two fingers of a gripper, with the tip at +x."""
    sheet = Sheet(aspect, min(length_px, 200), tint(rng, (1, 1, 1)) * log_uniform(rng, 0.08, 0.8))
    fingers = pick(rng, (0, rng.uniform(0.2, 0.3) * aspect))
    across = abs(abs(sheet.y) - fingers)
    reach = (aspect / 2 - fingers) * (1 - rng.uniform(0.2, 0.9) * np.clip(sheet.x + 0.5, 0, 1))
    sheet.rgb *= (0.6 + rng.uniform(0, 1.2) * np.exp(-((3 * across / reach) ** 2)))[..., None]
    sheet.grain(rng, 0.05)
    return sheet.cut(np.maximum(across - reach, abs(sheet.x) - 0.5), 0.1)


def _metal(rng: Generator, sheet: Sheet, finish: Finish) -> Canvas:
    shine: np.ndarray = finish.metal * np.maximum(
        rng.uniform(0.4, 0.9) + 0.35 * sheet.noise(rng, log_uniform(rng, 8, 30)), 0.1
    )
    return shine[..., None] * tint(rng, pick(rng, ((1, 1, 1), (1, 0.92, 0.72))))


def _leaded(rng: Generator, sheet: Sheet, finish: Finish) -> Canvas:
    """A transistor or an IC: a dark body with a row of legs on each side."""
    half = sheet.aspect / 2
    shoulder = half * rng.uniform(0.45, 0.75)
    body = sheet.box(0, 0, 0.5, shoulder, 0.02)
    sheet.grain(rng, 0.12)
    if rng.random() < 0.5:
        sheet.write(
            pick(rng, ("1AM", "J3Y", "A7", "LM358")),
            1,
            0.3,
            half * 0.25,
            sheet.rgb[0, 0] + rng.uniform(0, 0.4),
        )
    # A bent leg is dark on its slope and bright at both ends, much like a chip.
    outwards = (abs(sheet.y) - shoulder) / (half - shoulder) - rng.uniform(0.2, 0.7)
    slope = np.exp(-((outwards / rng.uniform(0.15, 0.5)) ** 2)) * rng.uniform(0, 0.8)
    tarnish = tint(rng, (1, 0.85, 0.6)) ** rng.uniform(0, 1.2) * log_uniform(rng, 0.4, 1.2)
    sheet.fill(-body, _metal(rng, sheet, finish) * tarnish * (1 - slope)[..., None])
    counts = pick(rng, ((1, 2), (2, 3), (2, 3), (3, 3), (2, 2), (4, 4), (8, 8), (10, 10)))
    thick = rng.uniform(0.11, 0.28) / max(*counts, 3)
    for side, count in zip((-1, 1), counts, strict=True):
        places = np.linspace(-0.35, 0.35, count, dtype=np.float32) if count > 1 else np.zeros(1, np.float32)
        along = abs(sheet.x[..., None] - places).min(axis=-1) - thick
        body = np.minimum(body, np.maximum(along, abs(sheet.y - side * half / 2) - half / 2))
    return body


def _moulded(rng: Generator, sheet: Sheet, finish: Finish) -> Canvas:
    """A jumper, a switch or a leadless IC: plastic with steps, slots and a contact or two."""
    half = sheet.aspect / 2
    outline = sheet.box(0, 0, 0.5, half, 0.03)
    for _ in range(rng.integers(1, 6)):
        x, y = rng.uniform(-0.5, 0.5), rng.uniform(-half, half)
        patch = sheet.box(x, y, rng.uniform(0.04, 0.18), rng.uniform(0.04, 0.18), 0.02)
        sheet.fill(
            patch, _metal(rng, sheet, finish) if rng.random() < 0.4 else np.full(3, rng.uniform(0, 0.3))
        )
        if rng.random() < 0.2:
            outline = np.maximum(outline, -patch)
    sheet.grain(rng, 0.1)
    return outline


def _crumb(rng: Generator, sheet: Sheet, finish: Finish) -> Canvas:
    sheet.rgb[:] = tint(rng, pick(rng, ((1, 1, 1), (1, 0.75, 0.45))), 0.12) * rng.uniform(0.1, 1)
    sheet.grain(rng, rng.uniform(0, 0.25))
    core = sheet.box(0, 0, 0.42, sheet.aspect * rng.uniform(0.15, 0.4), rng.uniform(0.05, 0.4))
    return np.maximum(
        core + rng.uniform(0.02, 0.1) * sheet.noise(rng, 5), sheet.box(0, 0, 0.5, sheet.aspect / 2)
    )


def _ball(rng: Generator, sheet: Sheet, finish: Finish) -> Canvas:
    """A solder ball, or a washer."""
    outline = sheet.box(0, 0, 0.5, 0.5, 0.5)
    sheet.rgb[:] = _metal(rng, sheet, finish) * rng.uniform(0.3, 1)
    sheet.fill(abs(outline + rng.uniform(0.2, 0.45)) - 0.05, np.full(3, rng.uniform(0, 1.5)), soft=0.05)
    return np.maximum(outline, -outline - pick(rng, (1, 1, 0.25)))


def mark_tray(rng: Generator, canvas: Canvas, part_px: float) -> None:
    """One kind of flat mark: dust, fibres, scratches, printed lines, lettering or carrier tape."""
    height, width = canvas.shape[:2]
    mask = np.zeros((height, width), np.uint8)
    kind = pick(rng, ("dust", "dust", "fibres", "scratches", "lines", "lines", "letters", "tape"))
    start, way = rng.random(2) * (width, height), geometry.unit(rng.uniform(0, 360))
    colour, opacity = tint(rng, (1, 1, 1), 0.1) * pick(rng, (0.05, 0.1, 0.3, 1)), rng.uniform(0.4, 1)

    def stroke(points: np.ndarray, thickness: float, value: int = 255) -> None:
        cv2.polylines(mask, [points.astype(np.int32)], False, value, max(1, round(thickness)), cv2.LINE_AA)

    if kind == "dust":
        for spot in rng.random((int(log_uniform(rng, 2, 60)), 2)) * (width, height):
            size = part_px * log_uniform(rng, 0.01, 0.12)
            stroke(spot + rng.normal(0, size, (3, 2)), size, int(rng.integers(60, 256)))
    elif kind == "fibres":
        headings = rng.uniform(0, 360) + np.cumsum(rng.normal(0, 18, 30))
        stroke(
            start + np.cumsum(geometry.unit(headings), axis=0) * part_px * rng.uniform(0.03, 0.3),
            part_px / 30,
        )
    elif kind == "scratches":
        for spot in rng.random((rng.integers(2, 20), 2)) * (width, height):
            stroke(
                np.array([spot, spot + (way + rng.normal(0, 0.4, 2)) * part_px * rng.uniform(0.5, 5)]), 1, 130
            )
    elif kind == "lines":
        bend = geometry.unit(geometry.heading_deg(way) + pick(rng, (0, 60, 90, 120)))
        thickness, span = part_px * log_uniform(rng, 0.05, 0.6), max(width, height)
        for shift in range(pick(rng, (1, 1, 1, 2, 4))):
            stroke(
                start + [-way * span, (0, 0), bend * span] + shift * part_px * way[::-1] * (2, -2), thickness
            )
    elif kind == "letters":
        text = "".join(rng.choice(list("0123456789RCDHIL-+=[]"), 5))
        cv2.putText(mask, text, start.astype(int).tolist(), 0, part_px * rng.uniform(0.01, 0.05), 255, 2)
    else:
        stroke(start + np.outer([-1, 1], way) * max(width, height), part_px * rng.uniform(1.5, 3))
        for step in range(-12, 13):
            hole = start + way * step * part_px * 2
            cv2.circle(mask, hole.astype(int).tolist(), round(part_px * 0.4), 0, -1, cv2.LINE_AA)
    blend(canvas, colour, mask * np.float32(opacity / 255))
