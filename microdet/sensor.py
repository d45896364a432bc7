"""Which part of which sensor a picture shows: what a calibration is tied to."""

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt


class Sensor(BaseModel):
    """An image file tells only its size, so all else may be unknown."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    size_wh: tuple[PositiveInt, PositiveInt]
    camera: str | None = None
    """Such as `genicam:40123456` or `sim`."""
    offset_xy: tuple[NonNegativeInt, NonNegativeInt] | None = None
    """The region's corner, in binned pixels, as GenICam's OffsetX and OffsetY."""
    binning_xy: tuple[PositiveInt, PositiveInt] | None = None
    decimation_xy: tuple[PositiveInt, PositiveInt] | None = None
    reverse_xy: tuple[bool, bool] | None = None
