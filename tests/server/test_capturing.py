import asyncio
import math
import time

import numpy as np

from microdet.cameras.base import Frame
from microdet.pipeline.live import Glimpse, Observation
from microdet.sensor import Sensor
from microdet.server.cell import Cell
from microdet.server.settings import load_settings
from microdet.server.teacher import Teacher
from microdet.workspace import captures

from ..made_up import detections
from ..workspace.beads import beads


def test_only_new_still_and_doubtful_scenes_are_captured(tmp_path, monkeypatch):
    """The results are given by hand, since what a model doubts changes with each training."""
    monkeypatch.setattr(captures, "SPARE_BYTES", 0)
    cell = Cell(load_settings(camera="sim", model="compact", workspace=tmp_path, capture={"every_s": 0.01}))
    teacher = Teacher(cell)

    def show(name, rgb, score, still_since):
        frame = Frame(rgb, 1, time.time(), 100, Sensor(size_wh=(240, 160)), name)
        found = detections([[100, 80, 40, 20, 0]], scores=score)
        result = cell.detector.report(rgb, found, None, source=name, zoom=None)
        cell.results.publish(
            Observation(Glimpse(cell.live.setup, frame, 100, still_since), result, result.parts)
        )

    async def until(condition):
        async with asyncio.timeout(120):
            while not condition():
                await asyncio.sleep(0.01)

    def sources():
        return [capture.source for capture in teacher.workspace.captures.page(order="newest").captures]

    async def watch():
        teacher.start()
        show("doubtful", beads(0)[0], 0.5, 1)
        await until(sources)
        for scene in (
            ("sure", beads(1)[0], 0.99, 2),
            ("moving", beads(2)[0], 0.5, 100),
            ("twin", np.roll(beads(0)[0] + 3, 1, axis=0), 0.5, 3),
        ):
            show(*scene)
            await asyncio.sleep(0.2)
        show("from a folder", beads(3)[0], 0.5, -math.inf)
        await until(lambda: sources()[0] == "from a folder")
        teacher.stop()

    try:
        asyncio.run(watch())
    finally:
        cell.close()
    assert (sources(), teacher.problems) == (["from a folder", "doubtful"], {})
