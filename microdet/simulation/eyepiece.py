"""Pictures of the virtual microscope, each made with as little work as the change since the last needs."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from microdet import geometry
from microdet.images import Rgb
from microdet.simulation import clutter
from microdet.simulation.chips import Chip, Finish, paint_chip
from microdet.simulation.microscope import SIZE_WH, UM_PER_PX_AT_1X, Build, Moment
from microdet.simulation.paint import Canvas, Sprite
from microdet.simulation.render import Lamp, render

_TRAY_RGB = (0.66, 0.67, 0.68)
_MARGIN_PX = 128
"""Painted round the field, so that a moving stage mostly just slides the painting."""
_BLUR_PX, _BLUR_PER_DEFOCUS = 0.7, 0.05
_NOISE, _NOISE_BIAS = 1.5, 8
_GRIPPER_UM = (6000, 900)
_DOTS_ANGLE_DEG = 7


class Eyepiece:
    """For one thread."""

    def __init__(self, build: Build) -> None:
        self._build = build
        self._rng = np.random.default_rng(0)
        width, height = SIZE_WH
        grain = self._rng.standard_normal(2 * width * height * 3, np.float32)
        self._noise = (grain * _NOISE + _NOISE_BIAS).round().clip(0, 255).astype(np.uint8)
        self._bias = np.full((height, width, 3), _NOISE_BIAS, np.uint8)
        self._sprite = lru_cache(64)(_sprite)
        self._painted: tuple[Moment, Rgb] | None = None
        self._all_painted = False
        """Then only bare tray lies beyond the painting, and it may slide any distance."""
        self._clean: tuple[tuple[Moment, float], Rgb] | None = None
        self._lens: Canvas | None = None
        if build.distortion:
            pixels = geometry.from_opencv(np.dstack(np.meshgrid(np.arange(width), np.arange(height))))
            self._lens = geometry.to_opencv(build.flatten_px(pixels) + _MARGIN_PX).astype(np.float32)

    def __call__(self, moment: Moment, brightness: float = 1) -> Rgb:
        """A new array, with noise of its own."""
        if self._clean is None or self._clean[0] != (moment, brightness):
            seen = self._through_lens(moment)
            seen = seen if brightness == 1 else np.asarray(cv2.convertScaleAbs(seen, alpha=brightness))
            self._clean = (moment, brightness), np.asarray(cv2.subtract(seen, self._bias))
        clean = self._clean[1]
        start = self._rng.integers(clean.size)
        return np.asarray(cv2.add(clean, self._noise[start : start + clean.size].reshape(clean.shape)))

    def _through_lens(self, moment: Moment) -> Rgb:
        slide_px = np.full(2, np.inf)
        if self._painted:
            painted = self._painted[0]
            # The gripper does not ride on the stage.
            if painted == (moment if moment.gripper_um else replace(moment, stage_um=painted.stage_um)):
                stages_um = np.array([painted.stage_um, moment.stage_um])
                slide_px = np.subtract(*self._build.to_flat_px(stages_um, moment.zoom))
        room_px = _MARGIN_PX - 1 - max(self._build.distortion, 0) * SIZE_WH[0] / 2
        if self._painted is None or abs(slide_px).max() >= (np.inf if self._all_painted else room_px):
            self._painted, slide_px = (moment, self._paint(moment)), np.zeros(2)
        if self._lens is not None:
            places = cv2.add(self._lens, (*slide_px.tolist(), 0, 0))
            return np.asarray(
                cv2.remap(self._painted[1], places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            )
        slide = np.column_stack([np.eye(2), -slide_px - _MARGIN_PX])
        return np.asarray(cv2.warpAffine(self._painted[1], slide, SIZE_WH, borderMode=cv2.BORDER_REPLICATE))

    def _paint(self, moment: Moment) -> Rgb:
        um_per_px = UM_PER_PX_AT_1X / moment.zoom
        width, height = np.add(SIZE_WH, 2 * _MARGIN_PX).tolist()
        self._all_painted = False
        if moment.dot_pitch_um:
            origin_px = self._build.to_flat_px(np.array(moment.stage_um), moment.zoom) + _MARGIN_PX
            canvas = _dots((width, height), origin_px.tolist(), moment.dot_pitch_um / um_per_px)
        else:
            canvas = np.tile(np.array(_TRAY_RGB, np.float32), (height, width, 1))
            rects = moment.rects_um()
            chips: list[Chip | None] = [part.chip for part in moment.parts]
            if moment.gripper_um:
                x, y = moment.gripper_um
                rects = np.vstack([rects, [x, y - _GRIPPER_UM[0] / 2, *_GRIPPER_UM, 90]])
                chips.append(None)
            quads = self._build.to_flat_px(geometry.corners(rects), moment.zoom) + _MARGIN_PX
            self._all_painted = not moment.defocus_um and bool(
                ((quads > _MARGIN_PX / 2) & (quads < np.add(SIZE_WH, 1.5 * _MARGIN_PX))).all()
            )
            rows = np.flatnonzero(
                ((quads.max(axis=1) > 0) & (quads.min(axis=1) < (width, height))).all(axis=1)
            )
            render(canvas, [self._sprite(chips[row], um_per_px) for row in rows], quads[rows], Lamp())
        blur_px = float(np.hypot(_BLUR_PX, _BLUR_PER_DEFOCUS * moment.defocus_um / um_per_px))
        return np.asarray(cv2.GaussianBlur(cv2.convertScaleAbs(canvas, alpha=255), (0, 0), blur_px))


def _sprite(chip: Chip | None, um_per_px: float) -> Sprite:
    """None is the gripper."""
    if chip is None:
        length_um, width_um = _GRIPPER_UM
        return clutter.tool(np.random.default_rng(3), length_um / um_per_px, width_um / length_um)
    return paint_chip(chip, min(chip.length_um / um_per_px, 300), Finish())


def _dots(size_wh: tuple[int, int], origin_px: list[float], pitch_px: float) -> Canvas:
    x, y = (
        (geometry.from_opencv(np.arange(size)) - origin).astype(np.float32) / pitch_px
        for size, origin in zip(size_wh, origin_px, strict=True)
    )
    cos, sin = geometry.unit(_DOTS_ANGLE_DEG).tolist()
    along, across = x * cos + y[:, None] * sin, y[:, None] * cos - x * sin
    outside_px = (cv2.magnitude(along - along.round(), across - across.round()) - 0.25) * pitch_px
    return np.asarray(cv2.cvtColor(0.1 + 0.75 * np.clip(outside_px + 0.5, 0, 1), cv2.COLOR_GRAY2RGB))
