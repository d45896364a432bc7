import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from microdet.cli import app
from microdet.datasets.checking import check_dataset

SHARED = Path(__file__).parents[3] / "shared" / "data" / "label-formats"
LABELS = {
    "data.yaml": "names: ['[red]r', c, C]\ntrain: images",
    "labels/a.txt": "0 .5 .5 .2 .2\n\n0 .95 .5 .104 .1\n2 .1 .1 .1 .1",
    "labels/b.txt": "",
}


def test_the_command_reports_classes_sizes_and_problems_by_file(write):
    root = write(LABELS | {"images/a.png": (200, 100), "images/b.png": (8, 8), "images/c.png": "broken"})
    report = json.loads(CliRunner().invoke(app, ["dataset", "check", str(root), "--json"]).stdout)
    assert (report["format"], report["splits"], report["background_images"]) == ("YOLO", {"train": 2}, 1)
    assert report["image_sizes"] == {"200x100": 1, "8x8": 1}
    expected = {"labels": 2, "images": 1, "oriented": 0, "splits": {"train": 2}, "side_px": [10, 15, 20]}
    assert report["classes"]["[red]r"] == expected
    assert list(report["problems"]) == ["images/c.png", "labels/a.txt"]
    assert report["problems"]["labels/a.txt"] == [
        "line 3: the box passes the edge by 0.4 px; clipped",
        "line 4: the class C differs from c only in letter case; kept apart",
    ]
    text = CliRunner().invoke(app, ["dataset", "check", str(root)]).stdout
    assert "[red]r" in text
    assert "labels/a.txt\n  line 3: the box passes" in text


def test_yolo_labels_are_checked_without_their_images(write):
    report = check_dataset(write(LABELS))
    assert (report.missing_images, report.labels, report.image_sizes) == (2, 3, {"unknown": 2})
    assert report.classes["[red]r"].side_px is None
    assert report.problems["labels/a.txt"][0].startswith("line 3: the box passes")


@pytest.mark.skipif(not SHARED.exists(), reason="the real label files are absent")
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("voc-labelimg", ("VOC", 6, 0, 98, 3)),
        ("cvat/annotations.xml", ("CVAT", 100, 100, 273, 20)),
        ("coco-roboflow", ("COCO", 29, 29, 376, 13)),
        ("labelme-boxes", ("LabelMe", 3, 0, 9, 3)),
        ("labelme-shapes", ("LabelMe", 1, 0, 5, 4)),
        ("label-studio/data_obb.json", ("Label Studio", 3, 3, 25, 2)),
    ],
)
def test_real_exports(name, expected):
    report = check_dataset(SHARED / name)
    assert (
        report.format,
        report.images,
        report.missing_images,
        report.labels,
        len(report.classes),
    ) == expected
