"""The whole loop through one service and one tiny job, which two ranks finish."""

import os
import signal
import socket
import subprocess
import sys

import pytest

from microdet.images import decode_image
from microdet.workspace.folder import Workspace

from ..cli.running import microdet
from ..workspace.beads import add_reviewed
from .launch import serving, until

QUIET = {"sim": {"frames_per_s": 4, "parts": {"count": 6}}}


def refusal(response):
    return response.status_code, response.json()["detail"]


def torchrun(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command += [f"--master-port={port}", "-m", "microdet", *map(str, arguments)]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    environment |= {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")


def capture_and_correct(service):
    http = service.http
    capture = http.post("/v1/captures").json()
    assert (capture["zoom"], capture["model"], capture["reviewed"]) == ("1x", "compact", False)
    assert capture["um_per_px"] == pytest.approx(8)
    assert capture["optics"]["calibration"]["levels"]
    assert capture["labels"] == capture["proposals"] != []
    path = f"/v1/captures/{capture['id']}"
    assert decode_image(http.get(f"{path}/image").content, "").shape == (1024, 1280, 3)
    assert decode_image(http.get(f"{path}/thumbnail").content, "").shape == (205, 256, 3)
    assert http.get("/v1/captures?reviewed=false").json()["total"] == 1
    assert http.put(f"{path}/labels", json={"labels": [{"label": "led"}]}).status_code == 422
    assert http.put(f"{path}/labels", json={"labels": capture["labels"]}).json()["reviewed"]
    assert http.get("/v1/workspace").json()["classes"] == capture["counts"]
    assert "two different scenes" in refusal(http.post("/v1/jobs"))[1]
    assert (http.delete(path).status_code, http.get(path).status_code) == (204, 404)


def cancel_kill_and_resume(service, root):
    def job():
        return service.request("GET", "/v1/jobs/1")

    service.request("POST", "/v1/jobs", {"minutes": 0.02, "forget": True})
    assert refusal(service.http.post("/v1/jobs"))[0] == 409
    service.request("POST", "/v1/jobs/1/cancel")
    until(lambda: job()["state"] == "cancelled")
    until(lambda: service.http.post("/v1/jobs/1/resume").is_success)
    pid = until(lambda: job()["pid"])
    if sys.platform != "win32":
        assert os.getpriority(os.PRIO_PROCESS, pid) == min(os.nice(0) + 10, 19)
    os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    until(lambda: job()["state"] == "interrupted")
    assert refusal(service.http.post("/v1/jobs/1/promote"))[0] == 404
    # Its budget is a time, on which the ranks' clocks differ.
    resumed = torchrun("retrain", root, "--minutes", 0.02, "--forget")
    assert resumed.returncode == 0, resumed.stderr
    assert resumed.stderr.count("The model is in") == 1
    [done] = service.request("GET", "/v1/jobs")
    assert (done["state"], done["progress"], done["no_worse"]) == ("done", 1, True)
    assert done["curve"][-1]["losses"]["class"] > 0
    assert "resistor, capacitor, led" in done["notes"][0]


def test_capture_correct_retrain_compare_switch_and_roll_back(tmp_path):
    arguments = "--camera", "sim", "--model", "compact", "--workspace", tmp_path
    with serving(*arguments, capture={"automatic": False}, **QUIET) as service:
        capture_and_correct(service)
        add_reviewed(Workspace(tmp_path).captures, range(6))
        cancel_kill_and_resume(service, tmp_path)
        comparison = service.request("GET", "/v1/jobs/1/comparison")
        assert [row["name"] for row in comparison["trials"][0]["rows"]] == ["all", "bead <b>", "2x"]
        assert "bead &lt;b&gt;" in service.http.get("/v1/jobs/1/report").text
        with service.socket() as stream:
            assert '"model":"compact"' in stream.recv()
            assert service.request("POST", "/v1/jobs/1/promote")["previous"] == "compact"
            assert service.request("GET", "/v1/parts?fresh=false")["model"] == "retrained-1"
            message = until(lambda: '"model":"retrained-1"' in (text := stream.recv()) and text)
            assert '"status":"ok"' in message
            assert "resistor" not in message
    with serving(*arguments, capture={"automatic": False}, **QUIET) as service:
        assert service.request("GET", "/v1/status")["model"]["classes"] == ["bead <b>"]
        with service.socket() as stream:
            assert '"model":"retrained-1"' in stream.recv()
            assert service.request("POST", "/v1/model/rollback")["job"] is None
            until(lambda: '"model":"compact"' in stream.recv())
        assert service.request("GET", "/v1/parts")["model"] == "compact"
        assert refusal(service.http.post("/v1/model/rollback"))[0] == 409
        assert microdet("workspace", "promote", tmp_path).returncode == 0
        until(lambda: service.request("GET", "/v1/model")["job"] == 1)


def test_without_a_workspace_nothing_is_captured(sim):
    assert "--workspace" in refusal(sim.http.post("/v1/captures"))[1]
