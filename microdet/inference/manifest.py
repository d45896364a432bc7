"""A model is a folder with `model.onnx` and `manifest.json`."""

import hashlib
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from microdet.errors import ModelError, explain

MANIFEST_FILE, NETWORK_FILE = "manifest.json", "model.onnx"
SHIPPED = ("compact", "resnet50")

_PACKAGE = Path(__file__).parents[1]
# The wheel holds the models inside the package; a checkout holds them beside it.
SHIPPED_FOLDER = (_PACKAGE if (_PACKAGE / "models").is_dir() else _PACKAGE.parent) / "models"

LARGEST_PX, LEVEL_STEP = 100, 3
"""The network knows parts up to this length. Larger ones are found on copies, each this many times smaller."""
KEPT_LENGTHS_PX = (24, 1.35 * LARGEST_PX)
"""What one such level answers for, so that neighbours overlap. The finest also answers for shorter parts."""

Input = Literal["uint8 RGB (1, height, width, 3)", "uint8 RGBA (1, height, width, 4)"]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class PartClass(_Strict):
    """What the training labels taught about one class."""

    name: str
    oriented: bool = False
    has_face: bool = False
    polar: bool = False
    speck_px: float = Field(0, ge=0)
    """Anything shorter is smaller than all of its labels, and about the size of dust."""


class Preprocessing(_Strict):
    input: Input = "uint8 RGB (1, height, width, 3)"
    scale: float = Field(1, gt=0, le=4)
    """Without a calibration, frames are resized by this first."""
    smallest_part_um: float | None = Field(None, gt=0)
    """With a calibration, detail finer than this part needs is skipped."""


class Manifest(_Strict):
    version: Literal[1, 2] = 2
    """A detector of version 1 takes RGB, and no `shortest_px`."""
    name: str
    sha256: str = ""
    training: dict[str, Any] = {}
    """A record for people; nothing depends on it."""


class DetectorManifest(Manifest):
    classes: list[PartClass] = Field(min_length=1)
    architecture: dict[str, Any]
    preprocessing: Preprocessing = Preprocessing()
    score_threshold: float = Field(0.5, gt=0, lt=1)


M = TypeVar("M", bound=Manifest)


def model_folder(model: str | Path) -> Path:
    """A shipped model's name, or a folder. Write `./compact` for a folder with such a name."""
    folder = SHIPPED_FOLDER / model if model in SHIPPED else Path(model)
    if not folder.is_dir():
        raise ModelError(f'model "{model}" is neither a folder nor a shipped model ({", ".join(SHIPPED)})')
    return folder


def read_model(folder: Path, kind: type[M]) -> tuple[M, bytes]:
    """The manifest, and the ONNX file's bytes once they match its checksum."""
    try:
        manifest = kind.model_validate_json((folder / MANIFEST_FILE).read_text("utf-8-sig", "replace"))
        network = (folder / NETWORK_FILE).read_bytes()
    except OSError as error:
        raise ModelError(f"damaged model: {error.filename}: {error.strerror}") from error
    except ValidationError as error:
        raise ModelError(f"damaged model: {folder / MANIFEST_FILE}: {explain(error)}") from error
    if hashlib.sha256(network).hexdigest() != manifest.sha256:
        raise ModelError(f"damaged model: {folder / NETWORK_FILE} does not match its checksum; copy it again")
    return manifest, network
