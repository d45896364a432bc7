"""The one decoder for labels, training, calibration and detection.

Every picture becomes 8-bit RGB, turned upright by its EXIF orientation as a viewer shows it. Alpha is dropped.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from microdet.errors import ImageError, ImageTooLargeError

Rgb = NDArray[np.uint8]

MAX_PIXELS = 64_000_000
SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp"})
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP")


def read_image(path: Path) -> Rgb:
    with _opened(path) as file:
        return _decode(file, str(path))


def decode_image(data: bytes, name: str) -> Rgb:
    """`name` stands for the image in error messages."""
    return _decode(io.BytesIO(data), name)


def read_size_wh(path: Path) -> tuple[int, int]:
    """The size that `read_image` would give, from the header."""
    with _opened(path) as file, _parsed(file, str(path)) as image:
        # Pillow reports a TIFF's size already turned, and finds a PNG's EXIF only by decoding it all.
        has_exif = image.format != "TIFF" and "exif" in image.info
        turned = has_exif and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (image.height, image.width) if turned else image.size


def to_rgb(pixels: NDArray, bits: int | None = None) -> Rgb:
    """Grey, RGB or either with alpha, of 8 to 16 bits, as 8-bit RGB.

    Without `bits`, the depth is the least even one that holds the data: files keep 12-bit data in 16 bits.
    """
    if not isinstance(pixels, np.ndarray) or pixels.dtype.kind != "u" or pixels.itemsize > 2:
        found = getattr(pixels, "dtype", type(pixels).__name__)
        raise ImageError(f"expected an array of uint8 or uint16 pixels, got {found}")
    planes = pixels[..., None] if pixels.ndim == 2 else pixels
    if planes.ndim != 3 or planes.shape[2] > 4 or not planes.size:
        raise ImageError(f"expected an image of shape (height, width[, 1 to 4]), got {pixels.shape}")
    _check_size(planes.shape[1], planes.shape[0], "the array")
    planes = np.ascontiguousarray(planes[..., :3] if planes.shape[2] >= 3 else planes[..., 0])
    if planes.itemsize == 2:
        planes = planes.astype(np.uint16, copy=False)
        planes = cv2.convertScaleAbs(planes, alpha=255 / (2 ** (bits or _depth(planes)) - 1))
    return np.asarray(cv2.cvtColor(planes, cv2.COLOR_GRAY2RGB) if planes.ndim == 2 else planes, np.uint8)


def _depth(planes: NDArray) -> int:
    """A hot pixel or a glint, far above all else, must not turn the picture black."""
    peak, broad = int(planes.max()), int(cv2.erode(planes, np.ones((3, 3), np.uint8)).max())
    return max(8, ((broad if peak > 4 * broad > 0 else peak).bit_length() + 1) // 2 * 2)


def scaled(rgb: Rgb, scale: float) -> Rgb:
    size_wh = [max(1, round(side * scale)) for side in rgb.shape[1::-1]]
    return np.asarray(cv2.resize(rgb, size_wh, interpolation=cv2.INTER_AREA), np.uint8)


def shrunk(rgb: Rgb, side_px: int) -> Rgb:
    """`rgb` itself if no side is longer than `side_px`."""
    scale = side_px / max(rgb.shape[:2])
    return scaled(rgb, scale) if scale < 1 else rgb


def encode_image(rgb: Rgb, suffix: str = ".png") -> bytes:
    return cv2.imencode(suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].tobytes()


def _check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise ImageTooLargeError(f"{name}: {width}x{height} is past the limit of {MAX_PIXELS // 10**6} MP")


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise ImageError(f"{path}: {error.strerror}") from error


@contextmanager
def _parsed(file: BinaryIO, name: str) -> Iterator[ImageFile.ImageFile]:
    if not file.read(1):
        raise ImageError(f"{name}: the file is empty")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file, formats=_FORMATS) as image:
            _check_size(*image.size, name)
            yield image
    except Image.DecompressionBombError as error:
        raise ImageTooLargeError(f"{name}: past the limit of {MAX_PIXELS // 10**6} MP") from error
    except UnidentifiedImageError as error:
        raise ImageError(f"{name}: not a PNG, JPEG, TIFF or BMP image, or its header is damaged") from error
    except (OSError, SyntaxError, ValueError, cv2.error) as error:
        raise ImageError(f"{name}: truncated or damaged image ({str(error).strip()})") from error


def _decode(file: BinaryIO, name: str) -> Rgb:
    with _parsed(file, name) as image:
        if image.mode in ("F", "I"):
            raise ImageError(
                f"{name}: float, signed or 32-bit pixels are not read; save it with 8 or 16 bits"
            )
        deep_colour = image.mode in ("RGB", "RGBA") and ";16" in str(image.tile[0].args)
        image.load()
        if deep_colour:
            # Pillow keeps only the high byte of 16-bit colour, which is nearly empty for 12-bit data.
            file.seek(0)
            bgr = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
            if bgr is None:
                raise ImageError(f"{name}: this layout of 16-bit colour is not read; save it as a PNG")
            return to_rgb(bgr[..., ::-1])
        ImageOps.exif_transpose(image, in_place=True)
        return to_rgb(np.asarray(image if image.mode.startswith(("I;16", "RGB")) else image.convert("RGB")))
