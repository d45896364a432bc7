"""LabelMe JSON, also as AnyLabeling saves it: one file for each image."""

from pathlib import Path

import numpy as np
from pydantic import Field

from microdet import geometry
from microdet.datasets import folders, records
from microdet.datasets.annotations import Entry, Shape
from microdet.datasets.labels import FACES
from microdet.datasets.records import Attributes, Name, Number, Record, Size, validated

_OUTLINES = ("polygon", "rotation", "oriented_rectangle")


class _Shape(Record):
    label: Name
    points: list[tuple[Number, Number]] = Field(min_length=1)
    shape_type: str | None = None
    group_id: str | None = None
    flags: dict[str, object] | None = None


class _Document(Record):
    shapes: list[_Shape]
    image: str | None = Field(None, alias="imagePath")
    width: Size = Field(None, alias="imageWidth")
    height: Size = Field(None, alias="imageHeight")


def recognises(content: object) -> bool:
    return isinstance(content, dict) and {"shapes", "imagePath"} <= content.keys()


def read(content: dict, path: Path, problems: list[str]) -> tuple[list[str], list[Entry]]:
    document = validated(_Document, content, f"{path}: not valid LabelMe")
    shapes: dict[object, Shape] = {}
    for number, drawn in enumerate(document.shapes, 1):
        if found := _shape(drawn, f"{path}: shape {number}", problems):
            # Polygons with one label and one group are the pieces of one object.
            is_piece = drawn.group_id is not None and drawn.shape_type in (None, "polygon")
            key = (drawn.label, drawn.group_id) if is_piece else number
            if key in shapes:
                box = geometry.bounds(np.reshape([shapes[key].box, found.box], (4, 2)))
                found = Shape(found.where, found.name, box, None, found.face)
            shapes[key] = found
    file, frame_wh = (
        folders.portable(document.image or path.stem),
        records.frame_wh(document.width, document.height),
    )
    return [], [Entry(file, None, list(shapes.values()), frame_wh)]


def _shape(drawn: _Shape, where: str, problems: list[str]) -> Shape | None:
    kind, points = drawn.shape_type or "polygon", np.array(drawn.points)
    ticked = {flag.lower() for flag, is_set in (drawn.flags or {}).items() if is_set}
    attributes = Attributes(face=next((face for face in FACES if face in ticked), None))
    # The corners of a rectangle are in the order in which they were drawn.
    box = geometry.bounds(points)
    if kind == "circle":
        box = records.ellipse_box(points[0], np.full(2, np.hypot(*(points[-1] - points[0]))))
    elif kind == "mask":  # Its corners are its first and last pixel.
        box[2:] += 1
    elif kind not in ("rectangle", *_OUTLINES):
        problems.append(records.no_area(where, kind))
        return None
    return records.shape(where, drawn.label, box, points if kind in _OUTLINES else None, attributes)
