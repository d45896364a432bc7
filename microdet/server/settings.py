"""The service's settings. Flags go before the environment, and that before the TOML file."""

import ipaddress
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, InitSettingsSource, SettingsConfigDict, SettingsError

from microdet.calibration.levels import MAX_ZOOM_NAME
from microdet.cameras.base import CameraSettings
from microdet.errors import ConfigError, explain
from microdet.inference.runtime import Device
from microdet.pipeline.parts import PickRules
from microdet.simulation.microscope import Build, Scatter

MAX_FILE_BYTES = 1_000_000

ZoomName = Annotated[str, Field(min_length=1, max_length=MAX_ZOOM_NAME, pattern=r"^[^\x00-\x1f\x7f]+$")]


def _typed_path(value: object) -> object:
    """No shell has seen a path in a file, and a wrong workspace would simply be created."""
    if not isinstance(value, str):
        return value
    if not value.strip():
        raise ValueError("the path is empty; leave the key out")
    if re.search(r"[\x00-\x1f]", value):
        raise ValueError(f"{value!r} holds a control character; put a Windows path in single quotes")
    return os.path.expanduser(value)  # noqa: PTH111  Path's raises on a name such as "~old".


TypedPath = Annotated[Path, BeforeValidator(_typed_path)]


class SimSettings(Build):
    calibrated: bool = True
    """Whether the simulator's exact calibration is used while there is no other."""
    frames_per_s: float = Field(60, ge=0.1, le=1000)
    parts: Scatter = Scatter()


class CaptureSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    automatic: bool = True
    """Whether frames that the model is unsure of go into the workspace, if there is one."""
    every_s: float = Field(10, ge=0.01, le=1e6)
    quota_mb: float = Field(5000, gt=0, le=1e9)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="MICRODET_", env_nested_delimiter="__", env_ignore_empty=True, extra="forbid", frozen=True
    )

    config_version: Literal[1] = 1
    camera: str | None = None
    cti: list[TypedPath] = []
    model: str | None = None
    device: Device = "auto"
    calibration: TypedPath | None = None
    zoom: ZoomName | None = None
    workspace: TypedPath | None = None
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8000, ge=0, le=65535)
    token: str | None = Field(None, pattern=r"^[!-~]+$", repr=False)
    allowed_hosts: list[str] = []
    max_upload_mb: float = Field(100, gt=0, le=2000)
    camera_settings: CameraSettings = CameraSettings()
    capture: CaptureSettings = CaptureSettings()
    pick: PickRules = PickRules()
    sim: SimSettings = SimSettings()

    @model_validator(mode="after")
    def _safe(self) -> Self:
        if not self.camera:
            raise ConfigError("say which camera to use: --camera sim, genicam, genicam:ID, usb:N or a path")
        if not self.token and not is_loopback(self.host):
            raise ConfigError(f"listening on {self.host} needs a token: set MICRODET_TOKEN to a long secret")
        return self


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def load_settings(file: Path | None = None, **flags: Any) -> Settings:
    """A flag of None was not given."""
    try:
        if file and file.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{file}: past the limit of {MAX_FILE_BYTES // 10**6} MB for settings")
        stored = tomllib.loads(file.read_text("utf-8-sig")) if file else {}
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{file}: not TOML in UTF-8 ({error})") from error

    class Layered(Settings):
        @classmethod
        def settings_customise_sources(cls, settings_cls: type[BaseSettings], *_: Any, **sources: Any) -> Any:
            return sources["init_settings"], sources["env_settings"], InitSettingsSource(settings_cls, stored)

    try:
        return Layered(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        raise ConfigError(f"bad settings: {explain(error)}") from error
    except SettingsError as error:
        raise ConfigError(f"{error}: in the environment, write a list or a table as JSON") from error
