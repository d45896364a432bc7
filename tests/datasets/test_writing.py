import json
import re
from dataclasses import astuple
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from microdet import geometry
from microdet.datasets import writing
from microdet.datasets.labels import Dataset, Labels, Sample
from microdet.datasets.reading import read_dataset, read_export
from microdet.errors import DatasetError

CLASSES = ("0402", 'R & "<µ>"', "led")
SIZE_WH = (200, 120)
PART = st.tuples(
    st.integers(-1, 2),
    st.tuples(st.floats(30, 170), st.floats(30, 90), st.floats(11, 40), st.floats(2, 10)),
    st.sampled_from([np.nan, 0.0, -90.0]) | st.floats(-89, 89).map(lambda angle: round(angle, 3)),
    st.integers(-1, 2),
    st.just(np.nan) | st.floats(-180, 179),
)
PARTS = [(0, (50, 50, 20, 10), 0.0, 1, np.nan), (2, (90.1, 60.7, 20, 10), np.nan, -1, 0.0)]


def sample(parts, path=Path("a b.png")):
    rects = np.array([(*place, angle) for _, place, angle, _, _ in parts], float).reshape(-1, 5)
    boxes = geometry.bounds(geometry.corners(np.nan_to_num(rects)))
    rects[np.isnan(rects[:, 4])] = np.nan
    classes, faces, cathodes = (np.array([part[column] for part in parts]) for column in (0, 3, 4))
    return Sample(path, SIZE_WH, Labels(classes, boxes, rects, faces, cathodes))


def single(parts):
    return Dataset(CLASSES, {"train": [sample(parts)]}, [])


def assert_same(back, original, atol=0.0):
    for found, expected in zip(astuple(back.labels), astuple(original.labels), strict=True):
        np.testing.assert_allclose(found, expected, rtol=0, atol=atol)


def read_back(data):
    return read_export(data, "export", {"a b.png": SIZE_WH})


@pytest.mark.parametrize(
    ("writer", "atol"), [(writing.coco_json, 0), (writing.cvat_xml, 1e-9), (writing.label_studio_json, 1e-9)]
)
@settings(derandomize=True, max_examples=20, deadline=None)
@given(parts=st.lists(PART, max_size=4, unique_by=lambda part: part[0]))
def test_labels_round_trip(writer, atol, parts):
    back = read_back(writer(single(parts)))
    (found,) = back.splits["train"]
    assert (found.path, back.problems) == (Path("a b.png"), [])
    found.labels.classes[:] = [-1 if i < 0 else CLASSES.index(back.classes[i]) for i in found.labels.classes]
    assert_same(found, sample(parts), atol)


def test_a_coco_folder_keeps_splits_classes_and_upright_rects(write, tmp_path):
    root = write({"a.png": SIZE_WH, "b.png": SIZE_WH, "c.png": SIZE_WH})
    splits = {"train": [sample(PARTS, root / "a.png")], "val": [sample([], root / "b.png")]}
    splits["test"] = [sample(PARTS[:1], root / "c.png")]
    writing.write_coco(Dataset(CLASSES, splits, []), tmp_path / "out")
    back = read_dataset(tmp_path / "out")
    assert (back.classes, back.problems) == (CLASSES, [])
    for split, (original,) in splits.items():
        assert back.splits[split][0].path.name == original.path.name
        assert_same(back.splits[split][0], original)
    with pytest.raises(DatasetError, match="not empty"):
        writing.write_coco(back, tmp_path / "out")


def test_an_edit_of_the_usual_coco_fields_wins():
    content = json.loads(writing.coco_json(single(PARTS)))
    content["annotations"][0] |= {"bbox": [1, 2, 3, 4], "segmentation": []}
    labels = read_back(json.dumps(content).encode()).splits["train"][0].labels
    assert labels.boxes[0].tolist() == [1, 2, 4, 6]
    assert np.isnan(labels.rects).all()


def test_cvat_leaves_out_a_rotation_of_zero_and_adds_folders():
    exported = re.sub(rb' rotation="0.0"', b"", writing.cvat_xml(single(PARTS)))
    back = read_back(exported.replace(b'name="a b.png"', b'name="images/a b.png"'))
    assert_same(back.splits["train"][0], sample(PARTS), 1e-9)


def test_proposals_are_not_read_back_until_submitted():
    back = read_back(writing.label_studio_json(single(PARTS), unreviewed={Path("a b.png")}))
    assert not back.splits
    assert "a b.png has no submitted annotation" in back.problems[0]


def test_the_tools_set_ups_declare_all_that_is_written():
    config = ElementTree.fromstring(writing.label_studio_config(CLASSES))
    results = json.loads(writing.label_studio_json(single(PARTS)))[0]["annotations"][0]["result"]
    assert {(r["from_name"], r["type"]) for r in results} <= {(e.get("name"), e.tag.lower()) for e in config}
    declared = {label["name"]: label["attributes"] for label in json.loads(writing.cvat_labels(CLASSES))}
    for box in ElementTree.fromstring(writing.cvat_xml(single(PARTS))).iter("box"):
        assert [child.get("name") for child in box] == [each["name"] for each in declared[box.get("label")]]


def test_unknown_images_are_named():
    back = read_export(writing.cvat_xml(single(PARTS)), "job.xml", {"other.png": SIZE_WH})
    assert back.problems == ["job.xml: a b.png matches 0 known images; left out"]


def test_two_images_of_one_name_are_refused():
    twins = Dataset(CLASSES, {"train": [sample([], Path("x/a.png")), sample([], Path("y/a.png"))]}, [])
    with pytest.raises(DatasetError, match=r"2 images are called a\.png"):
        writing.cvat_xml(twins)
