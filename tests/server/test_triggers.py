"""A camera that gives one frame for each trigger, so that no later frame can mend a lost one."""

import asyncio
import queue
import time
from contextlib import closing, suppress

import pytest

from microdet.calibration.levels import set_scale
from microdet.calibration.store import load_calibration, save_calibration
from microdet.cameras.base import Frame
from microdet.sensor import Sensor
from microdet.server.cell import Cell
from microdet.server.selection import Selection
from microdet.server.settings import Settings

from ..made_up import tray
from .launch import PATIENCE_S

RGB = tray(3, 2, 60)[0]
FROM_FILES = Sensor(size_wh=RGB.shape[1::-1])


class Triggered:
    name, dropped, incomplete = "triggered", 0, 0

    def __init__(self):
        self.frames = queue.Queue()

    def read(self, timeout_s):
        with suppress(queue.Empty):
            return self.frames.get(timeout=timeout_s)

    def close(self):
        pass


@pytest.fixture
def parts(tmp_path, monkeypatch):
    """Asks for fresh parts, and gives one trigger."""
    camera, file = Triggered(), tmp_path / "scope.json"
    monkeypatch.setattr("microdet.server.cell.open_camera", lambda *_, **__: camera)
    save_calibration(file, set_scale(None, "1x", FROM_FILES, 8).calibration)

    async def start():
        cell.start()

    async def ask(binning):
        answer = asyncio.create_task(cell.observe(timeout_s=PATIENCE_S))
        await asyncio.sleep(0.05)
        geometry = {"camera": camera.name, "offset_xy": (0, 0), "binning_xy": (binning, binning)}
        sensor = FROM_FILES.model_copy(update=geometry)
        camera.frames.put(Frame(RGB, 0, time.time(), time.monotonic(), sensor, camera.name))
        return await answer

    settings = Settings(camera=camera.name, calibration=file, model="compact")
    with asyncio.Runner() as runner, closing(Cell(settings)) as cell:
        runner.run(start())
        yield lambda binning=1: runner.run(ask(binning))


def test_a_calibration_from_files_loses_no_frame_and_keeps_its_geometry_through_an_edit(parts, tmp_path):
    file = tmp_path / "scope.json"
    assert len(parts().result.parts) == 6
    save_calibration(file, load_calibration(file))
    assert "binning_xy is (2, 2)" in parts(binning=2).result.error
    assert parts().result.coordinates == "image"
    save_calibration(file, set_scale(None, "1x", FROM_FILES, 16).calibration)
    assert parts(binning=2).result.coordinates == "image"
    file.write_text("")
    assert "not a calibration" in parts().result.error


def test_a_class_that_the_model_no_longer_has_is_an_error(parts):
    seen, leds = parts(), Selection(label=["led"])
    assert leds.render(seen, ["led"])[0] == "ok"
    assert leds.render(seen, ["bead"])[0] == "error"
