"""Random scenes with exact labels: the training data, and the truth for tests."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator

from microdet import geometry
from microdet.calibration.packages import PACKAGES_UM
from microdet.datasets.labels import FACES, IGNORE, Labels
from microdet.geometry import Floats
from microdet.images import Rgb
from microdet.simulation import clutter, trays
from microdet.simulation.chips import BLOCK, CLASSES, PACKAGES, Chip, Finish, paint_chip, random_chip
from microdet.simulation.layout import scatter
from microdet.simulation.optics import Optics, photograph, random_optics
from microdet.simulation.paint import Canvas, blend, log_uniform, pick
from microdet.simulation.render import Lamp, render

Kind = Literal["plain", "ordinary", "harsh"]

ZOOMS_UM_PER_PX = {"high": 4, "middle": 10, "low": 25}
MIN_VISIBLE = 0.45
"""A part of which less shows is neither to be found nor a false alarm."""


@dataclass(frozen=True)
class Scene:
    rgb: Rgb
    labels: Labels
    """Classes index `CLASSES`. A rect is the whole part; its box ends at the frame's edge."""
    hidden: Floats
    """For each part, the share of it that lies under something."""
    blur_px: float


def random_scene(
    rng: Generator,
    size_wh: tuple[int, int],
    um_per_px: float,
    *,
    harsh: bool,
    lengths_px: tuple[float, float] = (12, np.inf),
    count: int | None = None,
    classes: tuple[str, ...] = CLASSES,
) -> Scene:
    """Parts of the packages whose length falls within `lengths_px`, with clutter, on any tray.

    Only `harsh` scenes have stacked parts, tools over parts, back light, parallax and poor optics.
    """
    chips = _choose_chips(rng, size_wh, um_per_px, lengths_px, count, classes)
    sizes = np.array([(chip.length_um, chip.width_um) for chip in chips]).reshape(-1, 2) / um_per_px
    part_px = float(np.median(sizes[:, 0])) if chips else log_uniform(rng, 15, 80)
    # On paper under a ring light, a face-down resistor is only two bright caps.
    ring_lit = rng.random() < 0.2
    canvas, finish = _set_tray(rng, size_wh, part_px, ring_lit)
    foreign = [
        clutter.foreign_object(rng, part_px, finish) for _ in range(pick(rng, (0, 0, 0, 1, 1, 2, 3, 5)))
    ]
    rects = scatter(
        rng,
        np.vstack([*(sides for _, *sides in foreign), sizes]),
        size_wh,
        touching=pick(rng, (0, 0.3, 0.6, 0.9)),
        stacked=pick(rng, (0, 0, 0.05, 0.2)) if harsh else 0,
    )
    placed = ~np.isnan(rects[:, 0])
    sprites = [sprite for (sprite, *_), kept in zip(foreign, placed, strict=False) if kept]
    chips = [chip for chip, kept in zip(chips, placed[len(foreign) :], strict=True) if kept]
    rows = slice(len(sprites), len(sprites) + len(chips))
    sprites += [paint_chip(chip, chip.length_um / um_per_px, finish) for chip in chips]
    rects = rects[placed]
    if harsh and rng.random() < 0.15:
        length, angle = min(part_px * rng.uniform(4, 9), 700), rng.uniform(0, 360)
        centre = rng.random(2) * size_wh - geometry.unit(angle) * length / 2
        rects = np.vstack([rects, [*centre, length, length * rng.uniform(0.08, 0.3), angle]])
        sprites.append(clutter.tool(rng, length, rects[-1, 3] / length))
    owners = render(canvas, sprites, geometry.corners(rects), _random_lamp(rng, harsh, ring_lit))
    optics = random_optics(rng, part_px, harsh)
    labels, hidden = _label(chips, rects[rows], owners, rows.start)
    return Scene(photograph(rng, canvas, optics), labels, hidden, optics.total_blur_px)


def plain_scene(
    rng: Generator,
    size_wh: tuple[int, int],
    um_per_px: float,
    lengths_px: tuple[float, float],
    classes: tuple[str, ...] = CLASSES,
) -> Scene:
    """A well set-up cell: separate parts on a clean grey tray, in focus under a soft ring light."""
    chips = _choose_chips(rng, size_wh, um_per_px, lengths_px, None, classes)
    sizes = np.array([(chip.length_um, chip.width_um) for chip in chips]).reshape(-1, 2) / um_per_px
    rects = scatter(rng, sizes + 0.2 * sizes[:, :1], size_wh)
    rects[:, 2:4], placed = sizes, np.flatnonzero(~np.isnan(rects[:, 0]))
    chips, rects = [chips[row] for row in placed], rects[placed]
    canvas = np.full((size_wh[1], size_wh[0], 3), rng.uniform(0.3, 0.7), np.float32)
    sprites = [paint_chip(chip, chip.length_um / um_per_px, Finish()) for chip in chips]
    labels, hidden = _label(chips, rects, render(canvas, sprites, geometry.corners(rects), Lamp()), 0)
    return Scene(photograph(rng, canvas, Optics()), labels, hidden, Optics().total_blur_px)


def unseen_scenes(zoom: str, count: int, kind: Kind = "ordinary", first: int = 0) -> Iterator[Scene]:
    """640x480 scenes with parts of up to half the frame, from seeds that no training run uses."""
    um_per_px, size_wh, lengths_px = ZOOMS_UM_PER_PX[zoom], (640, 480), (12, 320)
    for index in range(first, first + count):
        rng = np.random.default_rng([2, um_per_px, kind == "harsh", index])
        if kind == "plain":
            yield plain_scene(rng, size_wh, um_per_px, lengths_px)
        else:
            yield random_scene(rng, size_wh, um_per_px, harsh=kind == "harsh", lengths_px=lengths_px)


def _choose_chips(
    rng: Generator,
    size_wh: tuple[int, int],
    um_per_px: float,
    lengths_px: tuple[float, float],
    count: int | None,
    classes: tuple[str, ...],
) -> list[Chip]:
    fitting = tuple(
        name for name in PACKAGES if lengths_px[0] <= PACKAGES_UM[name][0] / um_per_px <= lengths_px[1]
    )
    if not fitting:
        return []
    packages = tuple(pick(rng, fitting) for _ in range(pick(rng, (1, 1, 2, 3))))
    labels = pick(rng, (classes, classes, classes, classes[:1], classes[:2], (pick(rng, classes),)))
    if count is None:
        area_px = np.mean([np.prod(PACKAGES_UM[name]) for name in packages]) / um_per_px**2
        most = 24 * max(1, np.prod(size_wh) / 320**2)
        count = (
            int(min(np.prod(size_wh) * log_uniform(rng, 0.1, 0.55) / area_px, most * rng.uniform(0.3, 1))) + 1
        )
    return [random_chip(rng, pick(rng, labels), pick(rng, packages)) for _ in range(count)]


def _set_tray(
    rng: Generator, size_wh: tuple[int, int], part_px: float, ring_lit: bool
) -> tuple[Canvas, Finish]:
    kind = "paper" if ring_lit else pick(rng, trays.KINDS)
    canvas = trays.paint_tray(rng, size_wh, kind)
    if ring_lit:
        canvas *= rng.uniform(0.55, 1)  # The camera exposes for the terminals.
    camouflaged = ring_lit or (kind == "paper" and rng.random() < 0.65)
    red, green, blue = cv2.mean(canvas)[:3] if camouflaged else np.array([1, 1, 0.96]) * rng.uniform(0.75, 1)
    finish = Finish(
        log_uniform(rng, 0.85 if ring_lit else 0.45, 2), log_uniform(rng, 0.02, 0.2), (red, green, blue)
    )
    if rng.random() < 0.22:
        # The tray ends, and something else lies beyond it. A whole tray in view must not pass for a part.
        x, y = np.meshgrid(
            *(np.arange(size, dtype=np.float32) - size * rng.normal(0.5, 0.1) for size in size_wh)
        )
        cos, sin = geometry.unit(pick(rng, (rng.uniform(0, 360), rng.normal(0, 3)))).tolist()
        along, across = x * cos + y * sin, y * cos - x * sin
        half = log_uniform(rng, 0.2, 0.5) * size_wh[0]
        whole = np.maximum(abs(along) - half, abs(across) - half * rng.uniform(0.55, 1))
        beyond = trays.paint_tray(rng, size_wh, pick(rng, ("dark", "dark", "dark", "metal", "coloured")))
        blend(canvas, beyond, np.clip(pick(rng, (whole, along - half / 2)), 0, 1))
    for _ in range(pick(rng, (0, 0, 1, 1, 2, 3))):
        clutter.mark_tray(rng, canvas, part_px)
    return canvas, finish


def _random_lamp(rng: Generator, harsh: bool, ring_lit: bool) -> Lamp:
    depth = rng.uniform(0, 0.35) if ring_lit else 1
    slant_x, slant_y = geometry.unit(rng.uniform(0, 360)) * pick(
        rng, (rng.uniform(0, 0.3), rng.uniform(0.3, 1.3))
    )
    lean_x, lean_y = rng.normal(0, 0.1, 2) * (harsh and rng.random() < 0.4)
    return Lamp(
        slant_xy=(slant_x, slant_y),
        shadow=depth * pick(rng, (rng.uniform(0, 0.1), rng.uniform(0.1, 0.65 if harsh else 0.4))),
        penumbra=log_uniform(rng, 0.025 if harsh else 0.05, 0.25),
        contact=depth * 0.45 * rng.random() ** 2,
        bevel=rng.uniform(0.01, 0.05),
        rim=depth**0.5 * 0.55 * rng.random() ** 2,
        front=rng.uniform(0.2, 0.6) if harsh and rng.random() < 0.08 else 1,
        parallax_xy=(lean_x, lean_y),
    )


def _label(chips: list[Chip], rects: Floats, owners: np.ndarray, first: int) -> tuple[Labels, Floats]:
    """`owners` numbers the chips from `first`, in the order in which they were drawn."""
    height, width = owners.shape
    frame = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    boxes, inside, hidden = np.zeros((len(chips), 4)), np.zeros(len(chips)), np.zeros(len(chips))
    for row, quad in enumerate(geometry.corners(rects).astype(np.float32)):
        area, outline = cv2.intersectConvexConvex(quad, frame)
        if area < 2:
            continue
        boxes[row], inside[row] = geometry.bounds(outline[:, 0].astype(float)), area / rects[row, 2:4].prod()
        left, top, right, bottom = np.maximum(boxes[row], 0).astype(int)
        window = owners[top : bottom + 1, left : right + 1]
        mask = np.zeros(window.shape, np.uint8)
        cv2.fillConvexPoly(
            mask, (geometry.to_opencv(outline - (left, top)) * 16).astype(np.int32), 1, shift=4
        )
        hidden[row] = (mask & (window > first + row)).sum() / np.maximum(mask.sum(), 1)
    classes = np.array([(*CLASSES, BLOCK).index(chip.label) for chip in chips], int)
    labels = Labels(
        classes=np.where(inside * (1 - hidden) < MIN_VISIBLE, IGNORE, classes),
        boxes=boxes,
        rects=np.column_stack([rects[:, :4], geometry.wrap_axis(rects[:, 4])]),
        faces=np.array([FACES.index(chip.face) if chip.face else -1 for chip in chips], int),
        cathodes_deg=np.where([chip.marked for chip in chips], geometry.wrap_direction(rects[:, 4]), np.nan),
    )
    return labels[inside > 0], hidden[inside > 0]
