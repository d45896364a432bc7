"""How soon a camera's loss is reported, and how soon it gives right frames again.

    python benchmarks/recovery.py [--rounds 20]

Uses the tests' replay GenTL producer, so it needs a C compiler. That camera forgets its settings whenever it
is opened, so a frame is right only if the supervisor has applied them again.
"""

import argparse
import logging
import multiprocessing
import runpy
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import numpy as np

from microdet.cameras.base import CameraSettings, Region
from microdet.cameras.opening import open_camera
from microdet.cameras.supervisor import Supervisor
from microdet.errors import CameraError

GIVE_UP_S = 20
SCENE = np.random.default_rng(0).integers(0, 256, (1024, 1280, 3), np.uint8)
SETTINGS = CameraSettings(region=Region(x=64, y=32, width=1024, height=768), nodes={"ReverseX": True})
EXPECTED = SCENE[:, ::-1][32:800, 64:1088]


def seconds_to_report(camera: Supervisor, cause: Callable[[], object]) -> float | None:
    began = time.monotonic()
    cause()
    try:
        while time.monotonic() - began < GIVE_UP_S:
            camera.read(0.1)
    except CameraError:
        return time.monotonic() - began
    return None


def seconds_to_recover(camera: Supervisor, cure: Callable[[], object]) -> float | None:
    began = time.monotonic()
    cure()
    while time.monotonic() - began < GIVE_UP_S:
        with suppress(CameraError):
            if frame := camera.read(0.1):
                return time.monotonic() - began if np.array_equal(frame.rgb, EXPECTED) else None
    return None


def kill_driver() -> None:
    (driver,) = multiprocessing.active_children()
    driver.kill()


def spread(times_s: tuple[float, ...]) -> str:
    return f"{statistics.median(times_s):.2f} / {max(times_s):.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    rounds = parser.parse_args().rounds
    logging.disable(logging.WARNING)
    fixture = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "cameras" / "replay.py"))
    with tempfile.TemporaryDirectory() as build, tempfile.TemporaryDirectory() as folder:
        replay = fixture["Replay"](fixture["compile_producer"](Path(build)), Path(folder))
        replay.show(SCENE)
        faults = {
            knob: (partial(replay.set, **{knob: 1}), partial(replay.set, **{knob: 0}))
            for knob in ("unplugged", "hang")
        } | {"killed": (kill_driver, lambda: None)}
        print("| Fault | Recovered | Reported (median / worst) | Right frame again (median / worst) |")
        with closing(Supervisor("genicam", partial(open_camera, cti=[replay.cti]), SETTINGS)) as camera:
            camera.read(GIVE_UP_S)
            for name, (cause, cure) in faults.items():
                recovered = []
                for index in range(rounds):
                    report_s = seconds_to_report(camera, cause)
                    if name == "unplugged":
                        # So that it comes back at any point of the search for it.
                        time.sleep(index % 5 * 0.4)
                    recover_s = seconds_to_recover(camera, cure)
                    if report_s is not None and recover_s is not None:
                        recovered.append((report_s, recover_s))
                times = " | ".join(map(spread, zip(*recovered, strict=True)))
                print(f"| {name} | {len(recovered)} of {rounds} | {times} |", flush=True)


if __name__ == "__main__":
    main()
