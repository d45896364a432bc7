"""Pictures for people, each with the result that was measured on it."""

import asyncio
import base64
import time
from collections import deque
from contextlib import suppress
from functools import lru_cache

import cv2
import numpy as np
from pydantic import BaseModel, Field

from microdet.calibration.lens import Xy
from microdet.calibration.mapping import Mapping
from microdet.cameras.base import Frame
from microdet.images import Rgb, shrunk
from microdet.pipeline.live import Glimpse, Setup
from microdet.result import Result
from microdet.sensor import Sensor
from microdet.server.cell import Cell

MAX_SIDE_PX = 2048
GRID_POINTS = 17
_JPEG_QUALITY = 82
_MOVING_PERIOD_S, _STILL_PERIOD_S = 0.1, 0.8
_MAX_CORE_SHARE = 0.08
_PATIENCE_S = 1.0


class Picture(BaseModel):
    jpeg: str = Field(description=f"In base64; shrunk to at most {MAX_SIDE_PX} px a side")
    size_wh: tuple[int, int] = Field(description="Before shrinking: all pixel positions refer to this")
    grid_um: list[list[Xy]] | None = Field(description="Rows of evenly spaced positions, corner to corner")


class Preview(BaseModel):
    picture: Picture | None = Field(description="Null when there is no frame")
    result: Result | None = Field(description="Of this very picture; null if it was not measured")
    age_ms: float | None = Field(None, description="Since the picture's exposure")
    latency_ms: float | None = Field(None, description="From its exposure to its result")
    results_per_s: float | None = None


def picture_of(rgb: Rgb, mapping: Mapping | None = None) -> Picture:
    size_wh = rgb.shape[1], rgb.shape[0]
    bgr = cv2.cvtColor(shrunk(rgb, MAX_SIDE_PX), cv2.COLOR_RGB2BGR)
    jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
    grid_um = _grid_um(mapping, size_wh) if mapping else None
    return Picture.model_construct(jpeg=base64.b64encode(jpeg).decode(), size_wh=size_wh, grid_um=grid_um)


@lru_cache(1)
def _grid_um(mapping: Mapping, size_wh: tuple[int, int]) -> list[list[Xy]]:
    points_px = np.stack(np.meshgrid(*(np.linspace(0, side, GRID_POINTS) for side in size_wh)), axis=-1)
    return [[(x, y) for x, y in row] for row in mapping.to_um(points_px).round(3).tolist()]


@lru_cache(1)
def _mapping(setup: Setup, sensor: Sensor) -> Mapping | None:
    return setup.mapping(sensor)


class Previewer:
    """Encodes only while someone waits, and once for all who do. Only for the event loop's thread."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._making: asyncio.Task[str] | None = None
        self._due, self._resting_until = 0.0, 0.0
        self._shown: tuple[float, Setup] | None = None
        self._counts: deque[tuple[float, int]] = deque()

    async def next_json(self) -> str:
        if self._making is None or self._making.done():
            self._making = asyncio.create_task(self._make())
        return await asyncio.shield(self._making)

    async def _make(self) -> str:
        with self._cell.attended():
            await asyncio.sleep(self._due - time.monotonic())
            await self._rest()
            glimpse, result, latency_ms = await self._next_sight()
        preview = Preview(picture=None, result=result, latency_ms=latency_ms, results_per_s=self._rate())
        began, cost_s = time.monotonic(), 0.0
        if glimpse and (frame := glimpse.frame):
            mapping = _mapping(glimpse.setup, frame.sensor) if result and result.coordinates else None
            preview.picture, cost_s = await asyncio.to_thread(_costed_picture, frame.rgb, mapping)
            preview.age_ms = _age_ms(frame)
        self._due = began + max(_MOVING_PERIOD_S, cost_s / _MAX_CORE_SHARE)
        self._resting_until = began + _STILL_PERIOD_S
        final = result and "picture_changed" not in result.flags
        self._shown = (glimpse.still_since, glimpse.setup) if glimpse and final else None
        return preview.model_dump_json()

    async def _rest(self) -> None:
        """While the next picture would be the same as the last."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._resting_until - time.monotonic()):
                await self._cell.frames.first(lambda new: (new.still_since, new.setup) != self._shown)

    async def _next_sight(self) -> tuple[Glimpse | None, Result | None, float | None]:
        """The next result. If that is slow to come, as after a zoom change, the newest frame."""
        cell, before = self._cell, self._cell.results.latest
        try:
            async with asyncio.timeout(_PATIENCE_S):
                seen = await cell.result_after(before)
        except TimeoutError:
            glimpse = cell.frames.latest
            measured = before and before.glimpse is glimpse and before.glimpse.setup is cell.live.setup
            return glimpse, before.result if before and measured else None, None
        return seen.glimpse, seen.result, _age_ms(seen.glimpse.frame) if seen.glimpse.frame else None

    def _rate(self) -> float | None:
        now, count = time.monotonic(), self._cell.results.published
        self._counts.append((now, count))
        while now - self._counts[0][0] > 3 * _PATIENCE_S:
            self._counts.popleft()
        then, earlier = self._counts[0]
        return (count - earlier) / (now - then) if now > then else None


def _costed_picture(rgb: Rgb, mapping: Mapping | None) -> tuple[Picture, float]:
    began = time.thread_time()
    return picture_of(rgb, mapping), time.thread_time() - began


def _age_ms(frame: Frame) -> float:
    return max(time.time() - frame.captured_at, 0) * 1000
