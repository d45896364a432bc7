"""One camera with its live loop and calibration, as the routes see it. Only for the event loop's thread."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from microdet.calibration.lens import Xy
from microdet.calibration.store import load_calibration, load_if_present
from microdet.cameras.base import Frame
from microdet.cameras.opening import open_camera
from microdet.cameras.simulated import SimulatedCamera
from microdet.cameras.supervisor import Supervisor
from microdet.errors import CalibrationError, CameraError, ConfigError
from microdet.pipeline.live import Glimpse, Live, Observation, Setup, surely_from_now
from microdet.pipeline.stills import Detector
from microdet.server.feed import Feed
from microdet.server.metrics import Metrics
from microdet.server.settings import Settings
from microdet.simulation.microscope import Microscope

T = TypeVar("T")

TIMEOUT_S = 30.0
STILL_S = 0.15
"""How long the picture must stay the same to count as settled."""
_LINGER_S = 2.0
"""At full rate after the last client, as a controller's next request is seldom far off."""

log = logging.getLogger(__name__)


class Cell:
    def __init__(self, settings: Settings) -> None:
        assert settings.camera
        self.settings, sim = settings, settings.sim
        self.microscope = microscope = Microscope(sim, sim.parts) if settings.camera == "sim" else None
        self.calibration_file = file = _calibration_file(settings)
        self._file_stamp = _stamp(file)
        load = load_calibration if settings.calibration else load_if_present
        calibration = load(file) if file else None
        zoom = settings.zoom
        if microscope:
            zoom = zoom or (calibration and calibration.find_level(None)) or "1x"
            microscope.set_zoom(zoom)
            calibration = calibration or (sim.exact_calibration() if sim.calibrated else None)
        if calibration and settings.zoom:
            calibration.shares(zoom)
        self.detector = Detector(settings.model, rules=settings.pick, device=settings.device)
        self.camera = Supervisor(
            settings.camera,
            (lambda _: SimulatedCamera(microscope, sim.frames_per_s))
            if microscope
            else partial(open_camera, cti=settings.cti),
            settings.camera_settings,
        )
        self.metrics = Metrics(self.camera)
        setup = Setup(calibration, (calibration and calibration.find_level(zoom)) or zoom)
        is_folder = not microscope and Path(self.camera.name).is_dir()
        self.live = Live(self.camera, self.detector, setup, self.metrics.timer, unrelated=is_folder)
        self.frames: Feed[Glimpse] = Feed()
        self.results: Feed[Observation] = Feed()
        self._clients = 0
        self.last_stage_um: Xy | None = None
        """As reported; unlike the setup's, it outlasts a change of zoom."""
        self._rest: asyncio.TimerHandle | None = None

    def start(self) -> None:
        soon = asyncio.get_running_loop().call_soon_threadsafe
        self.live.start(partial(soon, self._saw), partial(soon, self._measured))  # type: ignore[arg-type]

    def dismiss_clients(self) -> None:
        self.frames.close()
        self.results.close()

    def close(self) -> None:
        self.live.stop()
        self.camera.close()

    def set_zoom(self, zoom: str, uncalibrated: bool = False) -> None:
        self.follow_calibration_file()
        if calibration := self.live.setup.calibration:
            zoom = calibration.find_level(zoom) or zoom
            try:
                calibration.shares(zoom)
            except CalibrationError as error:
                if not uncalibrated:
                    raise CalibrationError(
                        f'{error}; or calibrate it in the console, or over REST after sending "uncalibrated": true'
                    ) from error
        if self.microscope:
            self.microscope.set_zoom(zoom)
        # A move of the stage cannot be told from the pictures of two zooms, so its position is asked for again.
        setup = self.live.setup
        self.live.change(zoom=zoom, stage_um=setup.stage_um if zoom == setup.zoom else None)
        log.debug("zoom %s", zoom)

    def report_stage(self, position_um: Xy | None) -> None:
        self.last_stage_um = position_um or self.last_stage_um
        with self.attended():  # Later moves are judged against the next frame, so that must come at once.
            self.live.change(stage_um=position_um)

    def follow_calibration_file(self) -> None:
        """Takes up what has been written to it, also by the command line or an editor."""
        file = self.calibration_file
        if file and (stamp := _stamp(file)) != self._file_stamp:
            self._file_stamp = stamp
            try:
                # An empty file stands for one that is yet to be made, unless it has been emptied.
                old = self.live.setup.calibration
                new = load_calibration(file) if stamp and old else load_if_present(file)
                self.live.change(calibration=new.after(old) if new and old else new, fault=None)
                log.info("the calibration in %s has changed", file)
            except CalibrationError as error:
                self.live.change(fault=str(error))

    @contextmanager
    def attended(self) -> Iterator[None]:
        """The loop runs at full rate while anyone is inside."""
        self._clients += 1
        if self._rest:
            self._rest.cancel()
        self.live.wanted.set()
        try:
            yield
        finally:
            self._clients -= 1
            if not self._clients:
                self._rest = asyncio.get_running_loop().call_later(_LINGER_S, self.live.wanted.clear)

    async def observe(
        self, fresh: bool = True, settle: bool = False, timeout_s: float = TIMEOUT_S
    ) -> Observation:
        """A fresh one is from an exposure after this call, and lacks no part that lay there at the call."""
        asked = surely_from_now() if fresh or settle else -math.inf
        suits = self._glimpse_test(asked, settle)

        def complete(seen: Observation) -> bool:
            needed = max(asked, seen.glimpse.still_since) if settle else asked
            # Never past the frame: one that is known not to be still has `still_since` at infinity.
            self.live.asked = max(self.live.asked, min(needed, seen.glimpse.exposed_after))
            return suits(seen.glimpse) and seen.complete_after >= needed

        self.live.asked = max(self.live.asked, asked)
        return await self._wait(self.results, complete, timeout_s, settle)

    async def result_after(self, before: Observation | None) -> Observation:
        """The latest other one that holds for the present setup."""
        return await self.results.first(
            lambda seen: seen is not before and seen.glimpse.setup is self.live.setup
        )

    async def picture(self, settle: bool = True) -> tuple[Frame, Setup]:
        """A frame exposed after this call. It does not wait for the network."""
        glimpse = await self._wait(
            self.frames, self._glimpse_test(surely_from_now(), settle), TIMEOUT_S, settle
        )
        if glimpse.frame is None:
            raise CameraError(self.camera.error or "the camera was lost")
        return glimpse.frame, glimpse.setup

    def _glimpse_test(self, asked: float, settle: bool) -> Callable[[Glimpse], bool]:
        first_fresh = math.inf

        def suits(glimpse: Glimpse) -> bool:
            nonlocal first_fresh
            if glimpse.setup is not self.live.setup or glimpse.exposed_after < asked:
                return False
            # The rest before a move that has just been ordered does not count.
            first_fresh = min(first_fresh, glimpse.exposed_after)
            rested_s = glimpse.exposed_after - max(first_fresh, glimpse.still_since)
            return not settle or glimpse.frame is None or rested_s >= STILL_S

        return suits

    async def _wait(self, feed: Feed[T], suits: Callable[[T], bool], timeout_s: float, settle: bool) -> T:
        self.follow_calibration_file()  # Now, or a triggered frame would be lost to the change.
        try:
            with self.attended():
                async with asyncio.timeout(timeout_s):
                    return await feed.first(suits)
        except TimeoutError:
            wanted = "still picture" if settle else "fresh result"
            raise TimeoutError(f"no {wanted} within {timeout_s:g} s") from None

    def _saw(self, glimpse: Glimpse) -> None:
        self.metrics.frames.inc(glimpse.frame is not None)
        self.follow_calibration_file()
        calibration = self.live.setup.calibration
        if (
            calibration
            and glimpse.frame
            and (tied := calibration.tied_to(glimpse.frame.sensor)) is not calibration
        ):
            self.live.tie(tied)
        self.frames.publish(glimpse)

    def _measured(self, seen: Observation) -> None:
        self.metrics.results.labels(seen.result.status).inc()
        self.metrics.parts.set(len(seen.result.parts or ()))
        if frame := seen.glimpse.frame:
            self.metrics.latency.observe(time.time() - frame.captured_at)
        self.results.publish(seen)


def _calibration_file(settings: Settings) -> Path | None:
    if settings.calibration or not settings.workspace:
        return settings.calibration
    try:
        settings.workspace.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"workspace {settings.workspace}: {error.strerror}") from error
    return settings.workspace / "calibration.json"


def _stamp(file: Path | None) -> tuple[int, int, int] | None:
    """Changes whenever the file does."""
    with suppress(OSError):
        if file:
            state = file.stat()
            return state.st_ino, state.st_mtime_ns, state.st_size
    return None
