"""Retraining jobs. Each is a folder, which ends as a model's folder. Only the latest job can run.

The process that works on it holds a lock, which the system frees however that process ends.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, Field, RootModel, ValidationError

from microdet.errors import ConfigError, explain
from microdet.files import write_atomic
from microdet.workspace.comparison import Comparison
from microdet.workspace.errors import ConflictError, NotFoundError, WorkspaceError, named_faults
from microdet.workspace.records import Labelled

JOB_FILE, DATA_FILE, COMPARISON_FILE, REPORT_FILE = "job.json", "data.json", "comparison.json", "report.html"
CHECKPOINT_FILE, _LOG_FILE, _CANCEL_FILE = "checkpoint.pt", "log.txt", "cancel"
DEFAULT_MINUTES = 10
_PREFIX = "retrained-"
_PROBE_S = 2
_BUSY = "a job is running in this workspace; wait for it, or cancel it"

M = TypeVar("M", bound=BaseModel)


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    minutes: float | None = Field(None, ge=0.01, le=1e5, description=f"{DEFAULT_MINUTES} by default")
    steps: int | None = Field(None, ge=1, le=10**8, description="In place of a time")
    forget: bool = Field(False, description="A model with the classes of the captures alone")
    promote: bool = Field(False, description="Put it in service at the end, if it is no worse")


class Point(BaseModel):
    step: int
    losses: dict[str, float] = Field(description="Means since the point before")


class Job(BaseModel):
    version: Literal[1] = 1
    id: int
    name: str = Field(description="Of its model")
    recipe: Recipe
    start: str = Field(description="The model that it learns from, and is compared with")
    images: dict[str, int] = Field(description="In each split")
    created_at: float
    state: Literal["running", "done", "cancelled", "interrupted", "failed"] = "running"
    stage: Literal["starting", "training", "exporting", "comparing"] = "starting"
    progress: float = Field(0, description="Of the training's budget, from 0 to 1")
    pid: int | None = None
    error: str | None = None
    no_worse: bool | None = None
    notes: list[str] = Field([], description="Such as a dropped class or a damaged image")
    curve: list[Point] = []


class Data(RootModel[list[Labelled]]):
    """The reviewed captures as they were at the start, so that a resumed job learns from the same."""


def require_training_extra() -> None:
    if not all(map(find_spec, ("torch", "timm", "onnxscript", "faster_coco_eval", "jinja2"))):
        raise ConfigError(
            'this needs the training extra: install again with it, as in pip install ".[train]"'
        )


class Jobs:
    def __init__(self, root: Path) -> None:
        self._root, self._folder = root, root / "models"
        self._child: subprocess.Popen | None = None

    def folder(self, number: int) -> Path:
        return self._folder / f"{_PREFIX}{number}"

    def numbers(self) -> list[int]:
        """Latest first."""
        names = (
            file.parent.name.removeprefix(_PREFIX) for file in self._folder.glob(f"{_PREFIX}*/{JOB_FILE}")
        )
        return sorted((int(name) for name in names if name.isdecimal()), reverse=True)

    def get(self, number: int) -> Job:
        job = self.stored(number)
        if job.state == "running" and not (self.numbers()[0] == number and self._is_busy()):
            job = self.stored(number)  # It may have ended in between.
            job.state = "interrupted" if job.state == "running" else job.state
        return job

    def stored(self, number: int) -> Job:
        return self._read(number, JOB_FILE, Job, f"there is no job {number}")

    def data(self, number: int) -> list[Labelled]:
        return self._read(number, DATA_FILE, Data, f"job {number} has lost its {DATA_FILE}").root

    def comparison(self, number: int) -> Comparison:
        return self._read(number, COMPARISON_FILE, Comparison, f"there is no finished job {number}")

    def save(self, job: Job) -> None:
        write_atomic(self.folder(job.id) / JOB_FILE, job.model_dump_json().encode())

    @contextmanager
    def alone(self) -> Iterator[None]:
        """For whoever makes, reopens or runs a job."""
        try:
            held = self._lock().acquire(_PROBE_S)  # Others take it for a moment, to see whether it is free.
        except Timeout:
            raise ConflictError(_BUSY) from None
        with held:
            yield

    def create(self, recipe: Recipe, start: str, reviewed: list[Labelled], after: int) -> Job:
        """Its number is above `after`, and above that of every job."""
        if not {"train", "test"} <= {capture.split for capture in reviewed if capture.counts}:
            raise ConflictError(
                "retraining needs reviewed images with parts, of at least two different scenes: "
                f"one to learn from and one to hold out ({len(reviewed)} reviewed so far)"
            )
        number = max([after, *self.numbers()]) + 1
        folder, splits = self.folder(number), [capture.split for capture in reviewed]
        images = {split: splits.count(split) for split in ("train", "val", "test")}
        job = Job(
            id=number, name=folder.name, recipe=recipe, start=start, images=images, created_at=time.time()
        )
        folder.mkdir(parents=True, exist_ok=True)
        write_atomic(folder / DATA_FILE, Data(reviewed).model_dump_json().encode())
        self.save(job)
        for checkpoint in self._folder.glob(f"{_PREFIX}*/{CHECKPOINT_FILE}"):
            checkpoint.unlink()
        return job

    def reopen(self, number: int) -> Job:
        job = self.stored(number)
        if job.state == "done" or number != self.numbers()[0]:
            raise ConflictError(f"job {number} is finished or is not the latest; start a new one")
        if job.pid:  # If no process has had the job yet, a cancel is meant for this one.
            (self.folder(number) / _CANCEL_FILE).unlink(missing_ok=True)
        job.state, job.stage, job.error, job.pid = "running", "starting", None, None
        self.save(job)
        return job

    def require_idle(self) -> None:
        """Also refuses while a launched process has yet to take the lock."""
        if any(self.get(number).state == "running" for number in self.numbers()[:1]):
            raise ConflictError(_BUSY)

    def launch(self, number: int) -> None:
        """In a process of its own, which outlives this one and does not get its Ctrl-C."""
        command = [sys.executable, "-m", "microdet", "retrain", str(self._root), "--resume"]
        with (self.folder(number) / _LOG_FILE).open("ab") as log:
            # A new session would do too, but Linux weighs priorities only within a session.
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=None if sys.platform == "win32" else 0,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )

    def cancel(self, number: int) -> None:
        """The job stops after its present step, with a checkpoint."""
        if (state := self.get(number).state) != "running":
            raise ConflictError(f"job {number} is not running: it is {state}")
        with named_faults(self._root):
            (self.folder(number) / _CANCEL_FILE).touch()

    def is_cancelled(self, number: int) -> bool:
        return (self.folder(number) / _CANCEL_FILE).exists()

    def _is_busy(self) -> bool:
        if self._child and self._child.poll() is None:
            return True
        try:
            with self._lock().acquire(0.1, 0.01):
                return False
        except Timeout:
            return True

    def _lock(self) -> FileLock:
        return FileLock(self._root / "job.lock")

    def _read(self, number: int, file: str, kind: type[M], absent: str) -> M:
        path = self.folder(number) / file
        try:
            return kind.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            raise NotFoundError(absent) from None
        except ValidationError as error:
            raise WorkspaceError(f"{path} is damaged ({explain(error)}); delete its folder") from error
