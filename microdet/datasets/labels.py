"""What every format is read into.

Pixels are continuous, in the image as `microdet.images.read_image` gives it.
"""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from microdet.geometry import Floats, box_rects

FACES = ("up", "down", "side")
IGNORE = -1


@dataclass(frozen=True)
class Labels:
    """Parallel arrays, one row for each object in an image."""

    classes: NDArray[np.integer]
    """(N,) index into the data set's classes; IGNORE for a region that is neither part nor background."""
    boxes: Floats
    """(N, 4) left, top, right, bottom."""
    rects: Floats
    """(N, 5) as in `microdet.geometry`; all NaN for an upright box or an outline unlike a rectangle."""
    faces: NDArray[np.integer]
    """(N,) index into FACES; -1 where unknown."""
    cathodes_deg: Floats
    """(N,) direction from the centre to the cathode; NaN where unknown."""

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def outlines(self) -> Floats:
        """The rects, and the box where there is none."""
        return np.where(np.isnan(self.rects[:, 4:]), box_rects(self.boxes), self.rects)

    def __getitem__(self, rows: slice | list[int] | NDArray) -> "Labels":
        return Labels(*(getattr(self, field.name)[rows] for field in fields(self)))


@dataclass(frozen=True)
class Sample:
    path: Path
    size_wh: tuple[int, int]
    labels: Labels


@dataclass(frozen=True)
class Dataset:
    classes: tuple[str, ...]
    splits: dict[str, list[Sample]]
    """Keys are among "train", "val" and "test"."""
    problems: list[str]
    """What was mended or left out: one line each, naming the file."""
