"""VOC, CVAT, LabelMe and Label Studio."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from microdet.datasets.reading import read_dataset, read_export
from microdet.errors import DatasetError

SHARED = Path(__file__).parents[3] / "shared" / "data" / "label-formats"
SIZE_WH = (200, 100)


def voc(box=(11, 21, 50, 40), extra="", image="a.png", size_wh=SIZE_WH):
    sides = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*box)
    size = "<size><width>{}</width><height>{}</height></size>".format(*size_wh)
    part = f"<object><name> 0402 </name>{extra}<bndbox>{sides}</bndbox></object>"
    return f"<annotation><filename>{image}</filename>{size}{part}</annotation>"


def cvat(shape='<box label="0402" xtl="10" ytl="20" xbr="50" ybr="40"/>', image='name="a.png"'):
    return f'<annotations><image {image} width="200" height="100">{shape}</image></annotations>'


def labelme(*shapes):
    shapes = shapes or [{"points": [[50, 40], [10, 20]], "shape_type": "rectangle"}]
    return json.dumps({"imagePath": "..\\old\\a.png", "shapes": [{"label": "0402"} | s for s in shapes]})


def annotation(value=None, **fields):
    value = value or {"x": 5, "y": 20, "width": 20, "height": 20, "rectanglelabels": ["0402"]}
    return {"result": [{"original_width": 200, "original_height": 100, "value": value}]} | fields


def studio(*annotations, image="/data/upload/3/0a1b2c3d-a.png"):
    return json.dumps([{"data": {"photo": image}, "annotations": annotations or [annotation()]}])


def export(text):
    return read_export(text.encode(), "labels", {"a.png": SIZE_WH})


MIN = [{"image": "a.png", "annotation_id": 1, "label": [annotation()["result"][0]["value"]]}]
SAME_BOX = [
    ("Annotations/a.xml", voc()),
    ("a.xml", voc(image="renamed.jpg", size_wh=(0, 0))),
    ("a.xml", voc().replace("object>", "Object>").replace("<annotation>", '<annotation xmlns="urn:voc">')),
    ("annotations.xml", cvat()),
    ("images/a.json", labelme()),
    ("project-1.json", studio()),
    ("project-1.json", studio(image="/data/local-files/?d=my%20set/images/a.png")),
    ("project-1.json", studio(image="https://bucket/a.png?Signature=a/b")),
    ("project-1.json", json.dumps(MIN)),
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("name", "text"), SAME_BOX, ids=range(len(SAME_BOX)))
def test_each_format_is_recognised_and_gives_the_same_box(write, name, text, encoding):
    root = write({"images/a.png": SIZE_WH, name: "", "notes.json": "{}", "notes.xml": "<notes/>"})
    (root / name).write_text(text, encoding)
    for dataset in map(read_dataset, (root, root / name)):
        (sample,) = dataset.splits["train"]
        assert (dataset.classes, dataset.problems, sample.path) == (("0402",), [], root / "images" / "a.png")
        np.testing.assert_allclose(sample.labels.boxes, [[10, 20, 50, 40]])
        assert np.isnan(sample.labels.rects).all()


TURNED = "<robndbox><cx>30</cx><cy>30</cy><w>40</w><h>20</h><angle>1.57079632679</angle></robndbox>"
TRIANGLE = {"points": [[10, 20], [30, 20], [30, 30]], "group_id": 1}


@pytest.mark.parametrize(
    ("text", "box"),
    [
        (voc((48.5, 1, "60,5", 100)), [47.5, 0, 60.5, 100]),
        (voc((0, 0, 50, 40)), [0, 0, 50, 40]),
        (voc(extra=TURNED), [20, 10, 40, 50]),
        (cvat('<box label="r" xtl="10" ytl="20" xbr="50" ybr="40" rotation="90"/>'), [20, 10, 40, 50]),
        (cvat('<polygon label="r" points="1,2;9,2.5;5,8"/><tag label="t"/>'), [1, 2, 9, 8]),
        (cvat('<ellipse label="r" cx="30" cy="30" rx="20" ry="10" rotation="90"/>'), [20, 10, 40, 50]),
        (cvat('<mask label="r" rle="0, 12" left="1" top="2" width="3" height="4"/>'), [1, 2, 4, 6]),
        (labelme({"points": [[30, 30], [33, 34]], "shape_type": "circle"}), [25, 25, 35, 35]),
        (labelme(TRIANGLE, TRIANGLE | {"points": [[40, 30], [50, 30], [50, 40]]}), [10, 20, 50, 40]),
        (
            studio(
                annotation({"x": 20, "y": 10, "width": 20, "height": 20, "rotation": 90, "labels": ["r"]})
            ),
            [20, 10, 40, 50],
        ),
        (
            studio(annotation({"x": 15, "y": 30, "radiusX": 10, "radiusY": 10, "ellipselabels": ["r"]})),
            [10, 20, 50, 40],
        ),
        (
            studio(annotation({"points": [[5, 20], [25, 20], [9, 40]], "polygonlabels": ["r"]})),
            [10, 20, 50, 40],
        ),
    ],
    ids=range(12),
)
def test_shapes(text, box):
    dataset = export(text)
    assert dataset.problems == []
    np.testing.assert_allclose(dataset.splits["train"][0].labels.boxes, [box], atol=1e-6)


@pytest.mark.parametrize(
    ("text", "problem", "classes"),
    [
        (voc((5, 5, 5, 5)), "object 1: the box has no area", [[]]),
        (voc((50, 40, 11, 21)), "swapped corners", [[0]]),
        (voc((11, 21, 210, 40)), "passes the edge by 10 px", [[0]]),
        (cvat('<points label="r" points="1,2"/>'), "kind points gives no box", [[]]),
        (cvat('<box label="r" xtl="x"/>'), "label 1 of a.png: xtl", []),
        (labelme({"points": [[1, 2], [3, 4]], "shape_type": "line"}), "kind line gives no box", [[]]),
        (studio(annotation(was_cancelled=True)), "no submitted annotation", []),
        (studio(annotation({"x": 1, "y": 1, "width": 1, "height": 1})), "region 1 of 0a1b2c3d-a.png", []),
        (studio(annotation(updated_at="2025"), {"updated_at": "2024"}), "the latest is used", [[0]]),
        (studio({"ground_truth": True}, annotation(updated_at="2025")), "the ground truth is used", [[]]),
    ],
    ids=range(10),
)
def test_faults_are_named(text, problem, classes):
    dataset = export(text)
    assert problem in dataset.problems[0]
    assert [sample.labels.classes.tolist() for sample in dataset.splits.get("train", [])] == classes


@pytest.mark.parametrize(
    "text", [voc(extra="<difficult>1</difficult>"), labelme(TRIANGLE | {"label": "__ignore__"})], ids=range(2)
)
def test_regions_to_ignore(text):
    dataset = export(text)
    assert (dataset.classes, dataset.splits["train"][0].labels.classes.tolist()) == ((), [-1])


def test_voc_splits_masks_and_unlabelled_images(write):
    files = {f"JPEGImages/{stem}.jpg": SIZE_WH for stem in "abcd"} | {"SegmentationClass/a.png": SIZE_WH}
    files |= {f"Annotations/{stem}.xml": voc(image=f"{stem}.jpg") for stem in "abc"}
    lists = {"trainval": "a\r\nb\r\n", "val": "b", "test": "c.jpg", "0402_test": "a 1"}
    dataset = read_dataset(write(files | {f"ImageSets/Main/{key}.txt": text for key, text in lists.items()}))
    names = {split: [sample.path.name for sample in samples] for split, samples in dataset.splits.items()}
    assert names == {"train": ["a.jpg"], "val": ["b.jpg"], "test": ["c.jpg"]}
    assert [problem.split("JPEGImages")[1][1:] for problem in dataset.problems] == [
        "d.jpg: has no usable label file; image left out"
    ]


def test_a_cvat_project_may_use_one_name_in_two_subsets(write):
    both = cvat(image='name="a.png" subset="Train"') + cvat(image='name="a.png" subset="Validation"')
    files = {"images/Train/a.png": SIZE_WH, "images/Validation/a.png": SIZE_WH}
    dataset = read_dataset(
        write(files | {"annotations.xml": both.replace("</annotations><annotations>", "")})
    )
    assert {split: s.path.parent.name for split, (s,) in dataset.splits.items()} == {
        "train": "Train",
        "val": "Validation",
    }


def test_labels_made_without_the_exif_orientation_are_turned(write):
    root, exif = write({"a.xml": voc(image="a.jpg")}), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", SIZE_WH).save(root / "a.jpg", exif=exif)
    np.testing.assert_allclose(read_dataset(root).splits["train"][0].labels.boxes, [[60, 10, 80, 50]])


def test_image_names_match_in_any_letter_case_and_form_of_accent():
    back = read_export(cvat(image='name="E\u0301.PNG"').encode(), "a.xml", {"\u00e9.png": SIZE_WH})
    assert back.splits["train"][0].path == Path("\u00e9.png")


def test_a_stray_file_does_not_decide_the_format(write):
    files = {"a.png": SIZE_WH, "b.png": SIZE_WH, "a.txt": "0 .5 .5 .1 .1", "b.txt": "", "a.xml": voc()}
    assert "a.xml: is VOC in a YOLO set" in read_dataset(write(files)).problems[0]


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<annotations><track/></annotations>", "CVAT for images"),
        ("<annotation>", "not valid XML"),
        (f'<!DOCTYPE a [<!ENTITY e0 "{"ha" * 500}">{LAUGHS}]><a>&e9;</a>', "not valid XML"),
        ("[" * 100_000, "not valid JSON"),
        ("PK\3\4", "unpack"),
        ("{}", "not a label file"),
    ],
    ids=range(6),
)
def test_refusals(text, message):
    with pytest.raises(DatasetError, match=message):
        export(text)


def slots(content):
    for key in content if isinstance(content, dict) else range(len(content)):
        yield content, key
        if isinstance(content[key], dict | list):
            yield from slots(content[key])


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.sampled_from([labelme(), studio(), json.dumps(MIN)]), st.data())
def test_any_wrong_field_gives_sound_boxes_or_a_message(text, data):
    content = json.loads(text)
    parent, key = data.draw(st.sampled_from(list(slots(content))))
    parent[key] = data.draw(st.sampled_from([None, "", "x", -1, 0, 1e300, np.nan, True, [], [[]], {}]))
    try:
        samples = export(json.dumps(content)).splits.get("train", [])
    except DatasetError:
        return
    for sample in samples:
        assert (sample.labels.boxes[:, 2:] > sample.labels.boxes[:, :2]).all()


@pytest.mark.skipif(not SHARED.exists(), reason="the real label files are absent")
def test_cvats_xml_agrees_with_its_coco():
    paths = [SHARED / "cvat" / name for name in ("annotations.xml", "instances_default.json")]
    images = json.loads(paths[1].read_bytes())["images"]
    sizes_wh = {image["file_name"]: (image["width"], image["height"]) for image in images}
    rows = [
        sorted(
            (sample.path.name, dataset.classes[index], *box.round(6))
            for sample in dataset.splits["train"]
            for index, box in zip(sample.labels.classes, sample.labels.boxes, strict=True)
        )
        for dataset in (read_export(path.read_bytes(), path.name, sizes_wh) for path in paths)
    ]
    assert rows[0] == rows[1]
    assert len(rows[0]) == 273
