"""Captures and their labels, as they are stored and as REST gives them."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from microdet import geometry
from microdet.calibration.lens import Xy
from microdet.calibration.model import Calibration
from microdet.datasets.labels import FACES, IGNORE, Labels
from microdet.result import Face
from microdet.sensor import Sensor

Split = Literal["train", "val", "test"]
Reason = Literal["request", "unsure", "import"]
ClassName = Annotated[
    str,
    Field(max_length=1024, pattern=r"^[^\x00-\x1f\x7f]+$"),
    # A pasted no-break space must not make a second class that looks the same.
    BeforeValidator(lambda name: " ".join(name.split()) if isinstance(name, str) else name),
]
_Number = Annotated[float, Field(gt=-1e6, lt=1e6)]
_Side = Annotated[float, Field(gt=0, lt=1e6)]


class Label(BaseModel):
    """A rectangle in continuous pixels."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    label: ClassName | None = Field(description="Null for a region that is neither part nor background")
    x: _Number
    y: _Number
    length: _Side
    width: _Side
    angle_deg: _Number | None = Field(None, description="Null for an upright box, whose length is along x")
    face: Face | None = None
    cathode_deg: _Number | None = None
    score: float | None = Field(None, ge=0, le=1, description="Of the model's proposal")


class Optics(BaseModel):
    """What turned this frame's pixels into microns."""

    sensor: Sensor | None = None
    calibration: Calibration | None = None
    stage_um: Xy | None = None


class Origin(BaseModel):
    captured_at: float
    reason: Reason
    source: str | None = None
    zoom: str | None = None
    um_per_px: float | None = None
    model: str | None = None
    certainty: float | None = Field(None, description="0 to 1, of the model's most doubtful decision")


class Summary(Origin):
    id: int
    file: str
    width: int
    height: int
    reviewed: bool
    split: Split | None = Field(description="Given at the first review, and never changed")
    revision: int = Field(description="How often the labels have been saved")
    counts: dict[str, int] = Field(description="Labels of each class")


class Labelled(Summary):
    labels: list[Label] = Field(description="The proposals, until they are corrected")


class Capture(Labelled):
    proposals: list[Label]
    optics: Optics


def to_arrays(labels: Sequence[Label], classes: Sequence[str], size_wh: tuple[int, int]) -> Labels:
    """`classes` must name every label's class, in any letter case."""
    indices = {name.casefold(): index for index, name in enumerate(classes)}
    rows = [(one.x, one.y, one.length, one.width, one.angle_deg, one.cathode_deg) for one in labels]
    table = np.array(rows, float).reshape(-1, 6)
    rects, upright = np.nan_to_num(table[:, :5]), np.isnan(table[:, 4])
    boxes = geometry.bounds(geometry.corners(rects)).clip(0, size_wh * 2)
    # A reviewer may have drawn the short side first.
    crosswise = rects[:, 3] > rects[:, 2]
    rects[crosswise] = rects[crosswise][:, [0, 1, 3, 2, 4]] + [0, 0, 0, 0, 90]
    rects[upright] = np.nan
    return Labels(
        np.array([IGNORE if one.label is None else indices[one.label.casefold()] for one in labels], int),
        boxes,
        rects,
        np.array([FACES.index(one.face) if one.face else -1 for one in labels], int),
        table[:, 5],
    )


def from_arrays(labels: Labels, classes: Sequence[str]) -> list[Label]:
    upright = np.isnan(labels.rects[:, 4])
    rects = labels.outlines.round(3).tolist()
    columns = labels.classes, rects, upright, labels.faces, labels.cathodes_deg.round(3)
    return [
        Label(
            label=None if index == IGNORE else classes[index],
            x=x,
            y=y,
            length=length,
            width=width,
            angle_deg=None if is_upright else angle_deg,
            face=FACES[face] if face >= 0 else None,
            cathode_deg=None if np.isnan(cathode_deg) else cathode_deg,
        )
        for index, (x, y, length, width, angle_deg), is_upright, face, cathode_deg in zip(
            *columns, strict=True
        )
    ]
