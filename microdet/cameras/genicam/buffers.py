"""Takes raw buffers from a running stream, and the picture from a buffer."""

from typing import Any

import numpy as np
from genicam import gentl
from harvesters.core import ImageAcquirer
from harvesters.util.pfnc import dict_by_ints

from microdet.cameras.genicam.pixels import pixel_format
from microdet.errors import CameraError
from microdet.images import Rgb

_PAYLOAD = gentl.PAYLOADTYPE_INFO_IDS
_PICTURES = (_PAYLOAD.PAYLOAD_TYPE_UNKNOWN, _PAYLOAD.PAYLOAD_TYPE_IMAGE, _PAYLOAD.PAYLOAD_TYPE_CHUNK_DATA)


def fetch(acquirer: ImageAcquirer, wait_s: float) -> gentl.Buffer | None:
    """The oldest filled buffer, which the caller must `requeue`. None proves that there was none."""
    # `try_fetch` proves nothing: it also gives None for an incomplete frame, or without having looked.
    events = next(iter(acquirer._new_buffer_event_monitor_dict.values()))
    try:
        events.update_event_data(round(wait_s * 1000))
    except gentl.TimeoutException:
        return None
    return events.buffer


def requeue(buffer: gentl.Buffer) -> None:
    buffer.parent.queue_buffer(buffer)


def info(buffer: gentl.Buffer, name: str, default: Any = 0) -> Any:
    """Producers need not tell most things about a buffer."""
    try:
        return getattr(buffer, name) or default
    except gentl.GenericException:
        return default


def picture(buffer: gentl.Buffer, format_name: str | None, size_wh: tuple[int, int]) -> Rgb | None:
    """None if it is incomplete. The format and size given are used only where the buffer tells none."""
    if not buffer.is_complete():
        return None
    if info(buffer, "payload_type") not in _PICTURES:
        raise CameraError("sends multi-part or compressed frames; set it to plain images")
    format_name = dict_by_ints.get(info(buffer, "pixel_format"), format_name)
    layout = pixel_format(format_name or "")
    if not layout:
        raise CameraError(f"sends {format_name}; set pixel_format to a Mono, Bayer, RGB or BGR format")
    width, height = info(buffer, "width", size_wh[0]), info(buffer, "height", size_wh[1])
    if info(buffer, "delivered_image_height", height) < height:
        return None
    data = np.frombuffer(buffer.raw_buffer, np.uint8)[: info(buffer, "size_filled", None)]
    big_endian = info(buffer, "pixel_endianness") == gentl.PIXELENDIANNESS_IDS.PIXELENDIANNESS_BIG
    return layout.unpack(
        data[info(buffer, "image_offset") :], (width, height), info(buffer, "padding_x"), big_endian
    )
