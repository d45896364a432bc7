"""The zoom, the stage's position, and the camera's settings and picture."""

import asyncio
from typing import Any

from fastapi import APIRouter, Response
from pydantic import Field

from microdet.cameras.base import CameraSettings
from microdet.images import encode_image
from microdet.server.routes.inputs import Body, Position, TheCell
from microdet.server.settings import ZoomName

router = APIRouter(prefix="/v1", tags=["camera"])


class Zoom(Body):
    zoom: ZoomName


class ZoomChange(Zoom):
    uncalibrated: bool = Field(False, description="Accept a zoom that is yet to be calibrated")


class Stage(Body):
    position_um: Position | None = Field(description="Null while it is unknown, as during a move")


GIVES_PNG: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"image/png": {}}}}}


@router.put("/zoom")
async def set_zoom(cell: TheCell, change: ZoomChange) -> Zoom:
    """Says which zoom is set. No later result uses a frame from before. The simulator's zoom follows."""
    cell.set_zoom(change.zoom, change.uncalibrated)
    return Zoom(zoom=cell.live.setup.zoom)


@router.put("/stage", status_code=204)
async def report_stage(cell: TheCell, stage: Stage) -> None:
    """Says where a moving stage or camera has come to rest. No later result uses a frame from before."""
    cell.report_stage(stage.position_um)


@router.get("/camera")
async def camera_settings(cell: TheCell) -> CameraSettings:
    """The settings really in force."""
    return await asyncio.to_thread(cell.camera.settings)


@router.patch("/camera")
async def change_camera_settings(cell: TheCell, changes: CameraSettings) -> CameraSettings:
    """Changes the settings that are given. They are applied again whenever the camera reconnects."""
    await asyncio.to_thread(cell.camera.apply, changes)
    cell.live.change()
    return await asyncio.to_thread(cell.camera.settings)


@router.get("/frame", **GIVES_PNG)
async def frame(cell: TheCell, settle: bool = False) -> Response:
    """A frame exposed after this request, without loss."""
    taken, _ = await cell.picture(settle)
    headers = {"Cache-Control": "no-store", "X-Frame-Id": str(taken.id)}
    return Response(await asyncio.to_thread(encode_image, taken.rgb), 200, headers, "image/png")
