"""Small copies of frames, for people to look at."""

import cv2
import numpy as np

from microdet.images import Rgb, encode_image


def shrunk(rgb: Rgb, side_px: int) -> Rgb:
    """`rgb` itself if no side is longer than `side_px`."""
    if (share := side_px / max(rgb.shape[:2])) >= 1:
        return rgb
    size_wh = [max(1, round(side * share)) for side in rgb.shape[1::-1]]
    return np.asarray(cv2.resize(rgb, size_wh, interpolation=cv2.INTER_AREA), np.uint8)


def thumbnail_jpeg(rgb: Rgb, side_px: int) -> bytes:
    return encode_image(shrunk(rgb, side_px), ".jpg")
