"""Finds loose chip parts under a microscope and gives their poses in microns."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from microdet.pipeline.stills import Detector

__all__ = ["Detector"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `microdet --help` and the client do not wait for onnxruntime.
    if name == "Detector":
        from microdet.pipeline.stills import Detector

        return Detector
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
