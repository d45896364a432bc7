import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from microdet import geometry
from microdet.datasets.reading import read_dataset
from microdet.errors import DatasetError

SIZE, LINE, BOX = (200, 100), "1 0.5 0.4 0.2 0.2", [80, 30, 120, 50]
BY_SPLIT = ["train/images/a.png", "train/labels/a.txt", "valid/images/b.png", "valid/labels/b.txt"]
BY_KIND = ["images/train/a.png", "labels/train/a.txt", "images/val/b.png", "labels/val/b.txt"]
BESIDE = ["obj/a.png", "obj/a.txt", "obj/b.png", "obj/b.txt"]
NAMES = "names: [0402, no]\n"
quick = settings(
    derandomize=True,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)

LAYOUTS = {
    "roboflow": (BY_SPLIT, {"data.yaml": NAMES + "train: ../train/images\nval: ../valid/images"}),
    "colab": (BY_SPLIT, {"data.yaml": NAMES + "train: /content/x/train/images\nvalid: C:\\x\\valid\\images"}),
    "names only": (BY_SPLIT, {"data.yaml": NAMES}),
    "ultralytics": (
        BY_KIND,
        {
            "my.yml": "path: ../datasets/x\ntrain: [images/train]\nval: images/val\ntest:\nnames: {1: no, 0: 0402}"
        },
    ),
    "no yaml": (BY_KIND, {"classes.txt": "\ufeff0402\r\nno\r\n\r\n"}),
    "trailing separators": (BY_KIND, {"classes.txt": "# parts\n0402;\nno,\n;"}),
    "letter case": (
        ["Images/Train/a.PNG", "Labels/Train/A.TXT", "Images/Validation/b.png", "Labels/Validation/b.txt"],
        {"data.yaml": NAMES + "Train: images/train\nValidation: images/validation"},
    ),
    "lists": (
        BESIDE,
        {"data.yaml": NAMES + "train: x.txt\nval: y.txt", "x.txt": "./obj/a.png", "y.txt": '"obj\\b.png"'},
    ),
    "darknet": (
        BESIDE,
        {"obj.names": "0402\nno", "train.txt": "data/obj/a.png", "valid.txt": "data/obj/b.png"},
    ),
}


@pytest.fixture
def read(write):
    return lambda text: read_dataset(
        write(
            {
                "classes.txt": "r\nc",
                "train/a.png": SIZE,
                "train/a.txt": text,
                "val/b.png": SIZE,
                "val/b.txt": "",
            }
        )
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_agree(write, layout):
    paths, others = LAYOUTS[layout]
    dataset = read_dataset(write(dict(zip(paths, [SIZE, LINE] * 2, strict=True)) | others))
    assert (dataset.classes, dataset.problems) == (("0402", "no"), [])
    assert {split: [sample.path.stem for sample in samples] for split, samples in dataset.splits.items()} == {
        "train": ["a"],
        "val": ["b"],
    }
    for (sample,) in dataset.splits.values():
        assert sample.labels.classes.tolist() == [1]
        assert sample.labels.boxes[0] == pytest.approx(BOX)
        assert np.isnan(sample.labels.rects).all()


@pytest.mark.parametrize(
    "text",
    [
        "1,0.5,0.4,0.2,0.2,",
        "1, 0.5, 0.4, 0.2, 0.2",
        "1;0,5;0,4;0,2;0,2;",
        "1\t0,5\t0,4\t0,2\t0,2",
        f"{LINE} # ok",
    ],
)
def test_lines_as_people_type_them(read, text):
    dataset = read(text)
    assert dataset.problems == []
    np.testing.assert_allclose(dataset.splits["train"][0].labels.boxes, [BOX])


def test_text_files_in_utf_16(write):
    paths, others = LAYOUTS["darknet"]
    root = write(dict(zip(paths, [SIZE, LINE] * 2, strict=True)) | others)
    for file in [*root.rglob("*.txt"), root / "obj.names"]:
        file.write_text(file.read_text(), "utf-16")
    dataset = read_dataset(root)
    assert (dataset.classes, dataset.problems) == (("0402", "no"), [])
    np.testing.assert_allclose(dataset.splits["val"][0].labels.boxes, [BOX])


@pytest.mark.parametrize(
    ("config", "problem"),
    [
        ("nc: 3\nnames: [resistor capacitor, led]", "nc is 3, but names lists 2"),
        (NAMES + "train: train\nvla: val", "vla is no split (is val meant?)"),
    ],
)
def test_slips_in_the_yaml_are_reported(write, config, problem):
    dataset = read_dataset(write({"train/a.png": SIZE, "train/a.txt": LINE, "data.yaml": config}))
    assert problem in dataset.problems[0]


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ALIASES + "train: *a60", "train must be a path"),
        (ALIASES + "path: *a60", "path must be a path"),
        ("#" * 1_000_001, "limit of 1 MB"),
    ],
    ids=range(3),
)
def test_a_yaml_cannot_take_all_time_and_memory(write, text, cause):
    with pytest.raises(DatasetError, match=cause):
        read_dataset(write({"data.yaml": text}))


def test_one_split_folder_gets_the_names_beside_it(write):
    root = write(dict(zip(BY_SPLIT, [SIZE, LINE] * 2, strict=True)) | {"data.yaml": NAMES})
    dataset = read_dataset(root / "valid")
    assert (dataset.classes, list(dataset.splits)) == (("0402", "no"), ["val"])


def test_a_missing_split_does_not_borrow_other_images(write):
    config = NAMES + "train: images\nval: ../valid/images"
    dataset = read_dataset(write({"images/a.png": SIZE, "labels/a.txt": LINE, "data.yaml": config}))
    assert list(dataset.splits) == ["train"]
    assert "no images found at val" in dataset.problems[0]


@pytest.mark.parametrize(
    ("text", "boxes", "problem"),
    [
        ("1 0.902 0.4 0.2 0.2", [[160.4, 30, 200, 50]], "a.txt:1: the box passes the edge by 0.4 px"),
        ("1 0.5 0.4 -0.2 0.2", [BOX], "a.txt:1: the box has swapped corners"),
        (f"0 0.5 0.5 0 0.1\n{LINE}", [BOX], "a.txt:1: the box has no area"),
        (f"{LINE}\n\n{LINE}", [BOX], "a.txt:3: repeats"),
    ],
)
def test_mended_labels_keep_their_image(read, text, boxes, problem):
    dataset = read(text)
    np.testing.assert_allclose(dataset.splits["train"][0].labels.boxes, boxes)
    (found,) = dataset.problems
    assert problem in found


@pytest.mark.parametrize(
    "text", ["2 .5 .5 .1 .1", "0 80 30 40 20", "0 .5 .5 .1", "0 nan .5 .1 .1", "r .5 .5 .1 .1"]
)
def test_a_label_that_cannot_be_read_takes_its_image_along(read, text):
    dataset = read(f"{LINE}\n{text}")
    assert "train" not in dataset.splits
    assert "a.txt:2" in dataset.problems[0]


def test_images_without_labels_are_background_unless_the_whole_split_has_none(write):
    images = dict.fromkeys(["train/a.png", "train/b.png", "test/c.png"], SIZE)
    dataset = read_dataset(write(images | {"train/a.txt": "", "train/gone.txt": LINE, "classes.txt": "r\nc"}))
    assert list(dataset.splits) == ["train"]
    assert [sample.labels.boxes.shape for sample in dataset.splits["train"]] == [(0, 4), (0, 4)]
    assert all(name in "".join(dataset.problems) for name in ("b.png", "gone.txt", "test: no image"))


def test_lists_of_names_must_agree(write):
    with pytest.raises(DatasetError, match="class 0 is"):
        read_dataset(write({"train/classes.txt": "r\nc", "val/classes.txt": "c\nr"}))


def outline(points):
    return "0 " + " ".join(map(str, (points / SIZE).ravel()))


@quick
@given(st.floats(20, 60), st.floats(5, 15), st.floats(1, 89), st.sampled_from([0, -90]), st.integers(0, 3))
def test_oriented_boxes_are_measured_in_pixels(read, length, width, angle, turn, first):
    rect = np.array([[90, 45, length, width, angle + turn]])
    quad = np.roll(geometry.corners(rect)[0], first, axis=0)
    labels = read(outline(quad)).splits["train"][0].labels
    np.testing.assert_allclose(labels.rects, rect, atol=0.01)
    np.testing.assert_allclose(labels.boxes[0], geometry.bounds(quad))


def test_only_rectangular_outlines_in_a_set_with_angles_give_rects(read):
    upright, turned = geometry.corners(np.array([[50, 50, 40, 20, 0], [150, 50, 40, 20, 30]]))
    ellipse = 50 + geometry.unit(np.arange(0, 360, 15)) * [30, 10]
    assert np.isnan(read(outline(upright)).splits["train"][0].labels.rects).all()
    labels = read("\n".join(map(outline, [upright, turned, ellipse]))).splits["train"][0].labels
    np.testing.assert_allclose(labels.rects[:, 4], [0, 30, np.nan], atol=0.01)


@quick
@given(st.lists(st.sampled_from(["0", "1", ".5", "0,25", "-.2", "1.002", "inf", "x", "\n"]), max_size=12))
def test_any_text_gives_boxes_inside_the_image_or_a_problem(read, words):
    dataset = read("0 " + " ".join(words))
    assert dataset.problems or len(dataset.splits["train"][0].labels)
    for sample in dataset.splits.get("train", []):
        for left, top, right, bottom in sample.labels.boxes:
            assert 0 <= left < right <= 200
            assert 0 <= top < bottom <= 100
