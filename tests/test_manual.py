"""Runs the manual's examples, as they are written."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from microdet.cli import app
from microdet.images import encode_image
from microdet.workspace.exchange import export
from microdet.workspace.folder import Workspace

from .calibration.conftest import Scope
from .made_up import tray
from .server.launch import serving
from .workspace.beads import add_reviewed, beads, origin

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("[cdm]*/**/*.md")]


def commands(page):
    lines = re.findall(r"^(?: {4}|\$ |\.venv/bin/)?microdet (.*)", (ROOT / page).read_text("utf-8"), re.M)
    return [shlex.split(line.partition(" > ")[0], comments=True) for line in lines]


def run(arguments):
    words = [
        str(name) for word in arguments for name in (sorted(Path().glob(word)) if "*" in word else [word])
    ]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def python(page, replaced=("", "")):
    [program] = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
    Path("example.py").write_text(program.replace(*replaced), "utf-8")
    return subprocess.check_output([sys.executable, "example.py"], text=True)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_and_links_exist(page):
    for words in commands(page):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context("microdet", words).params
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_detection():
    rgb = np.full((1024, 1280, 3), 140, np.uint8)
    rgb[300:572, 400:808] = tray(3, 2, 80)[0]
    for suffix in (".png", ".tif"):
        Path(f"tray{suffix}").write_bytes(encode_image(rgb, suffix))
    shutil.copy(ROOT / "calibration/example.json", "scope.json")
    assert [len(json.loads(run(words))["parts"]) for words in commands("docs/detection.md")] == [6, 6, 6]
    assert len(python("docs/detection.md").splitlines()) == 6


def test_calibration():
    scopes = {"1x": Scope(um_per_px=20), "2x": Scope(um_per_px=10, centre_um=(60, -35))}
    for zoom, scope in scopes.items():
        Path(f"dots-{zoom}.png").write_bytes(encode_image(scope.photo("dots", 500)))
        Path(f"parts-{zoom}.png").write_bytes(encode_image(scope.photo("parts", 500)))
    shutil.copy("dots-1x.png", "new.png")
    pixels = scopes["1x"].field_px(3)
    pairs = np.hstack([pixels, scopes["1x"].to_um(pixels)[:, ::-1] + 5000])
    np.savetxt("pairs.csv", pairs, "%.2f", ",", header="x_px,y_px,x_um,y_um", comments="")
    for words in commands("docs/calibration.md"):
        run(words)
    assert {"1x", "2x"} <= set(json.loads(Path("scope.json").read_text())["levels"])
    python("docs/calibration.md")


def test_the_example_calibration_is_what_its_commands_make():
    shutil.copy(ROOT / "calibration/example-pairs.csv", ".")
    outputs = [run(words) for words in commands("calibration/README.md")]
    assert outputs[0] == (ROOT / "calibration/dots-500um.svg").read_text("utf-8")
    made, shipped = (
        json.loads((folder / "example.json").read_text()) for folder in (Path(), ROOT / "calibration")
    )
    assert made["levels"].keys() == shipped["levels"].keys()


def run_briefly(page):
    """All but the service, which needs a camera. Training gets a second, which is too little to keep classes."""
    lines = (shlex.join(words).replace("--minutes 10", "--minutes 0.02 --forget") for words in commands(page))
    return [
        subprocess.check_output([sys.executable, "-m", "microdet", *shlex.split(line)], text=True)
        for line in lines
        if not line.startswith("serve")
    ]


def test_data_sets_and_training():
    captures = Workspace(Path("cell"), create=True).captures
    add_reviewed(captures, range(6))
    export(captures, Path("my-parts"), "coco")
    assert "bead" in run_briefly("docs/datasets.md")[0]
    assert "bead" in python("docs/datasets.md")
    assert "bead" in run_briefly("docs/training.md")[-1]


def test_retraining():
    workspace = Workspace(Path("cell-3"), create=True)
    add_reviewed(workspace.captures, range(6))
    rgb, labels = beads(6)
    workspace.captures.add(rgb, origin(), labels)
    export(workspace.captures, Path("corrected"), "cvat")
    run_briefly("docs/retraining.md")
    assert workspace.jobs.stored(1).no_worse
    assert workspace.promotions.serving().model == "compact"
    assert workspace.captures.totals().reviewed == 7


def test_controller():
    with serving("--camera", "sim", sim={"frames_per_s": 10}) as service:
        assert python("docs/controller.md", ("http://127.0.0.1:8000", service.url)).splitlines()


def test_camera(viky_cti, monkeypatch):
    monkeypatch.setenv("GENICAM_GENTL64_PATH", str(viky_cti.parent))
    # This camera has no exposure to set.
    viky = '40123456", open_camera, CameraSettings(exposure_ms=4)', '0", open_camera, CameraSettings()'
    assert python("docs/cameras.md", viky) == ""
