"""The web application: routes, guards, and what each fault becomes."""

from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import Response

from microdet.errors import CameraError, ImageTooLargeError, MicrodetError, ModelError, explain
from microdet.server.calibrator import Calibrator
from microdet.server.cell import Cell
from microdet.server.guards import Guards, problem
from microdet.server.preview import Previewer
from microdet.server.routes import (
    calibration,
    camera,
    captures,
    console,
    detect,
    models,
    parts,
    preview,
    simulator,
    status,
)
from microdet.server.sorting import Sorter
from microdet.server.teacher import Teacher
from microdet.workspace.errors import ConflictError, FullError, NotFoundError, WorkspaceError

_HTTP_STATUS: dict[type[Exception], int] = {
    ImageTooLargeError: 413,
    CameraError: 503,
    ModelError: 500,
    TimeoutError: 408,
    ClientDisconnect: 400,
    NotFoundError: 404,
    ConflictError: 409,
    FullError: 507,
    WorkspaceError: 500,
    MicrodetError: 422,
    RequestValidationError: 422,
    WebSocketRequestValidationError: 422,
}


class Problem(BaseModel):
    detail: str


def create_app(cell: Cell, teacher: Teacher | None = None) -> FastAPI:
    """The caller starts and closes `cell` and `teacher`."""
    app = create_api(simulated=cell.microscope is not None)
    app.state.cell, app.state.calibrator, app.state.uploads = cell, Calibrator(cell), detect.Uploads()
    app.state.previewer, app.state.sorter = Previewer(cell), Sorter()
    app.state.teacher = teacher
    app.add_middleware(Guards, settings=cell.settings)
    return app


def create_api(simulated: bool) -> FastAPI:
    app = FastAPIOffline(
        title="microdet",
        version=status.VERSION,
        description="Poses of loose chip parts. `WS /v1/stream` sends one `Result` a message.",
        redoc_url=None,
        static_url="/console/swagger",  # Swagger UI's own files, which need no token there.
        generate_unique_id_function=lambda route: route.name,
        responses={
            code: {"model": Problem, "description": "The cause, on one line"} for code in ("4XX", "5XX")
        },
    )
    topics = parts, detect, camera, calibration, captures, models, preview, status, console
    for topic in (*topics, *([simulator] if simulated else [])):
        app.include_router(topic.router)
    for kind in _HTTP_STATUS:
        app.add_exception_handler(kind, _refuse)
    return app


async def _refuse(_: HTTPConnection, error: Any) -> Response:
    code = next(code for kind, code in _HTTP_STATUS.items() if isinstance(error, kind))
    return problem(code, explain(error) if hasattr(error, "errors") else str(error))
