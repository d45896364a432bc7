"""The rate of the stream, and its latency from exposure to the client, on the simulator's default scene.

python -m benchmarks.stream [--seconds 20] [--model NAME]
"""

import json
import time
from collections import Counter

import numpy as np
import psutil
import typer
from prometheus_client.parser import text_string_to_metric_families

from tests.server.launch import PATIENCE_S, Service, serving


def stage_totals(service: Service) -> Counter:
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    [stages] = (family.samples for family in families if family.name == "microdet_stage_seconds")
    return Counter({(one.labels["stage"], one.name.rpartition("_")[2]): one.value for one in stages})


def listen(service: Service, name: str, seconds: float, peer_ms: float | None) -> None:
    latencies_s, before = [], stage_totals(service)
    with service.socket(max_queue=None) as socket:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            message, arrived_at = socket.recv(PATIENCE_S), time.time()
            latencies_s.append(arrived_at - json.loads(message)["frame"]["captured_at"])
    spent = stage_totals(service) - before
    median_ms, p99_ms = np.percentile(latencies_s, [50, 99]) * 1000
    stages = ", ".join(
        f"{stage} {count:.0f} x {1000 * spent[stage, 'sum'] / count:.1f} ms"
        for (stage, kind), count in spent.items()
        if kind == "count" and stage != "capture"
    )
    rate = len(latencies_s) / seconds
    print(f"{name}: {rate:.1f} results/s; latency {median_ms:.1f} ms, p99 {p99_ms:.1f} ms ({stages})")
    if peer_ms:
        print(f"  that is {median_ms / peer_ms:.2f} and {p99_ms / peer_ms:.2f} of the peer's time")


def ask(service: Service, name: str) -> None:
    waits_s = []
    for _ in range(20):
        asked = time.monotonic()
        service.parts()
        waits_s.append(time.monotonic() - asked)
    print(f"{name}: a fresh /v1/parts takes {np.median(waits_s) * 1000:.1f} ms")


def main(
    seconds: float = 20, model: str = "compact", idle: bool = True, peer_ms: float | None = None
) -> None:
    with serving("--camera", "sim", "--model", model) as service:
        service.parts()
        listen(service, f"{model}, still", seconds, peer_ms)
        ask(service, f"{model}, still")
        service.sim("stage", position_um=(-1500, 0))
        service.parts()
        service.sim("stage", position_um=(1500, 600), duration_s=seconds)
        listen(service, f"{model}, moving", seconds, peer_ms)
        service.sim("stage", position_um=(-1500, 0), duration_s=20)
        ask(service, f"{model}, moving")
        if idle:
            service.sim("stage", position_um=(0, 0))
            time.sleep(3)
            print(f"no client: {psutil.Process(service.process.pid).cpu_percent(seconds):.1f}% of a core")


if __name__ == "__main__":
    typer.run(main)
