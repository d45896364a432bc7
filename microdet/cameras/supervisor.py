"""Keeps a camera connected."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from microdet.cameras.base import Camera, CameraSettings, Frame
from microdet.errors import CameraError, ConfigError

FIRST_RETRY_S = 0.2
LONGEST_RETRY_S = 2.0

log = logging.getLogger(__name__)


class Supervisor:
    """A `Camera` that any thread may call, and that opens its camera again, with its settings, after a loss.

    While the camera is lost, `error` gives the cause and calls raise it as a `CameraError`. A camera that is
    absent at the start is just lost; a wrong name or setting raises `ConfigError` from the constructor.
    Frame ids rise by one, across reconnections too.
    """

    def __init__(
        self, name: str, opener: Callable[[str], Camera], settings: CameraSettings | None = None
    ) -> None:
        self.name = name
        self.error: str | None = None
        self.reconnections = self.dropped = self.incomplete = 0
        self._opener = opener
        self._wanted = settings or CameraSettings()
        self._camera: Camera | None = None
        self._frame_id = 0
        self._in_use, self._next_in_line = threading.Lock(), threading.Lock()
        self._connected, self._closing = threading.Event(), threading.Event()
        try:
            self._connect()
        except CameraError as error:
            self._report(error)
        self._keeper = threading.Thread(target=self._keep_connected, name="camera", daemon=True)
        self._keeper.start()

    def read(self, timeout_s: float) -> Frame | None:
        """Without a camera it waits out the timeout before it raises, so a loop needs no pause of its own."""
        self._connected.wait(timeout_s)
        with self._borrowed() as camera:
            dropped, incomplete = camera.dropped, camera.incomplete
            frame = camera.read(timeout_s)
            self.dropped += camera.dropped - dropped
            self.incomplete += camera.incomplete - incomplete
            if frame is None:
                return None
            self._frame_id += 1
            return replace(frame, id=self._frame_id)

    def settings(self) -> CameraSettings:
        with self._borrowed() as camera:
            return camera.settings()

    def apply(self, changes: CameraSettings) -> None:
        with self._borrowed() as camera:
            camera.apply(changes)
            self._wanted = self._wanted.updated(changes).as_in_force(camera.settings())

    def close(self) -> None:
        self._closing.set()
        # A driver may hang while it opens; the keeper then closes what it gets, whenever that is.
        self._keeper.join(5)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        # Locks are not fair: with only one, a loop of reads could keep a change of settings out for ever.
        with self._next_in_line:
            self._in_use.acquire()
        try:
            yield
        finally:
            self._in_use.release()

    @contextmanager
    def _borrowed(self) -> Iterator[Camera]:
        with self._turn():
            if self._camera is None or not self._connected.is_set():
                raise CameraError(self.error or f"{self.name} is closed")
            try:
                yield self._camera
            except CameraError as error:
                self._report(error)
                self._connected.clear()
                raise

    def _report(self, error: Exception) -> None:
        if str(error) != self.error:
            log.warning("no camera: %s", error)
        self.error = str(error)

    def _connect(self) -> None:
        camera = self._opener(self.name)
        try:
            if self._wanted.given():
                camera.apply(self._wanted)
        except BaseException:
            camera.close()
            raise
        with self._turn():
            # From now on it is this camera or none, even if "genicam" would find another.
            self._camera, self.name, self.error = camera, camera.name, None
            self._connected.set()

    def _disconnect(self) -> None:
        with self._turn():
            camera, self._camera = self._camera, None
            self._connected.clear()
        if camera:
            camera.close()

    def _keep_connected(self) -> None:
        pause_s = FIRST_RETRY_S
        while not self._closing.wait(pause_s):
            if self._connected.is_set():
                continue
            self._disconnect()
            try:
                self._connect()
            except (CameraError, ConfigError, OSError) as error:
                self._report(error)
                pause_s = min(2 * pause_s, LONGEST_RETRY_S)
            else:
                pause_s = FIRST_RETRY_S
                self.reconnections += 1
                log.info("%s is connected", self.name)
        self._disconnect()
