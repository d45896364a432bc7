"""Our settings in terms of the standard's feature names (SFNC)."""

from collections.abc import Iterable
from typing import Any

from microdet.cameras.base import CameraSettings, Region, Trigger
from microdet.cameras.genicam.nodes import Nodes
from microdet.cameras.genicam.pixels import pixel_format
from microdet.errors import ConfigError
from microdet.sensor import Sensor

_EXPOSURE_US = ("ExposureTime", "ExposureTimeAbs")
_GAIN_DB = ("Gain", "GainAbs")
_FRAME_TRIGGERS = ("FrameStart", "ExposureStart", "FrameBurstStart")


def prepare(nodes: Nodes) -> None:
    """Whatever state the last program left, the camera then streams frames that we can read."""
    nodes.set_if_offered("AcquisitionMode", "Continuous")
    nodes.set_if_offered("ChunkModeActive", False)
    if not pixel_format(nodes.get("PixelFormat") or ""):
        readable = [name for name in nodes.choices("PixelFormat") if pixel_format(name)]
        if readable:
            nodes.set("PixelFormat", min(readable, key=lambda name: name.startswith("Mono")))
    for selector in nodes.choices("TriggerSelector"):
        nodes.set("TriggerSelector", selector)
        nodes.set_if_offered("TriggerMode", "Off")
    try:
        _write_trigger(nodes, "software")
    except ConfigError:
        _write_trigger(nodes, "free")


def write_settings(nodes: Nodes, changes: CameraSettings) -> None:
    for name, value in changes.nodes.items():
        nodes.set(name, value)
    if changes.pixel_format is not None:
        nodes.set("PixelFormat", changes.pixel_format)
    if (format_name := nodes.get("PixelFormat")) and not pixel_format(format_name):
        readable = ", ".join(name for name in nodes.choices("PixelFormat") if pixel_format(name))
        raise ConfigError(f"pixel format {format_name} is not read; the camera also has {readable}")
    if nodes.get("AcquisitionMode") not in (None, "Continuous"):
        raise ConfigError("AcquisitionMode must stay Continuous; set trigger to take single frames")
    if changes.region:
        _write_region(nodes, changes.region)
    if changes.exposure_ms is not None:
        nodes.set_if_offered("ExposureAuto", "Off")
        nodes.set_if_offered("ExposureMode", "Timed")
        nodes.set(nodes.first(*_EXPOSURE_US) or _EXPOSURE_US[0], round(changes.exposure_ms * 1000, 6))
    if changes.gain_db is not None:
        nodes.set_if_offered("GainAuto", "Off")
        nodes.set_if_offered("GainSelector", "All")
        nodes.set(nodes.first(*_GAIN_DB) or _GAIN_DB[0], changes.gain_db)
    if changes.trigger:
        _write_trigger(nodes, changes.trigger)


def read_settings(nodes: Nodes, node_names: Iterable[str]) -> CameraSettings:
    others = {name: value for name in node_names if (value := nodes.get(name)) is not None}
    nodes.set_if_offered("GainSelector", "All")
    exposure_s = read_exposure_s(nodes) if nodes.get("ExposureAuto") in (None, "Off") else None
    x, y, width, height = (nodes.get(name) or 0 for name in ("OffsetX", "OffsetY", "Width", "Height"))
    return CameraSettings.model_construct(
        exposure_ms=round(exposure_s * 1000, 6) if exposure_s else None,
        gain_db=nodes.get(*_GAIN_DB) if nodes.get("GainAuto") in (None, "Off") else None,
        region=Region(x=x, y=y, width=width, height=height),
        pixel_format=nodes.get("PixelFormat"),
        trigger=read_trigger(nodes),
        nodes=others,
    )


def read_exposure_s(nodes: Nodes) -> float | None:
    exposure_us = nodes.get(*_EXPOSURE_US, cached=False)
    return exposure_us / 1e6 if exposure_us else None


def read_period_s(nodes: Nodes) -> float | None:
    """The shortest time between frames with the present settings."""
    rate = nodes.get("ResultingFrameRate", "AcquisitionResultingFrameRate", "ResultingFrameRateAbs")
    if not rate and nodes.get("AcquisitionFrameRateEnable") is not False:
        rate = nodes.get("AcquisitionFrameRate", "AcquisitionFrameRateAbs")
    return 1 / rate if rate else None


def read_trigger(nodes: Nodes) -> Trigger:
    _select_frame_trigger(nodes)
    if nodes.get("TriggerMode") != "On":
        return "free"
    return "software" if nodes.get("TriggerSource") == "Software" else "hardware"


def read_sensor(nodes: Nodes, camera: str) -> Sensor:
    def pair(x: str, y: str) -> Any:
        values = nodes.get(x), nodes.get(y)
        return None if values == (None, None) else values

    def factors(feature: str) -> Any:
        values = pair(f"{feature}Horizontal", f"{feature}Vertical")
        return values and tuple(value or 1 for value in values)

    offset, reverse = pair("OffsetX", "OffsetY"), pair("ReverseX", "ReverseY")
    return Sensor(
        size_wh=pair("Width", "Height"),
        camera=camera,
        offset_xy=offset and (offset[0] or 0, offset[1] or 0),
        binning_xy=factors("Binning"),
        decimation_xy=factors("Decimation"),
        reverse_xy=reverse and (bool(reverse[0]), bool(reverse[1])),
    )


def _write_region(nodes: Nodes, region: Region) -> None:
    for offset, start, size, length in [
        ("OffsetX", region.x, "Width", region.width),
        ("OffsetY", region.y, "Height", region.height),
    ]:
        # Each limits the other, so the old offset must not stand in the way of the new size.
        nodes.set_if_offered(offset, 0)
        nodes.set(size, length)
        if start:
            nodes.set(offset, start)


def _select_frame_trigger(nodes: Nodes) -> None:
    offered = nodes.choices("TriggerSelector")
    if selector := next((name for name in _FRAME_TRIGGERS if name in offered), None):
        nodes.set("TriggerSelector", selector)


def _write_trigger(nodes: Nodes, trigger: Trigger) -> None:
    _select_frame_trigger(nodes)
    nodes.set_if_offered("TriggerMode", "Off")
    if trigger == "free":
        return
    # Some cameras offer a source only while the mode is off, and others only while it is on.
    if not nodes.writable("TriggerSource"):
        nodes.set_if_offered("TriggerMode", "On")
    present, offered = nodes.get("TriggerSource"), nodes.choices("TriggerSource")
    if trigger == "software":
        sources = [name for name in offered if name == "Software"]
    else:
        sources = [present] if present != "Software" else [n for n in offered if n.startswith("Line")]
    if not any(sources) or nodes.get("TriggerSelector") not in (None, *_FRAME_TRIGGERS):
        raise ConfigError(f'the camera has no {trigger} trigger; set trigger to "free"')
    nodes.set("TriggerSource", sources[0])
    nodes.set("TriggerMode", "On")
    if nodes.get("TriggerSelector") == "FrameBurstStart":
        nodes.set_if_offered("AcquisitionBurstFrameCount", 1)
