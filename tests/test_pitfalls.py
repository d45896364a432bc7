"""Faults that users of similar tools have met, where the right behaviour spans several packages."""

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from microdet import Detector, geometry
from microdet.datasets import writing
from microdet.datasets.reading import read_dataset, read_export
from microdet.errors import ModelError
from microdet.images import read_image
from microdet.inference import runtime
from microdet.training.augment import AugmentedCrops

from .made_up import matched, tray
from .server.launch import serving, until


def training_set(folder, lines):
    (folder / "classes.txt").write_text("part")
    (folder / "a.txt").write_text("\n".join(lines))
    return read_dataset(folder)


def test_an_exif_rotation_is_the_same_for_labels_training_and_detection(tmp_path):
    (rgb, rects), exif = tray(3, 2, 40), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(rgb)).save(tmp_path / "a.jpg", exif=exif, quality=100, subsampling=0)
    found = Detector("compact")(read_image(tmp_path / "a.jpg"))
    assert matched(found.parts, rects)[1].max() < 1

    upright = tmp_path / "upright"
    upright.mkdir()
    line = "0 0.2 0.3 0.2 0.2"
    turned = training_set(tmp_path, [line])
    Image.fromarray(rgb).save(upright / "a.png")
    (crop, labels), (twin, twin_labels) = (
        AugmentedCrops(dataset.splits["train"], 1)(np.random.default_rng(0), 192)
        for dataset in (turned, training_set(upright, [line]))
    )
    assert np.abs(crop.astype(int) - twin).mean() < 1
    assert labels.boxes.tolist() == twin_labels.boxes.tolist() != []


@pytest.mark.parametrize(("lines", "named"), [([], False), (["0 0.5 0.5 0 0.1"], True)])
def test_an_image_without_a_usable_part_is_learnt_as_background(tmp_path, lines, named):
    Image.new("RGB", (200, 100), "grey").save(tmp_path / "a.png")
    dataset = training_set(tmp_path, lines)
    crop, labels = AugmentedCrops(dataset.splits["train"], 1)(np.random.default_rng(0), 64)
    assert (crop.shape, len(labels), "a.txt:1" in "".join(dataset.problems)) == ((64, 64, 3), 0, named)


def test_a_voc_box_with_decimals_comes_back_exactly():
    sides = "<xmin>48.5</xmin><ymin>1</ymin><xmax>60.25</xmax><ymax>100</ymax>"
    part = f"<object><name>led</name><bndbox>{sides}</bndbox></object>"
    sizes_wh = {"a.png": (200, 100)}
    dataset = read_export(
        f"<annotation><filename>a.png</filename>{part}</annotation>".encode(), "a", sizes_wh
    )
    for write in (writing.coco_json, writing.cvat_xml):
        (back,) = read_export(write(dataset), "a", sizes_wh).splits["train"]
        assert back.labels.boxes.tolist() == [[47.5, 0, 60.25, 100]]


@pytest.mark.parametrize("quarter_turns", [-2, -1, 1])
def test_angles_do_not_depend_on_the_range_of_min_area_rect(monkeypatch, quarter_turns):
    installed = cv2.minAreaRect

    def of_another_version(points):
        centre, sides, angle = installed(points)
        return centre, sides[::-1] if quarter_turns % 2 else sides, angle + 90 * quarter_turns

    monkeypatch.setattr(cv2, "minAreaRect", of_another_version)
    for angle in (-70, -20, 0, 30, 80):
        rect = np.array([50.0, 60, 40, 10, angle])
        assert geometry.enclosing_rect(geometry.corners(rect[None])[0]) == pytest.approx(rect, abs=1e-3)


def test_a_session_that_falls_back_to_the_cpu_is_refused(monkeypatch):
    monkeypatch.setattr(runtime, "why_no_cuda", lambda: None)
    monkeypatch.setattr(runtime, "_for_gpu", lambda network, _: (network, [runtime.CPU]))
    with pytest.raises(ModelError, match="does not load on CUDAExecutionProvider"):
        Detector("compact", device="cuda")


def test_status_gives_the_real_provider_and_the_frames_that_the_detector_passed_over(replay):
    replay.show(tray(3, 2, 40)[0])
    replay.set(no_trigger=1)
    with serving("--camera", "genicam", "--cti", replay.cti, "--model", "compact") as service:
        until(lambda: service.request("GET", "/v1/status")["camera"]["dropped_frames"] >= 3)
        provider = service.request("GET", "/v1/status")["model"]["provider"]
        assert provider == (runtime.CPU if runtime.why_no_cuda() else runtime.CUDA)

        replay.show(tray(3, 2, 40)[0] * 0)
        assert service.parts().parts == []
