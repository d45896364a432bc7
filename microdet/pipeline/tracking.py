"""Two rates: the network surveys a frame now and then, in a thread, while its parts are followed on every frame."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

import numpy as np

from microdet.cameras.base import Frame
from microdet.inference.detections import Detections
from microdet.pipeline.following import Follower
from microdet.pipeline.identities import Identities, Ids
from microdet.pipeline.motion import Thumbnail
from microdet.pipeline.stills import Detector

Timer = Callable[[str], AbstractContextManager]

REFRESH_S = 1.0
"""The network's rest while the picture stays the same."""
CHANGING_REST_S = 0.2
"""Its rest while the picture changes and the parts can be followed, which leaves the cores to the following."""
_JUMP = 0.1
"""Of the field, from one frame to the next."""
_LEAST_OVERLAP = 0.6


@dataclass(frozen=True)
class Tracked:
    frame: Frame
    found: Detections
    ids: Ids
    surveyed: Frame
    """The frame that the network last saw."""
    changed: bool
    """Whether the picture differs from that one, so that there may be new parts."""


@dataclass(frozen=True)
class _Survey:
    tracked: Tracked
    thumbnail: Thumbnail
    follower: Follower


class Tracker:
    """For one thread, which gives it one camera's frames in order."""

    def __init__(self, detector: Detector, timer: Timer = lambda _: nullcontext()) -> None:
        self._detector, self._timer = detector, timer
        self._identities = Identities()
        self._network = ThreadPoolExecutor(1, "network")
        self._pending: Future[_Survey] | None = None
        self._survey: _Survey | None = None
        self._previous: Thumbnail | None = None
        self._surveyed_at, self._complete, self._outrun = -np.inf, False, False
        self._first_asked = np.inf
        self._scene_from = self._seen_id = self._reported_id = 0

    @property
    def has_news(self) -> bool:
        """Whether `step` would now get further with the last frame."""
        return not self._complete and (self._pending.done() if self._pending else self._survey is not None)

    @property
    def holds_up_frame(self) -> bool:
        """Whether the last frame has had no answer, for want of a run of the network that is under way."""
        return self._pending is not None and self._reported_id < self._seen_id

    def new_scene(self) -> None:
        """Nothing is reported until the network has seen a later frame."""
        self._scene_from, self._reported_id, self._outrun = self._seen_id + 1, self._seen_id, False

    def step(
        self,
        frame: Frame,
        thumbnail: Thumbnail,
        um_per_px: float | None,
        rest_s: float = 0,
        asked: float = -np.inf,
    ) -> Tracked | None:
        """None while the scene is new to the network. Otherwise that pauses for `rest_s` between its runs.

        With any `rest_s`, it does not look at an unchanged picture again. Without, it is at work at once if
        it has not seen the picture since `asked`, when a client last wanted all of the parts.
        While scenes keep changing faster than the network runs, the answer is for the frame that it saw.
        """
        previous, self._previous, self._seen_id = self._previous, thumbnail, frame.id
        size_wh, shift_px = thumbnail.size_wh, None
        if previous and thumbnail.differs(previous):
            shift_px = thumbnail.shift_px(previous)
            if previous.size_wh != size_wh or (abs(shift_px) / size_wh).max() > _JUMP:
                self._scene_from = frame.id
        finished = None
        if self._pending and self._pending.done():
            pending, self._pending, self._surveyed_at = self._pending, None, time.monotonic()
            finished = self._survey = pending.result()
            shift_px = thumbnail.shift_px(finished.thumbnail)
        tracked = self._follow(frame, thumbnail, shift_px)
        rested_s = time.monotonic() - self._surveyed_at
        self._complete = tracked is not None and not tracked.changed
        if frame.exposed_after < asked:  # Later requests must not put off the run for ever.
            self._first_asked = min(self._first_asked, asked)
        if self._complete:
            rest_s = np.inf if rest_s else REFRESH_S
        elif tracked and frame.exposed_after < min(asked, self._first_asked):
            rest_s = np.inf  # A run on this frame would only hold up the one that the client waits for.
        elif tracked and not rest_s and tracked.surveyed.exposed_after >= asked:
            rest_s = CHANGING_REST_S
        if not self._pending and (not tracked or rested_s >= rest_s):
            self._first_asked = np.inf
            self._pending = self._network.submit(self._run_network, frame, thumbnail, um_per_px, tracked)
        if finished:
            # What is known to be out of date is given only once it seems that nothing better will come.
            before, self._outrun = self._outrun, not tracked and finished.tracked.frame.id > self._reported_id
            if before and self._outrun:
                tracked = replace(finished.tracked, changed=True)
        if tracked:
            self._reported_id = tracked.frame.id
        return tracked

    def close(self) -> None:
        self._network.shutdown(cancel_futures=True)

    def _follow(self, frame: Frame, thumbnail: Thumbnail, shift_px: np.ndarray | None) -> Tracked | None:
        survey = self._survey
        if survey is None or survey.tracked.frame.id < self._scene_from:
            return None
        follower, changed = survey.follower, thumbnail.differs(survey.thumbnail)
        with self._timer("follow"):
            found, ids = follower.follow(frame.rgb, shift_px) if changed else follower.in_place(frame.rgb)
        overlap = np.prod((1 - abs(follower.travel_px) / thumbnail.size_wh).clip(0))
        if changed and (2 * len(found) <= len(follower) or overlap < _LEAST_OVERLAP):
            return None
        return Tracked(frame, found, ids, survey.tracked.frame, changed)

    def _run_network(
        self, frame: Frame, thumbnail: Thumbnail, um_per_px: float | None, followed: Tracked | None
    ) -> _Survey:
        with self._timer("network"):
            found = self._detector.find(frame.rgb, um_per_px)
        if followed:
            self._identities.moved(followed.found, followed.ids, thumbnail.size_wh)
        ids = self._identities.assign(found, thumbnail.size_wh)
        found, ids = found[np.argsort(ids)], np.sort(ids)
        follower = Follower(self._detector.gauge, frame.rgb, found, ids)
        return _Survey(Tracked(frame, found, ids, frame, False), thumbnail, follower)
