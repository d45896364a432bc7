"""Images or a video played in a loop, as if each picture were exposed at the moment it is read."""

import logging
import math
import os
import time
from abc import ABC, abstractmethod
from pathlib import Path

import cv2

from microdet.cameras.base import Camera, CameraSettings, Frame
from microdet.errors import CameraError, ConfigError, ImageError
from microdet.images import MAX_PIXELS, SUFFIXES, Rgb, read_image, to_rgb
from microdet.sensor import Sensor

IMAGES_PER_S = 5.0
# FFmpeg would also play a text file, and fetch what a playlist names.
VIDEO_SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".webm", ".wmv")

log = logging.getLogger(__name__)


def open_playback(path: Path) -> Camera:
    try:
        return VideoPlayback(path) if path.suffix.lower() in VIDEO_SUFFIXES else ImagePlayback(path)
    except CameraError as error:
        raise ConfigError(str(error)) from error


class _Playback(ABC):
    dropped = incomplete = 0

    def __init__(self, path: Path, frames_per_s: float) -> None:
        self.name = str(path)
        self._path = path
        self._period_s = 1 / frames_per_s
        self._due = time.monotonic()
        self._frame_id = 0

    @abstractmethod
    def _next_picture(self) -> tuple[Rgb, str]: ...

    @abstractmethod
    def close(self) -> None: ...

    def read(self, timeout_s: float) -> Frame | None:
        wait_s = max(0, self._due - time.monotonic())
        time.sleep(min(wait_s, timeout_s))
        if wait_s > timeout_s:
            return None
        now, captured_at = time.monotonic(), time.time()
        self._due = now + self._period_s
        rgb, source = self._next_picture()
        self._frame_id += 1
        sensor = Sensor(size_wh=(rgb.shape[1], rgb.shape[0]))
        return Frame(rgb, self._frame_id, captured_at, now, sensor, source)

    def settings(self) -> CameraSettings:
        return CameraSettings()

    def apply(self, changes: CameraSettings) -> None:
        changes.allow_only(camera=self.name)


class ImagePlayback(_Playback):
    """One image, or those of a folder in the order of their names. The folder is listed anew each round."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, IMAGES_PER_S)
        self._waiting: list[Path] = []
        self._faults: dict[Path, str] = {}
        self._next_picture()
        self._waiting = []

    def close(self) -> None:
        self._waiting = []

    def _next_picture(self) -> tuple[Rgb, str]:
        picture = self._first_readable()
        if picture is None:
            self._waiting = self._listing()
            self._faults = {path: self._faults[path] for path in self._waiting if path in self._faults}
            picture = self._first_readable()
        if picture is None:
            empty = f"{self.name} holds no PNG, JPEG, TIFF or BMP image"
            raise CameraError(next(iter(self._faults.values()), empty))
        return picture

    def _listing(self) -> list[Path]:
        try:
            if not self._path.is_dir():
                return [self._path]
            visible = (path for path in self._path.iterdir() if not path.name.startswith("."))
            return sorted((path for path in visible if path.suffix.lower() in SUFFIXES), reverse=True)
        except OSError as error:
            raise CameraError(f"{self.name}: {error.strerror}") from error

    def _first_readable(self) -> tuple[Rgb, str] | None:
        news = []
        while self._waiting:
            path = self._waiting.pop()
            try:
                rgb = read_image(path)
            except ImageError as error:
                self.incomplete += 1
                if self._faults.get(path) != str(error):
                    news.append(error)
                self._faults[path] = str(error)
            else:
                for fault in news:
                    log.warning("skipped %s", fault)
                return rgb, str(path)
        return None


class VideoPlayback(_Playback):
    """Every frame in turn, no faster than the video's own rate."""

    def __init__(self, path: Path) -> None:
        # Or a damaged file fills the log, on every round.
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        self._video = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
        rate = self._video.get(cv2.CAP_PROP_FPS)
        super().__init__(path, rate if math.isfinite(rate) and rate > 0 else IMAGES_PER_S)
        pixels = self._video.get(cv2.CAP_PROP_FRAME_WIDTH) * self._video.get(cv2.CAP_PROP_FRAME_HEIGHT)
        if pixels > MAX_PIXELS:
            raise CameraError(f"{path}: past the limit of {MAX_PIXELS // 10**6} MP")
        self._next_picture()
        self._rewind()

    def close(self) -> None:
        self._video.release()

    def _rewind(self) -> None:
        # Not every container can seek.
        self._video.open(str(self._path.resolve()), cv2.CAP_FFMPEG)

    def _next_picture(self) -> tuple[Rgb, str]:
        ok, bgr = self._video.read()
        if not ok:
            self._rewind()
            ok, bgr = self._video.read()
        if not ok:
            raise CameraError(f"{self.name}: not a video, or a damaged one")
        return to_rgb(bgr[..., ::-1]), self.name
