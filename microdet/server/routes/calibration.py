"""Calibration on the live camera, always at the zoom that is set."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import BaseModel, Field

from microdet.calibration.align import AlignReport
from microdet.calibration.check import CheckReport
from microdet.calibration.hand_eye import MAX_SHIFT_UM
from microdet.calibration.lens import Xy
from microdet.calibration.levels import LevelReport
from microdet.calibration.model import Calibration, Mount, Target
from microdet.calibration.picture import draw_residuals
from microdet.images import encode_image
from microdet.server.calibrator import Calibrator, HandEyeFit, Point
from microdet.server.routes.camera import GIVES_PNG, Zoom
from microdet.server.routes.inputs import Body, Position, TheCell

router = APIRouter(prefix="/v1/calibration", tags=["calibration"])


async def _calibrator(request: Request) -> Calibrator:
    return request.app.state.calibrator


TheCalibrator = Annotated[Calibrator, Depends(_calibrator)]


class Shown(Body):
    target: Target
    pitch_um: float = Field(gt=0, description="From one line or dot to the next, or the side of a square")


class KnownScale(Body):
    um_per_px: float = Field(gt=0)


class Sighting(Body):
    """Without `part_id` or `px`, the thing seen is the one whole part in view."""

    position_um: Position = Field(description="Of the thing seen; for a moving mount's points, of the stage")
    part_id: int | None = None
    px: Position | None = Field(None, description="Where you see it yourself, such as a tool's tip")


class Drift(Sighting):
    force: bool = Field(False, description=f"Accept a shift of over {MAX_SHIFT_UM:g} microns")


class Mounting(Body):
    mount: Mount | None = Field(None, description="By default as before, or else fixed")
    landmark_um: Position | None = Field(None, description="With a moving mount: where the thing seen is")


class Offset(BaseModel):
    shift_um: Xy


@router.get("")
async def calibration(cell: TheCell) -> Calibration:
    """The calibration in use, as its file holds it."""
    if cell.live.setup.calibration is None:
        raise HTTPException(404, "there is no calibration yet")
    return cell.live.setup.calibration


@router.delete("", status_code=204)
async def discard_calibration(calibrator: TheCalibrator) -> None:
    """Starts afresh, as for another camera. The file goes to its history."""
    await calibrator.discard()


@router.post("/level")
async def calibrate_level(calibrator: TheCalibrator, shown: Shown) -> LevelReport:
    """Calibrates this zoom from the target in view."""
    return await calibrator.level(shown.target, shown.pitch_um)


@router.post("/scale")
async def set_scale(calibrator: TheCalibrator, known: KnownScale) -> LevelReport:
    """Sets this zoom from a scale that you know."""
    return await calibrator.scale(known.um_per_px)


@router.post("/check")
async def check(calibrator: TheCalibrator, shown: Shown) -> CheckReport:
    """Verifies this zoom against the target in view."""
    return await calibrator.check(shown.target, shown.pitch_um)


@router.get("/residuals", **GIVES_PNG)
def residuals(calibrator: TheCalibrator) -> Response:
    """A picture of the residuals of the last level or check."""
    if calibrator.residuals is None:
        raise HTTPException(404, "no target has been measured since the service started")
    return Response(encode_image(draw_residuals(*calibrator.residuals)), media_type="image/png")


@router.post("/align/reference")
async def take_reference(calibrator: TheCalibrator) -> Zoom:
    """Remembers the picture at this zoom, for `align`."""
    return Zoom(zoom=await calibrator.remember_reference())


@router.post("/align")
async def align(calibrator: TheCalibrator) -> AlignReport:
    """Measures the centre shift from the reference to this zoom. Nothing may have moved in between."""
    return await calibrator.align()


@router.get("/hand-eye/points")
async def points(calibrator: TheCalibrator) -> list[Point]:
    return calibrator.points


@router.post("/hand-eye/points")
async def add_point(calibrator: TheCalibrator, sighting: Sighting) -> Point:
    """Waits until the picture is still, measures the part, and keeps it with the position."""
    return await calibrator.add_point(sighting.position_um, sighting.part_id, sighting.px)


@router.delete("/hand-eye/points", status_code=204)
async def delete_points(calibrator: TheCalibrator) -> None:
    calibrator.points.clear()


@router.post("/hand-eye")
async def fit_hand_eye(calibrator: TheCalibrator, mounting: Mounting | None = None) -> HandEyeFit:
    """Fits the zoom with the most points, aligns the others that have any, and uses the points up."""
    mounting = mounting or Mounting()
    return await calibrator.fit_hand_eye(mounting.mount, mounting.landmark_um)


@router.post("/offset")
async def correct_offset(calibrator: TheCalibrator, drift: Drift) -> Offset:
    """Corrects every zoom from one point, after drift or a change of tool."""
    return Offset(shift_um=await calibrator.offset(drift.position_um, drift.part_id, drift.px, drift.force))
