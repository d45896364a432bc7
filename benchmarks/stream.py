"""The rate of the stream, and its latency from exposure to the client, on the simulator's default scene.

python -m benchmarks.stream [--seconds 20] [--model NAME]
"""

import argparse
import json
import time

import numpy as np
import psutil

from tests.server.launch import PATIENCE_S, Service, serving


def listen(service: Service, name: str, seconds: float) -> None:
    latencies_s = []
    with service.socket(max_queue=None) as socket:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            message, arrived_at = socket.recv(PATIENCE_S), time.time()
            latencies_s.append(arrived_at - json.loads(message)["frame"]["captured_at"])
    median_ms, p99_ms = np.percentile(latencies_s, [50, 99]) * 1000
    print(
        f"{name}: {len(latencies_s) / seconds:.1f} results/s; latency {median_ms:.1f} ms, p99 {p99_ms:.1f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--model", default="compact")
    options = parser.parse_args()
    with serving("--camera", "sim", "--model", options.model) as service:
        service.parts()
        listen(service, "still", options.seconds)
        waits_s = []
        for _ in range(30):
            asked = time.monotonic()
            service.parts()
            waits_s.append(time.monotonic() - asked)
        print(f"a fresh /v1/parts of a still tray: median {np.median(waits_s) * 1000:.1f} ms")
        service.sim("stage", position_um=(-1500, 0))
        service.parts()
        service.sim("stage", position_um=(1500, 600), duration_s=options.seconds)
        listen(service, "stage moving", options.seconds)
        time.sleep(3)
        print(f"no client: {psutil.Process(service.process.pid).cpu_percent(options.seconds):.1f}% of a core")


if __name__ == "__main__":
    main()
