"""The live loop: from a camera's frames to results, in a thread of its own. It knows no transport."""

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from microdet.calibration.lens import Xy
from microdet.calibration.mapping import Mapping
from microdet.calibration.model import Calibration
from microdet.cameras.base import Camera, Frame
from microdet.errors import CalibrationError, CameraError, MicrodetError
from microdet.inference.network import Network
from microdet.pipeline.motion import Thumbnail
from microdet.pipeline.stage import StageWatch
from microdet.pipeline.stills import Detector
from microdet.pipeline.tracking import Timer, Tracked, Tracker
from microdet.result import Part, Result, Status
from microdet.sensor import Sensor

IDLE_PAUSE_S = 0.5
IDLE_NETWORK_REST_S = 5.0
_READ_S, _BRIEF_READ_S = 0.5, 0.02

log = logging.getLogger(__name__)


def surely_from_now() -> float:
    """A `time.monotonic()` that nothing in the past can have; on Windows that clock may tick only each 16 ms."""
    return time.monotonic() + time.get_clock_info("monotonic").resolution


@dataclass(frozen=True, eq=False)
class Setup:
    """What turns pixels into microns. It holds only for frames exposed after `since`, a `time.monotonic()`."""

    calibration: Calibration | None = None
    zoom: str | None = None
    stage_um: Xy | None = None
    fault: str | None = None
    """Why the calibration's file no longer loads."""
    switches: int = 0
    """How often the model has been changed."""
    since: float = field(default_factory=time.monotonic)

    def mapping(self, sensor: Sensor) -> Mapping | None:
        if self.fault:
            raise CalibrationError(self.fault)
        # A folder or a video names no camera, so it would pass for any.
        if self.calibration and self.calibration.sensor.camera == "sim" != sensor.camera:
            raise CalibrationError("the calibration was made on the simulator: start afresh for this camera")
        return self.calibration.mapping(self.zoom, sensor, self.stage_um) if self.calibration else None

    @property
    def needs_stage(self) -> bool:
        return bool(self.calibration and self.calibration.needs_stage)


@dataclass(frozen=True)
class Glimpse:
    """A frame, or with None the news that there is none. Times are `time.monotonic()`."""

    setup: Setup
    frame: Frame | None
    exposed_after: float
    still_since: float = -math.inf
    """The exposure from which the picture has not changed."""


@dataclass(frozen=True)
class Observation:
    glimpse: Glimpse
    result: Result
    seen: list[Part] = field(default_factory=list)
    """The parts in pixels, even while a faulty calibration keeps them out of the result."""
    complete_after: float = math.inf
    """No part that lay there at this `time.monotonic()` is missing for want of a run of the network."""

    @cached_property
    def json(self) -> str:
        return self.result.model_dump_json()


class Live:
    """`on_frame` and `on_result` are called from the loop's thread, and must not block.

    With `unrelated`, as for a folder, each frame is a still of its own.
    """

    def __init__(
        self, camera: Camera, detector: Detector, setup: Setup, timer: Timer, unrelated: bool = False
    ) -> None:
        self.setup = setup
        self.wanted = threading.Event()
        """While it is clear, the loop does just enough to watch the camera and keep a recent result."""
        self.asked = -math.inf
        """The `time.monotonic()` after which a client waits for the network to have seen the picture."""
        self._camera, self._detector, self._timer, self._unrelated = camera, detector, timer, unrelated
        self._tracker = Tracker(detector, timer)
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._last: tuple[Glimpse, Thumbnail] | None = None
        self._still: tuple[Thumbnail, float] | None = None
        self._stage, self._lost = StageWatch(setup.stage_um), False
        self._fault: str | None = None

    def change(self, **changes: Any) -> None:
        """From one thread only. Readers drop whatever has another `setup` than the present one."""
        self.setup = replace(self.setup, **changes, since=surely_from_now())

    def tie(self, calibration: Calibration) -> None:
        """As `change`, for the same calibration with more known of its sensor. The last frame still counts."""
        self.setup = replace(self.setup, calibration=calibration)

    def use(self, network: Network) -> None:
        """As `change`: no later result holds what the earlier model found."""
        self._detector.network = network
        self.change(switches=self.setup.switches + 1)

    def start(self, on_frame: Callable[[Glimpse], None], on_result: Callable[[Observation], None]) -> None:
        self._on_frame, self._on_result = on_frame, on_result
        self._thread = threading.Thread(target=self._run, name="live")
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self.wanted.set()
        if self._thread:
            self._thread.join()
        self._tracker.close()

    @property
    def running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._cycle()
            except CameraError as error:
                self._last, self._lost = None, True
                self._tracker.new_scene()
                self._fail("no_camera", str(error))
            except Exception as error:  # Clients must hear of any fault, and the next frame may be fine.
                if str(error) != self._fault:
                    log.error("no result: %s", error, exc_info=not isinstance(error, MicrodetError))
                self._fault = str(error)
                self._fail("error", " ".join(str(error).split()))
                self._stopping.wait(IDLE_PAUSE_S)
            self.wanted.wait(IDLE_NETWORK_REST_S if self._unrelated else IDLE_PAUSE_S)

    def _cycle(self) -> None:
        last = self._last and self._last[0]
        awaited = last and last.setup is self.setup and self._tracker.holds_up_frame
        with self._timer("capture"):
            frame = self._camera.read(_BRIEF_READ_S if awaited else _READ_S)
        setup = self.setup
        if self._lost:
            self._lost = False
            self._stage_watch(setup).saw_nothing()
        if not frame and last and last.setup is not setup:
            frame = last.frame
        if frame and frame.exposed_after >= setup.since:
            self._last = self._glimpse(setup, frame)
            self._on_frame(self._last[0])
        elif frame or not self._tracker.has_news:
            return
        # Without a new frame, as between hardware triggers, the network and its findings go to the last one.
        if self._last and self._last[0].setup is setup:
            self._measure(*self._last, self.asked if frame else self._last[0].exposed_after)

    def _glimpse(self, setup: Setup, frame: Frame) -> tuple[Glimpse, Thumbnail]:
        thumbnail, before = Thumbnail(frame.rgb), self._last and self._last[0].setup
        if before is None or (before.zoom, before.switches) != (setup.zoom, setup.switches):
            self._tracker.new_scene()
        if setup.stage_um and not self._unrelated:
            self._stage_watch(setup).saw_picture(thumbnail, frame.sensor)
        # Held against the first frame of a rest, not the previous one, or a slow creep would pass for still.
        if self._still is None or thumbnail.differs(self._still[0]):
            self._still = thumbnail, frame.exposed_after
        return Glimpse(
            setup, frame, frame.exposed_after, -math.inf if self._unrelated else self._still[1]
        ), thumbnail

    def _measure(self, glimpse: Glimpse, thumbnail: Thumbnail, asked: float) -> None:
        setup, frame, mapping, fault = glimpse.setup, glimpse.frame, None, None
        assert frame
        try:
            mapping = setup.mapping(frame.sensor)
        except CalibrationError as error:
            fault = str(error)
        um_per_px = mapping.um_per_px if mapping else None
        if self._unrelated:
            with self._timer("network"):
                found = self._detector.find(frame.rgb, um_per_px)
            tracked: Tracked | None = Tracked(frame, found, np.arange(len(found)) + 1, frame, False)
        else:
            rest_s = 0 if self.wanted.is_set() else IDLE_NETWORK_REST_S
            tracked = self._tracker.step(frame, thumbnail, um_per_px, rest_s, asked)
        if tracked and tracked.frame is not frame:
            exposed_after = tracked.frame.exposed_after
            if exposed_after < setup.since or tracked.frame.sensor != frame.sensor or setup.needs_stage:
                return
            glimpse = Glimpse(setup, tracked.frame, exposed_after, math.inf)
        if tracked:
            if setup.needs_stage and not (fault or self._unrelated):
                watch = self._stage_watch(setup)
                watch.saw_parts(tracked.found, thumbnail.size_wh, complete=not tracked.changed)
                fault = watch.fault
            with self._timer("report"):
                self._on_result(self._observation(glimpse, tracked, None if fault else mapping, fault))

    def _stage_watch(self, setup: Setup) -> StageWatch:
        if setup.stage_um is not self._stage.position_um:  # Each report is a new tuple, even of one place.
            self._stage = StageWatch(setup.stage_um)
        return self._stage

    def _observation(
        self, glimpse: Glimpse, tracked: Tracked, mapping: Mapping | None, fault: str | None
    ) -> Observation:
        frame = tracked.frame
        result = self._detector.report(
            frame.rgb,
            tracked.found,
            mapping,
            source=frame.source,
            zoom=glimpse.setup.zoom,
            ids=tracked.ids.tolist(),
        )
        assert result.frame
        result.frame.id, result.frame.captured_at = frame.id, frame.captured_at
        result.frame.network_frame_id = tracked.surveyed.id
        if tracked.changed:
            result.flags = [*result.flags, "picture_changed"]
        seen = result.parts or []
        if fault:
            result.status, result.error, result.parts, result.coordinates = "error", fault, None, None
        complete_after = (tracked.surveyed if tracked.changed else frame).exposed_after
        return Observation(glimpse, result, seen, complete_after)

    def _fail(self, status: Status, cause: str) -> None:
        glimpse, model = Glimpse(self.setup, None, surely_from_now()), self._detector.network.manifest.name
        if status == "no_camera":
            self._on_frame(glimpse)
        result = Result(
            status=status, source=self._camera.name, model=model, zoom=glimpse.setup.zoom, error=cause
        )
        self._on_result(Observation(glimpse, result))
