"""Files as a release stored them. They are never edited: a new format version adds a sample."""

from pathlib import Path

import pytest

from microdet.calibration.store import load_calibration
from microdet.detector.settings import Architecture
from microdet.inference.manifest import DetectorManifest
from microdet.sensor import Sensor
from microdet.server.settings import load_settings

STORED = Path(__file__).with_name("stored")


def test_calibration_1():
    mapping = load_calibration(STORED / "calibration-1.json").mapping("2x", Sensor(size_wh=(1280, 1024)))
    assert mapping.to_um([[1130.02, 120.52]])[0] == pytest.approx([11890, -350], abs=3)


def test_configuration_1():
    settings = load_settings(STORED / "configuration-1.toml")
    assert (settings.camera_settings.exposure_ms, settings.pick.packages) == (8, ("0201", "0402"))


@pytest.mark.parametrize("version", [1, 2])
def test_manifest(version):
    manifest = DetectorManifest.model_validate_json((STORED / f"manifest-{version}.json").read_bytes())
    assert [part.name for part in manifest.classes if part.polar] == ["led"]
    assert Architecture().changed(manifest.architecture).strides == [8, 16, 32]
