"""The shipped models, through `microdet.Detector`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from microdet import Detector, geometry
from microdet.errors import ModelError
from microdet.images import read_image
from microdet.inference.manifest import SHIPPED
from microdet.inference.runtime import why_no_cuda
from microdet.simulation.chips import CLASSES
from microdet.simulation.optics import Optics, photograph

from ..made_up import matched, tray

SHARED = Path(__file__).parents[3] / "shared"


@pytest.fixture(scope="module", params=SHIPPED)
def detector(request):
    return Detector(request.param, um_per_px=25)


def test_a_part_far_smaller_than_its_class_was_taught_is_unsure():
    detector, rgb = Detector("compact"), tray(6, 1, 24)[0]
    assert any(part.pickable for part in detector(rgb).parts)
    manifest = detector.network.manifest
    classes = [part.model_copy(update={"speck_px": 40}) for part in manifest.classes]
    detector.network.manifest = manifest.model_copy(update={"classes": classes})
    assert {"unsure" in part.flags for part in detector(rgb).parts} == {True}


@pytest.mark.parametrize("length_px", [16, 24, 48, 110, 200, 400])
def test_parts_of_any_size_are_found_and_measured(detector, length_px):
    rgb, rects = tray(3, 1 if length_px > 150 else 2, length_px)
    result = detector(rgb)
    parts, errors = matched(result.parts, rects)
    assert len(result.parts) == len(rects)
    assert [part.label for part in parts] == list(CLASSES) * (len(rects) // 3)
    assert errors.max() < 0.5
    for part, (*_, angle) in zip(parts, rects, strict=True):
        assert abs(geometry.wrap_axis(part.px.angle_deg - angle)) < (0.5 if length_px > 32 else 2)
        assert part.um.length == pytest.approx(25 * length_px, rel=0.04, abs=25)
        assert part.pickable
        if part.label == "led" and length_px > 40:
            assert abs(geometry.wrap_direction(part.px.cathode_deg - angle)) < 1


def test_a_blank_between_two_frames_changes_nothing(detector):
    rgb, _ = tray(3, 2, 40)
    before = detector(rgb)
    for shape, level in (((480, 640, 3), 0), ((200, 300), 255), ((1, 1, 4), 128), ((3, 3000), 90)):
        assert detector(np.full(shape, level, np.uint8)).parts == []
    assert detector(rgb) == before


def test_an_empty_field_with_dark_corners_holds_no_part(detector):
    empty = photograph(
        np.random.default_rng(0), np.full((200, 300, 3), 0.8, np.float32), Optics(vignette=0.7)
    )
    assert detector(empty).parts == []


def test_blurred_parts_are_not_offered(detector):
    sharp, blurred = (detector(tray(3, 2, 60, blur_px)[0]) for blur_px in (0.7, 4.5))
    assert blurred.parts
    assert all("out_of_focus" in part.flags for part in blurred.parts)
    assert blurred.frame.focus < sharp.frame.focus


def test_2000_parts_across_tiles_are_each_reported_once():
    rgb, rects = tray(50, 40, 30)
    result = Detector("compact")(rgb)
    assert (len(result.parts), result.flags) == (2000, [])
    assert matched(result.parts, rects)[1].max() < 1


def test_12_bit_data_gives_the_parts_of_its_8_bit_twin(detector):
    rgb, _ = tray(3, 2, 40)
    assert detector((rgb * (4095 / 255)).round().astype(np.uint16)) == detector(rgb)


def test_cuda_is_never_quietly_replaced():
    if why_no_cuda() is None:
        assert Detector(device="cuda").network.provider == "CUDAExecutionProvider"
        return
    assert (Detector().network.provider, Detector().network.manifest.name) == (
        "CPUExecutionProvider",
        "compact",
    )
    with pytest.raises(ModelError, match="CUDA was asked for"):
        Detector(device="cuda")


@pytest.mark.skipif(not SHARED.is_dir(), reason="the real photos are not part of the project")
def test_real_photos(detector, tmp_path):
    photos, results = SHARED / "data/loose-parts", tmp_path / "results.jsonl"
    results.write_text(
        "\n".join(detector(read_image(path), path.name).model_dump_json() for path in photos.glob("*.png"))
    )
    scores = json.loads(
        subprocess.check_output(
            [sys.executable, SHARED / "tools/score_loose.py", photos / "labels.json", results]
        )
    )
    assert min(scores[name] for name in ("recall", "precision", "class_accuracy", "face_accuracy")) >= 0.97
    assert scores["centre_between_views_px"] <= 0.25
    assert scores["angle_between_views_deg"] <= 0.5
