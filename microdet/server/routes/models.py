"""Retraining jobs, their comparisons, and the model in service."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from microdet.server.routes.captures import Id, TheTeacher
from microdet.workspace.comparison import Comparison
from microdet.workspace.errors import NotFoundError
from microdet.workspace.jobs import REPORT_FILE, Job, Recipe
from microdet.workspace.promotions import Serving

router = APIRouter(prefix="/v1", tags=["models"])

_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


@router.post("/jobs", status_code=202)
async def start_job(teacher: TheTeacher, recipe: Recipe | None = None) -> Job:
    """Retrains the serving model on the reviewed captures, and compares the two. One job runs at a time."""
    return await teacher.run_job(recipe or Recipe())


@router.get("/jobs")
def list_jobs(teacher: TheTeacher, limit: Annotated[int, Query(ge=1, le=1000)] = 20) -> list[Job]:
    """Latest first."""
    jobs = teacher.workspace.jobs
    return [jobs.get(number) for number in jobs.numbers()[:limit]]


@router.get("/jobs/{id}")
def job(teacher: TheTeacher, id: Id) -> Job:
    return teacher.workspace.jobs.get(id)


@router.post("/jobs/{id}/cancel", status_code=202)
def cancel_job(teacher: TheTeacher, id: Id) -> Job:
    """Its state becomes `cancelled` once its present step is done."""
    teacher.workspace.jobs.cancel(id)
    return teacher.workspace.jobs.get(id)


@router.post("/jobs/{id}/resume", status_code=202)
async def resume_job(teacher: TheTeacher, id: Id) -> Job:
    """The latest job goes on from its checkpoint, if it was interrupted or cancelled, or has failed."""
    return await teacher.run_job(id)


@router.get("/jobs/{id}/comparison")
def comparison(teacher: TheTeacher, id: Id) -> Comparison:
    return teacher.workspace.jobs.comparison(id)


@router.get("/jobs/{id}/report", response_class=HTMLResponse)
def report(teacher: TheTeacher, id: Id) -> HTMLResponse:
    """The comparison as one page, with inline styles and pictures and no script."""
    try:
        page = (teacher.workspace.jobs.folder(id) / REPORT_FILE).read_bytes()
    except FileNotFoundError:
        raise NotFoundError(f"there is no finished job {id}") from None
    return HTMLResponse(page, headers={"Content-Security-Policy": _REPORT_POLICY})


@router.post("/jobs/{id}/promote")
async def promote(teacher: TheTeacher, id: Id) -> Serving:
    """Puts the job's model in service. 409 if it is worse, or was compared with another than the serving one."""
    return await teacher.switch(partial(teacher.workspace.promotions.promote, id))


@router.get("/model")
async def serving_model(teacher: TheTeacher) -> Serving:
    return teacher.serving


@router.post("/model/rollback")
async def roll_back(teacher: TheTeacher) -> Serving:
    """Returns to the model from before the last promotion."""
    return await teacher.switch(teacher.workspace.promotions.roll_back)
