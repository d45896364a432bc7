"""Small copies of frames, for people to look at."""

import cv2
import numpy as np

from microdet.images import Rgb, encode_image


def thumbnail_jpeg(rgb: Rgb, side_px: int) -> bytes:
    share = min(side_px / max(rgb.shape[:2]), 1)
    size_wh = [max(1, round(side * share)) for side in rgb.shape[1::-1]]
    return encode_image(np.asarray(cv2.resize(rgb, size_wh, interpolation=cv2.INTER_AREA), np.uint8), ".jpg")
