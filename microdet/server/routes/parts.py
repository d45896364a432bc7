"""Live results, on request and as a stream."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Response, WebSocket, WebSocketDisconnect
from pydantic import Field

from microdet.errors import CameraError
from microdet.pipeline.live import Observation
from microdet.result import MAX_TIMEOUT_S, PULL_AGAIN, Result
from microdet.server.cell import TIMEOUT_S, Cell
from microdet.server.routes.inputs import TheCell
from microdet.server.selection import Selection

router = APIRouter(tags=["parts"])

_HTTP_STATUS = {"ok": 200, "error": 409, "no_camera": 503}


class PartsQuery(Selection):
    fresh: bool = Field(True, description="False gives the latest result at once")
    settle: bool = Field(False, description="First wait until the picture is still")
    timeout_s: float = Field(TIMEOUT_S, gt=0, le=MAX_TIMEOUT_S)


class StreamQuery(Selection):
    pull: bool = Field(False, description="Send one result for each message from the client")
    token: str | None = None


@router.get(
    "/v1/parts",
    response_model=Result,
    responses={
        408: {"model": Result, "description": "No such result in time"},
        409: {"model": Result, "description": "The calibration does not hold for this picture"},
        503: {"model": Result, "description": "No camera"},
    },
)
async def parts(cell: TheCell, query: Annotated[PartsQuery, Query()]) -> Response:
    """The parts in a frame whose exposure began after this request arrived."""
    query.require_known(_labels(cell))
    try:
        seen = await cell.observe(query.fresh, query.settle, query.timeout_s)
        status, text = query.render(seen, _labels(cell))
        code = _HTTP_STATUS[status]
    except TimeoutError as error:
        model, zoom = cell.detector.network.manifest.name, cell.live.setup.zoom
        late = Result(status="error", source=cell.camera.name, model=model, zoom=zoom, error=str(error))
        code, text = 408, late.model_dump_json()
    return Response(text, code, {"Cache-Control": "no-store"}, "application/json")


@router.websocket("/v1/stream")
async def stream(socket: WebSocket, cell: TheCell, query: Annotated[StreamQuery, Query()]) -> None:
    query.require_known(_labels(cell))
    opened = cell.results.latest
    await socket.accept()
    asked, again = asyncio.Event(), asyncio.Event()
    with cell.attended(), cell.metrics.stream_clients.track_inprogress():
        sender = asyncio.create_task(_send_results(socket, cell, query, asked, again, opened))
        try:
            while (message := await socket.receive())["type"] == "websocket.receive":
                if message.get("text") == PULL_AGAIN:
                    again.set()
                asked.set()
        finally:
            sender.cancel()


async def _send_results(
    socket: WebSocket,
    cell: Cell,
    query: StreamQuery,
    asked: asyncio.Event,
    again: asyncio.Event,
    sent: Observation | None,
) -> None:
    with suppress(WebSocketDisconnect, CameraError):
        while True:
            if query.pull:
                await asked.wait()
                asked.clear()
            before = None if again.is_set() else sent
            again.clear()
            sent = await cell.result_after(before)
            await socket.send_text(query.render(sent, _labels(cell))[1])


def _labels(cell: Cell) -> list[str]:
    return [part.name for part in cell.detector.network.manifest.classes]
