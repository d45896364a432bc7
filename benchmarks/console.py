"""The controller's latency with and without an open console, on the simulator's default scene.

python -m benchmarks.console [--seconds 5] [--rounds 4] [--model NAME] [--frames-per-s 60]
"""

import argparse
import json
import multiprocessing
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import httpx
import numpy as np

from tests.console.browsing import console, launched
from tests.server.launch import PATIENCE_S, Service, serving, until


def ask_as_the_page_does(url: str, watching) -> None:
    with httpx.Client(base_url=url, trust_env=False, timeout=PATIENCE_S) as http:
        due = 0.0
        while True:
            http.get("/v1/preview").raise_for_status()
            watching.set()
            if time.monotonic() > due:
                due = time.monotonic() + 1
                http.get("/v1/status"), http.get("/v1/sim/sorting")


@contextmanager
def browser_elsewhere(service: Service) -> Iterator[None]:
    """The page's requests, without its drawing."""
    spawn = multiprocessing.get_context("spawn")
    watching = spawn.Event()
    process = spawn.Process(target=ask_as_the_page_does, args=(service.url, watching))
    process.start()
    try:
        until(watching.is_set)
        yield
    finally:
        process.terminate()
        process.join()


@contextmanager
def browser_here(service: Service) -> Iterator[None]:
    """Chromium draws without a GPU, on the service's own cores."""
    with launched() as browser, console(browser, service) as page:
        page.locator("#parts tbody tr").first.wait_for()
        yield


def stream_s(service: Service, seconds: float) -> Iterator[float]:
    with service.socket(max_queue=None) as socket:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            message, arrived_at = socket.recv(PATIENCE_S), time.time()
            yield arrived_at - json.loads(message)["frame"]["captured_at"]


def requests_s(service: Service, seconds: float) -> Iterator[float]:
    end = time.monotonic() + seconds
    while (asked := time.monotonic()) < end:
        service.parts()
        yield time.monotonic() - asked


def measure(service: Service, seconds: float) -> Iterator[tuple[str, list[float]]]:
    service.sim("stage", position_um=(0, 0))
    service.parts(settle=True)
    yield "fresh /v1/parts, still", list(requests_s(service, seconds))
    yield "stream, still", list(stream_s(service, seconds))
    service.sim("stage", position_um=(150 * seconds, 0), duration_s=seconds)
    yield "stream, stage moving", list(stream_s(service, seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--rounds", type=int, default=4, help="the cases take turns, so that drift cancels")
    parser.add_argument("--model", default="compact")
    parser.add_argument("--frames-per-s", type=float, default=60)
    options = parser.parse_args()
    cases = {"no console": nullcontext, "browser elsewhere": browser_elsewhere, "browser here": browser_here}
    times_s = defaultdict(lambda: defaultdict(list))
    sim = {"frames_per_s": options.frames_per_s}
    with serving("--camera", "sim", "--model", options.model, sim=sim) as service:
        for _ in range(options.rounds):
            for case, opened in cases.items():
                with opened(service):
                    for name, some_s in measure(service, options.seconds):
                        times_s[name][case] += some_s
    for name, by_case in times_s.items():
        for case, some_s in by_case.items():
            median_ms, p99_ms = np.percentile(some_s, [50, 99]) * 1000
            added = np.median(some_s) / np.median(by_case["no console"]) - 1
            print(f"{name}; {case}: median {median_ms:.1f} ms ({added:+.0%}), p99 {p99_ms:.1f} ms")


if __name__ == "__main__":
    main()
