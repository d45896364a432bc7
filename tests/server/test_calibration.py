"""Calibration through the public API only, on a crooked microscope."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from microdet.calibration.levels import set_scale
from microdet.calibration.store import earlier_versions, load_calibration, save_calibration
from microdet.client import ServiceError
from microdet.images import decode_image, encode_image
from microdet.sensor import Sensor
from microdet.simulation.microscope import Build

from .launch import CROOKED, paired, serving

EXAMPLE = Path(__file__).parents[2] / "service" / "examples" / "sort_tray.py"
SIM = CROOKED | {"frames_per_s": 10}


def post(service, path, **body):
    return service.request("POST", f"/v1/calibration/{path}", body)


def median_error_px(service, zoom, stage_um=(0, 0)):
    service.set_zoom(zoom)
    result = service.parts()
    assert result.coordinates == "manipulator"
    truth = [t | {"x_um": t["x_um"] - stage_um[0], "y_um": t["y_um"] - stage_um[1]} for t in service.truth()]
    return np.median([error_um for *_, error_um in paired(result, truth)]) * float(zoom[:-1]) / 8


def test_the_example_calibrates_and_sorts_and_the_calibration_is_kept(tmp_path):
    arguments = "--camera", "sim", "--uncalibrated", "--workspace", tmp_path
    with serving(*arguments, sim=SIM) as service:
        assert service.http.get("/v1/calibration").status_code == 404
        command = [sys.executable, EXAMPLE, "--url", service.url, "--parts", "3", "--points", "6"]
        run = subprocess.run(command, capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
        rows = {part["label"]: part["y_um"] for part in service.request("GET", "/v1/sim/truth")["parts"]}
        assert 8000 < rows["resistor"] < rows["capacitor"] < rows["led"], run.stdout
        assert decode_image(service.request("GET", "/v1/calibration/residuals"), "residuals").size

        kept = load_calibration(tmp_path / "calibration.json")
        with pytest.raises(ServiceError, match='no target "dots" found'):
            post(service, "level", target="dots", pitch_um=100)
        with pytest.raises(ServiceError, match="too few points"):
            post(service, "hand-eye")
        assert load_calibration(tmp_path / "calibration.json") == kept
        assert len(earlier_versions(tmp_path / "calibration.json")) == 3

        service.sim("target", pitch_um=130)
        assert post(service, "check", target="dots", pitch_um=130)["ok"]
        assert not post(service, "check", target="dots", pitch_um=135)["ok"]
    with serving(*arguments, sim=SIM) as service:
        for zoom in ("1x", "2x", "4x"):
            assert median_error_px(service, zoom) < 1.5
        part = service.parts(pickable=True).parts[0]
        moved_um = part.um.x + 100, part.um.y - 50
        shift_um = post(service, "offset", part_id=part.id, position_um=moved_um)["shift_um"]
        assert shift_um == pytest.approx((100, -50), abs=1)


def test_a_moving_stage_needs_its_position_reported():
    with serving("--camera", "sim", "--uncalibrated", sim=SIM | {"distortion": 0}) as service:
        service.sim("scatter", count=8, fields=0.6)
        post(service, "scale", um_per_px=8)
        with pytest.raises(ServiceError, match="no calibration"):
            service.set_zoom("2x")
        post(service, "align/reference")
        service.set_zoom("2x", uncalibrated=True)
        post(service, "scale", um_per_px=4)
        assert post(service, "align")["shift_um"] == pytest.approx((21, -13.5), abs=1.5)

        service.set_zoom("1x")
        true, landmark, _ = paired(service.parts(), service.truth())[0]
        with pytest.raises(ServiceError, match="give part_id"):
            post(service, "hand-eye/points", position_um=(0, 0))
        for position_um in [(0, 0), (1500, 0), (0, 1500), (-1500, -1000)]:
            service.sim("stage", position_um=position_um)
            post(service, "hand-eye/points", position_um=position_um, part_id=landmark.id)
        fit = post(service, "hand-eye", mount="moving_stage", landmark_um=(true["x_um"], true["y_um"]))
        assert (fit["mirrored"], fit["rotation_deg"]) == (True, pytest.approx(23, abs=0.2))

        with pytest.raises(ServiceError, match="report its position"):
            service.parts()
        service.report_stage(position_um)
        assert median_error_px(service, "1x", position_um) < 1.5
        service.sim("stage", position_um=(200, 100))
        with pytest.raises(ServiceError, match="has moved since"):
            service.parts()
        with pytest.raises(ServiceError, match="has moved since"):
            post(service, "offset", px=(600, 500), position_um=(0, 0), force=True)
        service.report_stage((200, 100))
        service.set_zoom("2x")
        with pytest.raises(ServiceError, match="report its position"):
            service.parts()
        service.report_stage((200, 100))
        assert median_error_px(service, "2x", (200, 100)) < 2

        post(service, "align/reference")
        service.report_stage((300, 100))
        service.set_zoom("1x")
        with pytest.raises(ServiceError, match="stage has moved"):
            post(service, "align")


def test_the_service_follows_its_file(tmp_path):
    file, from_files = tmp_path / "calibration.json", Sensor(size_wh=(1280, 1024))
    with serving("--camera", "sim", "--uncalibrated", "--workspace", tmp_path, sim=SIM) as service:
        assert service.parts().coordinates is None
        save_calibration(file, set_scale(None, "1x", from_files, 8).calibration)
        assert service.parts().coordinates == "image"
        assert service.request("GET", "/v1/calibration")["sensor"]["camera"] == "sim"
        assert load_calibration(file).sensor == from_files

        save_calibration(file, set_scale(load_calibration(file), "2x", from_files, 4).calibration)
        post(service, "scale", um_per_px=8.1)
        assert list(load_calibration(file).levels) == ["1x", "2x"]

        file.write_text("{")
        with pytest.raises(ServiceError, match="not a calibration"):
            service.parts()
        with pytest.raises(ServiceError, match="not a calibration"):
            service.detect(service.request("GET", "/v1/frame"), zoom="1x")
        service.request("DELETE", "/v1/calibration")
        assert service.parts().coordinates is None
        assert (file.exists(), earlier_versions(file)[-1].read_text()) == (False, "{")


def test_the_simulators_calibration_serves_no_other_pictures(tmp_path):
    save_calibration(tmp_path / "calibration.json", Build().exact_calibration())
    (tmp_path / "tray.png").write_bytes(encode_image(np.full((1024, 1280, 3), 150, np.uint8)))
    with (
        serving("--camera", tmp_path / "tray.png", "--workspace", tmp_path, "--zoom", "1x") as service,
        pytest.raises(ServiceError, match="made on the simulator"),
    ):
        service.parts()
