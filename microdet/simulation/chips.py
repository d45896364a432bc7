"""What chip resistors, capacitors and LEDs look like from each side."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from microdet.calibration.packages import PACKAGES_UM
from microdet.simulation.paint import Canvas, Sheet, Sprite, log_uniform, pick, tint

CLASSES = ("resistor", "capacitor", "led")
BLOCK = "block"
"""Stands for any other rectangular part, so that the gauge can measure the classes that users add."""
PACKAGES = ("01005", "0201", "0402", "0603", "0805")

_GOLD = (1.0, 0.8, 0.42)
_CERAMICS = (
    (0.72, 0.52, 0.27),
    (0.62, 0.42, 0.17),
    (0.76, 0.62, 0.44),
    (0.50, 0.33, 0.20),
    (0.62, 0.50, 0.40),
    (0.40, 0.28, 0.22),
    (0.70, 0.45, 0.30),
    (0.52, 0.50, 0.48),
    (0.62, 0.56, 0.56),
)
_COATS = ((0.06, 0.06, 0.06),) * 5 + ((0.17, 0.18, 0.19),) * 3 + ((0.07, 0.16, 0.38), (0.06, 0.24, 0.16))


@dataclass(frozen=True)
class Chip:
    """One part as it lies. An LED's cathode is at the +x end."""

    label: str
    package: str
    face: str | None
    """None for a capacitor, whose sides are all alike."""
    length_um: float
    width_um: float
    """As seen from above, so the thickness of a part on its edge."""
    marked: bool
    """Whether a cathode mark shows."""
    seed: int


@dataclass(frozen=True)
class Finish:
    """How materials look under one lamp."""

    metal: float = 0.85
    """Brightness of the terminals: dull under a diffuse lamp, far above 1 under a ring light."""
    sparkle: float = 0.08
    white: tuple[float, float, float] = (0.88, 0.88, 0.85)
    """Bare alumina, which can match a white tray exactly."""


def random_chip(rng: Generator, label: str, package: str, face: str | None = None) -> Chip:
    length_um, width_um = np.array(PACKAGES_UM[package]) * (1 + rng.uniform(-0.04, 0.04, 2))
    face = face or pick(rng, ("up",) * (9 if label == "led" else 6) + ("down",) * 5 + ("side",))
    if label == BLOCK:
        width_um = length_um * rng.uniform(0.3, 1)
    elif face == "side":
        thickness = {"resistor": (0.2, 0.34), "capacitor": (0.38, 0.55), "led": (0.3, 0.5)}[label]
        width_um = length_um * rng.uniform(*thickness)
    marked = label == "led" and face == "up" and rng.random() < 0.96
    told = None if label == "capacitor" else face
    return Chip(label, package, told, float(length_um), float(width_um), marked, int(rng.integers(2**31)))


def paint_chip(chip: Chip, length_px: float, finish: Finish) -> Sprite:
    rng = np.random.default_rng(chip.seed)
    sheet = Sheet(chip.width_um / chip.length_um, length_px, tint(rng, finish.white, 0.012))
    painter = {"resistor": _resistor, "capacitor": _capacitor, "led": _led, BLOCK: _block}[chip.label]
    outline = painter(rng, sheet, chip, finish)
    # The roughness is the same after half a turn, so that it leaves the outline's centre on the label.
    roughness = rng.uniform(0, 0.002) * sheet.noise(rng, 40)
    outline += roughness + roughness[::-1, ::-1]
    return sheet.cut(outline, 0.25 if chip.label == "resistor" and chip.face != "side" else 0.5)


def _terminals(rng: Generator, sheet: Sheet, finish: Finish, cap: float, colour: tuple[float, ...]) -> None:
    """Metal over both ends, each catching the light in its own way."""
    glint = finish.sparkle * (sheet.noise(rng, log_uniform(rng, 12, 60)) + sheet.noise(rng, 14, 3))
    glint += rng.normal(0, 0.1) * sheet.x + rng.normal(0, 0.25) * sheet.y
    crown = np.clip((abs(sheet.x) - 0.5) / cap * 2 + 1, -1, 1) ** 2
    shine = (
        finish.metal * rng.uniform(0.85, 1.15) * np.maximum(1 + glint - rng.uniform(0, 0.35) * crown, 0.15)
    )
    inner = 0.5 - cap - abs(sheet.x + rng.normal(0, 0.008)) + rng.uniform(0, 0.008) * sheet.noise(rng, 12)
    sheet.fill(inner - 0.015, (0.1, 0.1, 0.1), rng.uniform(0, 0.6) ** 2, soft=0.02)
    sheet.fill(inner, shine[..., None] * tint(rng, colour, 0.015))


def _tin(rng: Generator) -> tuple[float, ...]:
    warmth = rng.uniform(-0.02, 0.2) if rng.random() < 0.6 else 0.0
    return (1, 1 - 0.2 * warmth, 1 - warmth)


def _dog_bone(sheet: Sheet, cap: float, waist: float, radius: float) -> Canvas:
    """A body between two caps that stand proud of it by `waist`."""
    half = sheet.aspect / 2
    ends = sheet.box(0.5 - cap / 2, 0, cap / 2, half, radius)
    return np.minimum(np.minimum(ends, ends[:, ::-1]), sheet.box(0, 0, 0.5 - cap / 2, half - waist))


def _resistor(rng: Generator, sheet: Sheet, chip: Chip, finish: Finish) -> Canvas:
    half, cap = sheet.aspect / 2, rng.uniform(0.11, 0.25)
    coat = tint(rng, pick(rng, _COATS), 0.08) * rng.uniform(0.6, 1.6)
    if chip.face == "up":
        rim = rng.uniform(0, 0.035) if rng.random() < 0.35 else -0.2
        sheet.fill(sheet.box(0, 0, 0.6, half - rim), coat)
        sheet.fill(sheet.box(0, 0, 0.42 - cap, half * 0.7, 0.04), coat + rng.uniform(0, 0.1), soft=0.05)
        if rng.random() < (0.85 if chip.package in ("0603", "0805") else 0.1):
            text = pick(
                rng, ("102", "1002", "473", "0", "220", "4R7", "01C", "331", "5601", "100", "68X", "000")
            )
            ink = tint(rng, pick(rng, ((1, 1, 1), (1, 1, 0.75)))) * rng.uniform(0.45, 1.1)
            half_x = (0.5 - cap) * rng.uniform(0.65, 0.92) * min(1, len(text) / 3)
            sheet.write(text, int(rng.integers(1, 5)), half_x, half * rng.uniform(0.45, 0.75), ink)
    elif chip.face == "side":
        sheet.rgb *= rng.uniform(0.6, 1)
        edge = half * pick(rng, (-1, 1))
        sheet.fill(sheet.box(0, edge, 0.5 - cap * rng.random(), rng.uniform(0.02, 0.08), 0.03), coat)
    else:
        sheet.rgb *= 1 + rng.normal(-0.01, 0.025)
    sheet.grain(rng, rng.uniform(0, 0.15 if chip.face == "up" else 0.02))
    if chip.face == "side":
        # Seen edge on, the plating is a thin wrap, and the broken ceramic shows inside it.
        bare = sheet.rgb.copy()
        _terminals(rng, sheet, finish, cap, _tin(rng))
        sheet.fill(sheet.box(0, 0, 0.47, half - 0.015), bare, min(1, rng.uniform(0, 1.8)))
    else:
        _terminals(rng, sheet, finish, cap, _tin(rng))
    return _dog_bone(sheet, cap, rng.uniform(0, 0.014), rng.uniform(0.005, 0.04))


def _capacitor(rng: Generator, sheet: Sheet, chip: Chip, finish: Finish) -> Canvas:
    share, cap = rng.random() ** 2 / 2, rng.uniform(0.16, 0.3)
    body = (1 - share) * np.array(pick(rng, _CERAMICS)) + share * np.array(pick(rng, _CERAMICS))
    sheet.rgb[:] = tint(rng, body, 0.03) * rng.uniform(0.8, 1.15)
    sheet.rgb *= (1 - rng.uniform(0, 0.25) * np.minimum((2 * sheet.y / sheet.aspect) ** 4, 1))[..., None]
    sheet.grain(rng, rng.uniform(0, 0.05))
    _terminals(rng, sheet, finish, cap, _tin(rng))
    return _dog_bone(sheet, cap, rng.uniform(0.003, 0.028), rng.uniform(0.03, 0.11))


def _block(rng: Generator, sheet: Sheet, chip: Chip, finish: Finish) -> Canvas:
    half = sheet.aspect / 2
    sheet.rgb[:] = tint(rng, (1, 1, 1), 0.3 * rng.random()) * log_uniform(rng, 0.08, 1)
    for _ in range(rng.integers(4)):
        patch = sheet.box(
            rng.normal(0, 0.2), rng.normal(0, half / 3), rng.uniform(0.03, 0.3), half * rng.random()
        )
        sheet.fill(patch, tint(rng, (1, 1, 1), 0.2) * rng.random())
    sheet.grain(rng, rng.uniform(0, 0.1))
    return sheet.box(0, 0, 0.5, half, rng.uniform(0, 0.08))


def _led(rng: Generator, sheet: Sheet, chip: Chip, finish: Finish) -> Canvas:
    half, cap = sheet.aspect / 2, rng.uniform(0.12, 0.22)
    plating = _GOLD if rng.random() < 0.65 else _tin(rng)
    green = tint(
        rng, pick(rng, ((0.08, 0.5, 0.3), (0.1, 0.5, 0.48), (0.05, 0.3, 0.15), (0.1, 0.12, 0.1))), 0.1
    )
    kind = pick(rng, ("clear", "clear", "milky", "yellow"))
    resin = tint(
        rng, {"clear": (0.9, 0.84, 0.68), "milky": (0.92, 0.9, 0.84), "yellow": (0.95, 0.8, 0.2)}[kind]
    )
    sheet.rgb[:] = tint(rng, (0.88, 0.85, 0.74), 0.03) * rng.uniform(0.75, 1.05)
    outline = sheet.box(0, 0, 0.5, half, rng.uniform(0.005, 0.03))
    if chip.face == "side":
        board = rng.uniform(0.3, 0.5) * sheet.aspect
        _terminals(rng, sheet, finish, cap, plating)
        dome = sheet.box(0, 0, 0.5 - cap, half, 0.04) + np.maximum(-sheet.y, 0) * rng.uniform(0, 0.15)
        sheet.fill(sheet.y - (half - board), resin * rng.uniform(0.75, 1))
        sheet.fill(
            sheet.box(rng.normal(0, 0.05), half - board - 0.04, 0.06, 0.04), (0.2, 0.15, 0.1), 0.6, 0.03
        )
        sheet.fill(sheet.box(0, half - board, 0.5, 0.012), _GOLD, 0.7)
        return np.minimum(dome, sheet.box(0, half - board / 2, 0.5, board / 2, 0.01))
    if chip.face == "down":
        # Makers disagree on which way this mark points, so it carries no polarity.
        way, size = pick(rng, (-1, 1)), rng.uniform(0.1, 0.19)
        arrow = np.maximum(abs(sheet.y) - (size - way * sheet.x) * 0.55, -way * sheet.x - size)
        tee = np.minimum(
            sheet.box(way * size * 0.7, 0, 0.045, half * 0.85), sheet.box(0, 0, size, half * 0.25)
        )
        sheet.fill(pick(rng, (arrow, tee)), green)
        _terminals(rng, sheet, finish, cap + 0.06, plating)
    else:
        _terminals(rng, sheet, finish, cap, plating)
        _led_window(rng, sheet, 0.5 - cap, kind, resin, green if chip.marked else None)
    sheet.grain(rng, rng.uniform(0.01, 0.06))
    if rng.random() < 0.4:
        notch = sheet.box(0.53, 0, 0.11, half * rng.uniform(0.3, 0.5), 1)
        outline = np.maximum(outline, -np.minimum(notch, notch[:, ::-1]))
    return outline


def _led_window(
    rng: Generator, sheet: Sheet, reach: float, kind: str, resin: Canvas, mark: Canvas | None
) -> None:
    """Pads, die and bond wire under the lens. The die's side varies by colour, so only the mark tells polarity."""
    half, way = sheet.aspect / 2, pick(rng, (-1, 1))
    haze = {"clear": rng.uniform(0.05, 0.4), "milky": rng.uniform(0.55, 0.8), "yellow": rng.uniform(0.75, 1)}[
        kind
    ]
    soft, die_x, die = 0.05 * haze, way * rng.uniform(0, 0.1), rng.uniform(0.04, 0.08)
    gold = tint(rng, _GOLD) * rng.uniform(0.65, 1.15)
    sheet.fill(sheet.box(way * 0.12, 0, 0.2, half * rng.uniform(0.4, 0.8), 0.04), gold, soft=soft)
    sheet.fill(sheet.box(-way * reach, 0, 0.12, half * rng.uniform(0.4, 0.95), 0.03), gold, soft=soft)
    crystal = pick(rng, ((0.12, 0.08, 0.06), (0.4, 0.12, 0.06), (0.35, 0.33, 0.3)))
    sheet.fill(sheet.box(die_x, rng.normal(0, 0.015), die, die), crystal, soft=soft)
    sheet.fill(sheet.box(die_x - way * 0.12, 0, 0.13, 0.007), gold * pick(rng, (0.4, 1.3)), soft=soft)
    lens = sheet.box(0, 0, reach, 1)
    sheet.fill(lens, resin, haze)
    if mark is not None:
        thick = rng.uniform(0.03, 0.06)
        band = sheet.box(reach - rng.uniform(0.02, 0.11), 0, thick, 1)
        dots = np.maximum(band - 0.01, half * rng.uniform(0.2, 0.5) - abs(sheet.y))
        sheet.fill(pick(rng, (band, dots)), mark, rng.uniform(0.7, 1) - 0.25 * haze, soft=soft / 2)
    sheet.fill(abs(lens + 0.01) - 0.012, np.full(3, rng.uniform(0.3, 1.4)), rng.uniform(0.1, 0.6), soft=0.02)
    glare = sheet.box(rng.normal(0, 0.12), rng.normal(0, half / 2), rng.uniform(0, 0.1), 0.02, 0.02)
    sheet.fill(glare, (1.4, 1.4, 1.4), rng.random() ** 2, soft=0.04)
