"""State, health and metrics."""

from importlib.metadata import version

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from microdet.calibration.lens import Xy
from microdet.calibration.model import Mount
from microdet.sensor import Sensor
from microdet.server.cell import Cell
from microdet.server.routes.inputs import TheCell

router = APIRouter(tags=["status"])

VERSION = version("microdet")


class CameraState(BaseModel):
    name: str
    connected: bool
    error: str | None
    sensor: Sensor | None
    reconnections: int
    dropped_frames: int
    incomplete_frames: int


class ModelState(BaseModel):
    name: str
    provider: str = Field(description="The onnxruntime provider really in use")
    classes: list[str]


class CalibrationState(BaseModel):
    file: str | None
    um_per_px: dict[str, float] = Field(description="Of each calibrated zoom")
    hand_eye: Mount | None


class Status(BaseModel):
    version: str
    ready: bool
    problem: str | None = Field(description="Why it is not ready")
    camera: CameraState
    model: ModelState
    zoom: str | None
    stage_um: Xy | None
    calibration: CalibrationState | None
    workspace: str | None


def _problem(cell: Cell) -> str | None:
    seen = cell.results.latest
    return cell.camera.error or (seen.result.error if seen else "waiting for the first result")


@router.get("/v1/status")
async def status(cell: TheCell) -> Status:
    camera, network, setup, glimpse = cell.camera, cell.detector.network, cell.live.setup, cell.frames.latest
    calibration = setup.calibration and CalibrationState(
        file=str(cell.calibration_file) if cell.calibration_file else None,
        um_per_px={name: level.lens.um_per_px for name, level in setup.calibration.levels.items()},
        hand_eye=setup.calibration.hand_eye and setup.calibration.hand_eye.mount,
    )
    return Status(
        version=VERSION,
        ready=_problem(cell) is None,
        problem=_problem(cell),
        camera=CameraState(
            name=camera.name,
            connected=camera.error is None,
            error=camera.error,
            sensor=glimpse and glimpse.frame and glimpse.frame.sensor,
            reconnections=camera.reconnections,
            dropped_frames=camera.dropped,
            incomplete_frames=camera.incomplete,
        ),
        model=ModelState(
            name=network.manifest.name,
            provider=network.provider,
            classes=[part.name for part in network.manifest.classes],
        ),
        zoom=setup.zoom,
        stage_um=setup.stage_um,
        calibration=calibration,
        workspace=cell.settings.workspace and str(cell.settings.workspace.resolve()),
    )


@router.get("/healthz")
async def alive(cell: TheCell) -> dict[str, str]:
    """200 while the live loop runs, with or without a camera."""
    if not cell.live.running:
        raise HTTPException(503, "the live loop has stopped")
    return {"status": "ok"}


@router.get("/readyz")
async def ready(cell: TheCell) -> dict[str, str]:
    """200 while results are `ok`, else 503."""
    if _problem(cell):
        raise HTTPException(503, "not ready: /v1/status says why")
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(cell: TheCell) -> Response:
    return Response(generate_latest(cell.metrics.registry), media_type=CONTENT_TYPE_LATEST)
