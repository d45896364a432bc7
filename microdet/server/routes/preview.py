"""Pictures with what was measured on them: live, of an upload, and of a calibration target."""

import asyncio
from typing import Annotated

import cv2
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from microdet.calibration.lens import Xy
from microdet.calibration.levels import LevelReport
from microdet.calibration.mapping import Mapping
from microdet.calibration.region import to_calibrated
from microdet.geometry import transform
from microdet.images import Rgb
from microdet.result import Result
from microdet.server.preview import Picture, Preview, picture_of
from microdet.server.routes.calibration import Shown, TheCalibrator
from microdet.server.routes.detect import TAKES_IMAGE, Scale, search_upload
from microdet.server.routes.inputs import TheCell

router = APIRouter(prefix="/v1", tags=["preview"])


class Draft(BaseModel):
    id: int
    report: LevelReport
    picture: Picture
    marks_px: list[Xy]
    errors_px: list[Xy] = Field(description="Of each mark, from a fit that left it out")
    used: list[bool] = Field(description="False for an outlier")


@router.get("/preview", response_model=Preview)
async def live_preview(request: Request) -> Response:
    """The next live picture with its own result. Ask again to keep watching: the service sets the pace."""
    text = await request.app.state.previewer.next_json()
    return Response(text, 200, {"Cache-Control": "no-store"}, "application/json")


@router.post("/preview", response_model=Preview, openapi_extra=TAKES_IMAGE)
async def upload_preview(request: Request, cell: TheCell, scale: Annotated[Scale, Query()]) -> Response:
    """As `POST /v1/detect`, with the picture as it was decoded."""

    def with_picture(result: Result, rgb: Rgb, mapping: Mapping | None) -> Preview:
        return Preview(picture=picture_of(rgb, mapping), result=result)

    return await search_upload(request, cell, scale, with_picture)


@router.post("/calibration/drafts")
async def draft_level(calibrator: TheCalibrator, shown: Shown) -> Draft:
    """Fits this zoom from the target in view, to be looked at. Nothing changes until it is saved."""
    number, frame, done = await calibrator.draft(shown.target, shown.pitch_um)
    assert done.residuals
    to_frame = cv2.invertAffineTransform(to_calibrated(frame.sensor, done.calibration.sensor))
    return Draft(
        id=number,
        report=done.report,
        picture=await asyncio.to_thread(picture_of, frame.rgb),
        marks_px=transform(done.residuals.seen.points_px, to_frame.astype(float)).round(3).tolist(),
        errors_px=(done.residuals.errors_px @ to_frame[:, :2].T).round(4).tolist(),
        used=done.residuals.used.tolist(),
    )


@router.post("/calibration/drafts/{draft_id}/save")
async def save_draft(calibrator: TheCalibrator, draft_id: int) -> LevelReport:
    """Puts the newest draft in force, unless the calibration has changed since it was made."""
    return await calibrator.save_draft(draft_id)
