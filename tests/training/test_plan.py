import cv2
import numpy as np
import pytest

from microdet.datasets.labels import Dataset, Sample
from microdet.errors import DatasetError
from microdet.images import encode_image
from microdet.inference.manifest import DetectorManifest, PartClass, Preprocessing
from microdet.training.plan import plan_run
from microdet.training.replay import with_new_parts
from microdet.workspace.records import Label, to_arrays


def start(*names):
    classes = [PartClass(name=name) for name in names]
    preprocessing = Preprocessing(scale=0.8, smallest_part_um=400)
    return DetectorManifest(name="start", classes=classes, architecture={}, preprocessing=preprocessing)


def data(folder, *names):
    """An image for each name, and a class that has no label."""
    samples, classes = [], (*names, "unused")
    for index, name in enumerate(names):
        (path := folder / f"{index}.png").write_bytes(encode_image(np.zeros((300, 300, 3), np.uint8)))
        labels = to_arrays([Label(label=name, x=150, y=150, length=112, width=60)], classes, (300, 300))
        samples.append(Sample(path, (300, 300), labels))
    return Dataset(classes, {"train": samples}, [])


def test_simulator_classes_are_kept_and_other_unseen_ones_dropped(tmp_path, caplog):
    plan = plan_run(data(tmp_path, "bead", "LED", "Bead"), start("resistor", "capacitor", "led", "screw"))
    assert [(part.name.lower(), part.oriented) for part in plan.classes] == [
        ("resistor", True),
        ("capacitor", True),
        ("led", True),
        ("bead", False),
    ]
    assert plan.preprocessing == Preprocessing(scale=0.8)
    assert "dropped: screw, unused" in caplog.text


def test_replay_is_numbered_as_the_model(tmp_path):
    plan, rng = plan_run(data(tmp_path, "bead"), start("led")), np.random.default_rng(0)
    real, replayed = (
        {index for _ in range(12) for index in source(rng, 192)[1].classes} - {-1}
        for source in (plan.sources[0], plan.sources[-1])
    )
    assert ([part.name for part in plan.classes], real, replayed) == (["led", "bead"], {1}, {0, 1})


def test_a_new_part_is_pasted_with_its_label_and_what_it_covers_is_ignored():
    def source(grey, *parts):
        labels = [Label(label=name, x=x, y=50, length=30, width=14, angle_deg=0) for name, x in parts]
        return lambda *_: (
            np.full((128, 128, 3), grey, np.uint8),
            to_arrays(labels, ("led", "bead"), (128, 128)),
        )

    simulated, own = (
        source(0, ("led", 30), ("led", 90)),
        source(200, ("bead", 35), ("bead", 125), ("led", 80)),
    )
    rgb, labels = with_new_parts(simulated, own, 1, np.random.default_rng(0), 128)
    assert labels.classes.tolist() == [-1, 0, 1]
    assert cv2.boundingRect((rgb[..., 0] > 100).astype(np.uint8)) == pytest.approx((20, 43, 30, 14), abs=1)


def test_forgetting_gives_the_datas_classes_at_their_own_scale(tmp_path):
    plan = plan_run(data(tmp_path, "bead"), start("led"), forget=True)
    assert ([part.name for part in plan.classes], plan.preprocessing.scale) == (["bead"], 0.5)


def test_an_image_damaged_after_the_start_is_named_once_and_skipped(tmp_path, caplog):
    dataset, rng = data(tmp_path, "bead", "bead"), np.random.default_rng(0)
    [crops], [later] = plan_run(dataset).sources, plan_run(dataset).sources
    (tmp_path / "0.png").write_bytes(b"rubbish")
    assert [crops(rng, 128)[0].shape for _ in range(10)] == [(128, 128, 3)] * 10
    assert caplog.text.count("0.png") == 1
    (tmp_path / "1.png").unlink()
    with pytest.raises(DatasetError, match="none of the training images"):
        later(rng, 128)
