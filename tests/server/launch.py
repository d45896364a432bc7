"""Runs `microdet serve` as users do, and compares its results with the simulator's truth. Benchmarks use it too."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from websockets.sync.client import connect

from microdet.client import Client

PATIENCE_S = 120
CROOKED = {"distortion": 0.02, "rotation_deg": 23, "mirrored": True, "centre_shift_um": [42, -27]}


class Service(Client):
    def __init__(self, url, process, log, token):
        super().__init__(url, token=token, max_age_s=PATIENCE_S, timeout_s=PATIENCE_S)
        self.process, self.log, self.http = process, log, self._http

    def socket(self, query="", **options):
        return connect(f"ws{self.url[4:]}/v1/stream{query}", proxy=None, open_timeout=PATIENCE_S, **options)

    def sim(self, path, **body):
        return self.request(
            "POST" if path in ("scatter", "load", "pick", "place") else "PUT", f"/v1/sim/{path}", body
        )

    def truth(self):
        return [part for part in self.request("GET", "/v1/sim/truth")["parts"] if part["in_view"]]


@contextmanager
def serving(*arguments, token=None, port=0, **settings):
    """`settings` go through the environment, such as `sim={"frames_per_s": 10}`."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MICRODET_")}
    environment |= {f"MICRODET_{name.upper()}": json.dumps(value) for name, value in settings.items()}
    environment |= {"MICRODET_TOKEN": token or ""}
    command = [sys.executable, "-m", "microdet", "serve", "--port", str(port), *map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("wb") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        try:
            until(lambda: process.poll() is not None or "serving on" in log.read_text())
            assert process.poll() is None, log.read_text()
            with Service(re.search(r"serving on (\S+)", log.read_text())[1], process, log, token) as service:
                yield service
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE_S)
            finally:
                process.kill()
        assert "Traceback" not in log.read_text(), log.read_text()


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def paired(result, truth):
    """Each true part with the reported one at its place in the picture, and the error in microns."""
    pairs = []
    for true in truth:
        for part in result.parts:
            if np.hypot(part.px.x - true["px"][0], part.px.y - true["px"][1]) < 10:
                error_um = part.um and float(np.hypot(part.um.x - true["x_um"], part.um.y - true["y_um"]))
                pairs.append((true, part, error_um))
    return pairs


def fuzz(service, examples, folder):
    """Seeded schemathesis against this service; it fails on a 5xx."""
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json", "--no-color"]
    command += ["--checks", "not_a_server_error", "--phases", "fuzzing", "--mode", "all"]
    command += [
        "--seed",
        "1",
        "--max-examples",
        str(examples),
        "--generation-database",
        "none",
        "--no-shrink",
    ]
    command += ["--suppress-health-check", "all", "--request-timeout", "400"]
    environment = os.environ | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8")
