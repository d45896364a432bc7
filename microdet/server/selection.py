"""A client's view of a live result: its filters, its order, and the age as it leaves."""

import math
import time
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from microdet.errors import ConfigError
from microdet.pipeline.live import Observation
from microdet.result import Part

_ROOMY_LENGTHS = 2
"""More clearance than this makes a pick no safer."""


class Selection(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    label: list[str] = Field([], max_length=100, description="Only these classes; repeat it for several")
    pickable: bool | None = None
    region_px: str | None = Field(None, max_length=200, description="left,top,right,bottom round the centres")
    region_um: str | None = Field(
        None, max_length=200, description="x_min,y_min,x_max,y_max round the centres"
    )
    order: Literal["id", "pick"] = Field("id", description="`pick` puts the best next pick first")

    @model_validator(mode="after")
    def _readable(self) -> Self:
        _region(self.region_px), _region(self.region_um)
        return self

    def require_known(self, labels: list[str]) -> None:
        """A misspelt class must not read as "none there"."""
        if cause := self._unknown(labels):
            raise ConfigError(cause)

    def _unknown(self, labels: list[str]) -> str | None:
        unknown = next((label for label in self.label if label not in labels), None)
        if unknown is None:
            return None
        return f'label "{unknown}" is not a class of this model ({", ".join(labels)})'

    def render(self, seen: Observation, labels: list[str]) -> tuple[str, str]:
        """The result's status and its JSON. `labels` are those of the model, which may have been switched."""
        result, cause = seen.result, self._unknown(labels)
        if self.region_um and not result.coordinates:
            cause = "region_um needs a calibration; use region_px"
        if result.parts is not None and cause:
            result = result.model_copy(update={"status": "error", "error": cause, "parts": None})
        elif result.parts and self.model_dump(include=set(Selection.model_fields), exclude_defaults=True):
            result = result.model_copy(update={"parts": self._chosen(result.parts)})
        text = seen.json if result is seen.result else result.model_dump_json()
        if frame := seen.glimpse.frame:
            # Many clients share one serialisation, and each gets the age at its own moment.
            age_ms = max(time.time() - frame.captured_at, 0) * 1000
            text = text.replace('"age_ms":null', f'"age_ms":{age_ms:.1f}', 1)
        return result.status, text

    def _chosen(self, parts: list[Part]) -> list[Part]:
        if self.label:
            parts = [part for part in parts if part.label in self.label]
        if self.pickable is not None:
            parts = [part for part in parts if part.pickable == self.pickable]
        for unit, text in (("px", self.region_px), ("um", self.region_um)):
            if region := _region(text):
                left, top, right, bottom = region
                poses = ((part, getattr(part, unit)) for part in parts)
                parts = [part for part, pose in poses if left <= pose.x <= right and top <= pose.y <= bottom]
        return sorted(parts, key=_merit, reverse=True) if self.order == "pick" else parts


def _merit(part: Part) -> tuple[bool, float, float]:
    room = math.inf
    if part.um and part.um.clearance is not None and part.um.length:
        room = part.um.clearance / part.um.length
    return part.pickable, min(room, _ROOMY_LENGTHS), part.score


def _region(text: str | None) -> tuple[float, float, float, float] | None:
    if text is None:
        return None
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError:
        raise ValueError("a region is four numbers with commas between, such as 0,0,640,480") from None
    if not (left <= right and top <= bottom):
        raise ValueError("a region gives the least x and y first, then the greatest")
    return left, top, right, bottom
