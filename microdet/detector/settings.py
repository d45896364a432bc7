"""One model, of which the shipped variants and the paper's steps are settings."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from microdet.errors import ConfigError, explain


class Architecture(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    backbone: Literal["resnet50", "mobilenetv4"] = "resnet50"
    neck: Literal["rfpn", "fpn"] = "rfpn"
    assigner: Literal["adaptive", "fixed"] = "adaptive"
    box_loss: Literal["ciou", "smooth_l1"] = "ciou"
    finest_stride: int = Field(4, ge=4, le=8, multiple_of=4)
    channels: int = Field(64, ge=8, le=512)
    head_width: int = Field(256, ge=8, le=2048)
    min_relax: float = Field(0.7, gt=0, le=1)
    label_smoothing: float = Field(0.01, ge=0, lt=1)

    def changed(self, settings: dict[str, Any]) -> "Architecture":
        try:
            return Architecture(**self.model_dump() | settings)
        except ValidationError as error:
            raise ConfigError(explain(error)) from error


VARIANTS = {
    "resnet50": Architecture(),
    "compact": Architecture(backbone="mobilenetv4", neck="fpn", finest_stride=8),
}
