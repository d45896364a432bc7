"""Notices that a stage, or a moving camera, has left the position that was reported for it."""

import numpy as np
from scipy.spatial import KDTree

from microdet.calibration.lens import Xy
from microdet.geometry import Floats
from microdet.inference.detections import Detections
from microdet.pipeline.identities import is_sure
from microdet.pipeline.motion import Thumbnail
from microdet.sensor import Sensor

_MOVED_PX = 4
_LEAST_MATCH = 0.3
_BOX_PLAY = 0.15
"""In lengths: how far a box without an outline may wander between runs of the network."""
_MOVED = "the picture has moved since the stage's position was reported: report it again"


class StageWatch:
    """For one report. Once there is a `fault`, it stays."""

    def __init__(self, position_um: Xy | None) -> None:
        self.position_um = position_um
        self._picture: tuple[Thumbnail, Sensor] | None = None
        self._centres_px: Floats | None = None
        self.fault: str | None = None

    def saw_nothing(self) -> None:
        if self._picture is None:
            self.fault = "the camera was lost when the stage's position was reported: report it again"

    def saw_picture(self, thumbnail: Thumbnail, sensor: Sensor) -> None:
        first, first_sensor = self._picture = self._picture or (thumbnail, sensor)
        # The pick of the last part leaves a picture with nothing to match, so then the parts must tell.
        least_match = -np.inf if self._centres_px is None else _LEAST_MATCH
        if not self.fault and (
            sensor != first_sensor
            or (thumbnail.differs(first) and abs(thumbnail.shift_px(first, least_match)).max() > _MOVED_PX)
        ):
            self.fault = _MOVED

    def saw_parts(self, found: Detections, size_wh: tuple[int, int], complete: bool) -> None:
        """A gripper or dirt that stays in view can hold the picture's shift at zero while the parts go by."""
        found = found[is_sure(found, size_wh)]
        centres_px, first = found.rects[:, :2], self._centres_px
        if first is None:
            self._centres_px = centres_px if complete or len(found) else None
        elif len(found) and not self.fault:
            play_px = np.maximum(_MOVED_PX, _BOX_PLAY * found.lengths_px * ~found.measured)
            stayed = np.sum(KDTree(first).query(centres_px)[0] <= play_px)
            # Picking only takes parts away, and placing only adds them.
            if not stayed or 2 * stayed < min(len(first), len(found)):
                self.fault = _MOVED
