"""The service on real GenTL producers and on folders."""

import numpy as np
import pytest

from microdet.calibration.levels import set_scale
from microdet.calibration.store import save_calibration
from microdet.client import ServiceError
from microdet.images import encode_image
from microdet.result import Result
from microdet.sensor import Sensor
from microdet.simulation.eyepiece import Eyepiece
from microdet.simulation.microscope import SIZE_WH, Microscope, Scatter

from .launch import PATIENCE_S, paired, serving, until


def tray(count, seed=0):
    microscope = Microscope(parts=Scatter(count=count, seed=seed))
    return Eyepiece(microscope.build)(microscope.look()[0]), [
        part.model_dump() for part in microscope.truth()
    ]


def test_viky_streams_and_takes_settings(viky_cti):
    with serving("--camera", "genicam:0", "--cti", viky_cti) as service:
        first, second = service.parts(), service.parts()
        assert (first.status, first.coordinates) == ("ok", None)
        assert first.source.startswith("genicam:")
        assert second.frame.id > first.frame.id
        service.request("PATCH", "/v1/camera", {"region": {"width": 320, "height": 240}})
        assert service.parts().frame.width == 320
        assert service.http.patch("/v1/camera", json={"nodes": {"NoSuchNode": 1}}).status_code == 422
        assert service.http.get("/v1/sim/truth").status_code == 404
        with pytest.raises(ServiceError, match="--workspace"):
            service.request("POST", "/v1/calibration/scale", {"um_per_px": 2})


def test_parts_pass_through_gentl_to_microns_and_an_unplug_is_reported(replay, tmp_path):
    (rgb, truth), (other, other_truth) = tray(12), tray(6, seed=3)
    replay.show(rgb)
    replay.set(padding=8, incomplete_every=5)
    save_calibration(tmp_path / "c.json", set_scale(None, "1x", Sensor(size_wh=SIZE_WH), 8).calibration)
    with serving("--camera", "genicam", "--cti", replay.cti, "--calibration", tmp_path / "c.json") as service:
        errors_um = [error_um for *_, error_um in paired(service.parts(), truth)]
        assert len(errors_um) >= 11
        assert np.median(errors_um) < 8

        results = service.stream()
        replay.set(unplugged=1)
        lost = until(lambda: (result := next(results)).status != "ok" and result)
        assert (lost.status, lost.parts) == ("no_camera", None)
        assert service.http.get("/v1/parts").json()["status"] == "no_camera"
        codes = [service.http.get(path).status_code for path in ("/v1/parts", "/readyz", "/healthz")]
        assert codes == [503, 503, 200]

        replay.show(other)
        replay.set(unplugged=0)
        back = until(lambda: (result := next(results)).status == "ok" and result)
        assert len(paired(back, other_truth)) == len(back.parts) >= 5
        results.close()

        service.request("PATCH", "/v1/camera", {"region": {"width": 640, "height": 512}})
        refused = service.http.get("/v1/parts")
        assert (refused.status_code, refused.json()["parts"]) == (409, None)
        assert "size_wh" in refused.json()["error"]


def test_a_hardware_trigger_gets_its_result_without_a_further_frame(replay):
    rgb, truth = tray(6)
    replay.show(rgb)
    settings = {"trigger": "hardware"}
    with serving("--camera", "genicam", "--cti", replay.cti, camera_settings=settings) as service:
        assert service.http.get("/v1/parts?timeout_s=0.5").status_code == 408
        with service.socket() as socket:
            replay.set(pulses=1)
            result = Result.model_validate_json(socket.recv(PATIENCE_S))
        assert (result.frame.id, result.flags) == (1, [])
        assert len(paired(result, truth)) >= 5


def test_the_images_of_a_folder_are_unrelated(tmp_path):
    counts = {str(tmp_path / name): count for name, count in (("a.png", 3), ("b.png", 0), ("c.png", 6))}
    for index, (path, count) in enumerate(counts.items()):
        (tmp_path / path).write_bytes(encode_image(tray(count, index)[0]))
    with serving("--camera", tmp_path) as service:
        seen = set()
        for result in service.stream():
            assert len(result.parts) == counts[result.source]
            assert result.frame.network_frame_id == result.frame.id
            if (seen := seen | {result.source}) == set(counts):
                break
