"""Calibrates the simulated cell, then sorts its tray into a row for each class.

    microdet serve --camera sim --uncalibrated
    python sort_tray.py [--url URL] [--zoom 4x] [--parts 30]

For a real cell, put your own machine in the place of `Machine`.
"""

import argparse
import math
import os
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

from microdet.client import Client, ServiceError

Xy = tuple[float, float]

DOT_PITCHES_UM = {"1x": 400, "2x": 200, "4x": 100}
ROWS_UM = {"resistor": 9000, "capacitor": 10_500, "led": 12_000}
"""On the tray, beyond the heap."""
STEP_UM = 1500
SEARCH_UM = 200
GOLDEN_ANGLE_DEG = 137.508


class Machine:
    """The simulator's stage and gripper. Its zoom follows `Client.set_zoom`."""

    def __init__(self, service: Client) -> None:
        self._request = service.request

    def show_dots(self, pitch_um: float | None) -> None:
        self._request("PUT", "/v1/sim/target", {"pitch_um": pitch_um})

    def fill_tray(self, count: int, seed: int = 0) -> None:
        self.move_stage((0, 0))
        self._request("POST", "/v1/sim/scatter", {"count": count, "seed": seed})

    def move_stage(self, position_um: Xy) -> None:
        self._request("PUT", "/v1/sim/stage", {"position_um": position_um})

    def load(self) -> None:
        self._request("POST", "/v1/sim/load", {"label": "resistor", "package": "0201"})

    def pick(self, position_um: Xy, angle_deg: float) -> dict[str, Any]:
        return self._request("POST", "/v1/sim/pick", {"position_um": position_um, "angle_deg": angle_deg})

    def place(self, position_um: Xy, angle_deg: float) -> None:
        self._request("POST", "/v1/sim/place", {"position_um": position_um, "angle_deg": angle_deg})


def calibrate(eyes: Client, machine: Machine, points: int = 16) -> dict[str, Any]:
    """Each zoom from a dot grid; then hand-eye and the centre shifts from a part laid at known positions."""
    widths_um = {}
    for zoom, pitch_um in DOT_PITCHES_UM.items():
        machine.show_dots(pitch_um)
        eyes.set_zoom(zoom, uncalibrated=True)
        level = eyes.request("POST", "/v1/calibration/level", {"target": "dots", "pitch_um": pitch_um})
        widths_um[zoom] = level["um_per_px"] * min(
            eyes.request("GET", "/v1/status")["camera"]["sensor"]["size_wh"]
        )
    machine.fill_tray(0)
    machine.show_dots(None)
    eyes.request("DELETE", "/v1/calibration/hand-eye/points")
    for zoom, width_um in widths_um.items():
        eyes.set_zoom(zoom)
        # The widest view, with the most points, gives the rotation; the others give only their shift.
        count = points if width_um == max(widths_um.values()) else max(points // 2, 1)
        for index in range(count):
            radius_um, turn = (
                (width_um / 2 - 550) * math.sqrt((index + 1) / count),
                math.radians(index * GOLDEN_ANGLE_DEG),
            )
            position_um = radius_um * math.cos(turn), radius_um * math.sin(turn)
            # New parts at all angles, so that no one part's looks become an offset.
            angle_deg = 360 * index / count
            machine.load()
            machine.place(position_um, angle_deg)
            eyes.request("POST", "/v1/calibration/hand-eye/points", {"position_um": position_um})
            machine.fill_tray(0)
    return eyes.request("POST", "/v1/calibration/hand-eye")


def sort(eyes: Client, machine: Machine, zoom: str) -> Iterator[dict[str, Any]]:
    """Surveys at 1x, and measures each part again at `zoom` just before its pick. Yields how each pick went."""
    machine.move_stage((0, 0))
    eyes.set_zoom("1x")
    survey = eyes.parts(settle=True, pickable=True, order="pick")
    if survey.coordinates != "manipulator":
        raise ServiceError("the service has no hand-eye calibration")
    eyes.set_zoom(zoom)
    sorted_so_far: Counter[str] = Counter()
    for rough in (part.um for part in survey.parts or [] if part.um):
        stage_um = -rough.x, -rough.y
        machine.move_stage(stage_um)
        near = eyes.parts(settle=True, order="pick", region_um=(-SEARCH_UM, -SEARCH_UM, SEARCH_UM, SEARCH_UM))
        part = near.parts[0] if near.parts else None
        if not (part and part.pickable and (pose := part.um) and pose.angle_deg is not None):
            yield {"part": None, "cause": ", ".join(part.flags) if part else "not seen again"}
            continue
        label = part.label
        # Gripping along the cathode lays all LEDs the same way round.
        landing = machine.pick(
            (pose.x, pose.y), pose.angle_deg if pose.cathode_deg is None else pose.cathode_deg
        )
        if landing["part"]:
            machine.place((stage_um[0] + STEP_UM * sorted_so_far[label], stage_um[1] + ROWS_UM[label]), 0)
            sorted_so_far[label] += 1
        yield landing | {"sorted_as": label}


def main() -> None:
    parser = argparse.ArgumentParser(description="Calibrate the simulated cell and sort its tray.")
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    parser.add_argument("--zoom", default="4x", help="at which each part is measured for its pick")
    parser.add_argument("--parts", type=int, default=30)
    parser.add_argument("--points", type=int, default=16, help="for hand-eye")
    options = parser.parse_args()
    with Client(options.url, token=os.environ.get("MICRODET_TOKEN"), max_age_s=5) as eyes:
        machine = Machine(eyes)
        fit = calibrate(eyes, machine, options.points)
        print(f"hand-eye: {fit['points']} points, residual {fit['residual_um']:.2f} um")
        machine.fill_tray(options.parts)
        for pick in sort(eyes, machine, options.zoom):
            print(
                "{sorted_as}: off by {error_um:.2f} um, {error_deg:.2f} deg".format(**pick)
                if pick["part"]
                else f"left: {pick.get('cause', 'the gripper missed')}"
            )


if __name__ == "__main__":
    try:
        main()
    except ServiceError as error:
        sys.exit(f"error: {error}")
