"""Following and identities, on the simulator's true rects so that no detector's quality plays a part."""

from contextlib import closing
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from microdet import Detector, geometry
from microdet.cameras.base import Frame
from microdet.inference.gauge import Gauge
from microdet.pipeline import tracking
from microdet.pipeline.following import Follower
from microdet.pipeline.identities import Identities
from microdet.pipeline.motion import Thumbnail
from microdet.simulation.eyepiece import Eyepiece
from microdet.simulation.microscope import SENSOR, SIZE_WH, Build, Microscope, Scatter

from ..made_up import detections

BUILD = Build(rotation_deg=23, mirrored=True, centre_shift_um=(40, -25))


@pytest.fixture(scope="module")
def eyepiece():
    return Eyepiece(BUILD)


def true_detections(microscope, oriented=True):
    """Those wholly in view, and their true ids."""
    moment, truth = microscope.look()[0], microscope.truth()
    quads = BUILD.to_px(geometry.corners(moment.rects_um()), moment.zoom)
    rects = geometry.rects_from_corners(quads) if oriented else geometry.box_rects(geometry.bounds(quads))
    found = detections(rects, oriented=oriented, measured=oriented)
    found = replace(found, labels=np.array([part.label for part in truth]))
    seen = np.array([part.in_view for part in truth])
    return found[seen], np.array([part.id for part in truth])[seen]


@pytest.mark.parametrize("oriented", [True, False])
def test_parts_are_measured_anew_and_a_picked_one_is_no_ghost(eyepiece, oriented):
    microscope = Microscope(BUILD)
    before = eyepiece(microscope.look()[0])
    follower = Follower(Gauge(), before, *true_detections(microscope, oriented))
    for gone in microscope.truth()[:5]:
        microscope.pick((gone.x_um, gone.y_um), 0)
        microscope.place((50_000, 0), 0)
    microscope.move_stage((203, -117))
    after = eyepiece(microscope.look()[0])
    found, ids = follower.follow(after, Thumbnail(after).shift_px(Thumbnail(before)))
    true, true_ids = true_detections(microscope, oriented)
    assert ids.tolist() == true_ids.tolist()
    assert np.hypot(*(found.rects - true.rects)[:, :2].T).max() < (3 if oriented else 0.5)


def test_the_network_rests_while_parts_are_followed_unless_a_client_waits(eyepiece, monkeypatch):
    monkeypatch.setattr(tracking, "CHANGING_REST_S", 1e6)
    microscope, numbers = Microscope(BUILD), count(1)

    def step(asked=-np.inf):
        number = next(numbers)
        microscope.move_stage((20 * number, 0))
        frame = Frame(eyepiece(microscope.look()[0]), number, number, number, SENSOR, "sim")
        tracked = tracker.step(frame, Thumbnail(frame.rgb), 8, asked=asked)
        if tracker._pending:
            tracker._pending.result()
        return tracked and tracked.surveyed.id

    with closing(tracking.Tracker(Detector("compact"))) as tracker:
        assert [step() for _ in range(4)] == [None, 1, 1, 1]
        assert tracker.has_news  # Between hardware triggers, the last frame must still get its run.
        assert [step(asked=5.5) for _ in range(4)] == [1, 1, 6, 6]
        # Each request is newer than the frame that has just come.
        assert [step(asked=number + 1.5) for number in range(9, 13)] == [6, 6, 6, 11]


def test_a_scene_that_has_gone_is_given_only_if_scenes_keep_going_and_never_after_an_outage(eyepiece):
    microscope, numbers = Microscope(BUILD), count(1)

    def jump():
        number = next(numbers)
        microscope.move_stage((2500 * (number % 2), 0))
        frame = Frame(eyepiece(microscope.look()[0]), number, number, number, SENSOR, "sim")
        tracked = tracker.step(frame, Thumbnail(frame.rgb), 8)
        tracker._pending.result()
        return tracked and (tracked.frame.id, tracked.changed)

    with closing(tracking.Tracker(Detector("compact"))) as tracker:
        assert [jump() for _ in range(4)] == [None, None, (2, True), (3, True)]
        assert tracker.holds_up_frame
        tracker.new_scene()
        assert [jump() for _ in range(3)] == [None, None, (6, True)]


def test_noise_is_no_change_but_the_smallest_part_is(eyepiece):
    microscope = Microscope(BUILD, Scatter(count=0))
    first, second = (Thumbnail(eyepiece(microscope.look()[0])) for _ in range(2))
    assert not second.differs(first)
    microscope.load("capacitor", "01005")
    microscope.place((900, 300), 10)
    assert Thumbnail(eyepiece(microscope.look()[0])).differs(first)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    st.integers(0, 99),
    st.tuples(*[st.floats(-3500, 3500)] * 2),
    st.sampled_from(["1x", "2x", "4x"]),
    st.booleans(),
)
def test_an_id_stays_with_its_part_there_and_back(seed, stage_um, zoom, oriented):
    microscope, identities, given_ids = Microscope(BUILD, Scatter(seed=seed)), Identities(), {}
    for at_um, at_zoom in [((0, 0), "1x"), (stage_um, "1x"), ((0, 0), "1x"), ((0, 0), zoom), ((0, 0), "1x")]:
        microscope.move_stage(at_um)
        microscope.set_zoom(at_zoom if oriented else "1x")
        found, true_ids = true_detections(microscope, oriented)
        noisy = found.rects + np.random.default_rng(seed).normal(0, 0.3, found.rects.shape) * [
            1,
            1,
            1,
            1,
            oriented,
        ]
        for true_id, given_id in zip(
            true_ids, identities.assign(replace(found, rects=noisy), SIZE_WH), strict=True
        ):
            assert given_ids.setdefault(true_id, given_id) == given_id
    assert len(set(given_ids.values())) == len(given_ids)


def test_another_tray_gets_other_ids_and_the_first_gets_its_own_back():
    identities = Identities()
    first, other, again = (
        identities.assign(true_detections(Microscope(BUILD, Scatter(seed=seed)))[0], SIZE_WH)
        for seed in (1, 2, 1)
    )
    assert not {*first} & {*other}
    assert again.tolist() == first.tolist()


def test_an_id_outlasts_a_change_of_label():
    identities, found = Identities(), true_detections(Microscope(BUILD))[0]
    ids = identities.assign(found, SIZE_WH)
    relabelled = replace(found, labels=np.roll(found.labels, 1))
    assert identities.assign(relabelled, SIZE_WH).tolist() == ids.tolist()


def test_a_part_that_the_edge_cut_gets_its_id_back():
    identities, rects = (
        Identities(),
        np.array([[100, 200, 120, 60, 0], [500, 300, 80, 40, 30], [700, 600, 80, 40, 70]]),
    )
    ids = identities.assign(detections(rects), SIZE_WH)
    identities.assign(detections([[20, 200, 60, 40, 90], *(rects[1:] - [120, 0, 0, 0, 0])]), SIZE_WH)
    assert identities.assign(detections(rects), SIZE_WH).tolist() == ids.tolist()
