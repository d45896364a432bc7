import time

import cv2
import numpy as np
import pytest

from microdet.cameras import playback
from microdet.cameras.base import CameraSettings
from microdet.cameras.opening import open_camera
from microdet.errors import CameraError, ConfigError
from microdet.images import encode_image


def save(path, red):
    path.write_bytes(encode_image(np.full((16, 32, 3), (red, 0, 0), np.uint8)))


def test_a_folder_loops_past_bad_files_and_names_each_image(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(playback, "IMAGES_PER_S", 1000)
    save(tmp_path / "a.PNG", 1)
    save(tmp_path / "c µ.png", 3)
    for other in ("b.png", "._a.png", "notes.txt"):
        (tmp_path / other).write_text("no image")
    camera = open_camera(str(tmp_path))
    for name, red in [("a.PNG", 1), ("c µ.png", 3)] * 2:
        asked_at = time.monotonic()
        frame = camera.read(5)
        assert (frame.source, frame.rgb[0, 0, 0], frame.sensor.size_wh) == (
            str(tmp_path / name),
            red,
            (32, 16),
        )
        assert frame.exposed_after >= asked_at
    assert camera.incomplete == 2
    assert caplog.text.count("b.png") == 1


def test_one_image_is_read_anew_at_its_own_pace(tmp_path, monkeypatch):
    path = tmp_path / "tray.png"
    save(path, 1)
    camera = open_camera(str(path))
    save(path, 2)
    assert camera.read(5).rgb[0, 0, 0] == 2
    with pytest.raises(ConfigError, match="no setting gain_db"):
        camera.apply(CameraSettings(gain_db=0))
    path.unlink()
    with pytest.raises(CameraError, match=r"tray\.png"):
        camera.read(5)

    monkeypatch.setattr(playback, "IMAGES_PER_S", 0.001)
    save(path, 1)
    slow = open_camera(str(path))
    assert slow.read(0)
    assert slow.read(0.01) is None


def test_a_video_loops_in_rgb(tmp_path):
    path = tmp_path / "tray.AVI"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 100, (32, 16))
    for red in (50, 150, 250):
        writer.write(np.full((16, 32, 3), (0, 0, red), np.uint8))
    writer.release()
    camera = open_camera(str(path))
    assert [camera.read(5).rgb[8, 8, 0] for _ in range(5)] == pytest.approx([50, 150, 250, 50, 150], abs=5)
    camera.close()


@pytest.mark.parametrize(
    ("name", "message"),
    [("x.png", "not a PNG"), ("x.txt", "not a PNG"), ("x.mp4", "not a video"), ("", "holds no PNG")],
)
def test_what_cannot_be_played_gives_one_line(tmp_path, name, message):
    (tmp_path / (name or "notes.txt")).write_text("no picture\n" * 100)
    with pytest.raises(ConfigError, match=message):
        open_camera(str(tmp_path / name))


@pytest.mark.parametrize("name", ["", "genicam:", "usb", "usb:x", "missing.png"])
def test_an_unknown_name_opens_nothing(name):
    with pytest.raises(ConfigError, match="is no camera"):
        open_camera(name)
