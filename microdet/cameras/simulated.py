"""The virtual microscope as a camera."""

import time

from microdet.cameras.base import CameraSettings, Frame, unix_time
from microdet.errors import ConfigError
from microdet.simulation.eyepiece import Eyepiece
from microdet.simulation.microscope import SENSOR, Microscope

_NOMINAL = CameraSettings(exposure_ms=10, gain_db=0)
_MAX_GAIN_DB = 48


class SimulatedCamera:
    """Exposes in an instant when it is read, like a camera with a software trigger. Painting counts as transit."""

    name = "sim"
    dropped = incomplete = 0

    def __init__(self, microscope: Microscope, frames_per_s: float = 60) -> None:
        self._microscope, self._eyepiece = microscope, Eyepiece(microscope.build)
        self._period_s, self._due = 1 / frames_per_s, 0.0
        self._settings = _NOMINAL
        self._frame_id = 0

    def read(self, timeout_s: float) -> Frame | None:
        wait_s = max(0, self._due - time.monotonic())
        time.sleep(min(wait_s, timeout_s))
        if wait_s > timeout_s:
            return None
        moment, now = self._microscope.look()
        self._due = max(self._due + self._period_s, now + self._period_s / 2)
        self._frame_id += 1
        brightness = (self._settings.exposure_ms or 0) / 10 * 10 ** ((self._settings.gain_db or 0) / 20)
        return Frame(
            self._eyepiece(moment, brightness), self._frame_id, unix_time(now), now, SENSOR, self.name
        )

    def settings(self) -> CameraSettings:
        return self._settings

    def apply(self, changes: CameraSettings) -> None:
        changes.allow_only(*_NOMINAL.given(), camera=self.name)
        if not 0 <= (changes.gain_db or 0) <= _MAX_GAIN_DB:
            raise ConfigError(f"sim takes a gain_db of 0 to {_MAX_GAIN_DB}, not {changes.gain_db}")
        self._settings = self._settings.updated(changes)

    def close(self) -> None:
        """It holds nothing but memory."""
