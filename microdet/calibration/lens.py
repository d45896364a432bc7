"""One zoom level's optics: from pixels to microns from the image's centre, along its axes.

With u the offset from the centre in half diagonals, microns are proportional to
polynomial(u) / (1 + tilt . u). The polynomial holds skew and distortion, and no rotation.
"""

import math
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, model_validator

from microdet.geometry import Floats

MAX_DEGREE = 9
SIGMA_NODES = 9

Power = Annotated[int, Field(ge=0, le=MAX_DEGREE)]
Xy = tuple[float, float]


class Record(BaseModel):
    """Base of all that is stored in a calibration file."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def half_diagonal_px(size_wh: tuple[int, int]) -> float:
    return math.hypot(*size_wh) / 2


def normalise(points_px: Floats, size_wh: tuple[int, int]) -> Floats:
    return (points_px - np.divide(size_wh, 2)) / half_diagonal_px(size_wh)


def field_grid_px(size_wh: tuple[int, int], nodes: int = SIGMA_NODES) -> Floats:
    """(nodes, nodes, 2): points that span the field from edge to edge, row by row."""
    return np.stack(np.meshgrid(*[np.linspace(0, 1, nodes)] * 2), axis=-1) * size_wh


def monomials(u: Floats, powers: np.ndarray) -> Floats:
    """(..., K): x**i * y**j for each row (i, j) of `powers`."""
    table = np.polynomial.polynomial.polyvander(u, powers.max())
    return table[..., 0, powers[:, 0]] * table[..., 1, powers[:, 1]]


class Lens(Record):
    um_per_px: PositiveFloat
    tilt: Xy = (0, 0)
    terms: list[tuple[Power, Power, float, float]] = Field([(1, 0, 1, 0), (0, 1, 0, 1)], min_length=2)
    """Rows of (power of x, power of y, factor for x, factor for y)."""
    sigma_px: list[list[NonNegativeFloat]] = [[0, 0], [0, 0]]
    """The standard uncertainty on a square grid that spans the field."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if len(self.sigma_px) < 2 or {len(row) for row in self.sigma_px} != {len(self.sigma_px)}:
            raise ValueError("sigma_px must be a square table")
        if math.hypot(*self.tilt) >= 1:
            raise ValueError("the tilt puts the horizon into the picture")
        return self

    def to_um(self, points_px: Floats, size_wh: tuple[int, int]) -> Floats:
        # A polynomial runs wild where it had no data, so past the frame's edge only the scale goes on.
        inside = np.clip(points_px, 0, size_wh)
        u, terms = normalise(inside, size_wh), np.array(self.terms)
        flat = monomials(u, terms[:, :2].astype(int)) @ terms[:, 2:] / (1 + u @ self.tilt)[..., None]
        return (flat * half_diagonal_px(size_wh) + points_px - inside) * self.um_per_px

    def sigma_um(self, points_px: Floats, size_wh: tuple[int, int]) -> Floats:
        nodes = len(self.sigma_px)
        place = np.clip(points_px / size_wh, 0, 1) * (nodes - 1)
        weights = np.maximum(1 - np.abs(place[..., None] - np.arange(nodes)), 0)
        return ((weights[..., 1, :] @ self.sigma_px) * weights[..., 0, :]).sum(axis=-1) * self.um_per_px
