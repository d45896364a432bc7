import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from microdet import geometry
from microdet.errors import DatasetError
from microdet.images import read_image
from microdet.workspace import captures as module
from microdet.workspace.errors import ConflictError, FullError, NotFoundError, WorkspaceError
from microdet.workspace.folder import Workspace
from microdet.workspace.records import Label, from_arrays, to_arrays

from .beads import add_reviewed, beads, origin

SAMPLE = Path(__file__).with_name("version-1")


@pytest.fixture
def captures(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "SPARE_BYTES", 0)
    return Workspace(tmp_path, create=True).captures


def assert_whole(captures):
    listed = captures.labelled(None)
    for capture in listed:
        assert read_image(captures.folder / capture.file).shape == (160, 240, 3)
    return listed


def test_a_capture_keeps_its_pixels_and_proposals_through_corrections(captures):
    rgb, labels = beads(0)
    number = captures.add(rgb, origin(), labels).id
    captures.label(number, labels[:1], reviewed=False)
    assert captures.labelled(reviewed=True) == []
    with pytest.raises(ConflictError, match="changed since revision 0"):
        captures.label(number, [], revision=0)
    with pytest.raises(DatasetError, match="label 1 lies outside"):
        captures.label(number, [labels[0].model_copy(update={"x": 900})])
    capture = captures.label(number, labels[:2], revision=1)
    assert (capture.proposals, capture.labels, capture.reviewed) == (labels, labels[:2], True)
    assert np.array_equal(read_image(captures.folder / capture.file), rgb)
    assert captures.add(rgb, origin()) == capture
    captures.delete(number)
    assert list(captures.folder.iterdir()) == []
    with pytest.raises(NotFoundError):
        captures.get(number)


def test_pages_come_least_certain_first(captures):
    for seed, certainty in enumerate([0.9, None, 0.2, 0.6]):
        captures.add(beads(seed)[0], origin(certainty=certainty))
    captures.label(4, [])
    assert [capture.id for capture in captures.page().captures] == [3, 4, 1, 2]
    page = captures.page(reviewed=False, offset=1, limit=1)
    assert (page.total, page.captures[0].id) == (3, 1)


def test_splits_are_8_1_1_fixed_and_shared_by_near_duplicates(captures):
    held_out = add_reviewed(captures, range(20))[1]
    assert captures.totals().splits == {"train": 16, "val": 2, "test": 2}
    rgb, labels = beads(1)
    twin = captures.label(captures.add(np.roll(rgb + 5, 2, axis=1), origin()).id, labels)
    assert (held_out.split, twin.split, captures.label(held_out.id, []).split) == ("test",) * 3


def test_the_quota_takes_only_untouched_automatic_captures(captures):
    asked, reviewed, drafted, oldest, newest = (
        captures.add(beads(seed)[0], origin("unsure" if seed else "request")).id for seed in range(5)
    )
    captures.label(reviewed, [])
    captures.label(drafted, [], reviewed=False)
    size = captures.totals().bytes
    captures.quota_bytes = size * 1.08
    later = captures.add(beads(5)[0], origin("unsure")).id
    assert [capture.id for capture in assert_whole(captures)] == [asked, reviewed, drafted, newest, later]
    captures.quota_bytes = size * 0.7
    with pytest.raises(FullError, match="quota"):
        captures.add(beads(oldest + 10)[0], origin())
    assert len(assert_whole(captures)) == len(list(captures.folder.iterdir())) == 5


def test_a_full_database_changes_nothing_and_can_still_be_read(captures, tmp_path, monkeypatch):
    add_reviewed(captures, [0])
    captures.add(beads(1)[0], origin("unsure"))
    before, connect = captures.labelled(None), sqlite3.connect
    captures.quota_bytes = captures.totals().bytes * 1.2

    def without_room(*arguments, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA max_page_count = 1")
        return db

    monkeypatch.setattr(sqlite3, "connect", without_room)
    rgb, labels = beads(2)
    with pytest.raises(FullError, match="is full"):
        captures.add(rgb, origin(), labels * 100)  # The quota has dropped the automatic one by then.
    with pytest.raises(FullError, match="is full"):
        captures.label(1, labels * 100)
    assert assert_whole(Workspace(tmp_path).captures) == before
    assert len(list(captures.folder.iterdir())) == 2


WRITER = """
import itertools, pathlib, sys
from microdet.workspace.errors import FullError
from microdet.workspace.folder import Workspace
from tests.workspace.beads import add_reviewed
captures = Workspace(pathlib.Path(sys.argv[1])).captures
if sys.argv[2] == "full":
    import resource
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
try:
    for seed in itertools.count():
        print(add_reviewed(captures, [seed])[0].id, flush=True)
except FullError:
    pass
"""


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_what_was_acknowledged_survives(captures, tmp_path, fault):
    if fault == "full":
        pytest.importorskip("resource")
    command = [sys.executable, "-c", WRITER, tmp_path, fault]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE) as writer:
        acknowledged = [writer.stdout.readline() for _ in range(3)]
        if fault == "kill":
            writer.kill()
        acknowledged += writer.stdout.readlines()
    assert (writer.returncode == 0) == (fault == "full")
    stored = {capture.id: capture.labels for capture in assert_whole(captures)}
    assert [stored[int(number)] for number in acknowledged] == [beads(n)[1] for n in range(len(acknowledged))]
    assert add_reviewed(captures, [1000])[0].reviewed


def test_version_1_is_read_and_a_later_or_damaged_file_is_refused(tmp_path):
    root = shutil.copytree(SAMPLE, tmp_path / "copy")
    workspace = Workspace(root)
    assert [capture.labels for capture in assert_whole(workspace.captures)] == [beads(0)[1], beads(1)[1]]
    assert (workspace.captures.get(2).split, workspace.promotions.serving().model) == ("test", "compact")
    assert (workspace.jobs.get(1).state, len(workspace.jobs.data(1))) == ("done", 2)
    assert workspace.jobs.comparison(1).trials[0].rows[0].labels == 3
    with closing(sqlite3.connect(root / "workspace.sqlite")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(WorkspaceError, match="update microdet"):
        Workspace(root)
    (root / "workspace.sqlite").write_text("not a database" * 99)
    with pytest.raises(WorkspaceError, match="backup"):
        Workspace(root)
    with pytest.raises(WorkspaceError, match="is no workspace"):
        Workspace(tmp_path)


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.floats(1, 90), st.floats(1, 90), st.none() | st.floats(-400, 400))
def test_a_label_keeps_its_outline_and_its_length_is_the_long_side(length, width, angle_deg):
    label = Label(
        label=" A\xa0", x=120, y=100, length=length, width=width, angle_deg=angle_deg, cathode_deg=10
    )
    arrays = to_arrays([label], ["b", "a"], (300, 300))
    outline = geometry.corners(np.array([[120, 100, length, width, angle_deg or 0]]))
    [back] = from_arrays(arrays, ["b", "a"])
    assert to_arrays([back], ["a"], (300, 300)).boxes == pytest.approx(geometry.bounds(outline), abs=0.01)
    assert (back.label, back.cathode_deg, back.angle_deg is None) == ("a", 10, angle_deg is None)
    assert angle_deg is None or back.length >= back.width
