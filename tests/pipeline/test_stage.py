import numpy as np
import pytest

from microdet.pipeline.motion import Thumbnail
from microdet.pipeline.stage import StageWatch
from microdet.sensor import Sensor

from ..made_up import detections, tray

RECTS = np.array([[100.0 * index, 50 + 70 * index % 300, 40, 20, 0] for index in range(1, 9)])


@pytest.mark.parametrize(
    ("views", "moved"),
    [
        ([RECTS, RECTS[5:], RECTS[:0], RECTS + np.array([2, 2, 0, 0, 0])], False),
        ([RECTS[:1], RECTS[:2], RECTS], False),
        ([RECTS, RECTS + np.array([0, 6, 0, 0, 0]), RECTS], True),
        ([RECTS[:4], RECTS[:0], RECTS[4:]], True),
        ([RECTS[:0], RECTS[:1]], True),
    ],
    ids=["picked", "placed", "slid and back", "another field", "from an empty field"],
)
def test_the_parts_tell_a_move_that_the_picture_hides(views, moved):
    watch = StageWatch((0, 0))
    for rects in views:
        watch.saw_parts(detections(rects), (1000, 400), complete=True)
    assert bool(watch.fault) == moved


def test_a_report_during_an_outage_is_not_trusted():
    early, late = StageWatch((0, 0)), StageWatch((0, 0))
    picture = Thumbnail(np.zeros((48, 64, 3), np.uint8)), Sensor(size_wh=(64, 48))
    early.saw_picture(*picture)
    for watch in (early, late):
        watch.saw_nothing()
        watch.saw_picture(*picture)
    assert early.fault is None
    assert "camera was lost" in late.fault


def test_the_pick_of_the_last_part_is_no_move():
    rgb, rects = tray(1, 1, 120)
    bare = np.random.default_rng(0).normal(rgb[0, 0], 2, rgb.shape).astype(np.uint8)
    watch, sensor = StageWatch((0, 0)), Sensor(size_wh=rgb.shape[1::-1])
    for picture, seen in ((rgb, rects), (bare, rects[:0])):
        watch.saw_picture(Thumbnail(picture), sensor)
        watch.saw_parts(detections(seen), sensor.size_wh, complete=True)
    assert watch.fault is None
    watch.saw_picture(Thumbnail(np.roll(rgb, 10, axis=1)), sensor)
    assert "has moved" in watch.fault
