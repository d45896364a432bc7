from pathlib import Path

import numpy as np
import pytest

from microdet.datasets.reading import read_dataset
from microdet.errors import DatasetError

SHARED = Path(__file__).parents[3] / "shared" / "data"


def unsplit(count):
    images = {f"images/{number}.png": (8, 8) for number in range(count)}
    return (
        images | {f"labels/{number}.txt": "0 .5 .5 .5 .5" for number in range(count)} | {"classes.txt": "r"}
    )


def placing(dataset):
    return {sample.path.name: split for split, samples in dataset.splits.items() for sample in samples}


def test_an_image_keeps_its_split_as_the_set_grows(write):
    small = placing(read_dataset(write(unsplit(30))))
    large = read_dataset(write(unsplit(200)))
    assert small.items() <= placing(large).items()
    assert [len(samples) for samples in large.splits.values()] == pytest.approx([160, 20, 20], abs=12)


def test_train_is_never_empty(write):
    root = write(unsplit(30))
    for name, split in placing(read_dataset(root)).items():
        if split == "train":
            (root / "images" / name).unlink()
    assert list(read_dataset(root).splits) == ["train"]


def test_damaged_images_are_named_and_left_out(write):
    root = write(unsplit(3) | {"images/1.png": "not an image"})
    cut = root / "images" / "2.png"
    cut.write_bytes(cut.read_bytes()[:45])
    dataset = read_dataset(root)
    assert list(placing(dataset)) == ["0.png"]
    assert "1.png: not a PNG" in dataset.problems[0]
    assert "2.png: truncated" in dataset.problems[1]


def test_images_shared_between_splits_are_reported(write):
    dataset = read_dataset(write(unsplit(2) | {"data.yaml": "train: images\nval: images"}))
    assert "is in train and val (2 in all)" in dataset.problems[0]


@pytest.mark.parametrize(
    ("files", "target", "message"),
    [
        ({}, "gone", "no such file"),
        ({"a.png": (8, 8)}, "", "not a known kind"),
        ({"a.zip": "PK"}, "a.zip", "unpack"),
        ({"a.json": "[]"}, "a.json", "not a known kind"),
        ({"a.json": '{"images": ['}, "", "a.json: not valid JSON"),
        ({"a.json": {"images": [{}], "categories": []}}, "a.json", "not valid COCO"),
        ({"data.yaml": "names: [a"}, "", "not valid YAML"),
        ({"data.yaml": "names: {a: b}"}, "", "names must be"),
        ({"data.yaml": "train: gone"}, "", "no images found at train"),
        ({"a/data.yaml": "", "b/data.yaml": ""}, "", "name the one"),
    ],
)
def test_errors_name_their_cause_on_one_line(write, files, target, message):
    with pytest.raises(DatasetError, match=message) as caught:
        read_dataset(write(files) / target)
    assert "\n" not in str(caught.value)


@pytest.mark.skipif(not SHARED.exists(), reason="the real data sets are absent")
def test_a_real_roboflow_export():
    dataset = read_dataset(SHARED / "one-board")
    assert [len(samples) for samples in dataset.splits.values()] == [23, 6, 3]
    classes = np.concatenate([sample.labels.classes for split in dataset.splits.values() for sample in split])
    counts = dict(zip(dataset.classes, np.bincount(classes), strict=True))
    assert (counts["chip-resistor"], counts["chip-capacitor"], dataset.problems) == (826, 145, [])
