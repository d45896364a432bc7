"""GenICam's pixel formats as 8-bit RGB.

Every layout is a repeating group of bytes in which each sample's top eight bits start at a fixed bit:

    Mono12         2 bytes, 1 sample    bit 4
    Mono12p        3 bytes, 2 samples   bits 4 and 16   (one stream of bits, lowest first)
    Mono12Packed   3 bytes, 2 samples   bits 0 and 16   (the middle byte holds both samples' low bits)
"""

import math
import re
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from microdet.images import Rgb, to_rgb

_NAME = re.compile(r"(Mono|Bayer(?:RG|GR|GB|BG)|RGB[aA]?|BGR[aA]?)(8|10|12|14|16)(p|Packed)?")
_TO_RGB = {
    "MONO": (1, cv2.COLOR_GRAY2RGB),
    "BAYERRG": (1, cv2.COLOR_BayerRGGB2RGB),
    "BAYERGR": (1, cv2.COLOR_BayerGRBG2RGB),
    "BAYERGB": (1, cv2.COLOR_BayerGBRG2RGB),
    "BAYERBG": (1, cv2.COLOR_BayerBGGR2RGB),
    "RGB": (3, None),
    "BGR": (3, cv2.COLOR_BGR2RGB),
    "RGBA": (4, cv2.COLOR_RGBA2RGB),
    "BGRA": (4, cv2.COLOR_BGRA2RGB),
}


@dataclass(frozen=True)
class PixelFormat:
    channels: int
    conversion: int | None
    group_bytes: int
    top_bits_at: tuple[int, ...]

    def bytes_for(self, pixels: int) -> int:
        return -(-pixels * self.channels * self.group_bytes // len(self.top_bits_at))

    def unpack(
        self, data: NDArray[np.uint8], size_wh: tuple[int, int], padding: int = 0, big_endian: bool = False
    ) -> Rgb | None:
        """A copy of the picture, or None if `data` is too short. `padding` bytes follow each line."""
        width, height = size_wh
        line_bytes = self.bytes_for(width)
        # Unpadded lines may start in the middle of a byte; the byte count tells.
        by_line = padding or data.size == line_bytes * height > self.bytes_for(width * height)
        rows, row_pixels = (height, width) if by_line else (1, width * height)
        row_bytes = self.bytes_for(row_pixels)
        if not width * height or data.size < rows * (row_bytes + padding) - padding:
            return None
        lines = np.ndarray((rows, row_bytes), np.uint8, data, strides=(row_bytes + padding, 1))
        if spare := -row_bytes % self.group_bytes:
            lines = np.pad(lines, ((0, 0), (0, spare)))
        groups = lines.reshape(rows, -1, self.group_bytes)
        if big_endian and len(self.top_bits_at) == 1:
            groups = groups[..., ::-1]
        samples = np.empty((*groups.shape[:2], len(self.top_bits_at)), np.uint8)
        for index, bit in enumerate(self.top_bits_at):
            byte, shift = divmod(bit, 8)
            low = groups[..., byte]
            samples[..., index] = low >> shift | groups[..., byte + 1] << 8 - shift if shift else low
        picture = samples.reshape(rows, -1)[:, : row_pixels * self.channels].reshape(height, width, -1)
        return to_rgb(picture if self.conversion is None else cv2.cvtColor(picture, self.conversion))


@cache
def pixel_format(name: str) -> PixelFormat | None:
    """None for a format that is not read, such as YUV, signed or 3D data."""
    match = _NAME.fullmatch(name)
    if not match:
        return None
    channels, conversion = _TO_RGB[match[1].upper()]
    bits = int(match[2])
    if match[3] == "p":
        group_bits = math.lcm(bits, 8)
        return PixelFormat(channels, conversion, group_bits // 8, tuple(range(bits - 8, group_bits, bits)))
    # In old colour names such as RGB8Packed, "Packed" only means "not planar".
    if match[3] == "Packed" and channels == 1:
        return PixelFormat(channels, conversion, 3, (0, 16)) if bits in (10, 12) else None
    return PixelFormat(channels, conversion, 1 if bits == 8 else 2, (bits - 8,))
