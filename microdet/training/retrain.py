"""One retraining job, from a workspace's reviewed captures to a compared candidate.

torch is imported only once the job is on record, so that a refusal or an early cancel is quick.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import TypeVar

from microdet.errors import MicrodetError, TrainingError
from microdet.files import write_atomic
from microdet.inference.manifest import NETWORK_FILE
from microdet.pipeline.stills import Detector
from microdet.simulation.chips import CLASSES
from microdet.workspace.captures import to_dataset
from microdet.workspace.comparison import judge
from microdet.workspace.errors import ConflictError
from microdet.workspace.folder import Workspace
from microdet.workspace.jobs import (
    CHECKPOINT_FILE,
    COMPARISON_FILE,
    DEFAULT_MINUTES,
    REPORT_FILE,
    Job,
    Jobs,
    Point,
    Recipe,
)

T = TypeVar("T")

_CURVE_POINTS, _MOST_NOTES = 200, 20

log = logging.getLogger(__name__)


class _Record(logging.Handler):
    """Keeps a job's file up to date, with the run's warnings as its notes."""

    def __init__(self, jobs: Jobs, job: Job) -> None:
        super().__init__(logging.WARNING)
        self._jobs, self.job = jobs, job
        self._losses: dict[str, list[float]] = defaultdict(list)

    def emit(self, record: logging.LogRecord) -> None:
        self.job.notes = list(dict.fromkeys([*self.job.notes, record.getMessage()]))[:_MOST_NOTES]

    def update(self, **changes: object) -> None:
        self.job = self.job.model_copy(update=changes)
        self._jobs.save(self.job)

    def watch(self, step: int, spent: float, losses: dict[str, float]) -> bool:
        for name, loss in losses.items():
            self._losses[name].append(loss)
        if spent >= 1 or int(spent * _CURVE_POINTS) != int(self.job.progress * _CURVE_POINTS):
            point = Point(
                step=step, losses={name: round(fmean(some), 4) for name, some in self._losses.items()}
            )
            # A resumed run does the steps since its checkpoint again.
            curve = [*(earlier for earlier in self.job.curve if earlier.step < step), point]
            self.update(stage="exporting" if spent >= 1 else "training", progress=min(spent, 1), curve=curve)
            self._losses.clear()
        return self._jobs.is_cancelled(self.job.id)

    def require_wanted(self) -> None:
        if self._jobs.is_cancelled(self.job.id):
            raise TrainingError("the job was cancelled")

    def while_wanted(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            self.require_wanted()
            yield item


def retrain(root: Path, recipe: Recipe | None) -> None:
    """Without a recipe, the latest job is resumed. So is an interrupted one that had the same recipe and model."""
    workspace = Workspace(root)
    if int(os.environ.get("RANK", 0)):
        return _train(workspace, None)
    jobs = workspace.jobs
    with jobs.alone():
        record = _Record(jobs, _take_job(workspace, recipe))
        logging.getLogger("microdet").addHandler(record)
        try:
            record.update(pid=os.getpid())
            record.require_wanted()
            _train(workspace, record)
            record.update(stage="comparing", progress=1)
            no_worse = _compare(workspace, record)
            if no_worse and record.job.recipe.promote:
                _promote(workspace, record.job)
            record.update(state="done", no_worse=no_worse)
        except Exception as error:
            cause = str(error) if isinstance(error, MicrodetError | OSError) else repr(error)
            with suppress(OSError):  # On a full disk the job then shows as interrupted.
                cancelled = jobs.is_cancelled(record.job.id)
                record.update(
                    state="cancelled" if cancelled else "failed", error=None if cancelled else cause
                )
            raise
        finally:
            logging.getLogger("microdet").removeHandler(record)


def _take_job(workspace: Workspace, recipe: Recipe | None) -> Job:
    jobs = workspace.jobs
    latest = next(map(jobs.stored, jobs.numbers()), None)
    if latest and (
        recipe is None
        or (latest.state, latest.recipe, latest.start)
        == ("running", recipe, workspace.promotions.serving().model)
    ):
        log.info("Job %d, on the images that were reviewed at its start", latest.id)
        return jobs.reopen(latest.id)
    if recipe is None:
        raise ConflictError("there is no job to resume; start one without --resume")
    return workspace.new_job(recipe)


def _train(workspace: Workspace, record: _Record | None) -> None:
    """Only rank 0 has a record."""
    from microdet.training import ranks
    from microdet.training.loop import Budget
    from microdet.training.train import train

    with ranks.joined():
        job = workspace.jobs.stored(ranks.from_first(record.job.id if record else 0))
        folder, recipe = workspace.jobs.folder(job.id), job.recipe
        if ranks.from_first((folder / NETWORK_FILE).exists() and not (folder / CHECKPOINT_FILE).exists()):
            return
        dataset = to_dataset(workspace.jobs.data(job.id), workspace.captures.folder)
        budget = Budget.of(recipe.minutes, recipe.steps, DEFAULT_MINUTES)
        train(
            dataset, folder, budget, job.start, forget=recipe.forget, watch=record.watch if record else None
        )


def _compare(workspace: Workspace, record: _Record) -> bool:
    from microdet.training.compare import Example, contender, run_trial, simulated_examples
    from microdet.training.evaluate import readable
    from microdet.training.report import render_report

    job = record.job
    folder, captures = workspace.jobs.folder(job.id), workspace.jobs.data(job.id)
    detectors = Detector(job.start), Detector(folder)
    serving, candidate = map(contender, detectors)
    dataset, by_file = to_dataset(captures, workspace.captures.folder), {one.file: one for one in captures}
    held_out = (
        Example(f"capture {capture.id}", rgb, sample.labels, capture.zoom, capture.um_per_px)
        for sample, rgb in readable(dataset.splits["test"])
        for capture in [by_file[sample.path.name]]
    )
    # Reviewed images have every part labelled, so an answer of any other class is a mistake too.
    names = list({name.casefold(): name for name in (*dataset.classes, *serving.classes)}.values())
    results = [run_trial("held-out", record.while_wanted(held_out), names, *detectors)]
    if not job.recipe.forget and {name.casefold() for name in serving.classes} & set(CLASSES):
        results.append(run_trial("simulated", record.while_wanted(simulated_examples()), CLASSES, *detectors))
    comparison = judge(serving, candidate, [trial for trial, _ in results], job.recipe.forget)
    write_atomic(folder / REPORT_FILE, render_report(comparison, [worst for _, worst in results]).encode())
    write_atomic(folder / COMPARISON_FILE, comparison.model_dump_json().encode())
    verdict = "no worse" if comparison.no_worse else f"worse: {'; '.join(comparison.objections)}"
    log.info("Beside %s, %s is %s. See %s", serving.name, candidate.name, verdict, folder / REPORT_FILE)
    return comparison.no_worse


def _promote(workspace: Workspace, job: Job) -> None:
    try:
        workspace.promotions.promote(job.id)
        log.info("%s is in service", job.name)
    except ConflictError as error:
        log.warning("Not promoted: %s", error)
