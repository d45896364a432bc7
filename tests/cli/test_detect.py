import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from microdet.images import encode_image, read_image
from microdet.inference.manifest import SHIPPED_FOLDER

from ..made_up import tray
from .running import microdet

EXAMPLE_CALIBRATION = next((Path(__file__).parents[2] / "calibration").glob("*.json"))


@pytest.fixture
def photo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tray.png").write_bytes(encode_image(tray(3, 2, 48)[0]))
    return Path("tray.png")


def test_bad_files_are_named_and_lose_no_others(photo):
    Path("empty.png").touch()
    Path("cut.png").write_bytes(photo.read_bytes()[:3000])
    Path("notes.png").write_text("not a picture")
    causes = {
        "missing.png": "No such file",
        "empty.png": "empty",
        "cut.png": "truncated",
        "notes.png": "not a PNG",
    }
    run = microdet("detect", photo, *causes, photo)
    first, *failed, last = map(json.loads, run.stdout.splitlines())
    assert run.returncode == 1
    assert (len(first["parts"]), first["coordinates"], first["parts"][0]["um"]) == (6, None, None)
    assert first == last
    for (name, cause), result, line in zip(causes.items(), failed, run.stderr.splitlines(), strict=True):
        assert (result["source"], result["status"], result["parts"]) == (name, "error", None)
        assert line.startswith(f"error: {name}: ")
        assert cause in line


def test_pictures_and_table(photo):
    Path("b").mkdir()
    names = [photo, shutil.copy(photo, "b"), shutil.copy(photo, "=1+1 µ [red].png")]
    run = microdet("detect", *names, "--um-per-px", 20, "--draw", ".", "--csv", "parts.csv")
    assert (run.returncode, run.stderr) == (0, "")
    pictures = list(Path().glob("*.parts.png"))
    assert len(pictures) == 3
    assert (read_image(pictures[0]) != read_image(photo)).any()
    rows = list(csv.DictReader(Path("parts.csv").read_text("utf-8-sig").splitlines()))
    assert (len(rows), rows[-1]["source"]) == (18, "'=1+1 µ [red].png")
    assert float(rows[0]["um_length"]) == pytest.approx(960, rel=0.02)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--calibration", EXAMPLE_CALIBRATION, "--zoom", "90x"), 'zoom "90x" has no calibration'),
        (("--zoom", "2x"), "without a calibration"),
        (("--um-per-px", "0"), "positive"),
        (("--model", "vgg"), "neither a folder nor a shipped model"),
        (("--package", "0403"), "unknown package"),
        (("--package", "0402"), "need a scale"),
        (("--stage-um", "0", "0"), "moving stage or camera"),
        (("--csv", "tray.png"), "overwrite an image"),
        (("--calibration", "scope.json", "--csv", "./scope.json"), "overwrite the calibration"),
    ],
)
def test_bad_options(photo, arguments, cause):
    run = microdet("detect", photo, *arguments)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (1, "", 1)
    assert cause in run.stderr


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("model.onnx", lambda data: data[:-9], "checksum"),
        ("manifest.json", lambda data: data[:50], "Invalid JSON"),
        ("manifest.json", lambda data: data.replace(b'"version": 2', b'"version": 9'), "version"),
        (
            "manifest.json",
            lambda data: data.replace(b'"classes": [', b'"classes": [{"name": "x"},'),
            "do not fit",
        ),
    ],
)
def test_damaged_models(photo, file, damage, cause):
    path = shutil.copytree(SHIPPED_FOLDER / "compact", Path("model")) / file
    path.write_bytes(damage(path.read_bytes()))
    run = microdet("detect", photo, "--model", "model")
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    assert run.stderr.startswith("error: damaged model")
    assert cause in run.stderr


def test_detection_never_imports_torch(photo):
    program = "import sys, numpy, microdet; microdet.Detector()(numpy.zeros((64, 64), 'uint8')); print(*sys.modules)"
    assert not {"torch", "onnx"} & set(
        subprocess.check_output([sys.executable, "-c", program], text=True).split()
    )
