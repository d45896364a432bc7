"""A virtual zoom microscope over a tray on a stage, with a gripper.

Positions are the manipulator's microns. The camera stands still in them, and the stage carries the tray.
"""

import math
import threading
import time
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from microdet import geometry
from microdet.calibration.lens import Lens, Record, Xy, half_diagonal_px, normalise
from microdet.calibration.model import Calibration, HandEye, Level, magnification
from microdet.errors import ConfigError
from microdet.geometry import Floats
from microdet.sensor import Sensor
from microdet.simulation.chips import CLASSES, Chip, random_chip
from microdet.simulation.layout import scatter
from microdet.simulation.paint import pick

SIZE_WH = (1280, 1024)
SENSOR = Sensor(size_wh=SIZE_WH, camera="sim")
ZOOMS = (1, 2, 4)
UM_PER_PX_AT_1X = 8.0
MAX_PARTS = 1000
_ROOM_UM = 350

Microns = Annotated[float, Field(ge=-1e6, le=1e6)]
Shift = Annotated[float, Field(ge=-500, le=500)]
Label = Literal["resistor", "capacitor", "led"]
Package = Literal["01005", "0201", "0402", "0603", "0805"]


class Build(Record):
    """How the microscope was put together."""

    distortion: float = Field(0, ge=-0.1, le=0.1)
    """The scale's relative change from the centre to a corner."""
    rotation_deg: float = 0
    mirrored: bool = False
    centre_shift_um: tuple[Shift, Shift] = (0, 0)
    """How far the image's centre wanders from 1x to 4x."""

    @property
    def mount(self) -> Floats:
        """Rows: where the image's +x and +y point for the manipulator."""
        return geometry.unit([self.rotation_deg, self.rotation_deg + (-90 if self.mirrored else 90)])

    def centre_um(self, zoom: float) -> Floats:
        return np.multiply(self.centre_shift_um, math.log(zoom, ZOOMS[-1]))

    def to_flat_px(self, points_um: Floats, zoom: float) -> Floats:
        """Where a lens without distortion would show the points."""
        from_centre_um = points_um @ self.mount.T - self.centre_um(zoom)
        return from_centre_um * zoom / UM_PER_PX_AT_1X + np.divide(SIZE_WH, 2)

    def flatten_px(self, points_px: Floats) -> Floats:
        u = normalise(points_px, SIZE_WH)
        radius_squared = np.minimum((u**2).sum(axis=-1, keepdims=True), 1)
        return points_px + u * radius_squared * self.distortion * half_diagonal_px(SIZE_WH)

    def to_px(self, points_um: Floats, zoom: float) -> Floats:
        points_px = flat_px = self.to_flat_px(points_um, zoom)
        for _ in range(15):
            points_px = points_px + flat_px - self.flatten_px(points_px)
        return points_px

    def exact_calibration(self) -> Calibration:
        k = self.distortion
        terms = [(1, 0, 1, 0), (0, 1, 0, 1), (3, 0, k, 0), (1, 2, k, 0), (2, 1, 0, k), (0, 3, 0, k)]
        levels = {
            f"{zoom}x": Level(
                lens=Lens(um_per_px=UM_PER_PX_AT_1X / zoom, terms=terms),
                centre_um=self.centre_um(zoom).tolist(),
            )
            for zoom in ZOOMS
        }
        matrix, none = np.column_stack([self.mount.T, (0, 0)]).tolist(), np.zeros((3, 3)).tolist()
        hand_eye = HandEye(mount="fixed", zoom="1x", matrix=matrix, covariance=none, points=0, residual_um=0)
        return Calibration(sensor=SENSOR, levels=levels, hand_eye=hand_eye)


class Scatter(Record):
    count: int = Field(30, ge=0, le=MAX_PARTS, description="Fewer are laid where there is no room")
    seed: int = Field(0, ge=0)
    packages: tuple[Package, ...] = Field(("0201", "0402"), min_length=1, max_length=16)
    fields: float = Field(1, ge=0.25, le=10, description="The side of the area, in fields of view at 1x")


class TruePart(BaseModel):
    id: int
    label: str
    package: str
    face: str | None
    x_um: float
    y_um: float
    length_um: float
    width_um: float
    angle_deg: float
    cathode_deg: float | None
    px: Xy
    in_view: bool = Field(description="Whether all of it is in the picture")


class Landing(BaseModel):
    part: TruePart | None = Field(description="What was picked, as it lay; null if the gripper missed")
    error_um: float | None = Field(None, description="From the gripper to the part's centre")
    error_deg: float | None = Field(None, description="From the gripper's axis to the part's")


@dataclass(frozen=True)
class Lying:
    id: int
    chip: Chip
    x_um: float
    y_um: float
    heading_deg: float


@dataclass(frozen=True)
class Glide:
    """A straight move at constant speed, between two `time.monotonic()`."""

    start_um: Xy = (0, 0)
    end_um: Xy = (0, 0)
    leaves: float = -1
    arrives: float = 0

    def at(self, moment: float) -> Xy:
        if moment >= self.arrives:
            return self.end_um
        share = (moment - self.leaves) / (self.arrives - self.leaves)
        x, y = (a + share * (b - a) for a, b in zip(self.start_um, self.end_um, strict=True))
        return x, y


@dataclass(frozen=True)
class Moment:
    """All that a picture depends on."""

    parts: tuple[Lying, ...] = ()
    """In the tray's own microns, which are the manipulator's while the stage is at (0, 0)."""
    stage_um: Xy = (0, 0)
    gripper_um: Xy | None = None
    zoom: float = 1
    defocus_um: float = 0
    dot_pitch_um: float | None = None

    def rects_um(self) -> Floats:
        rows = [(p.x_um, p.y_um, p.chip.length_um, p.chip.width_um, p.heading_deg) for p in self.parts]
        return np.reshape(rows, (-1, 5)) + np.array([*self.stage_um, 0, 0, 0])


class Microscope:
    """Any thread may call it. A change shows in every `look` that starts after the call has returned."""

    def __init__(self, build: Build | None = None, parts: Scatter | None = None) -> None:
        self.build = build or Build()
        self._lock = threading.RLock()
        self._set, self._stage = Moment(), Glide()
        self._gripper: Glide | None = None
        self._held: Lying | None = None
        self._last_id = 0
        self.scatter(parts or Scatter())

    def look(self) -> tuple[Moment, float]:
        """The state now, and the `time.monotonic()` of it."""
        with self._lock:
            now = time.monotonic()
            gripper_um = self._gripper.at(now) if self._gripper else None
            return replace(self._set, stage_um=self._stage.at(now), gripper_um=gripper_um), now

    def set_zoom(self, name: str) -> None:
        zoom = magnification(name)
        if zoom is None or not ZOOMS[0] <= zoom <= ZOOMS[-1]:
            raise ConfigError(f'zoom "{name}" is unknown: the simulator zooms from 1x to 4x')
        self._change(zoom=zoom)

    def set_defocus(self, defocus_um: float) -> None:
        self._change(defocus_um=defocus_um)

    def show_dots(self, pitch_um: float | None) -> None:
        """Puts a dot grid in the tray's place, or with None the tray back."""
        self._change(dot_pitch_um=pitch_um)

    def move_stage(self, to_um: Xy, duration_s: float = 0) -> None:
        with self._lock:
            moment, now = self.look()
            self._stage = Glide(moment.stage_um, to_um, now, now + duration_s)

    def move_gripper(self, to_um: Xy | None, duration_s: float = 0) -> None:
        """None lifts it out of sight. From there it comes straight down."""
        with self._lock:
            moment, now = self.look()
            self._gripper = to_um and Glide(moment.gripper_um or to_um, to_um, now, now + duration_s)

    def scatter(self, how: Scatter) -> None:
        """Replaces the parts by separate ones. One of each class lies in the middle, where every zoom sees it."""
        rng = np.random.default_rng(how.seed)
        middle = [random_chip(rng, label, min(how.packages), "up") for label in CLASSES]
        others = [
            random_chip(rng, CLASSES[row % 3], pick(rng, how.packages), pick(rng, ("up", "up", "up", "down")))
            for row in range(2 * how.count)
        ]
        chips = middle + others
        rooms = np.array([(chip.length_um, chip.width_um) for chip in chips]) + _ROOM_UM
        area = np.maximum(np.multiply(SIZE_WH, UM_PER_PX_AT_1X * how.fields) - 1.5 * rooms.max(), 1)
        ring = geometry.unit([90, 210, 330]) * 0.6 * rooms[:3].max()
        around = scatter(rng, rooms[3:], (area[0], area[1])) - [*area / 2, 0, 0, 0]
        rects = np.vstack([np.column_stack([ring, rooms[:3], rng.uniform(-180, 180, 3)]), around])
        free = ~np.isnan(rects[:, 0])
        for taken in rects[:3]:
            free[3:] &= geometry.gaps(around, np.broadcast_to(taken, around.shape)) > 0
        rows = np.flatnonzero(free)[: how.count]
        with self._lock:
            places = (rects[rows, :2] @ self.build.mount - self.look()[0].stage_um).tolist()
            headings = geometry.heading_deg(geometry.unit(rects[rows, 4]) @ self.build.mount).tolist()
            laid = zip(rows, places, headings, strict=True)
            self._change(parts=tuple(Lying(self._new_id(), chips[row], x, y, to) for row, (x, y), to in laid))

    def truth(self) -> list[TruePart]:
        moment = self.look()[0]
        rects = moment.rects_um()
        centres_px = self.build.to_px(rects[:, :2], moment.zoom)
        quads_px = self.build.to_px(geometry.corners(rects), moment.zoom)
        in_view = np.all((quads_px > 0) & (quads_px < SIZE_WH), axis=(1, 2)).tolist()
        return [
            TruePart(
                id=part.id,
                label=part.chip.label,
                package=part.chip.package,
                face=part.chip.face,
                x_um=x,
                y_um=y,
                length_um=length,
                width_um=width,
                angle_deg=geometry.wrap_axis(heading),
                cathode_deg=geometry.wrap_direction(heading) if part.chip.marked else None,
                px=px.tolist(),
                in_view=seen and moment.dot_pitch_um is None,
            )
            for part, (x, y, length, width, heading), px, seen in zip(
                moment.parts, rects, centres_px, in_view, strict=True
            )
        ]

    def load(self, label: Label, package: Package) -> None:
        """Takes a new part from a feeder, exactly centred and with an LED's cathode ahead."""
        with self._lock:
            self._require_empty_gripper()
            number = self._new_id()
            self._held = Lying(
                number, random_chip(np.random.default_rng(number), label, package, "up"), 0, 0, 0
            )

    def pick(self, at_um: Xy, angle_deg: float) -> Landing:
        """Takes the part whose centre is within half its width. The gripper keeps its error until `place`."""
        with self._lock:
            self._require_empty_gripper()
            truth = self.truth()
            under = [part for part in truth if math.dist(at_um, (part.x_um, part.y_um)) < part.width_um / 2]
            if not under:
                return Landing(part=None)
            top = under[-1]
            lying = self._set.parts[truth.index(top)]
            offset = np.subtract((top.x_um, top.y_um), at_um)
            along, across = geometry.unit([angle_deg, angle_deg + 90]) @ offset
            self._held = Lying(lying.id, lying.chip, along, across, lying.heading_deg - angle_deg)
            self._change(parts=tuple(part for part in self._set.parts if part is not lying))
            error_deg = abs(geometry.wrap_axis(top.angle_deg - angle_deg))
            return Landing(part=top, error_um=math.hypot(*offset), error_deg=error_deg)

    def place(self, at_um: Xy, angle_deg: float) -> None:
        with self._lock:
            if (held := self._held) is None:
                raise ConfigError("the gripper is empty: pick or load a part first")
            if len(self._set.parts) >= MAX_PARTS:
                raise ConfigError(f"the tray is full ({MAX_PARTS} parts): scatter fewer")
            offset = (held.x_um, held.y_um) @ geometry.unit([angle_deg, angle_deg + 90])
            x, y = (offset + at_um - self.look()[0].stage_um).tolist()
            self._held = None
            self._change(
                parts=(*self._set.parts, Lying(held.id, held.chip, x, y, held.heading_deg + angle_deg))
            )

    def _require_empty_gripper(self) -> None:
        if self._held:
            raise ConfigError("the gripper already holds a part: place it first")

    def _new_id(self) -> int:
        self._last_id += 1
        return self._last_id

    def _change(self, **changes: Any) -> None:
        with self._lock:
            self._set = replace(self._set, **changes)
