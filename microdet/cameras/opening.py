"""From the name that a user gives to an open camera."""

from collections.abc import Sequence
from pathlib import Path

from microdet.cameras.base import Camera
from microdet.cameras.playback import ImagePlayback, VideoPlayback
from microdet.errors import CameraError, ConfigError
from microdet.images import SUFFIXES


def open_camera(name: str, cti: Sequence[Path] = ()) -> Camera:
    """Opens `genicam`, `genicam:ID`, `usb:N`, or the path of a folder, an image or a video; never another.

    `cti` names the GenTL producers, in place of those on the standard path. `CameraError` means that the
    camera is not there now, `ConfigError` that waiting will not help.
    """
    path = Path(name).expanduser()
    if not name or not path.exists():
        raise ConfigError(f'"{name}" is no camera (sim, genicam, genicam:ID, usb:N) and no file or folder')
    try:
        return ImagePlayback(path) if path.is_dir() or path.suffix.lower() in SUFFIXES else VideoPlayback(path)
    except CameraError as error:
        raise ConfigError(str(error)) from error
