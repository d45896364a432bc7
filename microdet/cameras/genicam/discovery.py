"""Finds GenTL producers, and lists or opens their cameras in child processes."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from microdet.cameras.base import Camera
from microdet.cameras.isolation import IsolatedCamera, run_isolated
from microdet.errors import CameraError, ConfigError

PATH_VARIABLE = "GENICAM_GENTL64_PATH"
NO_DEVICE = (
    "check the camera's cable and power, a GigE camera's subnet and firewall, a USB camera's permissions"
)


class Device(BaseModel):
    name: str
    """What `--camera` takes."""
    id: str
    serial: str | None
    user_name: str | None
    vendor: str | None
    model: str | None
    transport: str | None
    available: bool
    """False if another program has it open."""
    cti: Path


def find_producers(cti: Sequence[Path] = ()) -> list[Path]:
    """The files named and those in the folders named; without any, those on the standard path."""
    if missing := [path for path in cti if not path.exists()]:
        raise ConfigError(f"{missing[0]}: no such GenTL producer")
    places = cti or [Path(entry) for entry in os.environ.get(PATH_VARIABLE, "").split(os.pathsep) if entry]
    files = [file.resolve() for place in places for file in _producers_at(place)]
    if not files:
        where = f"none in {', '.join(map(str, places))}" if places else f"{PATH_VARIABLE} is not set"
        raise ConfigError(
            f"no GenTL producer ({where}). Install the maker's driver, or give its .cti file with --cti"
        )
    return list(dict.fromkeys(files))


def list_devices(cti: Sequence[Path] = ()) -> tuple[list[Device], list[str]]:
    """The cameras, and for each producer that shows none, the reason."""
    devices, reasons = [], []
    for producer in find_producers(cti):
        try:
            found = run_isolated(str(producer), partial(_list_in_child, producer))
        except (CameraError, ConfigError) as error:
            reasons.append(str(error))
        else:
            devices += found
            reasons += [] if found else [f"{producer} sees no camera: {NO_DEVICE}"]
    return devices, reasons


def open_genicam(name: str, cti: Sequence[Path] = ()) -> Camera:
    return IsolatedCamera(name, partial(_open_in_child, name.partition(":")[2], find_producers(cti)))


def _producers_at(place: Path) -> list[Path]:
    if place.is_dir():
        return sorted(place.glob("*.[cC][tT][iI]"))
    return [place] if place.exists() else []


def _list_in_child(producer: Path) -> list[Device]:
    from microdet.cameras.genicam.producer import Producer

    loaded = Producer(producer)
    loaded.close()
    return loaded.devices


def _open_in_child(wanted: str, producers: list[Path]) -> Camera:
    from microdet.cameras.genicam.camera import GenicamCamera

    return GenicamCamera(wanted, producers)
