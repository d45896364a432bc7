"""COCO JSON, as in the original set and as Roboflow, CVAT and Label Studio save it."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from microdet import geometry
from microdet.datasets import folders
from microdet.datasets.annotations import Entry, Shape
from microdet.datasets.labels import FACES
from microdet.errors import DatasetError, explain


def _id(value: object) -> str:
    """7, 7.0 and "7" are one id."""
    return str(value).strip().removesuffix(".0")


# An empty attribute is saved as "".
_Degrees = Annotated[float | None, BeforeValidator(lambda value: None if value == "" else value)]
_Id = Annotated[str, BeforeValidator(_id)]


class _Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, allow_inf_nan=False)


class _Category(_Record):
    id: _Id
    name: str = Field(min_length=1)
    supercategory: str | None = None


class _Image(_Record):
    id: _Id
    file_name: str = Field(max_length=1024)
    width: float | None = Field(None, ge=0)
    height: float | None = Field(None, ge=0)


class _Attributes(_Record):
    rotation: _Degrees = None
    face: str | None = None
    cathode_deg: _Degrees = None


class _Annotation(_Record):
    category_id: _Id
    bbox: list[float] | None = None
    segmentation: list[list[float]] | list[float] | dict | None = None
    iscrowd: bool | None = None
    attributes: _Attributes | list | None = Field(None, union_mode="left_to_right")


class Document(_Record):
    categories: list[_Category]
    images: list[_Image]
    # Checked image by image, so that one bad annotation does not cost the file.
    annotations: list[dict[str, Any]]


def load(path: Path) -> Document | None:
    """None for JSON of another kind."""
    try:
        content = json.loads(folders.read_bytes(path))
        if not isinstance(content, dict) or not {"images", "categories"} <= content.keys():
            return None
        return Document.model_validate(content)
    except ValidationError as error:
        raise DatasetError(f"{path}: not valid COCO ({explain(error)})") from error
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{path}: not valid JSON ({error})") from error


def load_all(files: list[Path], problems: list[str]) -> dict[Path, Document]:
    documents = {}
    for path in folders.with_suffix(files, {".json"}):
        try:
            # The original set has files of captions and key points for the same images.
            if not path.name.startswith(("captions_", "person_keypoints_")) and (document := load(path)):
                documents[path] = document
        except DatasetError as error:
            problems.append(f"{error}; file left out")
    return documents


def read(documents: dict[Path, Document], root: Path, problems: list[str]) -> tuple[list[str], list[Entry]]:
    classes = [name for document in documents.values() for name in _class_names(document)]
    images = [image for path in documents for image in _read_images(path, documents[path], root, problems)]
    return classes, images


def home(path: Path) -> Path:
    """The folder that holds a COCO file's images, at any depth."""
    return path.parent.parent if re.match("annot|labels?$", path.parent.name.lower()) else path.parent


def _class_names(document: Document) -> list[str]:
    """In the order of their ids, without those that only serve as the parent of others."""
    used = {_id(record.get("category_id")) for record in document.annotations}
    children = Counter(category.supercategory for category in document.categories)
    return [
        category.name
        for category in sorted(document.categories, key=lambda category: category.id.zfill(20))
        if category.id in used or children[category.name] == (category.supercategory == category.name)
    ]


def _read_images(path: Path, document: Document, root: Path, problems: list[str]) -> Iterator[Entry]:
    named = set(filter(None, map(folders.split_named, re.split(r"[-_. ]", path.stem))))
    split = named.pop() if len(named) == 1 else folders.split_around(path, root)
    locator = _Locator(path, document, root, split)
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
            file = locator.locate(image.file_name)
            shapes = [_shape(record, names, f"{where} of {file.name}") for where, record in records[image.id]]
        except DatasetError as error:
            problems.append(f"{error}; image left out")
            continue
        frame_wh = (image.width, image.height) if image.width and image.height else None
        yield Entry(file, split or folders.split_around(file, root), shapes, frame_wh)


def _shape(record: dict[str, Any], names: dict[str, str], where: str) -> Shape:
    try:
        annotation = _Annotation.model_validate(record)
    except ValidationError as error:
        raise DatasetError(f"{where}: {explain(error)}") from error
    if annotation.category_id not in names:
        raise DatasetError(f"{where}: no category has the id {annotation.category_id}")
    attributes = annotation.attributes if isinstance(annotation.attributes, _Attributes) else _Attributes()
    pieces = _polygons(annotation)
    outline = pieces[0] if len(pieces) == 1 else None
    if annotation.bbox and len(annotation.bbox) == 4:
        left, top, width, height = annotation.bbox
        box = np.array([left, top, left + width, top + height])
        if attributes.rotation is not None and not pieces and width and height:
            # CVAT saves the box as it was before it was turned, clockwise about its centre.
            rect = geometry.box_rects(box[None])
            rect[0, 4] = attributes.rotation
            outline = geometry.corners(rect)[0]
            box = geometry.bounds(outline) if attributes.rotation else box
    elif pieces:
        box = geometry.bounds(np.concatenate(pieces))
    else:
        raise DatasetError(f"{where}: has neither a bbox of 4 numbers nor a polygon")
    if annotation.iscrowd:
        return Shape(where, None, box)
    face = (attributes.face or "").lower()
    cathode_deg = np.nan if attributes.cathode_deg is None else attributes.cathode_deg
    name = names[annotation.category_id]
    return Shape(where, name, box, outline, FACES.index(face) if face in FACES else -1, cathode_deg)


def _polygons(annotation: _Annotation) -> list[geometry.Floats]:
    """Run-length masks give none."""
    lists: list = annotation.segmentation if isinstance(annotation.segmentation, list) else []
    nested = lists if lists and isinstance(lists[0], list) else [lists]
    return [np.reshape(values, (-1, 2)) for values in nested if len(values) >= 6 and len(values) % 2 == 0]


class _Locator:
    """Finds images by the end of their path: its start is often a folder on the labelling server."""

    def __init__(self, path: Path, document: Document, root: Path, split: str | None) -> None:
        self._path = path
        self._name_uses = Counter(
            folders.portable(image.file_name).name.casefold() for image in document.images
        )
        files = folders.with_suffix(folders.walk(home(path))) or folders.with_suffix(folders.walk(root))
        in_split = [file for file in files if split and folders.split_around(file, root) == split]
        self._by_tail = defaultdict(list)
        for file in in_split or files:
            for tail in self._tails(file):
                self._by_tail[tail].append(file)

    @staticmethod
    def _tails(path: Path) -> list[tuple[str, ...]]:
        """Longest first."""
        parts = tuple(part.casefold() for part in path.parts[-4:])
        return [parts[start:] for start in range(len(parts))]

    def locate(self, file_name: str) -> Path:
        written = folders.portable(file_name)
        for file in (self._path.parent / written, home(self._path) / written):
            if os.path.isfile(file):  # noqa: PTH113 - Path.is_file raises on a name that is too long
                return file
        tails = self._tails(written) + self._tails(folders.portable(unquote(file_name).split("?d=")[-1]))
        for tail in tails:
            # A bare name that the file uses twice could be the other entry's image.
            files = [] if len(tail) == 1 and self._name_uses[tail[0]] > 1 else self._by_tail.get(tail, [])
            if len(files) > 1:
                raise DatasetError(f"{self._path}: {file_name} could be {files[0]} or {files[1]}")
            if files:
                return files[0]
        raise DatasetError(
            f"{self._path}: {file_name} is no PNG, JPEG, TIFF or BMP file in {home(self._path)}"
        )
