"""Uploads, guards and bad input."""

import io
import json
from pathlib import Path

import pytest
from PIL import Image
from websockets.exceptions import InvalidStatus

from microdet.server.schemas import schemas

from .launch import PATIENCE_S, fuzz, paired, serving


def refusal(response):
    cause = response.json()["detail"]
    assert "\n" not in cause
    return response.status_code, cause


def test_an_upload_is_a_still_and_has_microns_only_when_asked(sim):
    png = sim.request("GET", "/v1/frame")
    plain, scaled = sim.detect(png), sim.detect(png, zoom="1x")
    assert (plain.coordinates, plain.parts[0].um, plain.frame.id) == (None, None, None)
    assert sorted(error_um for *_, error_um in paired(scaled, sim.truth()))[20] < 8
    form = sim.request("POST", "/v1/detect", files={"file": ("tray.png", png)})
    assert (form["source"], len(form["parts"])) == ("tray.png", len(plain.parts))


def test_bad_uploads_name_their_cause(sim):
    png, huge = sim.request("GET", "/v1/frame"), io.BytesIO()
    Image.new("1", (9000, 9000)).save(huge, "PNG")
    for options, code, cause in [
        ({"content": b""}, 422, "empty"),
        ({"content": b"notes"}, 422, "not a PNG"),
        ({"content": png[:5000]}, 422, "truncated"),
        ({"content": huge.getvalue()}, 413, "64 MP"),
        ({"content": bytes(5_000_001)}, 413, "5 MB"),
        ({"content": iter([bytes(1_000_000)] * 6)}, 413, "5 MB"),
        ({"files": {"file": (None, "text")}}, 422, "no file"),
        ({"content": png, "params": {"zoom": "9x"}}, 422, "no calibration"),
        ({"content": png, "params": {"um_per_px": -1}}, 422, "positive"),
    ]:
        status, message = refusal(sim.http.post("/v1/detect", **options))
        assert (status, cause in message) == (code, True), message
    broken = {"content": b"--x\r\nnonsense", "headers": {"content-type": "multipart/form-data; boundary=x"}}
    assert refusal(sim.http.post("/v1/detect", **broken))[0] in (400, 422)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("label=diode", "not a class"),
        ("region_px=1,2,3", "four numbers"),
        ("region_um=5,0,1,1", "least"),
        ("setle=true", "setle"),
        ("timeout_s=nan", "timeout_s"),
    ],
)
def test_bad_queries_are_refused_on_rest_and_on_the_stream(shared_sim, query, cause):
    status, message = refusal(shared_sim.http.get(f"/v1/parts?{query}"))
    assert (status, cause in message) == (422, True)
    with pytest.raises(InvalidStatus) as refused, shared_sim.socket(f"?{query}"):
        pass
    assert cause.encode() in refused.value.response.body


@pytest.mark.parametrize(
    "body", [b"{", b"[" * 100_000, b'{"zoom": "\\ud800"}', b'{"zoom": NaN}', b"\xff", b""]
)
def test_bad_json_is_refused(shared_sim, body):
    response = shared_sim.http.put("/v1/zoom", content=body, headers={"content-type": "application/json"})
    assert refusal(response)[0] in (400, 422)


def test_other_origins_and_host_names_are_refused(shared_sim):
    for headers in (
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "other.example"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert refusal(shared_sim.http.get("/v1/status", headers=headers))[0] == 403
    for headers in ({"Origin": shared_sim.url}, {"Host": "localhost:80"}, {"Host": "[::1]:80"}):
        assert shared_sim.http.get("/v1/status", headers=headers).status_code == 200
    with pytest.raises(InvalidStatus, match="403"), shared_sim.socket(origin="http://other.example"):
        pass


def test_a_token_guards_rest_and_the_stream_and_a_stop_is_clean():
    with serving("--camera", "sim", "--uncalibrated", token="s3cret", sim={"frames_per_s": 5}) as service:
        wrong = {"Authorization": "Bearer s3cre"}
        for path in ("/v1/parts", "/v1/status", "/metrics", "/v1/frame", "/v1/status?token=s3cret"):
            assert refusal(service.http.get(path, headers=wrong))[0] == 401
        assert service.http.get("/healthz", headers=wrong).status_code == 200
        with pytest.raises(InvalidStatus, match="401"), service.socket("?token=s3cre"):
            pass
        result = next(service.stream())
        assert (result.coordinates, result.parts[0].um) == (None, None)
        assert service.http.get("/v1/parts?region_um=0,0,1,1").json()["parts"] is None
        with service.socket("?token=s3cret", max_queue=None) as socket:
            assert json.loads(socket.recv(PATIENCE_S))["status"] == "ok"
            service.process.terminate()
            service.process.wait(PATIENCE_S)
        log = service.log.read_text()
        assert (service.process.returncode, "s3cret" in log, "ERROR" in log) == (0, False, False), log


def test_the_published_schemas_are_those_of_the_code():
    for name, schema in schemas().items():
        published = json.loads((Path(__file__).parents[2] / "service" / name).read_text("utf-8"))
        assert published == schema, "run: python -m microdet.server.schemas service"


def test_schemathesis_finds_no_server_error(tmp_path):
    with serving("--camera", "sim", sim={"frames_per_s": 5, "parts": {"count": 3}}) as service:
        run = fuzz(service, 4, tmp_path)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "passed" in run.stdout
