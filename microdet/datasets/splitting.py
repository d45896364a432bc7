"""Divides a set 8:1:1 where its files give no split."""

import contextlib
import hashlib
import os
import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from microdet.datasets import folders
from microdet.datasets.labels import Sample
from microdet.errors import DatasetError, explain
from microdet.files import write_atomic

RECORD_NAME = ".microdet-split.json"

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")


class _Record(BaseModel):
    """Names alone cannot tell which of two near-identical frames came first."""

    version: Literal[1] = 1
    splits: dict[str, Split]
    """By the image's path from the set's folder."""


def divide(samples: list[Sample], root: Path, problems: list[str], remember: bool) -> dict[str, list[Sample]]:
    """Images in the record keep their split, and new ones follow those that they are near-identical to."""
    samples = sorted(samples, key=_order)
    keys = [ascii(Path(os.path.relpath(sample.path, root)).as_posix())[1:-1] for sample in samples]
    recorded = _load(root / RECORD_NAME)
    placed = recorded | _place_new(samples, keys, recorded, problems)
    if "train" not in map(placed.get, keys):
        placed |= dict.fromkeys(keys, "train")
    if remember and placed.keys() - recorded.keys():
        # A read-only set is split in the same way each time.
        with contextlib.suppress(OSError):
            write_atomic(
                root / RECORD_NAME, _Record(splits=placed | recorded).model_dump_json(indent=0).encode()
            )
    return {
        split: [sample for key, sample in zip(keys, samples, strict=True) if placed.get(key) == split]
        for split in SPLITS
    }


def _place_new(
    samples: list[Sample], keys: list[str], recorded: dict[str, Split], problems: list[str]
) -> dict[str, Split]:
    new = {position for position, key in enumerate(keys) if key not in recorded}
    if not new:
        return {}
    from microdet.datasets.grouping import groups  # SciPy is slow to import.

    placed: dict[str, Split] = {}
    for group in groups(samples, new):
        taken = sorted({recorded[keys[position]] for position in group if position not in new})
        for position in sorted(new.intersection(group)):
            if len(taken) > 1:
                path, both = samples[position].path, " and ".join(taken)
                problems.append(f"{path}: is near-identical to images in {both}; image left out")
            else:
                placed[keys[position]] = taken[0] if taken else _by_name(samples[group[0]].path)
    return placed


def _order(sample: Sample) -> tuple[str, Path]:
    """As a counter or a clock names them: 9 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), sample.path.stem), sample.path


def _by_name(path: Path) -> Split:
    tenth = int.from_bytes(hashlib.sha256(os.fsencode(path.name)).digest()) % 10
    return SPLITS[max(tenth - 7, 0)]


def _load(path: Path) -> dict[str, Split]:
    try:
        return _Record.model_validate_json(folders.read_bytes(path)).splits if path.exists() else {}
    except ValidationError as error:
        raise DatasetError(
            f"{path}: unreadable ({explain(error)}); delete it to split the set anew"
        ) from error
