"""What every camera gives and takes."""

import time
from dataclasses import dataclass
from typing import Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from microdet.errors import ConfigError
from microdet.images import Rgb
from microdet.sensor import Sensor

Trigger = Literal["free", "software", "hardware"]
NodeValue = bool | int | float | str


@dataclass(frozen=True)
class Frame:
    rgb: Rgb
    """The receiver's own: the camera never touches it again."""
    id: int
    captured_at: float
    """Unix time, the best estimate of the start of exposure. For reports; it proves nothing."""
    exposed_after: float
    """A `time.monotonic()` before which the exposure did not start: compare it with a request's."""
    sensor: Sensor
    source: str
    """The camera's name, or the image's path."""


def unix_time(monotonic: float) -> float:
    return time.time() - (time.monotonic() - monotonic)


class Region(BaseModel):
    """The part of the sensor that is read, in binned pixels."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    x: NonNegativeInt = 0
    y: NonNegativeInt = 0
    width: PositiveInt
    height: PositiveInt


class CameraSettings(BaseModel):
    """Null leaves a setting as it is; read back, it means that the camera lacks it or sets it itself."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    exposure_ms: float | None = Field(None, gt=0, le=60_000)
    gain_db: float | None = None
    region: Region | None = None
    pixel_format: str | None = Field(None, max_length=128, description="A GenICam name, such as BayerRG12p")
    trigger: Trigger | None = Field(None, description="At first software if the camera has it, else free")
    nodes: dict[str, NodeValue] = Field(
        {}, max_length=256, description="Other GenICam nodes, written in this order before the settings above"
    )

    def given(self) -> dict[str, object]:
        return {name: value for name, value in self if value is not None and value != {}}

    def updated(self, changes: "CameraSettings") -> "CameraSettings":
        return self.model_copy(update=changes.given() | {"nodes": self.nodes | changes.nodes})

    def as_in_force(self, actual: "CameraSettings") -> "CameraSettings":
        """These settings with the camera's values: one change can alter another, as binning does a region."""
        nodes = {name: actual.nodes.get(name, value) for name, value in self.nodes.items()}
        return self.model_copy(
            update={name: getattr(actual, name) for name in self.given()} | {"nodes": nodes}
        )

    def allow_only(self, *names: str, camera: str) -> None:
        if others := [name for name in self.given() if name not in names]:
            raise ConfigError(f"{camera} has no setting {', '.join(others)}; leave it out")


class Camera(Protocol):
    """One thread at a time may call a camera. After a `CameraError` it is lost, and only `close` works."""

    @property
    def name(self) -> str:
        """What opens this very camera again, such as `genicam:40123456`."""

    @property
    def dropped(self) -> int:
        """How many frames were passed over for a newer one."""

    @property
    def incomplete(self) -> int:
        """How many frames were left out as damaged."""

    def read(self, timeout_s: float) -> Frame | None:
        """The newest frame not yet handed out, or None if none comes in time."""

    def settings(self) -> CameraSettings:
        """The values really in force."""

    def apply(self, changes: CameraSettings) -> None:
        """No later frame is from before the change. A refusal is a `ConfigError`, and changes nothing."""

    def close(self) -> None: ...
