"""Calibration on the live camera: takes the pictures, remembers the points, and keeps what comes out."""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from pydantic import BaseModel

from microdet.calibration.align import AlignReport, align_by_pictures, align_by_positions
from microdet.calibration.check import CheckReport, check
from microdet.calibration.fit import Residuals
from microdet.calibration.hand_eye import (
    MAX_PAIRS,
    HandEyeReport,
    checked_points,
    correct_offset,
    fit_hand_eye,
    measured_level,
)
from microdet.calibration.lens import Xy
from microdet.calibration.levels import Calibrated, LevelReport, calibrate_level, set_scale
from microdet.calibration.model import Calibration, Mount, Target
from microdet.calibration.store import save_calibration
from microdet.cameras.base import Frame
from microdet.errors import CalibrationError, CameraError
from microdet.pipeline.live import Setup
from microdet.sensor import Sensor
from microdet.server.cell import Cell

T = TypeVar("T")


class Point(BaseModel):
    zoom: str
    px: Xy
    position_um: Xy
    part_id: int | None


class HandEyeFit(HandEyeReport):
    aligned: list[AlignReport]


class Calibrator:
    """A refusal leaves the calibration as it was."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._lock = asyncio.Lock()
        self.points: list[Point] = []
        self._points_sensor: Sensor | None = None
        self._reference: tuple[str, Frame, Xy | None] | None = None
        self._drafts = 0
        self._draft: tuple[Calibration | None, Calibrated] | None = None
        self.residuals: tuple[Residuals, tuple[int, int]] | None = None
        """Of the last fit or check of a target, with the size of its field."""

    async def level(self, target: Target, pitch_um: float) -> LevelReport:
        frame, setup = await self._cell.picture()
        zoom = _zoom_name(setup)
        return await self._set_level(
            lambda old: calibrate_level(old, zoom, frame.sensor, [frame.rgb], target, pitch_um)
        )

    async def draft(self, target: Target, pitch_um: float) -> tuple[int, Frame, Calibrated]:
        """As `level`, but nothing changes before `save_draft`."""
        frame, setup = await self._cell.picture()
        old, zoom = setup.calibration, _zoom_name(setup)
        async with self._lock:
            done = await asyncio.to_thread(
                calibrate_level, old, zoom, frame.sensor, [frame.rgb], target, pitch_um
            )
        self._drafts, self._draft = self._drafts + 1, (old, done)
        return self._drafts, frame, done

    async def save_draft(self, number: int) -> LevelReport:
        draft = self._draft if number == self._drafts else None

        def drafted(old: Calibration | None) -> Calibrated:
            if draft is None or draft[0] != old:
                raise CalibrationError("a newer draft or calibration has been made: capture the target again")
            return draft[1]

        return await self._set_level(drafted)

    async def scale(self, um_per_px: float) -> LevelReport:
        frame, setup = await self._cell.picture(settle=False)
        return await self._set_level(lambda old: set_scale(old, _zoom_name(setup), frame.sensor, um_per_px))

    async def check(self, target: Target, pitch_um: float) -> CheckReport:
        frame, setup = await self._cell.picture()
        calibration = required(setup.calibration)
        async with self._lock:
            report, residuals = await asyncio.to_thread(
                check, calibration, setup.zoom, frame.sensor, frame.rgb, target, pitch_um
            )
        self.residuals = residuals, frame.sensor.size_wh
        return report

    async def remember_reference(self) -> str:
        frame, setup = await self._cell.picture()
        zoom = measured_level(required(setup.calibration), setup.zoom)
        self._reference = zoom, frame, self._cell.last_stage_um
        return zoom

    async def align(self) -> AlignReport:
        if self._reference is None:
            raise CalibrationError("first POST /v1/calibration/align/reference at another zoom")
        (name, reference, stage_um), (frame, setup) = self._reference, await self._cell.picture()
        if stage_um not in (None, self._cell.last_stage_um):
            raise CalibrationError("the stage has moved: take the reference again")
        if frame.sensor != reference.sensor:
            raise CalibrationError("the camera's region has changed: take the reference again")
        zoom = _zoom_name(setup)
        return await self._update(
            lambda old: align_by_pictures(required(old), zoom, frame.sensor, frame.rgb, name, reference.rgb)
        )

    async def add_point(self, position_um: Xy, part_id: int | None, px: Xy | None) -> Point:
        if len(self.points) >= MAX_PAIRS:
            raise CalibrationError(f"there are {MAX_PAIRS} points already: fit or delete them")
        point, sensor = await self._sight(position_um, part_id, px)
        if self.points and sensor != self._points_sensor:
            raise CalibrationError("the camera's region has changed: delete the points and start again")
        self._points_sensor, self._reference = sensor, None  # Each point is taken after a move.
        self.points.append(point)
        return point

    async def fit_hand_eye(self, mount: Mount | None, landmark_um: Xy | None) -> HandEyeFit:
        """At the zoom with the most points. The points of each other zoom give that one's centre shift."""
        points, sensor = self.points[:], self._points_sensor
        if not points or not sensor:
            raise CalibrationError("too few points (0): POST 9 or more to /v1/calibration/hand-eye/points")
        main, *others = (zoom for zoom, _ in Counter(point.zoom for point in points).most_common())

        def pairs(zoom: str) -> tuple[list[Xy], list[Xy]]:
            return [p.px for p in points if p.zoom == zoom], [p.position_um for p in points if p.zoom == zoom]

        def fit(old: Calibration | None) -> tuple[Calibration, HandEyeFit]:
            new, report = fit_hand_eye(required(old), main, sensor, *pairs(main), mount, landmark_um)
            if others and new.needs_stage:
                raise CalibrationError(
                    "with a moving mount, take all points at one zoom and align by pictures"
                )
            done = HandEyeFit(**dict(report), aligned=[])
            for zoom in others:
                new, shift = align_by_positions(new, zoom, sensor, *pairs(zoom))
                done.aligned.append(shift)
            done.unaligned = [zoom for zoom in report.unaligned if zoom not in others]
            return new, done

        report = await self._update(fit)
        del self.points[: len(points)]
        return report

    async def offset(self, position_um: Xy, part_id: int | None, px: Xy | None, force: bool) -> Xy:
        point, sensor = await self._sight(position_um, part_id, px)
        setup = self._cell.live.setup
        if setup.needs_stage and (cause := (await self._cell.observe()).result.error):
            raise CalibrationError(cause)
        return await self._update(
            lambda old: correct_offset(
                required(old), point.zoom, sensor, point.px, position_um, setup.stage_um, force
            )
        )

    async def discard(self) -> None:
        await self._update(lambda _: (None, None))
        self.points.clear()
        self._reference = self.residuals = None

    async def _sight(self, position_um: Xy, part_id: int | None, px: Xy | None) -> tuple[Point, Sensor]:
        required(self._cell.live.setup.calibration)
        if px is not None:
            frame, setup = await self._cell.picture(settle=False)
        else:
            seen = await self._cell.observe(settle=True)
            if seen.glimpse.frame is None:
                raise CameraError(seen.result.error)
            frame, setup = seen.glimpse.frame, seen.glimpse.setup
            whole = [
                part for part in seen.seen if not {"cut_by_edge", "no_pose", "overlapped"} & {*part.flags}
            ]
            parts = [part for part in whole if part_id in (None, part.id)]
            if part_id is not None and not parts:
                raise CalibrationError(f"part {part_id} is not wholly in view")
            if len(parts) != 1:
                raise CalibrationError(
                    f"{len(parts)} whole parts are in view: leave one, or give part_id or px"
                )
            px, part_id = (parts[0].px.x, parts[0].px.y), parts[0].id
        checked_points(px, frame.sensor.size_wh)
        zoom = measured_level(required(setup.calibration), setup.zoom)
        return Point(zoom=zoom, px=px, position_um=position_um, part_id=part_id), frame.sensor

    async def _set_level(self, work: Callable[[Calibration | None], Calibrated]) -> LevelReport:
        done = await self._update(lambda old: ((new := work(old)).calibration, new))
        self.residuals = (done.residuals, done.calibration.sensor.size_wh) if done.residuals else None
        return done.report

    async def _update(self, work: Callable[[Calibration | None], tuple[Calibration | None, T]]) -> T:
        cell, file = self._cell, self._cell.calibration_file
        if not file and not cell.microscope:
            raise CalibrationError("there is nowhere to keep a calibration: restart with --workspace DIR")
        async with self._lock:
            cell.follow_calibration_file()
            calibration, report = await asyncio.to_thread(work, cell.live.setup.calibration)
            if file:
                await asyncio.to_thread(save_calibration, file, calibration)
                cell.follow_calibration_file()
            cell.live.change(calibration=calibration, fault=None)
        return report


def required(calibration: Calibration | None) -> Calibration:
    if calibration is None:
        raise CalibrationError("there is no calibration yet: POST /v1/calibration/level first")
    return calibration


def _zoom_name(setup: Setup) -> str:
    if setup.zoom is None:
        raise CalibrationError("say which zoom is set first: PUT /v1/zoom")
    return setup.zoom
