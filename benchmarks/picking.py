"""The example controller calibrates a crooked simulated microscope through the public API, then sorts trays.

    python -m benchmarks.picking [--parts 200] [--trays 5] [--model NAME]

First, on `--trays` trays at each zoom, every pickable part in the field is held against the truth. Then
`--parts` parts, shared among the three zooms, are picked.
"""

import argparse
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from microdet.calibration.model import Calibration
from microdet.simulation.microscope import SENSOR
from service.examples.sort_tray import DOT_PITCHES_UM, Machine, calibrate, sort
from tests.server.launch import CROOKED, Service, paired, serving


def locate(service: Service, machine: Machine, zoom: str, trays: int) -> None:
    service.set_zoom(zoom)
    um_per_px = service.request("GET", "/v1/status")["calibration"]["um_per_px"][zoom]
    calibration = Calibration.model_validate(service.request("GET", "/v1/calibration"))
    pairs, rng = [], np.random.default_rng(0)
    for seed in range(trays):
        machine.fill_tray(30, 100 + seed)
        # A narrow field holds few parts, so it takes more views to cover it.
        for _ in range(round(8 / um_per_px) ** 2 // 2 + 1):
            machine.move_stage(tuple(rng.uniform(-2500, 2500, 2).tolist()))
            pairs += paired(service.parts(pickable=True), service.truth())
    true_px = np.array([true["px"] for true, *_ in pairs])
    true_um = [(true["x_um"], true["y_um"]) for true, *_ in pairs]
    in_all = rms([error_um / um_per_px for *_, error_um in pairs])
    mapping = rms(np.hypot(*(calibration.mapping(zoom, SENSOR).to_um(true_px) - true_um).T) / um_per_px)
    print(
        f"locate {zoom}: {len(pairs)} parts, RMS {in_all * um_per_px:.2f} um = {in_all:.3f} px (target 0.15); "
        f"calibration alone {mapping:.3f} px"
    )


def rms(values: ArrayLike) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def pick(service: Service, machine: Machine, zoom: str, parts: int, first_seed: int) -> None:
    picks, left, laid, seeds = [], [], 0, count(first_seed)
    while len(picks) < parts and laid < 2 * parts:
        machine.fill_tray(min(30, parts - len(picks)), next(seeds))
        laid += len(service.request("GET", "/v1/sim/truth")["parts"])
        for attempt in sort(service, machine, zoom):
            (left if "cause" in attempt else picks).append(attempt)
    for attempt in left:
        print(f"not pickable at {zoom}: {attempt['cause']}")
    done = [pick for pick in picks if pick["part"]]
    right = sum(pick["part"]["label"] == pick["sorted_as"] for pick in done)
    worst_um, worst_deg = (
        max((pick[key] for pick in done), default=np.nan) for key in ("error_um", "error_deg")
    )
    print(
        f"pick {zoom}: {laid} laid, {len(picks)} offered, {len(done)} picked, {right} in the right row; "
        f"worst landing {worst_um:.2f} um, {worst_deg:.2f} deg"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", type=int, default=200)
    parser.add_argument("--trays", type=int, default=5)
    parser.add_argument("--points", type=int, default=16)
    parser.add_argument("--model", default="compact")
    options = parser.parse_args()
    arguments = "--camera", "sim", "--uncalibrated", "--model", options.model
    with serving(*arguments, sim=CROOKED | {"frames_per_s": 15}) as service:
        machine = Machine(service)
        fit = calibrate(service, machine, options.points)
        print(f"hand-eye: residual {fit['residual_px']:.3f} px on {fit['points']} points")
        for zoom in DOT_PITCHES_UM if options.trays else ():
            locate(service, machine, zoom, options.trays)
        for index, zoom in enumerate(DOT_PITCHES_UM if options.parts else ()):
            pick(service, machine, zoom, (options.parts + index) // 3, 1000 * index)


if __name__ == "__main__":
    main()
