"""One model, of which the shipped variants and the paper's steps are settings."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from microdet.errors import ConfigError, explain


class Architecture(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    backbone: Literal["resnet50", "mobilenetv4", "vgg16"] = "resnet50"
    neck: Literal["rfpn", "fpn", "none"] = "rfpn"
    assigner: Literal["adaptive", "fixed", "alas"] = "adaptive"
    box_loss: Literal["ciou", "smooth_l1"] = "ciou"
    finest_stride: int = Field(4, ge=4, le=8, multiple_of=4)
    channels: int = Field(64, ge=8, le=512)
    head_width: int = Field(256, ge=8, le=2048)
    min_relax: float = Field(0.7, gt=0, le=1)
    label_smoothing: float = Field(0.01, ge=0, lt=1)

    @property
    def strides(self) -> list[int]:
        """Of the levels that the RPN sees. Without a neck that is one, as in the first Faster R-CNN."""
        return (
            [16] if self.neck == "none" else [step for step in (4, 8, 16, 32) if step >= self.finest_stride]
        )

    @property
    def large(self) -> bool:
        """A large backbone is trained in small batches with its start frozen."""
        return self.backbone != "mobilenetv4"

    def changed(self, settings: dict[str, Any]) -> "Architecture":
        try:
            return Architecture(**self.model_dump() | settings)
        except ValidationError as error:
            raise ConfigError(explain(error)) from error


VARIANTS = {
    "resnet50": Architecture(),
    "compact": Architecture(backbone="mobilenetv4", neck="fpn", finest_stride=8),
}
