"""A calibration as it is stored, and the mapping that it gives."""

import math
import re
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt

from microdet.calibration.lens import Lens, Record, Xy
from microdet.calibration.mapping import Mapping
from microdet.calibration.region import differences, to_calibrated
from microdet.errors import CalibrationError
from microdet.geometry import Floats, transform
from microdet.sensor import Sensor

Target = Literal["micrometer", "dots", "checkerboard", "charuco"]
Mount = Literal["fixed", "moving_stage", "moving_camera"]

POSITION_SIGN: dict[Mount, int] = {"fixed": 0, "moving_stage": -1, "moving_camera": 1}
"""How the position that the controller reports adds to what the camera sees."""

BETWEEN_LEVELS_SIGMA = 0.01
"""The relative uncertainty that is assumed for a scale that was read off a zoom knob."""


class Level(Record):
    lens: Lens
    target: Target | None = None
    """None for a scale that was typed in."""
    pitch_um: float | None = None
    points: NonNegativeInt = 0
    residual_px: NonNegativeFloat | None = None
    centre_um: Xy | None = None
    """Where this level's image centre lies, in a frame that all aligned levels share."""
    centre_sigma_um: NonNegativeFloat = 0


class HandEye(Record):
    mount: Mount
    zoom: str
    matrix: tuple[tuple[float, float, float], tuple[float, float, float]]
    """From the image microns of `zoom` to the manipulator's."""
    covariance: tuple[tuple[float, float, float], tuple[float, float, float], tuple[float, float, float]]
    """Of each row of the matrix."""
    points: NonNegativeInt
    residual_um: NonNegativeFloat


def magnification(zoom: str) -> float | None:
    """The number in a name such as "2.5x", "2,5 X" or "2.5"."""
    pattern = r"\s*(\d{1,6}(?:\.\d{1,20})?|\.\d{1,20})\s*[x\u00d7]?\s*"
    match = re.fullmatch(pattern, zoom.replace(",", "."), re.IGNORECASE)
    return (float(match[1]) or None) if match else None


class Calibration(Record):
    version: Literal[1] = 1
    sensor: Sensor
    levels: dict[str, Level] = Field(min_length=1)
    hand_eye: HandEye | None = None
    hand_eye_dropped: bool = False
    """A controller that has been getting its own coordinates must not get the image's in their place."""

    def tied_to(self, sensor: Sensor) -> "Calibration":
        """With what `sensor` tells and an image file could not, if nothing speaks against their being one."""
        if differences(sensor, self.sensor):
            return self
        known = Sensor(**sensor.model_dump() | self.sensor.model_dump(exclude_none=True))
        return self if known == self.sensor else self.model_copy(update={"sensor": known})

    def after(self, old: "Calibration") -> "Calibration":
        """An edit that keeps a lens is still for the sensor that `old` was tied to."""
        kept = [level.lens for level in old.levels.values()]
        return self.tied_to(old.sensor) if any(level.lens in kept for level in self.levels.values()) else self

    @property
    def needs_stage(self) -> bool:
        return bool(self.hand_eye and POSITION_SIGN[self.hand_eye.mount])

    def still_mapping(self, zoom: str | None, sensor: Sensor, stage_um: Xy | None = None) -> Mapping:
        """For an image file: to the image's microns where a moving mount's position is unknown."""
        if self.needs_stage and stage_um is None:
            return self.image_mapping(zoom, sensor)
        return self.mapping(zoom, sensor, stage_um)

    def mapping(self, zoom: str | None, sensor: Sensor, stage_um: Xy | None = None) -> Mapping:
        """To the manipulator's microns if there is a hand-eye calibration, else to the image's.

        `zoom` may be None if there is only one level. `stage_um` is the position of a moving stage or camera.
        """
        if self.hand_eye_dropped:
            raise CalibrationError(
                "the hand-eye calibration rested on a scale that has changed: make it again"
            )
        if self.hand_eye is None:
            return self.image_mapping(zoom, sensor)
        hand_eye, plane = self.hand_eye, self.plane_mapping(zoom, sensor)
        shift_um, shift_sigma_um = self.centre_shift_um(zoom, hand_eye.zoom)
        matrix, covariance = np.array(hand_eye.matrix), np.array(hand_eye.covariance)
        if sign := POSITION_SIGN[hand_eye.mount]:
            if stage_um is None or not np.isfinite(stage_um).all():
                moving = hand_eye.mount.replace("_", " ")
                raise CalibrationError(
                    f"the calibration is for a {moving}: report its position after each move and change of zoom"
                )
            matrix[:, 2] += np.multiply(sign, stage_um)

        scale = math.sqrt(abs(np.linalg.det(matrix[:, :2])))
        # The fit has put right its own level's scale. Only levels from the same target share that error.
        levels = [self.levels[name] for name in self.shares(zoom) | self.shares(hand_eye.zoom)]
        sources = {(level.target, level.pitch_um or level.lens.um_per_px) for level in levels}
        covariance[:2, :2] += np.eye(2) * (scale - 1) ** 2 * (len(sources) > 1)

        def sigma_um(points_px: Floats) -> Floats:
            seen = np.insert(plane.to_um(points_px) + shift_um, 2, 1, axis=-1)
            variance = np.abs(((seen @ covariance) * seen).sum(axis=-1))
            return np.sqrt(variance + plane.sigma_um(points_px) ** 2 + shift_sigma_um**2)

        return Mapping(
            "manipulator",
            plane.um_per_px * scale,
            lambda points_px: transform(plane.to_um(points_px) + shift_um, matrix),
            sigma_um,
        )

    def image_mapping(self, zoom: str | None, sensor: Sensor) -> Mapping:
        """To microns from the centre of this sensor's picture, whether or not there is a hand-eye."""
        plane = self.plane_mapping(zoom, sensor)
        centre_um = plane.to_um(np.divide(sensor.size_wh, 2))
        return Mapping("image", plane.um_per_px, lambda px: plane.to_um(px) - centre_um, plane.sigma_um)

    def plane_mapping(self, zoom: str | None, sensor: Sensor) -> Mapping:
        """To microns from the centre of the calibrated picture, which a change of region does not move."""
        region, size_wh = to_calibrated(sensor, self.sensor), self.sensor.size_wh
        lenses = [(self.levels[name].lens, share) for name, share in self.shares(zoom).items()]
        # A scale is close to a power of the magnification, so it is interpolated in logarithms.
        um_per_px = math.prod(lens.um_per_px**share for lens, share in lenses)
        weighted = [(lens, share * um_per_px / lens.um_per_px) for lens, share in lenses]

        def to_um(points_px: Floats) -> Floats:
            points = transform(points_px, region)
            return np.sum([weight * lens.to_um(points, size_wh) for lens, weight in weighted], axis=0)

        def sigma_um(points_px: Floats) -> Floats:
            points = transform(points_px, region)
            sigma = np.sum([weight * lens.sigma_um(points, size_wh) for lens, weight in weighted], axis=0)
            if len(lenses) == 1:
                return sigma
            return sigma + BETWEEN_LEVELS_SIGMA * (np.linalg.norm(to_um(points_px), axis=-1) + um_per_px)

        return Mapping("image", um_per_px * math.sqrt(region[0, 0] * region[1, 1]), to_um, sigma_um)

    def find_level(self, zoom: str | None) -> str | None:
        """The name under which `zoom` is stored: "2X" and "2.0" both stand for "2x"."""
        if zoom is None:
            return next(iter(self.levels)) if len(self.levels) == 1 else None
        if zoom in self.levels:
            return zoom
        number = magnification(zoom)
        return next((name for name in self.levels if number and magnification(name) == number), None)

    def shares(self, zoom: str | None) -> dict[str, float]:
        """The level for `zoom`, or the two that it lies between, with weights that add up to one."""
        if (name := self.find_level(zoom)) is not None:
            return {name: 1}
        calibrated = ", ".join(self.levels)
        if zoom is None:
            raise CalibrationError(f"say which zoom is set (calibrated: {calibrated})")
        numbered = {number: name for name in self.levels if (number := magnification(name))}
        wanted = magnification(zoom)
        if wanted is None or not min(numbered, default=math.inf) < wanted < max(numbered, default=0):
            raise CalibrationError(
                f'zoom "{zoom}" has no calibration (calibrated: {calibrated}). '
                f"Run: microdet calibrate --zoom {zoom} ..."
            )
        low, high = max(n for n in numbered if n < wanted), min(n for n in numbered if n > wanted)
        share = math.log(wanted / low) / math.log(high / low)
        return {numbered[low]: 1 - share, numbered[high]: share}

    def centre_shift_um(self, zoom: str | None, reference: str) -> tuple[Floats, float]:
        """Where the image centre of `zoom` lies in the picture of `reference`, and its uncertainty."""
        shares, origin = self.shares(zoom), self.shares(reference)
        if shares == origin:
            return np.zeros(2), 0
        for name in shares | origin:
            if self.levels[name].centre_um is None:
                other = reference if name in shares else next(iter(shares))
                raise CalibrationError(
                    f'the centre shift between zoom "{name}" and "{other}" is not measured. '
                    f"Run: microdet calibration align --zoom {name} --to {other} ..."
                )
        centres = np.array([self.levels[name].centre_um for name in (*shares, *origin)])
        sigma_um = math.hypot(*(self.levels[name].centre_sigma_um for name in shares | origin))
        # Between two levels, the centre may wander by about as much as it moves from one to the other.
        wander_um = math.dist(centres[0], centres[len(shares) - 1]) * min(shares.values())
        weights = np.array([*shares.values(), *(-share for share in origin.values())])
        return weights @ centres, math.hypot(sigma_um, wander_um)
