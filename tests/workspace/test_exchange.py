import pytest

from microdet.errors import DatasetError
from microdet.images import encode_image
from microdet.workspace.exchange import export, import_labels
from microdet.workspace.folder import Workspace
from microdet.workspace.records import Label

from .beads import add_reviewed, beads, origin

LED = Label(label="led", x=60, y=70, length=40, width=20, angle_deg=30, face="up", cathode_deg=-150)


@pytest.mark.parametrize(("kind", "file"), [("cvat", "annotations.xml"), ("label-studio", "tasks.json")])
def test_labels_go_to_a_tool_and_come_back_corrected(tmp_path, kind, file):
    captures = Workspace(tmp_path / "cell", create=True).captures
    add_reviewed(captures, [0])
    rgb, labels = beads(1)
    number = captures.add(rgb, origin(), [LED, labels[0]]).id
    assert export(captures, tmp_path / "out", kind) == len(list((tmp_path / "out/images").iterdir())) == 1
    text = (tmp_path / "out" / file).read_text("utf-8")
    (tmp_path / file).write_text(text.replace('"led"', '"diode"').replace("predictions", "annotations"))
    assert import_labels(captures, tmp_path / file) == 1
    capture = captures.get(number)
    assert capture.reviewed
    assert capture.labels == [LED.model_copy(update={"label": "diode"}), labels[0]]
    with pytest.raises(DatasetError, match="no capture awaits review"):
        export(captures, tmp_path / "again", kind)


def test_a_data_set_is_imported_once_with_its_splits(tmp_path):
    first, second = (Workspace(tmp_path / name, create=True).captures for name in "ab")
    add_reviewed(first, range(6))
    first.add(beads(9)[0], origin(), [LED])
    assert export(first, tmp_path / "coco", "coco") == 6
    assert [import_labels(second, tmp_path / "coco") for _ in range(2)] == [6, 6]
    before, after = (
        {one.file: (one.split, one.labels) for one in some.labelled(True)} for some in (first, second)
    )
    assert (after, second.totals().captures) == (before, 6)


def test_what_a_set_without_a_test_split_holds_out_is_never_trained_on(tmp_path):
    for seed in range(10):
        folder = tmp_path / "set" / ("train" if seed < 6 else "val")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{seed}.png").write_bytes(encode_image(beads(seed)[0]))
        (folder / f"{seed}.txt").write_text("0 0.5 0.5 0.2 0.2")
    (tmp_path / "set/data.yaml").write_text("train: train\nval: val\nnames: [bead]")
    captures = Workspace(tmp_path / "cell", create=True).captures
    import_labels(captures, tmp_path / "set")
    splits = [one.split for one in sorted(captures.labelled(True), key=lambda one: one.source)]
    assert splits == ["train"] * 6 + ["val"] * 2 + ["test"] * 2


def test_an_import_leaves_what_was_corrected_since_the_export(tmp_path, caplog):
    captures = Workspace(tmp_path / "cell", create=True).captures
    corrected, other = (captures.add(beads(seed)[0], origin(), beads(seed)[1]).id for seed in range(2))
    export(captures, tmp_path / "out", "cvat")
    captures.label(corrected, [LED])
    assert [import_labels(captures, tmp_path / "out/annotations.xml") for _ in range(2)] == [1, 1]
    assert (captures.get(corrected).labels, captures.get(other).reviewed) == ([LED], True)
    assert "corrected here since" in caplog.text
