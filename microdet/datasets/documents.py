"""Recognises the format of a JSON or XML label file by its content, and reads it."""

import json
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from microdet.datasets import coco, cvat, folders, label_studio, labelme, voc
from microdet.datasets.annotations import Entry
from microdet.datasets.records import IGNORE_NAME
from microdet.errors import DatasetError

SUFFIXES = frozenset({".json", ".xml"})
# Of several formats in one folder, the one with most images is read, or else the first here.
FORMATS = {"COCO": coco, "CVAT": cvat, "Label Studio": label_studio, "VOC": voc, "LabelMe": labelme}
ONE_FILE_PER_IMAGE = ("VOC", "LabelMe")


@dataclass(frozen=True)
class Document:
    path: Path
    format: str
    classes: list[str]
    """Those that the file declares, in its order."""
    entries: list[Entry]
    problems: list[str]


def parse(data: bytes, path: Path) -> Document | None:
    """None for a file of another kind. `path` only names it."""
    is_xml = path.suffix.lower() == ".xml" or b"<" in data[:4]
    try:
        content = ElementTree.fromstring(data.lstrip()) if is_xml else json.loads(data)
    except (ValueError, LookupError, RecursionError, ElementTree.ParseError) as error:
        raise DatasetError(f"{path}: not valid {'XML' if is_xml else 'JSON'} ({error})") from error
    for element in content.iter() if is_xml else ():
        # Scripts that write these formats add a namespace or capitals; an object must not pass unseen.
        element.tag = element.tag.rpartition("}")[2].lower()
    for name, module in FORMATS.items():
        if module.recognises(content):
            problems: list[str] = []
            classes, entries = module.read(content, path, problems)
            return Document(path, name, [each for each in classes if each != IGNORE_NAME], entries, problems)
    return None


def load_all(files: list[Path], problems: list[str]) -> list[Document]:
    """The label files among `files`, all of one format."""
    documents = []
    for path in folders.with_suffix(files, SUFFIXES):
        # The original COCO set has files of captions and key points for the same images.
        if path.name.startswith(("captions_", "person_keypoints_")):
            continue
        try:
            if document := parse(folders.read_bytes(path), path):
                documents.append(document)
        except DatasetError as error:
            problems.append(f"{error}; file left out")
    by_format = [[document for document in documents if document.format == name] for name in FORMATS]
    chosen = max(by_format, key=lambda group: sum(len(document.entries) for document in group))
    problems += [
        f"{group[0].path}: is {group[0].format} in a {chosen[0].format} set ({len(group)} in all); left out"
        for group in by_format
        if group and chosen and group is not chosen
    ]
    return chosen or documents


def class_names(documents: list[Document]) -> list[str]:
    """The declared classes, then any others by the alphabet."""
    used = {shape.name for document in documents for entry in document.entries for shape in entry.shapes}
    declared = [name for document in documents for name in document.classes]
    return list(dict.fromkeys([*declared, *sorted(filter(None, used))]))
