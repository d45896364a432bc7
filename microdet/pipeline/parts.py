"""From measured detections to the parts of a result: microns, clearance, and whether each can be picked."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, field_validator

from microdet import geometry
from microdet.calibration.mapping import Mapping
from microdet.calibration.packages import fits_a_package, package_sizes_um, sizes_match
from microdet.geometry import Floats
from microdet.inference.detections import Detections
from microdet.result import Face, MicronPose, Part, PartFlag, PixelPose, ResultFlag

MAX_PARTS = 10_000
_TOUCHING = 0.04
"""In part lengths: a smaller gap is contact, and a deeper overlap is one part on another."""
_SURE_SCORE = 0.6
_MIN_POLARITY_LOG_ODDS, _MIN_MARK_LOG_ODDS = 3.0, 0.3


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
    cut, needed_px = (
        geometry.is_cut(found.rects, size_wh),
        rules.clearance_um / mapping.um_per_px if mapping else 0,
    )
    flags: dict[PartFlag, NDArray] = {
        "cut_by_edge": cut,
        "near_edge": ~cut & geometry.is_cut(found.rects, size_wh, needed_px),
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
    told = seen & (abs(odds) > _MIN_POLARITY_LOG_ODDS) & ~np.isin(found.faces, ("down", "side"))
    to_cathode = np.where(told, np.where(odds > 0, 0, 180), np.nan)
    pixels = _poses(centres, found.rects, found.measured, to_cathode)
    microns: list[MicronPose | None] = [None] * len(found)
    if mapping:
        sigmas = np.hypot(found.sigma_px * mapping.um_per_px, mapping.sigma_um(centres))
        extras = _rows(sigma=sigmas, clearance=np.maximum(clearances, 0))
        poses = _poses(geometry.mapped_centres(outlines, mapping.to_um), rects, found.measured, to_cathode)
        microns = [MicronPose.model_validate(pose | extra) for pose, extra in zip(poses, extras, strict=True)]
    raised, boxes = np.column_stack(list(flags.values())).tolist(), found.boxes.round(2).tolist()
    parts = []
    for row in range(min(len(found), MAX_PARTS)):
        names = [name for name, holds in zip(flags, raised[row], strict=True) if holds]
        part = Part(
            id=row + 1 if ids is None else ids[row],
            label=str(found.labels[row]),
            score=round(float(found.scores[row]), 4),
            face=cast(Face, str(found.faces[row])) or None,
            pickable=names in ([], ["box_only"]),
            flags=names,
            px=PixelPose.model_validate(pixels[row] | {"box": boxes[row]}),
            um=microns[row],
        )
        parts.append(part)
    return parts, result_flags


def _poses(
    centres: Floats, rects: Floats, measured: NDArray, to_cathode_deg: Floats
) -> list[dict[str, float | None]]:
    length, width, angle = np.where(measured[:, None], rects[:, 2:], np.nan).T
    # A nearly square part keeps the axis that it came with, so that noise cannot turn it by 90 degrees.
    turned = width > 1.1 * length
    return _rows(
        x=centres[:, 0],
        y=centres[:, 1],
        length=np.where(turned, width, length),
        width=np.where(turned, length, width),
        angle_deg=geometry.wrap_axis((angle + 90 * turned).round(3)),
        cathode_deg=geometry.wrap_direction((angle + to_cathode_deg).round(3)),
    )


def _rows(**columns: Floats) -> list[dict[str, float | None]]:
    table = np.column_stack(list(columns.values())).round(3)
    cells = table.astype(object)
    cells[~np.isfinite(table)] = None
    return [dict(zip(columns, row, strict=True)) for row in cells.tolist()]
