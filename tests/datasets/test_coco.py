import numpy as np
import pytest
from PIL import ExifTags, Image

from microdet.datasets.labels import FACES, IGNORE
from microdet.datasets.reading import read_dataset
from microdet.errors import DatasetError
from microdet.images import read_image

SIZE, BOX = (200, 100), [80, 30, 120, 50]


def document(file_name="a.png", categories=({"id": 1, "name": "led"},), **annotation):
    return {
        "categories": categories,
        "images": [{"id": 0, "file_name": file_name, "width": 200, "height": 100}],
        "annotations": [{"id": 5, "image_id": 0, "category_id": 1, "bbox": [80, 30, 40, 20]} | annotation],
    }


@pytest.fixture
def labels_of(write):
    return lambda **fields: (
        read_dataset(write({"train.json": document(**fields), "a.png": SIZE})).splits["train"][0].labels
    )


@pytest.mark.parametrize("by_file", [False, True])
@pytest.mark.parametrize(
    ("json", "file_name", "image", "split"),
    [
        ("annotations/instances_val2017.json", "a.png", "val2017/a.png", "val"),
        ("valid/_annotations.coco.json", "a.png", "valid/a.png", "val"),
        ("annotations/instances_Test.json", "a.png", "images/Test/A.png", "test"),
        ("annotations/instances_default.json", "a.png", "images/default/a.png", "train"),
        ("result.json", "..\\..\\label-studio\\media\\upload\\4\\a.png", "images/a.png", "train"),
        ("result.json", "/data/local-files/?d=a%20b.png", "images/a b.png", "train"),
    ],
)
def test_layouts(write, json, file_name, image, split, by_file):
    root = write({json: document(file_name), image: SIZE})
    dataset = read_dataset(root / json if by_file else root)
    (sample,) = dataset.splits[split]
    assert sample.path.samefile(root / image)
    assert (sample.labels.boxes.tolist(), dataset.problems) == ([BOX], [])


def test_classes_are_mapped_by_name_without_dummy_parents(write):
    first = [
        {"id": 0, "name": "parts", "supercategory": "none"},
        {"id": 1, "name": "led", "supercategory": "parts"},
        {"id": 10, "name": "resistor", "supercategory": "parts"},
    ]
    second = [{"id": 0, "name": "resistor"}, {"id": 1, "name": "ic", "supercategory": "ic"}]
    files = {"train.json": document("a.png", first), "val.json": document("b.png", second, category_id="0")}
    dataset = read_dataset(write(files | {"a.png": SIZE, "b.png": SIZE}))
    assert dataset.classes == ("led", "resistor", "ic")
    assert [sample.labels.classes.tolist() for (sample,) in dataset.splits.values()] == [[0], [1]]


def test_a_missing_image_is_not_replaced_by_its_namesake_in_another_split(write):
    files = {"annotations/train.json": document(), "annotations/val.json": document()}
    dataset = read_dataset(write(files | {"train/a.png": SIZE, "val/b.png": SIZE}))
    assert list(dataset.splits) == ["train"]
    assert "val.json: a.png" in dataset.problems[0]


def test_cvat_rotation_and_our_attributes(labels_of):
    labels = labels_of(attributes={"rotation": 210, "face": "Down", "cathode_deg": "210"})
    assert labels.rects[0] == pytest.approx([100, 40, 40, 20, 30], abs=0.01)
    assert labels.boxes[0] == pytest.approx([77.68, 21.34, 122.32, 58.66], abs=0.01)
    assert (FACES[labels.faces[0]], labels.cathodes_deg[0]) == ("down", pytest.approx(-150))


def test_attributes_in_any_letter_case(labels_of):
    labels = labels_of(attributes={"Face ": "Down", "Cathode_Deg": "12,5"})
    assert (FACES[labels.faces[0]], labels.cathodes_deg[0]) == ("down", 12.5)


def test_coordinates_are_checked_as_in_the_other_formats(labels_of, write):
    assert labels_of(bbox=["80,5", 30, 40, 20]).boxes.tolist() == [[80.5, 30, 120.5, 50]]
    with pytest.raises(DatasetError, match=r"bbox\.0"):
        read_dataset(write({"train.json": document(bbox=[1e308] * 4)}))


def test_cvat_defaults_tell_nothing(labels_of):
    labels = labels_of(attributes={"rotation": 0.0, "face": "", "cathode_deg": ""})
    assert np.isnan([*labels.rects[0], *labels.cathodes_deg]).all()
    assert (labels.boxes.tolist(), labels.faces.tolist()) == ([BOX], [-1])


def test_a_polygon_without_a_bbox(labels_of):
    labels = labels_of(bbox=[], segmentation=[[50, 10, 90, 40, 84, 48, 44, 18]])
    assert labels.rects[0] == pytest.approx([67, 29, 50, 10, 36.87], abs=0.01)
    assert labels.boxes.tolist() == [[44, 10, 90, 48]]


def test_crowds_are_ignored_regions(labels_of):
    labels = labels_of(iscrowd=1, segmentation={"counts": [3, 4], "size": [100, 200]})
    assert (labels.classes.tolist(), labels.boxes.tolist()) == ([IGNORE], [BOX])


@pytest.mark.parametrize(
    "fault",
    [{"category_id": 9}, {"bbox": [1, 2, 3]}, {"bbox": [1, 2, 3, np.nan]}, {"attributes": {"rotation": "x"}}],
)
def test_a_bad_annotation_costs_only_its_image(write, fault):
    files = {"train.json": document(), "val.json": document("b.png", **fault), "a.png": SIZE, "b.png": SIZE}
    dataset = read_dataset(write(files))
    assert list(dataset.splits) == ["train"]
    assert "val.json: annotation 5 of b.png" in dataset.problems[0]


def test_a_resized_image_is_scaled_and_a_reshaped_one_left_out(write):
    files = {"train.json": document(), "val.json": document("b.png"), "a.png": (100, 50), "b.png": (100, 200)}
    dataset = read_dataset(write(files))
    assert list(dataset.splits) == ["train"]
    assert dataset.splits["train"][0].labels.boxes.tolist() == [[40, 15, 60, 25]]
    assert "b.png: is 100x200 but was labelled as 200x100" in dataset.problems[1]


@pytest.mark.parametrize(("orientation", "cathode_deg"), [(5, 60), (6, 120), (7, -120), (8, -60)])
def test_labels_of_the_stored_pixels_follow_the_exif_turn(write, orientation, cathode_deg):
    root = write({"train.json": document("a.jpg", bbox=[16, 8, 40, 24], attributes={"cathode_deg": 30})})
    image, exif = Image.new("RGB", SIZE), Image.Exif()
    image.paste("white", (16, 8, 56, 32))
    exif[ExifTags.Base.Orientation] = orientation
    image.save(root / "a.jpg", exif=exif)
    (sample,) = read_dataset(root).splits["train"]
    ys, xs = np.nonzero(read_image(sample.path)[..., 0] > 128)
    assert sample.size_wh == (100, 200)
    assert sample.labels.boxes[0] == pytest.approx([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1])
    assert sample.labels.cathodes_deg[0] == pytest.approx(cathode_deg)
