"""From the name that a user gives to an open camera."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from microdet.cameras.base import Camera
from microdet.cameras.genicam.discovery import open_genicam
from microdet.cameras.isolation import IsolatedCamera
from microdet.cameras.playback import open_playback
from microdet.cameras.usb import UsbCamera
from microdet.errors import ConfigError


def open_camera(name: str, cti: Sequence[Path] = ()) -> Camera:
    """Opens `genicam`, `genicam:ID`, `usb:N`, or the path of a folder, an image or a video; never another.

    `cti` names the GenTL producers, in place of those on the standard path. `CameraError` means that the
    camera is not there now, `ConfigError` that waiting will not help.
    """
    if re.fullmatch(r"genicam(:.+)?", name):
        return open_genicam(name, cti)
    if usb := re.fullmatch(r"usb:([0-9]{1,2})", name):
        return IsolatedCamera(name, partial(UsbCamera, int(usb[1])))
    path = Path(name).expanduser()
    if not name or not path.exists():
        raise ConfigError(f'"{name}" is no camera (sim, genicam, genicam:ID, usb:N) and no file or folder')
    return open_playback(path)
