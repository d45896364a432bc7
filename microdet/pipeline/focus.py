"""A focus score for a whole frame."""

import cv2

from microdet.images import Rgb

_LINE_STEP_PX = 16
"""So that a row or a column crosses even the shortest part."""
_NOISE_FLOOR = 20.0


def focus_score(rgb: Rgb) -> float:
    """From 0 for a blank or blurred frame towards 1: how much of the steepest edges' rise takes only two pixels.

    A ratio of rises does not depend on exposure or contrast. Compare it only between frames of one scene.
    """
    green = rgb[..., 1]
    near = far = 0.0
    for some in (green[::_LINE_STEP_PX], green[:, ::_LINE_STEP_PX].T):
        if some.shape[1] > 8:
            lines = cv2.boxFilter(some.copy(), cv2.CV_32F, (2, 1))
            # Fourth powers let the few edges outweigh the noise of the many flat pixels.
            near += cv2.norm(cv2.pow(lines[:, 2:] - lines[:, :-2], 2), cv2.NORM_L2SQR)
            far += cv2.norm(cv2.pow(lines[:, 8:] - lines[:, :-8], 2), cv2.NORM_L2SQR)
    return round(min(1.0, (4 * near / (far + _NOISE_FLOOR * green.size)) ** 0.25), 4)
