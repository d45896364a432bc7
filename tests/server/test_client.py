import asyncio
import subprocess
import sys
from contextlib import aclosing, closing
from pathlib import Path

import pytest

from microdet.client import AsyncClient, Client, ServiceError, StaleResultError

from .launch import PATIENCE_S, serving


def test_the_client_imports_nothing_heavy():
    code = "import sys, microdet.client; print({'numpy', 'cv2', 'onnxruntime', 'fastapi'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_async_client(sim):
    async def use():
        async with AsyncClient(sim.url, max_age_s=PATIENCE_S, timeout_s=3600) as eyes:
            await eyes.set_zoom("4x")
            with pytest.raises(ServiceError, match="no calibration"):
                await eyes.set_zoom("5x")
            async with aclosing(eyes.stream(label="led")) as results:
                streamed = await anext(results)
            still = await eyes.detect(await eyes.request("GET", "/v1/frame"), zoom="4x")
            return streamed, await eyes.parts(label="led"), still

    streamed, asked, still = asyncio.run(use())
    assert streamed.zoom == asked.zoom == "4x"
    assert {part.id for part in streamed.parts} == {part.id for part in asked.parts} != set()
    assert len(still.parts) > len(asked.parts)


def test_old_results_and_refusals_are_errors(sim):
    with Client(sim.url, max_age_s=1e-6, timeout_s=PATIENCE_S) as eyes:
        with pytest.raises(StaleResultError):
            eyes.parts()
        with pytest.raises(ServiceError, match="not a class"):
            next(eyes.stream(label="diode"))
        with pytest.raises(ServiceError, match="label is empty"):
            eyes.parts(label=[])
        eyes.timeout_s = 2
        with pytest.raises(ServiceError):
            next(eyes.stream())


def test_a_stream_outlasts_a_restart():
    sim = {"frames_per_s": 5, "parts": {"count": 3}}
    with serving("--camera", "sim", sim=sim) as first:
        results = first.stream()
        assert next(results).zoom == "1x"
    with (
        closing(results),
        serving("--camera", "sim", "--zoom", "2x", port=first.url.rpartition(":")[2], sim=sim),
    ):
        assert next(results).zoom == "2x"


def test_the_watching_example(sim):
    example = Path(__file__).parents[2] / "service" / "examples" / "watch.py"
    with subprocess.Popen([sys.executable, example, sim.url], stdout=subprocess.PIPE, text=True) as process:
        line = process.stdout.readline()
        process.kill()
    assert "'resistor': " in line
