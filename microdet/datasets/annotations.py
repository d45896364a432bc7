"""Labels as a file states them, and how they are checked against the image and mended."""

import os
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

from microdet import geometry
from microdet.datasets.labels import IGNORE, Labels, Sample
from microdet.errors import DatasetError
from microdet.geometry import Floats
from microdet.images import read_image, read_size_wh

# The share of its enclosing rect that an outline must fill; an ellipse fills 0.79.
_MIN_FILL = 0.85
# An overshoot below this share of the image's side comes from rounding, and is clipped silently.
_ROUNDING = 5e-4
# For each EXIF orientation that swaps the sides: stored to upright, in fractions of the image.
_QUARTER_TURNS = {
    5: [[0, 1, 0], [1, 0, 0]],
    6: [[0, -1, 1], [1, 0, 0]],
    7: [[0, -1, 1], [-1, 0, 1]],
    8: [[0, 1, 0], [-1, 0, 1]],
}
_END_MARKS = (b"\xff\xd9", b"IEND\xaeB`\x82")


@dataclass(frozen=True)
class Shape:
    where: str
    """The file and the place in it, for messages."""
    name: str | None
    """None for a region to ignore."""
    box: Floats
    outline: Floats | None = None
    face: int = -1
    cathode_deg: float = np.nan
    rect: Floats | None = None
    """Given where the file says that the angle is meant, even if it is 0. It overrides `outline`."""


@dataclass(frozen=True)
class Entry:
    """One image of a data set."""

    path: Path
    """As the label file writes it, until the image has been found; then absolute."""
    split: str | None
    shapes: list[Shape]
    frame_wh: tuple[float, float] | None
    """The image's size in the shapes' units: FRACTIONS, pixels, or None for the image's own pixels."""


FRACTIONS = (1, 1)


def to_sample(
    image: Entry, size_wh: tuple[int, int], class_indices: dict[str, int], problems: list[str]
) -> Sample:
    """Raises a DatasetError if the labels do not fit an image of this size."""
    affine = _to_image(image, size_wh, problems)
    moved = not np.array_equal(affine, np.eye(2, 3))
    rows: dict[tuple, list[float]] = {}
    for shape in image.shapes:
        box = _mended_box(shape, affine, size_wh, problems)
        if box is None:
            continue
        rect, cathode_deg = shape.rect, shape.cathode_deg
        if rect is None:
            rect = _rect(None if shape.outline is None else geometry.transform(shape.outline, affine))
        elif moved:
            rect = geometry.enclosing_rect(geometry.transform(geometry.corners(rect[None])[0], affine))
        if moved and not np.isnan(cathode_deg):
            cathode_deg = float(geometry.heading_deg(affine[:, :2] @ geometry.unit(cathode_deg)))
        key = (shape.name, box.tobytes(), rect.tobytes())
        if key in rows:
            problems.append(f"{shape.where}: repeats another label; label left out")
            continue
        index = IGNORE if shape.name is None else class_indices[shape.name]
        rows[key] = [index, *box, *rect, shape.face, cathode_deg]
    table = np.array(list(rows.values()), float).reshape(-1, 12)
    classes, faces = table[:, 0].astype(np.int64), table[:, 10].astype(np.int64)
    return Sample(image.path, size_wh, Labels(classes, table[:, 1:5], table[:, 5:10], faces, table[:, 11]))


def checked_size_wh(path: Path) -> tuple[int, int]:
    """Raises an ImageError if the image cannot be used."""
    size_wh = read_size_wh(path)
    # Decoding every image would take minutes; one that was cut short lacks its end mark.
    with path.open("rb") as file:
        file.seek(-8, os.SEEK_END)
        if not file.read().endswith(_END_MARKS):
            read_image(path)
    return size_wh


def _to_image(image: Entry, size_wh: tuple[int, int], problems: list[str]) -> Floats:
    """The 2x3 matrix from the shapes' frame to the upright image's pixels."""
    frame_wh = image.frame_wh or size_wh
    scale = np.divide(size_wh, frame_wh)
    if frame_wh in (size_wh, FRACTIONS):
        return np.eye(2, 3) * scale[:, None]
    mismatch = "{}: is {}x{} but was labelled as {:g}x{:g}".format(image.path, *size_wh, *frame_wh)
    if frame_wh == size_wh[::-1] and image.path.is_absolute():
        with Image.open(image.path) as stored:
            turn = _QUARTER_TURNS.get(stored.getexif().get(ExifTags.Base.Orientation, 1))
        if turn:
            problems.append(f"{mismatch}; labels turned by its EXIF orientation")
            return np.array(size_wh)[:, None] * np.array(turn) / [*frame_wh, 1]
    if not np.isclose(scale[0], scale[1], rtol=0.01):
        raise DatasetError(mismatch)
    problems.append(f"{mismatch}; labels scaled")
    return np.eye(2, 3) * scale[:, None]


def _mended_box(shape: Shape, affine: Floats, size_wh: tuple[int, int], problems: list[str]) -> Floats | None:
    limits = np.tile(size_wh, 2)
    whole = geometry.bounds(geometry.transform(shape.box.reshape(2, 2), affine))
    box = whole.clip(0, limits)
    if (box[2:] - box[:2]).min() < 0.01:
        problems.append(f"{shape.where}: the box has no area inside the image; label left out")
        return None
    if (shape.box[2:] < shape.box[:2]).any():
        problems.append(f"{shape.where}: the box has swapped corners; put in order")
    # The rect of a part that the frame cuts rightly goes on beyond it.
    if shape.rect is None and (np.abs(whole - box) > _ROUNDING * limits).any():
        problems.append(
            f"{shape.where}: the box passes the edge by {np.abs(whole - box).max():.4g} px; clipped"
        )
    return box


def _rect(outline: Floats | None) -> Floats:
    if outline is not None:
        rect = geometry.enclosing_rect(outline)
        if cv2.contourArea(outline.astype(np.float32)) > _MIN_FILL * rect[2] * rect[3]:
            return rect
    return np.full(5, np.nan)
