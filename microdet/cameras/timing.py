"""When a frame that we did not trigger was exposed, on the host's monotonic clock."""

import numpy as np

UNKNOWN_EXPOSURE_S = 0.25


def longest_transit_s(frame_bytes: int) -> float:
    """From the end of exposure to the host's buffer, on a link as slow as 100 Mbit/s Ethernet."""
    return 0.1 + frame_bytes / 10e6


class CameraClock:
    """Turns a camera's timestamps into host time, from readings of its clock, whatever a tick's length.

    Each reading is paired with a host time taken before it, so the answers are never too late.
    """

    _SPACING_S = 0.1
    _KEPT = 600

    def __init__(self) -> None:
        self._readings: list[tuple[int, float]] = []
        self._trusted = True

    def note(self, ticks: int, host_before: float) -> None:
        readings = self._readings
        if readings and ticks <= readings[-1][0]:
            # A clock that stands, wraps or is reset makes a timestamp ambiguous.
            self._trusted = False
        if len(readings) > 1 and readings[-1][1] - readings[-2][1] < self._SPACING_S:
            readings.pop()
        readings.append((ticks, host_before))
        del readings[: -self._KEPT]

    def host_time(self, ticks: int) -> float | None:
        """None unless the timestamp lies between two readings, as one from the same clock does."""
        if (
            not self._trusted
            or not self._readings
            or not self._readings[0][0] < ticks <= self._readings[-1][0]
        ):
            return None
        since = [float(reading - ticks) for reading, _ in self._readings]
        return float(np.interp(0, since, [host for _, host in self._readings]))
