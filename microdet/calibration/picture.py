"""A picture of a fit's residuals."""

import cv2
import numpy as np

from microdet.calibration.fit import Residuals
from microdet.geometry import to_opencv
from microdet.images import Rgb

_SIDE_PX = 1400
_CAPTION_PX = 32
_FRACTION_BITS = 4
_USED, _OUTLIER = (0, 70, 200), (220, 0, 0)


def draw_residuals(residuals: Residuals, size_wh: tuple[int, int]) -> Rgb:
    """The field, with a magnified line from each mark along its error. Outliers are red rings."""
    scale = _SIDE_PX / max(size_wh)
    width, height = (round(side * scale) for side in size_wh)
    canvas = np.full((height + _CAPTION_PX, max(width, _SIDE_PX // 2), 3), 255, np.uint8)
    cv2.rectangle(canvas, (0, 0), (width - 1, height - 1), (150, 150, 150))
    room_px = min(np.sqrt(width * height / len(residuals.used)), 60)
    gain = room_px / 2 / max(residuals.rms_px, 0.01)
    ends = residuals.seen.points_px[:, None] * scale + residuals.errors_px[:, None] * [[0], [gain]]
    for (start, end), used in zip(
        (to_opencv(ends) * 2**_FRACTION_BITS).round().astype(int).tolist(), residuals.used, strict=True
    ):
        colour, radius = (_USED, 1) if used else (_OUTLIER, 6)
        cv2.circle(canvas, start, radius << _FRACTION_BITS, colour, 1, cv2.LINE_AA, _FRACTION_BITS)
        if used:
            cv2.line(canvas, start, end, colour, 1, cv2.LINE_AA, _FRACTION_BITS)
    caption = (
        f"RMS {residuals.rms_px:.3f} px, {residuals.used.sum()} marks, {np.sum(~residuals.used)} outliers; "
        f"errors drawn {gain / scale:.0f} times their size"
    )
    cv2.putText(canvas, caption, (8, height + 22), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (0, 0, 0), 1, cv2.LINE_AA)
    return canvas
