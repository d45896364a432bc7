"""From measured detections to the parts of a result: microns, clearance, and whether each can be picked."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, field_validator

from microdet import geometry
from microdet.calibration.mapping import Mapping
from microdet.calibration.packages import fits_a_package, package_sizes_um, sizes_match
from microdet.geometry import Floats
from microdet.inference.detections import Detections
from microdet.result import Part, PartFlag, ResultFlag

MAX_PARTS = 10_000
_TOUCHING = 0.04
"""In part lengths: a smaller gap is contact, and a deeper overlap is one part on another."""
_SURE_SCORE = 0.6
_MIN_POLARITY_LOG_ODDS, _MIN_MARK_LOG_ODDS = 3.0, 0.3
_PARTS = TypeAdapter(list[Part])


class PickRules(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    clearance_um: float = Field(100, ge=0, allow_inf_nan=False)
    """The room that the gripper needs round a part."""
    packages: tuple[str, ...] = ()
    """Imperial codes of the parts in use. If given, parts of other sizes are not offered."""

    @field_validator("packages")
    @classmethod
    def _known(cls, packages: tuple[str, ...]) -> tuple[str, ...]:
        package_sizes_um(packages)
        return packages


def describe(
    found: Detections,
    size_wh: tuple[int, int],
    mapping: Mapping | None,
    rules: PickRules,
    ids: Sequence[int] | None = None,
) -> tuple[list[Part], list[ResultFlag]]:
    """A part for each row, up to `MAX_PARTS`, and the flags of the whole result."""
    result_flags: list[ResultFlag] = ["part_limit"] if len(found) > MAX_PARTS else []
    outlines = np.where(found.measured[:, None], found.rects, geometry.box_rects(found.boxes))
    centres, quads = outlines[:, :2], geometry.corners(found.rects)
    rects = geometry.rects_from_corners(mapping.to_um(quads)) if mapping else found.rects
    clearances = geometry.clearances(rects)
    overlapped = found.covered | (clearances < -_TOUCHING * rects[:, 2])
    needed = np.maximum(_TOUCHING * rects[:, 2], rules.clearance_um if mapping else 0)
    room_px = geometry.room_px(quads, size_wh)
    cut, needed_px = room_px < geometry.CUT_PX, rules.clearance_um / mapping.um_per_px if mapping else 0
    flags: dict[PartFlag, NDArray] = {
        "cut_by_edge": cut,
        "near_edge": ~cut & (room_px < needed_px),
        "overlapped": overlapped,
        "out_of_focus": found.blur_px > 1 + 0.03 * found.rects[:, 2],
        "on_edge": found.faces == "side",
        "crowded": ~overlapped & (clearances < needed),
        "no_pose": found.oriented & ~found.measured,
        "unsure": found.scores < _SURE_SCORE,
        "box_only": ~found.oriented,
    }
    if mapping and rules.packages:
        whole = found.measured & ~cut & ~overlapped
        scale_holds = sizes_match(rects[whole, 2], rules.packages)
        flags["size_mismatch"] = (whole & ~fits_a_package(rects[:, 2], rules.packages)) | (not scale_holds)
        result_flags += [] if scale_holds else ["size_mismatch"]
    odds = found.polarity + found.mark
    # The detector alone can take a shadowed end for a mark, so the gauge must see one too.
    seen = found.mark * np.sign(odds) > _MIN_MARK_LOG_ODDS
    told = seen & (abs(odds) > _MIN_POLARITY_LOG_ODDS) & (found.faces != "down") & (found.faces != "side")
    to_cathode = np.where(told, np.where(odds > 0, 0, 180), np.nan)
    pixels = _rows(_poses(centres, found.rects, found.measured, to_cathode))
    microns: Sequence[dict[str, Any] | None] = [None] * len(found)
    if mapping:
        poses = _poses(geometry.mapped_centres(outlines, mapping.to_um), rects, found.measured, to_cathode)
        sigmas = np.hypot(found.sigma_px * mapping.um_per_px, mapping.sigma_um(centres))
        microns = _rows(poses | {"sigma": sigmas, "clearance": np.maximum(clearances, 0)})
    raised = [list(compress(flags, row)) for row in np.array(list(flags.values())).T.tolist()]
    columns = {
        "id": range(1, len(found) + 1) if ids is None else ids,
        "label": found.labels.tolist(),
        "score": found.scores.round(4).tolist(),
        "face": [face or None for face in found.faces.tolist()],
        "pickable": [names in ([], ["box_only"]) for names in raised],
        "flags": raised,
        "px": [pose | {"box": box} for pose, box in zip(pixels, found.boxes.round(2).tolist(), strict=True)],
        "um": microns,
    }
    parts = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return _PARTS.validate_python(parts[:MAX_PARTS]), result_flags


def _poses(centres: Floats, rects: Floats, measured: NDArray, to_cathode_deg: Floats) -> dict[str, Floats]:
    length, width, angle = np.where(measured[:, None], rects[:, 2:], np.nan).T
    # A nearly square part keeps the axis that it came with, so that noise cannot turn it by 90 degrees.
    turned = width > 1.1 * length
    return {
        "x": centres[:, 0],
        "y": centres[:, 1],
        "length": np.where(turned, width, length),
        "width": np.where(turned, length, width),
        "angle_deg": geometry.wrap_axis((angle + 90 * turned).round(3)),
        "cathode_deg": geometry.wrap_direction((angle + to_cathode_deg).round(3)),
    }


def _rows(columns: dict[str, Floats]) -> list[dict[str, Any]]:
    table = np.array(list(columns.values())).T.round(3)
    cells = table.astype(object)
    cells[~np.isfinite(table)] = None
    return [dict(zip(columns, row, strict=True)) for row in cells.tolist()]
