"""Label Studio's JSON and JSON-MIN exports. Only what a person has submitted is read."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from microdet import geometry
from microdet.datasets import folders, records
from microdet.datasets.annotations import FRACTIONS, Entry, Shape
from microdet.datasets.records import Attributes, Name, Number, Record, Size, validated
from microdet.errors import DatasetError


class _Result(Record):
    id: str | None = None
    from_name: str = ""
    original_width: Size = None
    original_height: Size = None
    value: dict[str, Any] = Field(default_factory=dict)


class _Annotation(Record):
    result: list[_Result] = Field(default_factory=list)
    was_cancelled: bool | None = None
    ground_truth: bool | None = None
    updated_at: str | None = None


class _Task(Record):
    data: dict[str, Any]
    annotations: list[_Annotation] = Field(default_factory=list)


class _Region(Record):
    """In per cent of the image."""

    names: list[Name] = Field(min_length=1, max_length=1)
    x: Number | None = None
    y: Number | None = None
    width: Number | None = None
    height: Number | None = None
    rotation: Number = 0
    radius_x: Number | None = Field(None, alias="radiusX")
    radius_y: Number | None = Field(None, alias="radiusY")
    points: list[tuple[Number, Number]] | None = None


def recognises(content: object) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    return isinstance(first, dict) and (isinstance(first.get("data"), dict) or "annotation_id" in first)


def read(tasks: list, path: Path, problems: list[str]) -> tuple[list[str], list[Entry]]:
    entries = []
    for number, fields in enumerate(tasks, 1):
        try:
            task = validated(_Task, _in_full(fields), f"{path}: task {number}")
            entries.append(_entry(task, path, number, problems))
        except DatasetError as error:
            problems.append(f"{error}; image left out")
    return [], entries


def _in_full(task: object) -> object:
    """JSON-MIN puts a task's data and its lists of regions side by side."""
    if not isinstance(task, dict) or "annotation_id" not in task:
        return task
    lists = [value for value in task.values() if isinstance(value, list)]
    results = [
        region | {"value": region}
        for regions in lists
        for region in regions
        if isinstance(region, dict) and any(key.endswith("labels") for key in region)
    ]
    return {"data": task, "annotations": [{"result": results}] if task["annotation_id"] else []}


def _entry(task: _Task, path: Path, number: int, problems: list[str]) -> Entry:
    written = {key: value for key, value in task.data.items() if isinstance(value, str)}
    others = [value for value in written.values() if folders.with_suffix([folders.referenced(value)])]
    reference = written.get("file_name") or written.get("image") or next(iter(others), None)
    if not reference:
        raise DatasetError(f"{path}: task {number} names no image")
    file = folders.portable(reference)
    name = folders.referenced(reference).name
    submitted = [annotation for annotation in task.annotations if not annotation.was_cancelled]
    if not submitted:
        raise DatasetError(f"{path}: {name} has no submitted annotation")
    chosen = sorted(submitted, key=lambda one: (bool(one.ground_truth), one.updated_at or ""))[-1]
    if len(submitted) > 1:
        which = "ground truth" if chosen.ground_truth else "latest"
        problems.append(f"{path}: {name} has {len(submitted)} annotations; the {which} is used")
    # A region's label and each of its attributes are results of their own, which share its id.
    regions = defaultdict(list)
    for position, result in enumerate(chosen.result, 1):
        regions[result.id or position].append(result)
    sizes = (records.frame_wh(result.original_width, result.original_height) for result in chosen.result)
    frame_wh = next(filter(None, sizes), FRACTIONS)
    shapes = [
        _shape(results, frame_wh, f"{path}: region {key} of {name}", problems)
        for key, results in regions.items()
    ]
    return Entry(file, folders.split_named(written.get("split", "")), list(filter(None, shapes)), frame_wh)


def _shape(
    results: list[_Result], frame_wh: tuple[float, float], where: str, problems: list[str]
) -> Shape | None:
    fields = {key: value for result in results for key, value in result.value.items()}
    if not fields.keys() & {"x", "points", "rle"}:  # It is about the whole image.
        return None
    if not fields.keys() & {"height", "radiusX", "points"}:
        problems.append(records.no_area(where, "brush" if "rle" in fields else "key point"))
        return None
    names: object = next((value for key, value in fields.items() if key.endswith("labels")), [])
    region = validated(_Region, fields | {"names": names}, where)
    answers = {result.from_name: _answer(result.value) for result in results}
    attributes = validated(Attributes, answers, where)
    name, scale = region.names[0], np.divide(frame_wh, 100)
    if region.points:
        outline = np.array(region.points) * scale
        return records.shape(where, name, geometry.bounds(outline), outline, attributes)
    is_ellipse = region.radius_x is not None
    extent = (region.radius_x, region.radius_y) if is_ellipse else (region.width, region.height)
    origin, size = np.array([(region.x, region.y), extent], float) * scale
    if np.isnan([origin, size]).any():
        raise DatasetError(f"{where}: lacks its position or size")
    if frame_wh == FRACTIONS and region.rotation:
        raise DatasetError(f"{where}: is turned, but lacks original_width and original_height")
    if is_ellipse:
        return records.shape(
            where, name, records.ellipse_box(origin, size, region.rotation), None, attributes
        )
    # A rectangle turns about its first corner.
    centre = origin + size / 2 @ geometry.unit([region.rotation, region.rotation + 90])
    box = np.concatenate([centre - size / 2, centre + size / 2])
    return records.box_shape(where, name, box, region.rotation, attributes)


def _answer(value: dict[str, Any]) -> object:
    choices = value.get("choices")
    return choices[0] if isinstance(choices, list) and choices else value.get("number")
