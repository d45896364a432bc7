"""Recognises a data set's format and reads it."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from microdet.datasets import documents, folders, locating, splitting, yolo
from microdet.datasets.annotations import Entry, checked_size_wh, to_sample
from microdet.datasets.labels import Dataset, Sample
from microdet.errors import DatasetError, MicrodetError

_EXPECTED = "give a folder or label file of COCO, YOLO, VOC, CVAT, LabelMe or Label Studio"

Given = dict[str | None, dict[Path, Sample]]
"""Samples by the split that the files give them, and by path."""


@dataclass(frozen=True)
class Source:
    """A data set as its label files state it."""

    root: Path
    format: str
    classes: tuple[str, ...]
    entries: list[Entry]


def read_dataset(path: str | Path) -> Dataset:
    """`path` is a folder, a YOLO data.yaml, or a .json or .xml of labels. No split in the result is empty."""
    problems: list[str] = []
    source = read_source(path, problems)
    found = [entry for entry in source.entries if entry.path.is_absolute()]
    given = to_samples(found, source.classes, lambda entry: checked_size_wh(entry.path), problems)
    if not any(given.values()):
        raise DatasetError(nothing_usable(path, problems))
    splits = to_splits(given, source.root, problems, remember=True)
    return Dataset(source.classes, splits, list(map(one_line, problems)))


def read_export(data: bytes, name: str, sizes_wh: Mapping[str, tuple[int, int]]) -> Dataset:
    """Reads the label file `name` without its images, whose sizes are given by file name.

    Each sample's path is its key in `sizes_wh`, and all are in "train". Other images are left out as problems.
    """
    if data.startswith(b"PK"):
        raise DatasetError(f"{name}: is an archive; unpack it and give the .xml or .json in it")
    document = documents.parse(data, Path(name))
    if document is None:
        raise DatasetError(f"{name}: not a label file of COCO, VOC, CVAT, LabelMe or Label Studio")
    known = {Path(key): size_wh for key, size_wh in sizes_wh.items()}
    index, problems, entries = locating.Index(list(known)), document.problems, []
    for entry in document.entries:
        files = [entry.path] if entry.path in known else index.named(entry.path)
        if len(files) == 1:
            entries.append(replace(entry, path=files[0], split="train"))
        else:
            problems.append(f"{name}: {entry.path.as_posix()} matches {len(files)} known images; left out")
    classes = tuple(documents.class_names([document]))
    samples = list(to_samples(entries, classes, lambda entry: known[entry.path], problems)["train"].values())
    return Dataset(classes, {"train": samples} if samples else {}, list(map(one_line, problems)))


def nothing_usable(path: str | Path, problems: list[str]) -> str:
    return f"{path}: no usable labelled image ({one_line(problems[0]) if problems else _EXPECTED})"


def one_line(problem: str) -> str:
    return " ".join(problem.splitlines())


def read_source(path: str | Path, problems: list[str]) -> Source:
    path = Path(os.path.normpath(Path(path).absolute()))
    if path.is_dir():
        files = folders.walk(path)
        if config := yolo.find_config(files):
            return _from_yolo(path, *yolo.read_config(config, problems))
        found = documents.load_all(files, problems)
        if found and sum(len(document.entries) for document in found) >= yolo.count_label_files(files):
            return _from_documents(path, found, problems)
        problems += [
            f"{one.path}: is {one.format} in a YOLO set ({len(found)} in all); left out" for one in found[:1]
        ]
        if problems or folders.with_suffix(files, {".txt"}):
            return _from_yolo(path, *yolo.read_folder(path, files, problems))
    elif not path.exists():
        raise DatasetError(f"{path}: no such file or folder")
    elif path.suffix.lower() in yolo.CONFIG_SUFFIXES:
        return _from_yolo(path.parent, *yolo.read_config(path, problems))
    elif path.suffix.lower() == ".zip":
        raise DatasetError(f"{path}: is an archive; unpack it and give the folder")
    elif path.suffix.lower() in documents.SUFFIXES and (
        one := documents.parse(folders.read_bytes(path), path)
    ):
        return _from_documents(locating.home(path), [one], problems)
    raise DatasetError(f"{path}: not a known kind of data set; {_EXPECTED}")


def _from_yolo(root: Path, names: list[str], entries: list[Entry]) -> Source:
    return Source(root, "YOLO", tuple(dict.fromkeys(names)), entries)


def _from_documents(root: Path, found: list[documents.Document], problems: list[str]) -> Source:
    problems += [problem for document in found for problem in document.problems]
    entries = list(locating.locate(found, root, problems))
    return Source(root, found[0].format, tuple(documents.class_names(found)), entries)


def to_samples(
    entries: list[Entry],
    classes: tuple[str, ...],
    size_wh: Callable[[Entry], tuple[int, int]],
    problems: list[str],
) -> Given:
    class_indices = {name: index for index, name in enumerate(classes)}
    given: Given = defaultdict(dict)
    for entry in entries:
        try:
            if entry.path in given[entry.split]:
                raise DatasetError(f"{entry.path}: is listed a second time")
            given[entry.split][entry.path] = to_sample(entry, size_wh(entry), class_indices, problems)
        except MicrodetError as error:
            problems.append(f"{error}; image left out")
    if all(shape.rect is None for entry in entries for shape in entry.shapes):
        _forget_upright_rects([sample for samples in given.values() for sample in samples.values()])
    return given


def to_splits(given: Given, root: Path, problems: list[str], remember: bool) -> dict[str, list[Sample]]:
    """`remember` allows a split that is made here to be recorded in `root`."""
    given = defaultdict(dict, given)
    loose = given.pop(None, {})
    if not any(given.values()):
        made = splitting.divide(list(loose.values()), root, problems, remember)
        return {split: samples for split, samples in made.items() if samples}
    placed = {path for samples in given.values() for path in samples}
    given["train"] |= {path: sample for path, sample in loose.items() if path not in placed}
    for split in ("val", "test"):
        if shared := given[split].keys() & given["train"].keys():
            problems.append(
                f"{min(shared)}: is in train and {split} ({len(shared)} in all), so scores flatter"
            )
    return {split: list(given[split].values()) for split in splitting.SPLITS if given[split]}


def _forget_upright_rects(samples: list[Sample]) -> None:
    """Tools also save plain boxes as outlines. If none in the set is turned, they tell no angle."""
    angles_deg = np.concatenate([[], *(sample.labels.rects[:, 4] for sample in samples)])
    if not (np.abs((angles_deg + 45) % 90 - 45) > 0.01).any():
        for sample in samples:
            sample.labels.rects[:] = np.nan
