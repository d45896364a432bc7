"""Writes labels for other tools. Images are known by their file names, which must differ."""

import json
import shutil
from collections import Counter
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from microdet import geometry
from microdet.datasets.labels import FACES, IGNORE, Dataset, Sample
from microdet.datasets.records import IGNORE_NAME
from microdet.errors import DatasetError
from microdet.files import write_atomic

_UNKNOWN = "unknown"


class _Part(NamedTuple):
    class_index: int
    name: str
    box: list[float]
    rect: list[float]
    """The box at angle 0, unless `oriented`."""
    oriented: bool
    face: str | None
    cathode_deg: float | None


def _parts(sample: Sample, classes: tuple[str, ...]) -> Iterator[_Part]:
    labels = sample.labels
    oriented = np.isfinite(labels.rects[:, 4])
    columns = (labels.classes, labels.boxes, labels.outlines, oriented, labels.faces, labels.cathodes_deg)
    for index, box, rect, is_oriented, face, cathode_deg in zip(*(c.tolist() for c in columns), strict=True):
        name = IGNORE_NAME if index == IGNORE else classes[index]
        cathode_deg = None if np.isnan(cathode_deg) else cathode_deg
        yield _Part(index, name, box, rect, is_oriented, FACES[face] if face >= 0 else None, cathode_deg)


def _samples(dataset: Dataset) -> list[tuple[str, Sample]]:
    pairs = [(split, sample) for split, samples in dataset.splits.items() for sample in samples]
    for name, uses in Counter(sample.path.name.casefold() for _, sample in pairs).most_common(1):
        if uses > 1:
            raise DatasetError(f"{uses} images are called {name}; give each its own name")
    return pairs


def write_coco(dataset: Dataset, folder: Path) -> None:
    """Makes annotations/instances_SPLIT.json and images/SPLIT/ in a new or empty folder.

    Images are hard links where the file system allows it.
    """
    if folder.exists() and any(folder.iterdir()):
        raise DatasetError(f"{folder}: is not empty; name a new folder")
    for split, sample in _samples(dataset):
        copy = folder / "images" / split / sample.path.name
        copy.parent.mkdir(parents=True, exist_ok=True)
        try:
            copy.hardlink_to(sample.path.resolve())
        except OSError:
            shutil.copyfile(sample.path, copy)
    (folder / "annotations").mkdir(parents=True)
    for split, samples in dataset.splits.items():
        content = coco_json(Dataset(dataset.classes, {split: samples}, []))
        write_atomic(folder / "annotations" / f"instances_{split}.json", content)


def coco_json(dataset: Dataset) -> bytes:
    """All splits in one file, which does not tell them apart."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, (_, sample) in enumerate(_samples(dataset), 1):
        width, height = map(int, sample.size_wh)
        images.append({"id": image_id, "file_name": sample.path.name, "width": width, "height": height})
        for part in _parts(sample, dataset.classes):
            annotations.append({"id": len(annotations) + 1, "image_id": image_id} | _coco_annotation(part))
    categories = [{"id": n, "name": name, "supercategory": ""} for n, name in enumerate(dataset.classes, 1)]
    info = {"description": "microdet", "version": "1"}
    content = {"info": info, "licenses": [], "categories": categories, "images": images}
    return json.dumps(content | {"annotations": annotations}).encode()


def _coco_annotation(part: _Part) -> dict[str, Any]:
    left, top, right, bottom = part.box
    attributes = {"face": part.face, "cathode_deg": part.cathode_deg}
    return {
        "category_id": max(part.class_index, 0) + 1,
        "iscrowd": int(part.class_index == IGNORE),
        "bbox": [left, top, right - left, bottom - top],
        "area": part.rect[2] * part.rect[3],
        "segmentation": [geometry.corners(np.array([part.rect])).ravel().tolist()] if part.oriented else [],
        "attributes": {name: value for name, value in attributes.items() if value is not None},
        "microdet": {"box": part.box, "rect": part.rect if part.oriented else None},
    }


_CVAT_ATTRIBUTES = [
    {"name": name, "mutable": False, "input_type": kind, "default_value": values[0], "values": values}
    for name, kind, values in [
        ("face", "select", [_UNKNOWN, *FACES]),
        ("cathode_deg", "text", [""]),
        ("oriented", "checkbox", ["false"]),
    ]
]


def cvat_labels(classes: tuple[str, ...]) -> bytes:
    """JSON for the Raw tab of a task's labels: CVAT only takes labels and attributes that the task has."""
    labels = [
        {"name": name, "type": "any", "attributes": _CVAT_ATTRIBUTES} for name in (*classes, IGNORE_NAME)
    ]
    return json.dumps(labels, indent=2).encode()


def cvat_xml(dataset: Dataset) -> bytes:
    """CVAT for images 1.1."""
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    labels = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
    for name in (*dataset.classes, IGNORE_NAME):
        label = SubElement(labels, "label")
        SubElement(label, "name").text = name
        attributes = SubElement(label, "attributes")
        for fields in _CVAT_ATTRIBUTES:
            attribute = SubElement(attributes, "attribute")
            for tag, value in fields.items():
                SubElement(attribute, tag).text = "\n".join(value) if isinstance(value, list) else str(value)
    pairs = sorted(_samples(dataset), key=lambda pair: pair[1].path.name)
    for number, (split, sample) in enumerate(pairs):
        width, height = map(str, sample.size_wh)
        image = SubElement(
            root, "image", id=str(number), name=sample.path.name, subset=split, width=width, height=height
        )
        image.extend([_cvat_box(part) for part in _parts(sample, dataset.classes)])
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True)


def _cvat_box(part: _Part) -> Element:
    x, y, length, width, angle_deg = part.rect
    sides = {"xtl": x - length / 2, "ytl": y - width / 2, "xbr": x + length / 2, "ybr": y + width / 2}
    numbers = {key: str(value) for key, value in (sides | {"rotation": angle_deg % 360}).items()}
    box = Element("box", numbers, label=part.name, source="manual", occluded="0", z_order="0")
    SubElement(box, "attribute", name="face").text = part.face or _UNKNOWN
    SubElement(box, "attribute", name="cathode_deg").text = (
        "" if part.cathode_deg is None else str(part.cathode_deg)
    )
    SubElement(box, "attribute", name="oriented").text = str(part.oriented).lower()
    return box


def label_studio_config(classes: tuple[str, ...]) -> bytes:
    """The labelling interface that `label_studio_json` needs, as XML."""
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image", zoom="true", zoomControl="true")
    labels = SubElement(view, "RectangleLabels", name="label", toName="image", canRotate="true")
    labels.extend([Element("Label", value=name) for name in (*classes, IGNORE_NAME)])
    for name, values in (("face", FACES), ("oriented", ("true", "false"))):
        SubElement(view, "Header", value=name)
        choices = SubElement(view, "Choices", name=name, toName="image", perRegion="true", showInline="true")
        choices.extend([Element("Choice", value=value) for value in values])
    SubElement(view, "Header", value="cathode_deg")
    SubElement(view, "Number", name="cathode_deg", toName="image", perRegion="true", step="0.001")
    indent(view)
    return tostring(view, "utf-8")


def label_studio_json(
    dataset: Dataset,
    image_url: Callable[[Path], str] = lambda path: f"/data/local-files/?d=images/{quote(path.name)}",
    unreviewed: Container[Path] = (),
) -> bytes:
    """The labels of `unreviewed` images become predictions, which are read back only once submitted."""
    tasks = []
    for split, sample in _samples(dataset):
        parts = enumerate(_parts(sample, dataset.classes))
        results = [result for n, part in parts for result in _results(part, f"part{n}", sample.size_wh)]
        task: dict[str, Any] = {
            "data": {"image": image_url(sample.path), "file_name": sample.path.name, "split": split}
        }
        if sample.path in unreviewed:
            task["predictions"] = [{"model_version": "microdet", "result": results}]
        else:
            task["annotations"] = [{"result": results}]
        tasks.append(task)
    return json.dumps(tasks).encode()


def _results(part: _Part, region_id: str, size_wh: tuple[int, int]) -> Iterator[dict[str, Any]]:
    corner = geometry.corners(np.array([part.rect]))[0, 0]
    per_cent = (np.array([corner, part.rect[2:4]]) * 100 / size_wh).ravel().tolist()
    place = dict(zip(("x", "y", "width", "height"), per_cent, strict=True), rotation=part.rect[4] % 360)
    answers = [
        ("label", "rectanglelabels", [part.name]),
        ("oriented", "choices", [str(part.oriented).lower()]),
        ("face", "choices", part.face and [part.face]),
        ("cathode_deg", "number", part.cathode_deg),
    ]
    for name, kind, answer in answers:
        if answer is not None:
            yield {
                "id": region_id,
                "from_name": name,
                "to_name": "image",
                "type": kind,
                "original_width": int(size_wh[0]),
                "original_height": int(size_wh[1]),
                "image_rotation": 0,
                "value": place | {kind: answer},
            }
