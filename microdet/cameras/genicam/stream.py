"""One run of acquisition with fixed settings: the newest frame, and how early it can have been exposed."""

from collections import deque
from dataclasses import dataclass
from time import monotonic

from genicam import gentl
from harvesters.core import ImageAcquirer

from microdet.cameras.genicam import buffers, features
from microdet.cameras.genicam.nodes import Nodes
from microdet.cameras.genicam.pixels import pixel_format
from microdet.cameras.timing import UNKNOWN_EXPOSURE_S, CameraClock, longest_transit_s
from microdet.images import Rgb

_WAIT_S = 0.02
_OLD_S = 0.1


@dataclass(frozen=True)
class Shot:
    rgb: Rgb | None
    """None if the frame is incomplete."""
    exposed_after: float
    exposed_about: float


class Stream:
    """Starts at once. All times are the host's monotonic ones."""

    def __init__(self, acquirer: ImageAcquirer, nodes: Nodes, size_wh: tuple[int, int]) -> None:
        self._acquirer, self._nodes, self._size_wh = acquirer, nodes, size_wh
        self.trigger = features.read_trigger(nodes)
        self.dropped = 0
        self._format = nodes.get("PixelFormat")
        layout, pixels = pixel_format(self._format or ""), size_wh[0] * size_wh[1]
        self.frame_bytes = layout.bytes_for(pixels) if layout else pixels * 4
        self._period_s = features.read_period_s(nodes) or 0.0
        # Automatic exposure changes, and a frame on its way had an earlier value.
        self._exposures_s: deque[float] = deque(maxlen=16)
        self._clock = CameraClock()
        self._triggered_at = self._frame_id = 0.0
        self._awaiting_trigger, self._obeys_trigger = False, True
        self._started_at = self._empty_at = monotonic()
        self.check()
        acquirer.start()

    @property
    def interval_s(self) -> float:
        """How long a frame is expected to take."""
        return max(self._period_s, *self._exposures_s)

    def check(self) -> None:
        """Raises if the camera is gone: it sends no word of that, and silence is normal with a trigger."""
        self._nodes.get("Width", cached=False)
        self._read_timing()

    def next_shot(self, wait_s: float) -> Shot | None:
        """Waits at most `wait_s`, and may give up sooner."""
        arrived_after = self._empty_at
        buffer = self._drain()
        if buffer and self.trigger == "software" and not self._awaiting_trigger:
            self._obeys_trigger = False
        if buffer and self.trigger != "hardware" and monotonic() - arrived_after > _OLD_S + self.interval_s:
            # Nobody was reading. A queue that is full keeps its old frames and loses the new.
            self._pass_over(buffer)
            buffer, self._awaiting_trigger = None, False
        if buffer is None:
            wait_s = min(wait_s, _WAIT_S, self._trigger_when_ready())
            arrived_after = self._empty_at
            buffer = self._fetch(wait_s)
        if buffer is None:
            return None
        try:
            return self._shot(buffer, arrived_after)
        finally:
            self._awaiting_trigger = False
            buffers.requeue(buffer)

    def _fetch(self, wait_s: float) -> gentl.Buffer | None:
        asked_at = monotonic()
        buffer = buffers.fetch(self._acquirer, wait_s)
        if buffer is None:
            self._empty_at = asked_at
            return None
        # Gaps in the numbers are frames that the producer dropped; 16-bit numbers wrap.
        frame_id = buffers.info(buffer, "frame_id")
        self.dropped += int(max(0, frame_id - self._frame_id - 1)) if self._frame_id else 0
        self._frame_id = frame_id
        return buffer

    def _pass_over(self, buffer: gentl.Buffer) -> None:
        self.dropped += 1
        buffers.requeue(buffer)

    def _drain(self) -> gentl.Buffer | None:
        newest = None
        for _ in range(self._acquirer.num_buffers + 1):
            buffer = self._fetch(0)
            if buffer is None:
                break
            if newest:
                self._pass_over(newest)
                self._obeys_trigger = False
            newest = buffer
        return newest

    def _trigger_when_ready(self) -> float:
        """How long until it is worth calling again. Only one trigger is ever open, so its frame is known."""
        if self.trigger != "software" or self._awaiting_trigger:
            return _WAIT_S
        # Cameras ignore a trigger that comes sooner than their frame rate allows.
        early_s = self._triggered_at + self._period_s * 1.05 - monotonic()
        if early_s > 0:
            return max(early_s, 0.001)
        self._triggered_at, self._awaiting_trigger = monotonic(), True
        self._nodes.execute("TriggerSoftware")
        return _WAIT_S

    def _read_timing(self) -> None:
        nodes = self._nodes
        exposure_s = features.read_exposure_s(nodes) or self._period_s or UNKNOWN_EXPOSURE_S
        self._exposures_s.append(exposure_s)
        if latch := nodes.first("TimestampLatch", "GevTimestampControlLatch"):
            before = monotonic()
            nodes.execute(latch)
            self._clock.note(nodes.get("TimestampLatchValue", "GevTimestampValue", cached=False) or 0, before)

    def _shot(self, buffer: gentl.Buffer, arrived_after: float) -> Shot:
        fetched_at = monotonic()
        rgb = buffers.picture(buffer, self._format, self._size_wh)
        if self.trigger == "software" and self._awaiting_trigger and self._obeys_trigger:
            return Shot(rgb, self._triggered_at, self._triggered_at)
        self._read_timing()
        exposure_s = max(self._exposures_s)
        if about := self._clock.host_time(buffers.info(buffer, "timestamp")):
            # Some makers stamp the end of the exposure.
            bound = about - exposure_s
        else:
            bound = arrived_after - exposure_s - longest_transit_s(self.frame_bytes)
            about = (arrived_after + fetched_at) / 2 - self._exposures_s[-1]
        return Shot(rgb, max(bound, self._started_at), max(about, self._started_at))
