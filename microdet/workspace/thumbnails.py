"""Small copies of frames, for people to look at."""

from microdet.images import Rgb, encode_image, shrunk


def thumbnail_jpeg(rgb: Rgb, side_px: int) -> bytes:
    return encode_image(shrunk(rgb, side_px), ".jpg")
