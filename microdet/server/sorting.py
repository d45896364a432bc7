"""Runs the example controller against the simulator, slowly enough to be watched."""

import importlib.util
import threading
import time
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import BaseModel, Field

from microdet.calibration.lens import Xy
from microdet.errors import ConfigError, MicrodetError

_PACKAGE = Path(__file__).parents[1]
_EXAMPLES = _PACKAGE / "examples", _PACKAGE.parent / "service" / "examples"
"""In the wheel, and in a checkout."""
_PICKING_ZOOM = "2x"
_MOVE_S = 0.5
_ROW_PITCH_UM = 1500
_APPROACH_UM = 1500


class Sorting(BaseModel):
    running: bool = False
    sorted: dict[str, int] = Field({}, description="How many of each class lie in their row")
    missed: int = 0
    worst_error_um: float | None = Field(None, description="From the gripper to a part's true centre")
    error: str | None = None


class Sorter:
    """The example is a client like any other: it runs in a thread, and asks over HTTP."""

    def __init__(self) -> None:
        self.state = Sorting()
        self._stopping = threading.Event()

    def start(self, url: str, token: str | None) -> Sorting:
        if self.state.running:
            raise ConfigError("the tray is being sorted already")
        example = _load_example()
        self.state = Sorting(running=True)
        self._stopping.clear()
        threading.Thread(target=self._run, args=(example, url, token), daemon=True).start()
        return self.state

    def stop(self) -> Sorting:
        self._stopping.set()
        return self.state

    def _run(self, example: ModuleType, url: str, token: str | None) -> None:
        state = self.state
        try:
            with example.Client(url, token=token, max_age_s=30) as eyes:
                machine = _watchable(example, eyes)
                for pick in example.sort(eyes, machine, _PICKING_ZOOM):
                    if pick["part"]:
                        label = pick["sorted_as"]
                        state.sorted = state.sorted | {label: state.sorted.get(label, 0) + 1}
                        state.worst_error_um = max(state.worst_error_um or 0, pick["error_um"])
                    else:
                        state.missed += 1
                    if self._stopping.is_set():
                        break
                eyes.set_zoom("1x")
                if state.sorted:
                    middle_um = example.STEP_UM * (max(state.sorted.values()) - 1) / 2
                    machine.move_stage((-middle_um, -example.ROWS_UM["capacitor"]))
        except MicrodetError as error:
            state.error = str(error)
        finally:
            state.running = False


def _load_example() -> ModuleType:
    for folder in _EXAMPLES:
        if (file := folder / "sort_tray.py").exists():
            spec = importlib.util.spec_from_file_location(file.stem, file)
            assert spec
            assert spec.loader
            spec.loader.exec_module(example := importlib.util.module_from_spec(spec))
            return example
    raise ConfigError("this installation lacks the example controller; run service/examples/sort_tray.py")


def _watchable(example: ModuleType, eyes: Any) -> Any:
    """The example's machine, with moves that take time and a gripper that shows."""
    # Each class of the model needs a row, clear of those of an earlier run.
    truth = eyes.request("GET", "/v1/sim/truth")
    taken_um = [part["y_um"] - truth["stage_um"][1] + _ROW_PITCH_UM for part in truth["parts"]]
    first_um = max([min(example.ROWS_UM.values()), *taken_um])
    labels = dict.fromkeys([*example.ROWS_UM, *eyes.request("GET", "/v1/status")["model"]["classes"]])
    example.ROWS_UM.update({label: first_um + row * _ROW_PITCH_UM for row, label in enumerate(labels)})

    def move(what: str, position_um: Xy | None, duration_s: float) -> None:
        eyes.request("PUT", f"/v1/sim/{what}", {"position_um": position_um, "duration_s": duration_s})
        time.sleep(duration_s)

    class Watchable(example.Machine):  # type: ignore[name-defined]
        def move_stage(self, position_um: Xy) -> None:
            move("stage", position_um, _MOVE_S)

        def pick(self, position_um: Xy, angle_deg: float) -> dict[str, Any]:
            move("gripper", (position_um[0] + _APPROACH_UM, position_um[1]), 0)
            move("gripper", position_um, _MOVE_S)
            landing = super().pick(position_um, angle_deg)
            move("gripper", None, 0)
            return landing

    return Watchable(eyes)
