"""The workspace's captures, and the correction of their labels."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from pydantic import Field

from microdet.images import read_image
from microdet.server.routes.camera import GIVES_PNG
from microdet.server.routes.inputs import Body
from microdet.server.teacher import Teacher
from microdet.workspace.captures import Order, Page, Totals
from microdet.workspace.errors import ConflictError, NotFoundError
from microdet.workspace.records import Capture, Label
from microdet.workspace.thumbnails import thumbnail_jpeg

router = APIRouter(prefix="/v1", tags=["captures"])

_THUMBNAIL_PX = 256


async def _teacher(request: Request) -> Teacher:
    if request.app.state.teacher is None:
        raise ConflictError("this service has no workspace; start it with --workspace FOLDER")
    return request.app.state.teacher


TheTeacher = Annotated[Teacher, Depends(_teacher)]
Id = Annotated[int, Path(ge=0, lt=2**53)]


class Contents(Totals):
    quota_bytes: int
    problems: dict[str, str] = Field(description="Why automatic capture or a switch of models is failing")


class Listing(Body):
    reviewed: bool | None = None
    order: Order = "certainty"
    offset: int = Field(0, ge=0, lt=2**53)
    limit: int = Field(50, ge=1, le=1000)


class Correction(Body):
    labels: list[Label]
    reviewed: bool = Field(True, description="False saves a draft, which is kept but not trained on")
    revision: int | None = Field(None, description="The one that was edited; 409 if there is a later one")


@router.get("/workspace")
def workspace(teacher: TheTeacher) -> Contents:
    """409 if the service has no workspace, as for all captures, jobs and promotions."""
    captures = teacher.workspace.captures
    return Contents(
        **dict(captures.totals()), quota_bytes=int(captures.quota_bytes), problems=teacher.problems
    )


@router.post("/captures", status_code=201)
async def take_capture(teacher: TheTeacher, settle: bool = False) -> Capture:
    """Keeps a frame exposed after this request, with the model's proposals."""
    return await teacher.capture(settle)


@router.get("/captures")
def list_captures(teacher: TheTeacher, listing: Annotated[Listing, Query()]) -> Page:
    """Least certain first, by default."""
    return teacher.workspace.captures.page(**dict(listing))


@router.get("/captures/{id}")
def capture(teacher: TheTeacher, id: Id) -> Capture:
    return teacher.workspace.captures.get(id)


@router.put("/captures/{id}/labels")
def correct_labels(teacher: TheTeacher, id: Id, correction: Correction) -> Capture:
    """Replaces all of the image's labels. To accept the proposals, send them back as they are."""
    return teacher.workspace.captures.label(id, **dict(correction))


@router.delete("/captures/{id}", status_code=204)
def delete_capture(teacher: TheTeacher, id: Id) -> None:
    teacher.workspace.captures.delete(id)


@router.get("/captures/{id}/image", **GIVES_PNG)
def capture_image(teacher: TheTeacher, id: Id) -> Response:
    captures = teacher.workspace.captures
    try:
        return Response((captures.folder / captures.get(id).file).read_bytes(), media_type="image/png")
    except FileNotFoundError:
        raise NotFoundError(f"the image of capture {id} is gone from {captures.folder}") from None


@router.get(
    "/captures/{id}/thumbnail", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
)
def capture_thumbnail(teacher: TheTeacher, id: Id) -> Response:
    captures = teacher.workspace.captures
    rgb = read_image(captures.folder / captures.get(id).file)
    return Response(thumbnail_jpeg(rgb, _THUMBNAIL_PX), media_type="image/jpeg")
