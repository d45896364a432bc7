"""Scaling, tiling and merging, with a stand-in for the network that reports bright blobs exactly."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from microdet import geometry
from microdet.inference import patches
from microdet.inference.duplicates import distinct
from microdet.inference.manifest import DetectorManifest
from microdet.inference.search import search

from ..made_up import detections


class Blobs:
    manifest = DetectorManifest(
        name="blobs", classes=[{"name": "led"}], architecture={}, preprocessing={"smallest_part_um": 400}
    )

    def __init__(self):
        self.pixels = self.runs = 0

    def __call__(self, rgb, min_score, shortest_px):
        self.pixels, self.runs = self.pixels + rgb[..., 0].size, self.runs + 1
        stats = cv2.connectedComponentsWithStats((rgb[..., 0] > 127).astype(np.uint8))[2][1:]
        stats = stats[stats[:, 2] >= max(10, shortest_px)]
        return detections(geometry.box_rects(np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])))


def frame(size_wh, boxes):
    rgb = np.zeros((size_wh[1], size_wh[0], 3), np.uint8)
    for left, top, right, bottom in boxes:
        rgb[top:bottom, left:right] = 255
    return rgb


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(820, 1050), st.integers(660, 740), st.integers(12, 600))
def test_a_part_near_a_seam_is_reported_once_and_whole(left, top, length):
    boxes = [[left, top, left + length, top + length // 2], [left - 45, top, left - 15, top + 14]]
    found = search(Blobs(), frame((2000, 1400), boxes))
    assert found.boxes[np.argsort(-found.boxes[:, 0])] == pytest.approx(np.array(boxes), abs=1 + length / 40)


@pytest.mark.parametrize(("length", "runs"), [(40, 2), (320, 3), (500, 3)])
def test_the_coarsest_level_is_skipped_only_in_a_field_of_small_parts(length, runs):
    boxes = [[20 + 45 * column, 20, 50 + 45 * column, 35] for column in range(13)]
    network = Blobs()
    assert len(search(network, frame((640, 480), [*boxes, [60, 100, 60 + length, 100 + length // 2]]))) == 14
    assert network.runs == runs


def test_a_known_scale_saves_work_but_a_wrong_one_loses_nothing():
    large, tiny = frame((2400, 1800), [[500, 500, 800, 650]]), frame((2400, 1800), [[500, 500, 524, 512]])
    blind, told = Blobs(), Blobs()
    assert (
        len(search(blind, large))
        == len(search(told, large, um_per_px=2))
        == len(search(Blobs(), tiny, um_per_px=2))
        == 1
    )
    assert told.pixels < blind.pixels / 8


@pytest.mark.parametrize(
    ("rects", "kept"),
    [
        (
            [(0, 0, 40, 10, 45), (8, -8, 40, 10, 45)],
            [0, 1],
        ),  # Side by side, though their upright boxes nearly coincide.
        ([(0, 0, 40, 20, 0), (3, 1, 40, 20, 5)], [0]),
        (
            [(0, 0, 40, 20, 0), (42, 0, 40, 20, 0), (21, 0, 40, 20, 0)],
            [0, 1],
        ),  # A ghost from two neighbours' caps.
        ([(0, 0, 300, 150, 0), (5, 0, 30, 15, 0), (60, 0, 30, 15, 0)], [1, 2]),  # A tray.
        ([], []),
    ],
)
def test_distinct(rects, kept):
    assert distinct(replace(detections(rects), presence=0.99 - 0.01 * np.arange(len(rects)))).tolist() == kept


@pytest.mark.parametrize(("presence", "kept"), [(0.7, [0]), (0.95, [0, 1])])
def test_a_doubtful_part_within_a_large_one_is_its_detail(presence, kept):
    assert (
        distinct(detections([(0, 0, 300, 150, 0), (5, 0, 30, 15, 0)], presence=[0.99, presence])).tolist()
        == kept
    )


@pytest.mark.parametrize(("covered", "kept"), [(False, [0]), (True, [0, 1])])
def test_a_part_on_a_larger_one_needs_the_gauge_to_agree(covered, kept):
    found = detections([(0, 0, 300, 150, 0), (5, 0, 90, 45, 0)], presence=[0.99, 0.95], covered=covered)
    assert distinct(found).tolist() == kept


def test_a_terminal_is_not_a_part():
    found = detections([(0, 0, 100, 50, 0), (40, 0, 46, 16, 90)], presence=[0.95, 0.99], measured=False)
    assert distinct(found).tolist() == [0]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.floats(14, 300), st.floats(-180, 180), st.floats(0, 1))
def test_a_patch_is_centred_on_its_rect_at_every_pitch(length, angle, share):
    rect = np.array([[300.3, 310.6, length, length / 2, angle]])
    fine, coarse = patches.finest_pitch_px(rect), patches.coarsest_pitch_px(rect)
    y, x = np.indices((620, 600)) + 0.5
    ramps = 100 * np.dstack([x, y, x]).astype(np.float32)
    cut = patches.Sampler(ramps)._cut(int(share * 3), rect, fine + share * (coarse - fine))[0, ..., :2] / 100
    assert cut.mean(axis=(0, 1), dtype=float) == pytest.approx(rect[0, :2], abs=0.03)
    assert cut[6:8, 6:8].mean(axis=(0, 1)) == pytest.approx(geometry.corners(rect)[0, 0], abs=0.3)


def test_offsets_take_a_guess_to_the_truth():
    guess, truth, pitch = (
        np.array([[10, 20, 40, 18, 130.0]]),
        np.array([[12, 19, 43, 21, 124.0]]),
        np.array([0.7]),
    )
    assert patches.corrected(guess, patches.offsets(guess, truth, pitch), pitch) == pytest.approx(truth)
