from dataclasses import replace

import numpy as np
import pytest

from microdet import geometry
from microdet.calibration.mapping import Mapping
from microdet.pipeline import parts as module
from microdet.pipeline.parts import PickRules, describe

from ..made_up import detections

SIZE = (640, 480)
TEN_UM = Mapping.from_scale(10, SIZE)
ALONE = [(100, 100, 60, 30, 20)]


def first(found, mapping=TEN_UM, **rules):
    return describe(found, SIZE, mapping, PickRules(**rules))[0][0]


def test_points_and_angles_go_through_one_mirrored_transform():
    swap = np.array([[3, 4, 1000], [4, -3, -50]])
    mapping = Mapping(
        "manipulator", 5, lambda px: geometry.transform(px, swap), lambda px: np.full(len(px), 1.2)
    )
    part = first(detections([(100, 50, 60, 30, 200)], mark=-9.0), mapping)
    assert (part.px.angle_deg, part.px.cathode_deg) == (20, 20)
    assert part.um.model_dump() == pytest.approx(
        {
            "x": 1500,
            "y": 200,
            "length": 300,
            "width": 150,
            "angle_deg": 33.13,
            "cathode_deg": 33.13,
            "sigma": 1.3,
            "clearance": None,
        }
    )


def test_a_scale_is_never_assumed():
    assert first(detections(ALONE), None).um is None


@pytest.mark.parametrize(
    ("found", "flags"),
    [
        (detections(ALONE), []),
        (detections([(25, 100, 60, 30, 0)]), ["cut_by_edge"]),
        (detections([(39, 100, 60, 30, 0)]), ["near_edge"]),
        (detections([(41, 100, 60, 30, 0)]), []),
        (detections(ALONE, covered=True), ["overlapped"]),
        (detections([*ALONE, (110, 110, 60, 30, 70)]), ["overlapped"]),
        (detections(ALONE, blur_px=4.0), ["out_of_focus"]),
        (detections(ALONE, faces="side"), ["on_edge"]),
        (detections([(100, 100, 60, 30, 0), (100, 139, 60, 30, 0)]), ["crowded"]),
        (detections([(100, 100, 60, 30, 0), (100, 141, 60, 30, 0)]), []),
        (detections(ALONE, measured=False), ["no_pose"]),
        (detections(ALONE, scores=0.45), ["unsure"]),
    ],
)
def test_reasons_not_to_pick(found, flags):
    part = first(found)
    assert (part.flags, part.pickable) == (flags, not flags)


def test_clearance_is_held_against_the_gripper():
    part = first(detections([(100, 100, 60, 30, 0), (100, 150, 60, 30, 0)]), clearance_um=250)
    assert (part.um.clearance, part.flags) == (200, ["crowded"])


def test_without_a_pose_only_the_centre_of_the_box_is_given():
    found = detections(ALONE, measured=False, sigma_px=np.nan, mark=9.0)
    part = first(replace(found, boxes=np.array([[70.0, 80, 134, 122]])))
    assert part.px.model_dump(exclude_none=True) == {"x": 102, "y": 101, "box": (70, 80, 134, 122)}
    assert part.um.model_dump(exclude_none=True) == {"x": -2180, "y": -1390}


@pytest.mark.parametrize(
    "columns",
    [
        {"mark": 1.0},
        {"mark": 0.0, "polarity": 6.0},
        {"mark": 6.0, "polarity": -6.0},
        {"mark": 9.0, "polarity": np.nan},
        {"mark": 9.0, "faces": "down"},
    ],
)
def test_polarity_is_not_guessed(columns):
    assert first(detections(ALONE, **columns)).px.cathode_deg is None


@pytest.mark.parametrize(("width", "angle"), [(39.8, 10), (40.2, 10), (60, -80)])
def test_a_nearly_square_part_keeps_its_axis(width, angle):
    assert first(detections([(100, 100, 40, width, 10)])).px.angle_deg == angle


def test_sizes_that_fit_no_package_make_nothing_pickable():
    found = detections([(x, 100, 60, 30, 0) for x in (100, 200, 300)])
    rules = PickRules(packages=("0201",))
    assert describe(found, SIZE, TEN_UM, rules)[1] == []
    parts, flags = describe(found, SIZE, Mapping.from_scale(13, SIZE), rules)
    assert flags == ["size_mismatch"]
    assert not any(part.pickable for part in parts)


def test_a_limit_that_is_reached_is_flagged(monkeypatch):
    monkeypatch.setattr(module, "MAX_PARTS", 2)
    parts, flags = describe(
        detections([(x, 100, 60, 30, 0) for x in (100, 200, 300)]), SIZE, None, PickRules()
    )
    assert (len(parts), flags) == (2, ["part_limit"])
