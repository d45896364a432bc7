"""Detection in uploaded images."""

import asyncio
from collections.abc import Callable
from copy import copy
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel
from starlette.datastructures import UploadFile

from microdet.calibration.mapping import Mapping
from microdet.errors import CalibrationError, ConfigError, ImageError
from microdet.images import Rgb, decode_image
from microdet.result import Result
from microdet.sensor import Sensor
from microdet.server.calibrator import required
from microdet.server.cell import Cell
from microdet.server.routes.inputs import Body, TheCell
from microdet.server.settings import ZoomName

router = APIRouter(tags=["parts"])

MAX_WAITING = 64
MAX_IN_MEMORY = 3
RECEIVE_S = 60

_BINARY = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
_BODY = {"application/octet-stream": {"schema": _BINARY}, "multipart/form-data": {"schema": _FORM}}
TAKES_IMAGE: dict[str, Any] = {"requestBody": {"required": True, "content": _BODY}}

Answer = Callable[[Result, Rgb, Mapping | None], BaseModel]


class Scale(Body):
    zoom: ZoomName | None = None
    um_per_px: float | None = None


class Uploads:
    """Only one image is searched at a time, so that the live loop keeps its share of the processor."""

    def __init__(self) -> None:
        self.waiting = 0
        self.in_memory, self.searching = asyncio.Semaphore(MAX_IN_MEMORY), asyncio.Lock()


@router.post("/v1/detect", response_model=Result, openapi_extra=TAKES_IMAGE)
async def detect(request: Request, cell: TheCell, scale: Annotated[Scale, Query()]) -> Response:
    """The result for an image. Microns need `zoom`, a level of the service's calibration, or `um_per_px`."""
    return await search_upload(request, cell, scale, lambda result, *_: result)


async def search_upload(request: Request, cell: Cell, scale: Scale, answer: Answer) -> Response:
    if scale.zoom and scale.um_per_px is not None:
        raise ConfigError("give either zoom or um_per_px, not both")
    cell.follow_calibration_file()
    uploads: Uploads = request.app.state.uploads
    if uploads.waiting >= MAX_WAITING:
        raise HTTPException(429, f"{MAX_WAITING} images are waiting already", {"Retry-After": "1"})
    uploads.waiting += 1
    try:
        async with uploads.in_memory:
            data, name = await _receive(request)
            async with uploads.searching:
                text = await asyncio.to_thread(_search, cell, data, name, scale, answer)
    finally:
        uploads.waiting -= 1
    return Response(text, media_type="application/json")


async def _receive(request: Request) -> tuple[bytes, str]:
    try:
        async with asyncio.timeout(RECEIVE_S):
            if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                return await request.body(), "upload"
            async with request.form(max_files=1, max_fields=16) as form:
                for _, value in form.multi_items():
                    if isinstance(value, UploadFile):
                        name = (value.filename or "upload").encode(errors="replace").decode()
                        return await value.read(), name
    except TimeoutError:
        raise TimeoutError(f"the image did not arrive within {RECEIVE_S} s") from None
    except (ValueError, LookupError) as error:
        raise ImageError(f"the multipart form is damaged ({error})") from error
    raise ImageError("the form holds no file")


def _search(cell: Cell, data: bytes, name: str, scale: Scale, answer: Answer) -> str:
    with cell.metrics.timer("upload"):
        rgb, mapping, setup = decode_image(data, name), None, cell.live.setup
        size_wh = rgb.shape[1], rgb.shape[0]
        if scale.um_per_px is not None:
            mapping = Mapping.from_scale(scale.um_per_px, size_wh)
        elif scale.zoom:
            if setup.fault:
                raise CalibrationError(setup.fault)
            mapping = required(setup.calibration).still_mapping(scale.zoom, Sensor(size_wh=size_wh))
        detector = copy(cell.detector)  # A switch of models must not come between these two.
        found = detector.find(rgb, mapping.um_per_px if mapping else None)
        result = detector.report(rgb, found, mapping, source=name, zoom=scale.zoom)
        return answer(result, rgb, mapping).model_dump_json()
