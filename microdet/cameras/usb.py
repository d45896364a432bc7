"""A webcam-style (UVC) camera through OpenCV. A read can block for long, so it runs in a child process."""

import time
from collections import deque

import cv2

from microdet.cameras.base import CameraSettings, Frame, NodeValue, unix_time
from microdet.cameras.timing import UNKNOWN_EXPOSURE_S, longest_transit_s
from microdet.errors import CameraError, ConfigError
from microdet.images import to_rgb
from microdet.sensor import Sensor

_DRIVER_BUFFERS = 4
_WAITED_S = 0.005


class UsbCamera:
    """Its `nodes` are OpenCV's capture properties without the prefix, such as FRAME_WIDTH or EXPOSURE."""

    def __init__(self, index: int) -> None:
        self.name = f"usb:{index}"
        self.dropped = self.incomplete = 0
        self._nodes: dict[str, NodeValue] = {}
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        self._frame_id, self._started_at = 0, time.monotonic()
        self._capture = cv2.VideoCapture(index)
        if not self._capture.isOpened():
            raise CameraError("not found, or in use by another program")
        # A frame arrives in a buffer that an earlier grab handed back, so it is younger than that grab.
        self._grabs = deque([self._started_at], maxlen=_DRIVER_BUFFERS + 1)
        self._grab()

    def read(self, timeout_s: float) -> Frame | None:
        """Waits for the next frame however long it takes: OpenCV has no timeout for these cameras."""
        for _ in range(_DRIVER_BUFFERS):
            if self._grab() > _WAITED_S:
                break
            self.dropped += 1
        else:
            self._grab()
        arrived_at = time.monotonic()
        ok, bgr = self._capture.retrieve()
        if not ok:
            self.incomplete += 1
            return None
        height, width = bgr.shape[:2]
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        period_s = 1 / rate if rate > 0 else UNKNOWN_EXPOSURE_S
        # In dim light these cameras lengthen the exposure past the period that they report.
        delay_s = max(period_s, UNKNOWN_EXPOSURE_S) + longest_transit_s(width * height * 2)
        exposed_after = self._grabs[0] - delay_s
        if self._nodes and exposed_after < self._started_at:
            return None
        self._frame_id += 1
        captured_at = unix_time(max(exposed_after, arrived_at - 2 * period_s))
        sensor = Sensor(size_wh=(width, height), camera=self.name)
        return Frame(to_rgb(bgr[..., ::-1]), self._frame_id, captured_at, exposed_after, sensor, self.name)

    def settings(self) -> CameraSettings:
        return CameraSettings(nodes=self._nodes)

    def apply(self, changes: CameraSettings) -> None:
        changes.allow_only("nodes", camera=self.name)
        before: list[tuple[int, float]] = []
        try:
            for name, value in changes.nodes.items():
                key, number = _property(name, value)
                before.append((key, self._capture.get(key)))
                if not self._capture.set(key, number):
                    raise ConfigError(f"{self.name} refuses {name} = {value}")
            self._nodes |= changes.nodes
        except ConfigError:
            for key, number in reversed(before):
                self._capture.set(key, number)
            raise
        finally:
            self._started_at = time.monotonic()
            # The first frame of a new size is slow to come.
            self._grab()

    def close(self) -> None:
        self._capture.release()

    def _grab(self) -> float:
        """The time it waited: one that did not wait took an old frame from the driver's queue."""
        self._grabs.append(time.monotonic())
        if not self._capture.grab():
            raise CameraError("gives no frames; is it unplugged?")
        return time.monotonic() - self._grabs[-1]


def _property(name: str, value: NodeValue) -> tuple[int, float]:
    try:
        number = cv2.VideoWriter.fourcc(*str(value)) if name == "FOURCC" else float(value)
        return getattr(cv2, f"CAP_PROP_{name}"), number
    except (AttributeError, TypeError, ValueError, cv2.error) as error:
        raise ConfigError(
            f"{name} = {value}: a USB camera takes OpenCV's properties, such as FRAME_WIDTH = 1920"
        ) from error
