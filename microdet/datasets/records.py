"""What the JSON and XML formats have in common: checked fields, attributes and turned boxes."""

from dataclasses import replace
from typing import Annotated, TypeVar
from xml.etree.ElementTree import Element

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from microdet import geometry
from microdet.datasets.annotations import Shape
from microdet.datasets.labels import FACES
from microdet.errors import DatasetError, explain
from microdet.geometry import Floats

IGNORE_NAME = "__ignore__"
"""LabelMe's label for a region to ignore, which we use in every tool."""


def _typed(value: object) -> object:
    """An empty field is saved as ""; tools that follow the system's language write decimal commas."""
    return value.strip().replace(",", ".") or None if isinstance(value, str) else value


Bounded = Annotated[float, Field(gt=-1e9, lt=1e9)]
Number = Annotated[Bounded, BeforeValidator(_typed)]
OptionalNumber = Annotated[Number | None, BeforeValidator(_typed)]
Flag = Annotated[bool | None, BeforeValidator(_typed)]
Size = Annotated[Annotated[Number, Field(ge=0)] | None, BeforeValidator(_typed)]
Name = Annotated[str, Field(min_length=1, max_length=1024)]


class Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, allow_inf_nan=False)


class Attributes(Record):
    rotation: OptionalNumber = None
    face: str | None = None
    cathode_deg: OptionalNumber = None
    oriented: Flag = None
    """Whether a box that is not turned follows the part's sides."""

    @model_validator(mode="before")
    @classmethod
    def _in_any_case(cls, fields: object) -> object:
        """Users name the attributes themselves."""
        if not isinstance(fields, dict):
            return fields
        return {name.strip().lower(): value for name, value in fields.items()}


_R = TypeVar("_R", bound=Record)


def validated(model: type[_R], fields: object, where: str) -> _R:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise DatasetError(f"{where}: {explain(error)}") from error


def texts(element: Element | None) -> dict[str, str]:
    """The text of each child, by its tag."""
    return {} if element is None else {child.tag: child.text or "" for child in element}


def frame_wh(width: float | None, height: float | None) -> tuple[float, float] | None:
    """Tools write a size of 0 when they do not know it."""
    return (width, height) if width and height else None


def shape(where: str, name: str | None, box: Floats, outline: Floats | None, attributes: Attributes) -> Shape:
    face = (attributes.face or "").lower()
    cathode_deg = np.nan if attributes.cathode_deg is None else attributes.cathode_deg
    return Shape(
        where,
        None if name == IGNORE_NAME else name,
        box,
        outline,
        FACES.index(face) if face in FACES else -1,
        # Wrapping changes the last digit even of an angle that needs none.
        cathode_deg if -180 <= cathode_deg < 180 else float(geometry.wrap_direction(cathode_deg)),
    )


def box_shape(where: str, name: str | None, box: Floats, turn_deg: float, attributes: Attributes) -> Shape:
    """`box` is as it was before it was turned, clockwise about its centre."""
    (x, y), (length, width) = (box[:2] + box[2:]) / 2, np.abs(box[2:] - box[:2])
    if not (length and width):
        return shape(where, name, box, None, attributes)
    angle_deg = turn_deg
    if width > length:
        length, width, angle_deg = width, length, turn_deg + 90
    rect = np.array([x, y, length, width, geometry.wrap_axis(angle_deg)])
    outline = geometry.corners(rect[None])[0]
    found = shape(where, name, geometry.bounds(outline) if turn_deg else box, None, attributes)
    if attributes.oriented is None:
        return replace(found, outline=outline)
    return replace(found, rect=rect) if turn_deg or attributes.oriented else found


def ellipse_box(centre: Floats, radii: Floats, turn_deg: float = 0) -> Floats:
    half = np.hypot(*(geometry.unit([turn_deg, turn_deg + 90]) * radii[:, None]))
    return np.concatenate([centre - half, centre + half])


def no_area(where: str, kind: str) -> str:
    return f"{where}: a shape of the kind {kind} gives no box; label left out"
