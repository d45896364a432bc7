"""What was found in one frame, in pixels, as parallel arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from microdet.geometry import Floats

COVERED_SHARE = 0.05
"""A part counts as covered when more than this of it is hidden."""


@dataclass(frozen=True)
class Detections:
    """One row for each part. The detector fills the first group, and the gauge the second."""

    labels: NDArray[np.str_]
    scores: Floats
    """The probability that this is a part, and of this class."""
    presence: Floats
    """The probability that it is a part of any class, which decides whether it is reported."""
    boxes: Floats
    """(N, 4), upright."""
    rects: Floats
    """(N, 5). The angle is not wrapped, as `polarity` refers to its direction. Without `oriented`, the box."""
    oriented: NDArray[np.bool_]
    """Whether the model knows this class as a rectangle with an angle."""
    faces: NDArray[np.str_]
    """Empty where it cannot be told."""
    polarity: Floats
    """Log-odds that the rect's angle points at the cathode; NaN for a class without one."""

    measured: NDArray[np.bool_]
    """Whether the gauge found the part's outline on this frame. If not, `rects` is only a guess."""
    sigma_px: Floats
    blur_px: Floats
    covered: NDArray[np.bool_]
    """Something lies on the part."""
    mark: Floats
    """As `polarity`, read by the gauge from this frame."""

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def lengths_px(self) -> Floats:
        return self.rects[:, 2:4].max(axis=1)

    def __getitem__(self, rows: NDArray | slice) -> Self:
        return type(self)(*[column[rows] for column in vars(self).values()])

    def above(self, threshold: float) -> Self:
        return self[self.presence >= threshold]

    @classmethod
    def joined(cls, groups: Sequence[Self]) -> Self:
        if len(groups) == 1:
            return groups[0]
        return cls(*map(np.concatenate, zip(*(vars(group).values() for group in groups), strict=True)))

    def moved(self, shift_px: Floats | tuple[float, float], scale_xy: tuple[float, float] = (1, 1)) -> Self:
        """Scaled about the origin, and then shifted all alike or row by row. The scales differ only by rounding."""
        x, y = scale_xy
        rects = self.rects * (x, y, (x + y) / 2, (x + y) / 2, 1)
        rects[:, :2] += shift_px
        return replace(
            self, rects=rects, boxes=self.boxes * (x, y, x, y) + np.concatenate([shift_px] * 2, -1)
        )
