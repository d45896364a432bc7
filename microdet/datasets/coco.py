"""COCO JSON, as in the original set and as Roboflow, CVAT and Label Studio save it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from microdet import geometry
from microdet.datasets import folders
from microdet.datasets.annotations import Entry, Shape
from microdet.datasets.records import (
    Attributes,
    Bounded,
    Number,
    Record,
    Size,
    box_shape,
    frame_wh,
    shape,
    validated,
)
from microdet.errors import DatasetError


def _id(value: object) -> str:
    """7, 7.0 and "7" are one id."""
    return str(value).strip().removesuffix(".0")


_Id = Annotated[str, BeforeValidator(_id)]


class _Category(Record):
    id: _Id
    name: str = Field(min_length=1)
    supercategory: str | None = None


class _Image(Record):
    id: _Id
    file_name: str = Field(max_length=1024)
    width: Size = None
    height: Size = None


class _Exact(Record):
    """Our own field: the box and the rect as `Labels` holds them."""

    box: tuple[float, float, float, float]
    rect: tuple[float, float, float, float, float] | None = None


class _Annotation(Record):
    category_id: _Id
    bbox: list[Number] | None = None
    segmentation: list[list[Bounded]] | list[Bounded] | dict | None = None
    iscrowd: bool | None = None
    attributes: Attributes | list | None = Field(None, union_mode="left_to_right")
    microdet: _Exact | None = None


class _Document(Record):
    categories: list[_Category]
    images: list[_Image]
    # Checked image by image, so that one bad annotation does not cost the file.
    annotations: list[dict[str, Any]]


def recognises(content: object) -> bool:
    return isinstance(content, dict) and {"images", "categories"} <= content.keys()


def read(content: dict, path: Path, problems: list[str]) -> tuple[list[str], list[Entry]]:
    document = validated(_Document, content, f"{path}: not valid COCO")
    return _class_names(document), list(_read_images(path, document, problems))


def _class_names(document: _Document) -> list[str]:
    """In the order of their ids, without those that only serve as the parent of others."""
    used = {_id(record.get("category_id")) for record in document.annotations}
    children = Counter(category.supercategory for category in document.categories)
    return [
        category.name
        for category in sorted(document.categories, key=lambda category: category.id.zfill(20))
        if category.id in used or children[category.name] == (category.supercategory == category.name)
    ]


def _read_images(path: Path, document: _Document, problems: list[str]) -> Iterator[Entry]:
    names = {category.id: category.name for category in document.categories}
    if len({(category.id, category.name) for category in document.categories}) > len(names):
        raise DatasetError(f"{path}: two categories share an id; give each its own")
    records = defaultdict(list)
    for position, record in enumerate(document.annotations):
        where = f"{path}: annotation {record.get('id', position)}"
        records[_id(record.get("image_id"))].append((where, record))
    uses = Counter(image.id for image in document.images)
    problems += [
        f"{path}: no image has the id {key}; its labels left out" for key in records if key not in uses
    ]
    for image in document.images:
        try:
            if uses[image.id] > 1:
                raise DatasetError(f"{path}: {image.file_name} shares its id with another image")
            file = folders.portable(image.file_name)
            shapes = [_shape(record, names, f"{where} of {file.name}") for where, record in records[image.id]]
        except DatasetError as error:
            problems.append(f"{error}; image left out")
            continue
        yield Entry(file, None, shapes, frame_wh(image.width, image.height))


def _shape(record: dict[str, Any], names: dict[str, str], where: str) -> Shape:
    annotation = validated(_Annotation, record, where)
    if annotation.category_id not in names and not annotation.iscrowd:
        raise DatasetError(f"{where}: no category has the id {annotation.category_id}")
    name = None if annotation.iscrowd else names[annotation.category_id]
    attributes = annotation.attributes if isinstance(annotation.attributes, Attributes) else Attributes()
    pieces = _polygons(annotation)
    if annotation.bbox and len(annotation.bbox) == 4:
        left, top, width, height = annotation.bbox
        box = np.array([left, top, left + width, top + height])
        if attributes.rotation is not None and not pieces:
            return box_shape(where, name, box, attributes.rotation, attributes)
    elif pieces:
        box = geometry.bounds(np.concatenate(pieces))
    else:
        raise DatasetError(f"{where}: has neither a bbox of 4 numbers nor a polygon")
    found = shape(where, name, box, pieces[0] if len(pieces) == 1 and name else None, attributes)
    return _restored(found, annotation.microdet, pieces) if annotation.microdet else found


def _restored(found: Shape, exact: _Exact, pieces: list[geometry.Floats]) -> Shape:
    """Our field counts only while it agrees with the usual ones, which another program may have edited."""
    if np.allclose(exact.box, found.box, rtol=1e-9):
        found = replace(found, box=np.array(exact.box))
    if exact.rect and [piece.shape for piece in pieces] == [(4, 2)]:
        rect = np.array(exact.rect)
        if np.allclose(geometry.corners(rect[None])[0], pieces[0], rtol=1e-9):
            found = replace(found, rect=rect)
    return found


def _polygons(annotation: _Annotation) -> list[geometry.Floats]:
    """Run-length masks give none."""
    lists: list = annotation.segmentation if isinstance(annotation.segmentation, list) else []
    nested = lists if lists and isinstance(lists[0], list) else [lists]
    return [np.reshape(values, (-1, 2)) for values in nested if len(values) >= 6 and len(values) % 2 == 0]
