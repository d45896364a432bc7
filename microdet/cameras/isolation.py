"""Runs a camera's driver in a child process, where a crash or a hang cannot take the service with it."""

import faulthandler
import multiprocessing
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from multiprocessing.shared_memory import SharedMemory
from time import monotonic
from typing import Any, TypeVar

import numpy as np

from microdet.cameras.base import Camera, CameraSettings, Frame
from microdet.errors import CameraError, ConfigError
from microdet.images import MAX_PIXELS, Rgb

T = TypeVar("T")

OPEN_S = 30.0
APPLY_S = 10.0
ANSWER_S = 1.5
"""Past this, a driver that was asked for a frame counts as hung."""
_SLICE_S = 0.1


class IsolatedCamera:
    """The `Camera` that `opener` opens in a child process. `opener` must be picklable."""

    def __init__(self, name: str, opener: Callable[[], Camera]) -> None:
        self.dropped = self.incomplete = 0
        # Only the pages that a frame touches take memory.
        self._memory = SharedMemory(create=True, size=MAX_PIXELS * 3)
        self._child = _Child(name)
        try:
            self.name: str = self._child.call(OPEN_S, "open", opener, self._memory.name)
        except BaseException:
            self.close()
            raise
        finally:
            self._memory.unlink()
        self._child.name = self.name

    def read(self, timeout_s: float) -> Frame | None:
        deadline = monotonic() + timeout_s
        while True:
            slice_s = min(_SLICE_S, max(0, deadline - monotonic()))
            frame, self.dropped, self.incomplete = self._child.call(ANSWER_S, "read", slice_s)
            if frame:
                return replace(frame, rgb=_picture(self._memory, frame).copy())
            if monotonic() >= deadline:
                return None

    def settings(self) -> CameraSettings:
        return self._child.call(ANSWER_S, "settings")

    def apply(self, changes: CameraSettings) -> None:
        self._child.call(APPLY_S, "apply", changes)

    def close(self) -> None:
        with suppress(CameraError):
            self._child.call(ANSWER_S, "close")
        self._child.end()
        self._memory.close()


def run_isolated(name: str, work: Callable[[], T]) -> T:
    """The result of `work` in a child process; `name` stands for the driver in errors."""
    child = _Child(name)
    try:
        return child.call(OPEN_S, "run", work)
    finally:
        child.end()


def _picture(memory: SharedMemory, frame: Frame) -> Rgb:
    width, height = frame.sensor.size_wh
    return np.ndarray((height, width, 3), np.uint8, memory.buf)


class _Child:
    """The parent's end: calls a method of `_Host`, and kills the child if that takes too long."""

    def __init__(self, name: str) -> None:
        self.name = name
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end,), name="camera driver", daemon=True)
        self._process.start()
        far_end.close()

    def call(self, limit_s: float, method: str, *arguments: object) -> Any:
        try:
            self._pipe.send((limit_s, method, arguments))
            if not self._pipe.poll(limit_s):
                self.end()
                raise CameraError(f"{self.name}: the driver hung (no answer in {limit_s:g} s)")
            answer = self._pipe.recv()
        except (EOFError, OSError) as error:
            self.end()
            raise CameraError(
                f"{self.name}: the driver crashed (exit code {self._process.exitcode})"
            ) from error
        if isinstance(answer, ConfigError):
            raise answer
        if isinstance(answer, Exception):
            raise CameraError(f"{self.name}: {answer}")
        return answer

    def end(self) -> None:
        self._pipe.close()
        self._process.kill()
        # A process stuck in the kernel dies only when the kernel lets it.
        self._process.join(0.3)


class _Host:
    """The child's end."""

    _camera: Camera | None = None

    def run(self, work: Callable[[], T]) -> T:
        return work()

    def open(self, opener: Callable[[], Camera], memory_name: str) -> str:
        self._memory = SharedMemory(memory_name)
        self._camera = camera = opener()
        self.settings, self.apply = camera.settings, camera.apply
        return camera.name

    def read(self, timeout_s: float) -> tuple[Frame | None, int, int]:
        assert self._camera
        if frame := self._camera.read(timeout_s):
            _picture(self._memory, frame)[:] = frame.rgb
            frame = replace(frame, rgb=np.empty(0, np.uint8))
        return frame, self._camera.dropped, self._camera.incomplete

    def close(self) -> None:
        camera, self._camera = self._camera, None
        if camera:
            camera.close()


def _serve(pipe: Connection) -> None:
    # Ctrl-C reaches the whole process group, and the parent decides when to stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    host, nowhere = _Host(), os.open(os.devnull, os.O_WRONLY)
    # Drivers chatter, and standard output is for the parent's results.
    os.dup2(nowhere, 1)

    def answer(limit_s: float, method: str, arguments: tuple) -> object:
        # With the parent dead, this ends a hung driver: faulthandler's timer needs no GIL.
        faulthandler.dump_traceback_later(limit_s + 1, exit=True, file=nowhere)
        try:
            return getattr(host, method)(*arguments)
        except ConfigError as error:
            return error
        except Exception as error:  # Drivers raise what they like, and little of it can be pickled.
            return CameraError(" ".join(str(error).split()) or type(error).__name__)
        finally:
            faulthandler.cancel_dump_traceback_later()

    with suppress(EOFError, OSError):
        while True:
            pipe.send(answer(*pipe.recv()))
    answer(ANSWER_S, "close", ())
    # A driver's own clean-up at exit may hang too.
    os._exit(0)
