import numpy as np
import pytest
from PIL import Image

from microdet.datasets import grouping
from microdet.datasets.checking import check_dataset
from microdet.datasets.reading import read_dataset
from microdet.datasets.splitting import RECORD_NAME
from microdet.errors import DatasetError


@pytest.fixture
def capture(tmp_path, tray):
    def capture(name, seed, shift_px=(0, 0), gain=1.0):
        Image.fromarray(tray(seed, 6, gain, shift_px)).save(tmp_path / f"{name}.bmp")
        centres = (tray.corners_px(seed, 6) + shift_px + (6, 3)) / (640, 480)
        np.savetxt(tmp_path / f"{name}.txt", centres, f"0 %f %f {12 / 640} {6 / 480}")

    return capture


@pytest.fixture(params=["small", "large"])
def either_size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(grouping, "_SMALL_SET_PIXELS", 0)


def placing(root):
    return {sample.path.stem: split for split, each in read_dataset(root).splits.items() for sample in each}


@pytest.mark.usefixtures("either_size")
def test_frames_of_one_scene_stay_together_and_in_place(tmp_path, capture):
    for seed in range(8):
        capture(f"m{seed}", seed)
        capture(f"n{seed}", seed, (4, -3), 0.8)
    before = placing(tmp_path)
    assert all(before[f"m{seed}"] == before[f"n{seed}"] for seed in range(8))
    held_out = next(seed for seed in range(8) if before[f"m{seed}"] != "train")
    # A burst whose names sort first, and whose frames are closer to each other than to the old ones.
    for number in range(7):
        capture(f"a{number}", held_out, (-6, 2))
    assert placing(tmp_path) == before | {f"a{number}": before[f"m{held_out}"] for number in range(7)}


def test_only_frames_that_are_labelled_alike_are_decoded(tmp_path, capture, monkeypatch):
    decoded, read_image = [], grouping.read_image
    monkeypatch.setattr(grouping, "_SMALL_SET_PIXELS", 0)
    monkeypatch.setattr(grouping, "read_image", lambda path: decoded.append(path.stem) or read_image(path))
    for name, seed in enumerate([0, 1, 2, 3, 4, 1]):
        capture(name, seed)
    assert placing(tmp_path) == placing(tmp_path)
    assert decoded == ["1", "5"]


def test_a_frame_that_would_tie_two_splits_is_left_out(tmp_path, capture):
    for name in "abc":
        capture(name, 1)
    (tmp_path / RECORD_NAME).write_text('{"version": 1, "splits": {"a.bmp": "train", "b.bmp": "test"}}')
    assert placing(tmp_path) == {"a": "train", "b": "test"}
    assert "c.bmp: is near-identical to images in test and train" in read_dataset(tmp_path).problems[-1]


def test_the_record_is_not_made_by_a_check_nor_replaced_when_damaged(tmp_path, capture):
    capture("a", 1)
    assert check_dataset(tmp_path).splits == {"train": 1}
    assert not (tmp_path / RECORD_NAME).exists()
    (tmp_path / RECORD_NAME).write_text("{")
    with pytest.raises(DatasetError, match="delete it to split the set anew"):
        read_dataset(tmp_path)
