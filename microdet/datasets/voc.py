"""Pascal VOC XML: one file for each image, which counts pixels from 1 and includes the last."""

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from microdet.datasets import folders, records
from microdet.datasets.annotations import Entry, Shape
from microdet.datasets.records import Attributes, Flag, Name, Number, Record, Size, texts, validated


class _Size(Record):
    width: Size = None
    height: Size = None


class _Object(Record):
    name: Name
    difficult: Flag = None


class _Box(Record):
    xmin: Number
    ymin: Number
    xmax: Number
    ymax: Number


class _TurnedBox(Record):
    """roLabelImg's: the angle is clockwise, in radians."""

    cx: Number
    cy: Number
    w: Number
    h: Number
    angle: Number


def recognises(content: object) -> bool:
    return isinstance(content, Element) and content.tag == "annotation"


def read(root: Element, path: Path, problems: list[str]) -> tuple[list[str], list[Entry]]:
    size = validated(_Size, texts(root.find("size")), str(path))
    objects = enumerate(root.iterfind("object"), 1)
    shapes = [_shape(element, f"{path}: object {number}") for number, element in objects]
    file = folders.portable(root.findtext("filename", "").strip() or path.stem)
    return [], [Entry(file, None, shapes, records.frame_wh(size.width, size.height))]


def _shape(element: Element, where: str) -> Shape:
    found = validated(_Object, texts(element), where)
    # The VOC benchmark neither rewards nor punishes finding a difficult object.
    name = None if found.difficult else found.name
    pairs = map(texts, element.iterfind("attributes/attribute"))
    attributes = validated(Attributes, {pair.get("name", ""): pair.get("value") for pair in pairs}, where)
    if fields := texts(element.find("robndbox")):
        turned = validated(_TurnedBox, fields, where)
        centre, half = np.array([turned.cx, turned.cy]), np.array([turned.w, turned.h]) / 2
        box = np.concatenate([centre - half, centre + half])
        return records.box_shape(where, name, box, np.degrees(turned.angle), attributes)
    corners = np.reshape(
        [value for _, value in validated(_Box, texts(element.find("bndbox")), where)], (2, 2)
    )
    # A click without a drag stays without area. Tools that count from 0 write a 0 at the edge.
    first = (corners == corners.min(axis=0)) & (corners[0] != corners[1])
    box = (corners - first * corners.clip(0, 1)).ravel()
    return records.box_shape(where, name, box, attributes.rotation or 0, attributes)
