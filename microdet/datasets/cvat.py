"""CVAT for images 1.1, exported from a job, a task or a project."""

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from microdet import geometry
from microdet.datasets import folders, records
from microdet.datasets.annotations import Entry, Shape
from microdet.datasets.records import Attributes, Name, Number, Record, Size, validated
from microdet.errors import DatasetError


class _Image(Record):
    name: Name
    subset: str = ""
    width: Size = None
    height: Size = None


class _Drawn(Record):
    label: Name
    rotation: Number = 0


class _Box(Record):
    xtl: Number
    ytl: Number
    xbr: Number
    ybr: Number


class _Ellipse(Record):
    cx: Number
    cy: Number
    rx: Number
    ry: Number


class _Mask(Record):
    left: Number
    top: Number
    width: Number
    height: Number


class _Polygon(Record):
    points: list[tuple[Number, Number]]


def recognises(content: object) -> bool:
    return isinstance(content, Element) and content.tag == "annotations"


def read(root: Element, path: Path, problems: list[str]) -> tuple[list[str], list[Entry]]:
    if root.find("track") is not None:
        raise DatasetError(f"{path}: holds video tracks; export it as CVAT for images 1.1")
    labels = map(records.texts, root.iterfind("meta/*/labels/label"))
    classes = [
        label.get("name", "").strip()
        for label in labels
        if label.get("type") != "tag" and "parent" not in label
    ]
    entries = []
    for number, element in enumerate(root.iterfind("image"), 1):
        try:
            image = validated(_Image, element.attrib, f"{path}: image {number}")
            shapes = [
                _shape(child, f"{path}: label {position} of {image.name}", problems)
                for position, child in enumerate(element, 1)
                if child.tag != "tag"
            ]
        except DatasetError as error:
            problems.append(f"{error}; image left out")
            continue
        file, frame_wh = folders.portable(image.name), records.frame_wh(image.width, image.height)
        entries.append(Entry(file, folders.split_named(image.subset), list(filter(None, shapes)), frame_wh))
    return list(filter(None, classes)), entries


def _shape(element: Element, where: str, problems: list[str]) -> Shape | None:
    fields = element.attrib
    drawn = validated(_Drawn, fields, where)
    attributes = validated(
        Attributes, {child.get("name", ""): child.text for child in element.iterfind("attribute")}, where
    )
    outline = None
    match element.tag:
        case "box":
            box = np.array([value for _, value in validated(_Box, fields, where)])
            return records.box_shape(where, drawn.label, box, drawn.rotation, attributes)
        case "polygon":
            points = [pair.split(",") for pair in fields.get("points", "").strip("; ").split(";")]
            outline = np.array(validated(_Polygon, {"points": points}, where).points)
            box = geometry.bounds(outline)
        case "ellipse":
            centre, radii = np.reshape([value for _, value in validated(_Ellipse, fields, where)], (2, 2))
            box = records.ellipse_box(centre, radii, drawn.rotation)
        case "mask":
            mask = validated(_Mask, fields, where)
            box = np.array([mask.left, mask.top, mask.left + mask.width, mask.top + mask.height])
        case kind:
            problems.append(records.no_area(where, kind))
            return None
    return records.shape(where, drawn.label, box, outline, attributes)
