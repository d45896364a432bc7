import shutil

import pytest

from microdet.errors import ModelError
from microdet.inference.manifest import DetectorManifest, model_folder, read_model
from microdet.workspace.comparison import Comparison, Contender
from microdet.workspace.errors import ConflictError
from microdet.workspace.folder import Workspace
from microdet.workspace.jobs import Recipe

from .beads import add_reviewed

SHA256 = read_model(model_folder("compact"), DetectorManifest)[0].sha256


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path, create=True)
    workspace.promotions.set_base("compact")
    return workspace


def finish(workspace, number, objections=(), against=SHA256):
    """A job whose model is a copy of compact."""
    folder = shutil.copytree(model_folder("compact"), workspace.jobs.folder(number))
    serving, candidate = (
        Contender(name="m", sha256=sha, score_threshold=0.5, classes=[]) for sha in (against, SHA256)
    )
    comparison = Comparison(
        serving=serving, candidate=candidate, trials=[], no_worse=not objections, objections=objections
    )
    (folder / "comparison.json").write_text(comparison.model_dump_json())
    return folder


def test_promotions_stack_on_their_own_base(workspace):
    promotions, first, _ = workspace.promotions, finish(workspace, 1), finish(workspace, 2)
    assert [promotions.promote(number).job for number in (1, 2, 2)] == [1, 2, 2]
    promotions.set_base(str(first))
    assert promotions.serving().job is None
    promotions.set_base("compact")
    assert [promotions.roll_back().model for _ in range(2)] == [str(first), "compact"]


def test_a_worse_outdated_or_half_written_model_is_refused(workspace):
    finish(workspace, 1, ["AP50 falls"])
    finish(workspace, 2, against="another")
    (finish(workspace, 3) / "model.onnx").write_bytes(b"half")
    for number, kind, cause in [
        (1, ConflictError, "AP50 falls"),
        (2, ConflictError, "in service now"),
        (3, ModelError, "checksum"),
    ]:
        with pytest.raises(kind, match=cause):
            workspace.promotions.promote(number)
    assert workspace.promotions.serving().job is None


def test_a_new_job_never_takes_the_place_of_a_promoted_one(workspace):
    add_reviewed(workspace.captures, range(2))
    folder = finish(workspace, 1)
    workspace.promotions.promote(1)
    workspace.promotions.set_base("resnet50")
    shutil.rmtree(folder)
    assert workspace.new_job(Recipe()).id == 2
