"""With a stand-in for OpenCV's capture, which queues frames as a UVC driver does."""

import time
from collections import deque

import cv2
import numpy as np
import pytest

from microdet.cameras.base import CameraSettings
from microdet.cameras.usb import UsbCamera
from microdet.errors import CameraError, ConfigError


class Capture:
    """Each of four buffers holds the scene as it was when the buffer was handed back."""

    def __init__(self):
        self.scene, self.plugged = 0, True
        self.queue = deque([0] * 4)
        self.properties = {cv2.CAP_PROP_FRAME_WIDTH: 8, cv2.CAP_PROP_FPS: 30}

    def isOpened(self):
        return self.plugged

    def grab(self):
        time.sleep(0.01)
        self.grabbed = self.queue.popleft()
        self.queue.append(self.scene)
        return self.plugged

    def retrieve(self):
        return True, np.full((4, int(self.get(cv2.CAP_PROP_FRAME_WIDTH)), 3), (0, 0, self.grabbed), np.uint8)

    def get(self, key):
        return self.properties.get(key, 0)

    def set(self, key, value):
        if key in self.properties:
            self.properties[key] = value
        return key in self.properties


@pytest.fixture
def capture(monkeypatch):
    capture = Capture()
    monkeypatch.setattr(cv2, "VideoCapture", lambda index: capture)
    return capture


def test_queued_frames_never_pass_for_fresh(capture):
    camera = UsbCamera(0)
    capture.scene, moved_at = 9, time.monotonic()
    time.sleep(0.5)
    while (frame := camera.read(1)).exposed_after < moved_at:
        assert time.monotonic() < moved_at + 20
    assert frame.rgb[0, 0].tolist() == [9, 0, 0]


def test_properties_are_set_or_refused_as_a_whole(capture):
    camera = UsbCamera(0)
    camera.apply(CameraSettings(nodes={"FRAME_WIDTH": 16}))
    for nodes, message in [
        ({"GAIN": 1}, "refuses GAIN"),
        ({"Gain": 1}, "OpenCV's"),
        ({"FOURCC": 1}, "OpenCV's"),
    ]:
        with pytest.raises(ConfigError, match=message):
            camera.apply(CameraSettings(nodes={"FRAME_WIDTH": 32} | nodes))
    frames = filter(None, (camera.read(1) for _ in range(500)))
    assert next(frames).sensor.size_wh == (16, 4)


def test_an_unplug_is_a_loss(capture):
    camera = UsbCamera(0)
    capture.plugged = False
    with pytest.raises(CameraError, match="unplugged"):
        camera.read(1)
    with pytest.raises(CameraError, match="not found"):
        UsbCamera(0)
