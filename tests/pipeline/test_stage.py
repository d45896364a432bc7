import numpy as np
import pytest

from microdet.pipeline.motion import Thumbnail
from microdet.pipeline.stage import StageWatch
from microdet.sensor import Sensor

from ..made_up import detections

RECTS = np.array([[100.0 * index, 70 * index % 300, 40, 20, 0] for index in range(1, 9)])


@pytest.mark.parametrize(
    ("views", "moved"),
    [
        ([RECTS, RECTS[5:], RECTS[:0], RECTS + np.array([2, 2, 0, 0, 0])], False),
        ([RECTS[:0], RECTS[:1], RECTS[:2], RECTS], False),
        ([RECTS, RECTS + np.array([0, 6, 0, 0, 0]), RECTS], True),
        ([RECTS[:4], RECTS[:0], RECTS[4:]], True),
        ([RECTS[:0], RECTS], True),
    ],
    ids=["picked", "placed", "slid and back", "another field", "from an empty field"],
)
def test_the_parts_tell_a_move_that_the_picture_hides(views, moved):
    watch = StageWatch((0, 0))
    for rects in views:
        watch.saw_parts(detections(rects), complete=True)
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
