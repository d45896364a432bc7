"""Recognises a data set's format and reads it."""

import hashlib
import os
from collections import defaultdict
from pathlib import Path

import numpy as np

from microdet.datasets import coco, folders, yolo
from microdet.datasets.annotations import Entry, to_sample
from microdet.datasets.labels import Dataset, Sample
from microdet.errors import DatasetError, MicrodetError

_EXPECTED = "give a COCO or YOLO folder, a COCO .json or a data.yaml"


def read_dataset(path: str | Path) -> Dataset:
    """`path` is a folder, a YOLO data.yaml or a COCO .json. No split in the result is empty."""
    path = Path(os.path.normpath(Path(path).absolute()))
    problems: list[str] = []
    names, entries = _read_entries(path, problems)
    class_indices = {name: index for index, name in enumerate(dict.fromkeys(names))}
    given: dict[str | None, dict[Path, Sample]] = defaultdict(dict)
    for entry in entries:
        try:
            if entry.path in given[entry.split]:
                raise DatasetError(f"{entry.path}: is listed a second time")
            given[entry.split][entry.path] = to_sample(entry, class_indices, problems)
        except MicrodetError as error:
            problems.append(f"{error}; image left out")
    problems = [" ".join(problem.splitlines()) for problem in problems]
    if not any(given.values()):
        raise DatasetError(f"{path}: no usable labelled image ({problems[0] if problems else _EXPECTED})")
    splits = _splits(given, problems)
    _forget_upright_rects([sample for samples in splits.values() for sample in samples])
    return Dataset(tuple(class_indices), splits, problems)


def _read_entries(path: Path, problems: list[str]) -> tuple[list[str], list[Entry]]:
    if path.is_dir():
        files = folders.walk(path)
        if config := yolo.find_config(files):
            return yolo.read_config(config, problems)
        if documents := coco.load_all(files, problems):
            return coco.read(documents, path, problems)
        if problems or folders.with_suffix(files, {".txt"}):
            return yolo.read_folder(path, files, problems)
    elif not path.exists():
        raise DatasetError(f"{path}: no such file or folder")
    elif path.suffix.lower() in yolo.CONFIG_SUFFIXES:
        return yolo.read_config(path, problems)
    elif path.suffix.lower() == ".json" and (document := coco.load(path)):
        return coco.read({path: document}, coco.home(path), problems)
    elif path.suffix.lower() == ".zip":
        raise DatasetError(f"{path}: is an archive; unpack it and give the folder")
    raise DatasetError(f"{path}: not a known kind of data set; {_EXPECTED}")


def _splits(given: dict[str | None, dict[Path, Sample]], problems: list[str]) -> dict[str, list[Sample]]:
    loose = given.pop(None, {})
    if any(given.values()):
        placed = {path for samples in given.values() for path in samples}
        given["train"] |= {path: sample for path, sample in loose.items() if path not in placed}
    else:
        for path, sample in loose.items():
            tenth = int.from_bytes(hashlib.sha256(os.fsencode(path.name)).digest()) % 10
            given[{8: "val", 9: "test"}.get(tenth, "train")][path] = sample
        if not given["train"]:
            given = defaultdict(dict, {"train": loose})
    for split in ("val", "test"):
        if shared := given[split].keys() & given["train"].keys():
            problems.append(
                f"{min(shared)}: is in train and {split} ({len(shared)} in all), so scores flatter"
            )
    return {split: list(given[split].values()) for split in ("train", "val", "test") if given[split]}


def _forget_upright_rects(samples: list[Sample]) -> None:
    """Tools also save plain boxes as outlines. If none in the set is turned, they tell no angle."""
    angles_deg = np.concatenate([sample.labels.rects[:, 4] for sample in samples])
    if not (np.abs((angles_deg + 45) % 90 - 45) > 0.01).any():
        for sample in samples:
            sample.labels.rects[:] = np.nan
