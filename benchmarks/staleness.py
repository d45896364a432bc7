"""Moves the simulated stage and asks for the parts at once, again and again.

    python -m benchmarks.staleness [--cycles 1000] [--model NAME]

An answer is stale if its frame is older than the request, or if its parts are not where they lie after the
move. The steps run from 5 px to 30% of the field.
"""

import argparse
import time

import numpy as np

from microdet.geometry import unit
from tests.server.launch import paired, serving


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=1000)
    parser.add_argument("--model", default="compact")
    options = parser.parse_args()
    rng, stage_um = np.random.default_rng(0), np.zeros(2)
    stale, found, in_view, waits_s = 0, 0, 0, []
    with serving("--camera", "sim", "--model", options.model) as service:
        service.parts()
        for _ in range(options.cycles):
            step_um = unit(rng.uniform(0, 360)) * 40 * 75 ** rng.random()
            stage_um += -step_um if step_um @ stage_um > 0 else step_um
            service.sim("stage", position_um=stage_um.tolist())
            asked_at, result = time.time(), service.parts()
            waits_s.append(time.time() - asked_at)
            truth = service.truth()
            errors_um = [error for *_, error in paired(result, truth)]
            found, in_view = found + len(errors_um), in_view + len(truth)
            stale += result.frame.captured_at < asked_at or not errors_um or np.median(errors_um) > 16
    print(f"{stale} stale answers in {options.cycles}; {found} of {in_view} parts in view were reported")
    print("wait: median {:.0f} ms, p99 {:.0f} ms".format(*np.percentile(waits_s, [50, 99]) * 1000))


if __name__ == "__main__":
    main()
