"""Faults that a user can put right. Each message is one line that names the cause."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class MicrodetError(Exception):
    """Base of all errors whose message is meant for the user."""


class ImageError(MicrodetError):
    """A file or array is no usable image."""


class ImageTooLargeError(ImageError):
    """An image is past the limit in bytes or pixels."""


class ModelError(MicrodetError):
    """A model is missing or damaged, or cannot run on the device asked for."""


class CalibrationError(MicrodetError):
    """A calibration is missing, unreadable, not for this picture, or cannot be made from the input."""


class DatasetError(MicrodetError):
    """A data set cannot be read or has nothing to learn from."""


class TrainingError(MicrodetError):
    """A training run cannot start, resume or go on."""


class CameraError(MicrodetError):
    """A camera cannot be found, opened, set up or read."""


class ConfigError(MicrodetError):
    """Settings are invalid or contradict each other."""


def explain(error: "ValidationError") -> str:
    """The first few of pydantic's complaints, on one line."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))
        for fault in error.errors()[:3]
    )
