"""A cell's workspace at work: captures from the live picture, jobs, and the switch of models.

Only for the event loop's thread. All that reads the disk or runs a network goes to other threads.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from copy import copy

from microdet.cameras.base import Frame
from microdet.errors import CalibrationError, MicrodetError, ModelError
from microdet.inference.network import Network
from microdet.pipeline.live import Observation, Setup
from microdet.server.cell import STILL_S, Cell
from microdet.workspace.errors import named_faults
from microdet.workspace.folder import Workspace
from microdet.workspace.jobs import Job, Recipe, require_training_extra
from microdet.workspace.promotions import Serving
from microdet.workspace.proposals import is_doubtful, propose
from microdet.workspace.records import Capture, Optics, Origin, Reason

_FOLLOW_S = 1.0

log = logging.getLogger(__name__)


class Teacher:
    """Make it before the cell starts, so that no result comes from a model that is out of service."""

    def __init__(self, cell: Cell) -> None:
        settings = cell.settings
        assert settings.workspace
        self._cell = cell
        self.workspace = Workspace(settings.workspace, True, settings.capture.quota_mb * 1e6)
        self.workspace.promotions.set_base(settings.model or cell.detector.network.manifest.name)
        self.serving = self.workspace.promotions.serving()
        if self.serving.job:
            try:
                cell.detector.network = Network(self.serving.model, settings.device)
            except ModelError as error:
                raise ModelError(f"{error}. Run: microdet workspace rollback {settings.workspace}") from error
        self.problems: dict[str, str] = {}
        """Why a task in the background failed, until it next succeeds."""
        self._capturing, self._switching, self._launching = asyncio.Lock(), asyncio.Lock(), asyncio.Lock()
        self._tasks: list[asyncio.Task] = []
        self._examined: float | None = None

    def start(self) -> None:
        capture = self._cell.settings.capture
        self._tasks = [asyncio.create_task(self._repeat("model switch", self.switch, _FOLLOW_S))]
        if capture.automatic:
            repeated = self._repeat("automatic capture", self._capture_if_unsure, capture.every_s)
            self._tasks.append(asyncio.create_task(repeated))

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def capture(self, settle: bool) -> Capture:
        async with self._capturing:  # Those who wait hold no frame.
            return await asyncio.to_thread(self._store, *await self._cell.picture(settle), "request")

    async def run_job(self, job: Recipe | int) -> Job:
        """A new one, or the stopped one with this number."""
        require_training_extra()
        async with self._launching:
            return await asyncio.to_thread(self._launch, job)

    async def switch(self, change: Callable[[], Serving] | None = None) -> Serving:
        """Serves what the workspace says after `change`. A job or the command line may have changed that too."""
        async with self._switching:
            serving = await asyncio.to_thread(change or self.workspace.promotions.serving)
            if serving.model != self.serving.model:
                self._cell.live.use(
                    await asyncio.to_thread(Network, serving.model, self._cell.settings.device)
                )
                log.info("model %s is in service", self._cell.detector.network.manifest.name)
            self.serving = serving
            return serving

    def _launch(self, wanted: Recipe | int) -> Job:
        jobs = self.workspace.jobs
        jobs.require_idle()
        with named_faults(self.workspace.root), jobs.alone():
            job = self.workspace.new_job(wanted) if isinstance(wanted, Recipe) else jobs.reopen(wanted)
            jobs.launch(job.id)
        return job

    async def _repeat(self, name: str, work: Callable[[], Awaitable[object]], pause_s: float) -> None:
        while True:
            try:
                await work()
                self.problems.pop(name, None)
            except Exception as error:  # The next round may succeed, as when the disk has room again.
                if self.problems.get(name) != str(error):
                    log.warning("no %s: %s", name, error, exc_info=not isinstance(error, MicrodetError))
                self.problems[name] = str(error)
            await asyncio.sleep(pause_s)

    async def _capture_if_unsure(self) -> None:
        glimpse = (await self._cell.results.first(self._is_unsure)).glimpse
        assert glimpse.frame
        self._examined = glimpse.still_since if glimpse.still_since > 0 else None
        async with self._capturing:
            if not await asyncio.to_thread(self.workspace.captures.scene_of, glimpse.frame.rgb):
                await asyncio.to_thread(self._store, glimpse.frame, glimpse.setup, "unsure")

    def _is_unsure(self, seen: Observation) -> bool:
        """Once for each rest of the picture: in motion, doubt comes from blur or from a gripper."""
        glimpse = seen.glimpse
        rests = (
            glimpse.exposed_after - glimpse.still_since >= STILL_S and glimpse.still_since != self._examined
        )
        return rests and glimpse.setup is self._cell.live.setup and any(map(is_doubtful, seen.seen))

    def _store(self, frame: Frame, setup: Setup, reason: Reason) -> Capture:
        detector, um_per_px = copy(self._cell.detector), None
        with suppress(CalibrationError):
            um_per_px = mapping.um_per_px if (mapping := setup.mapping(frame.sensor)) else None
        proposals, certainty = propose(detector, frame.rgb, um_per_px)
        origin = Origin(
            captured_at=frame.captured_at,
            reason=reason,
            source=frame.source,
            zoom=setup.zoom,
            um_per_px=um_per_px,
            model=detector.network.manifest.name,
            certainty=certainty,
        )
        optics = Optics(sensor=frame.sensor, calibration=setup.calibration, stage_um=setup.stage_um)
        return self.workspace.captures.add(frame.rgb, origin, proposals, optics)
