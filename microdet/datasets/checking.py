"""What a data set holds, and what is wrong with it. Labels are checked even where their image is missing."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from microdet.datasets import reading
from microdet.datasets.annotations import FRACTIONS, Entry, checked_size_wh
from microdet.datasets.labels import IGNORE, Sample
from microdet.errors import DatasetError

_UNKNOWN_WH = (1000, 1000)


class ClassReport(BaseModel):
    labels: int
    images: int
    oriented: int
    splits: dict[str, int]
    """Labels in each split."""
    side_px: tuple[float, float, float] | None
    """The least, median and greatest shorter side of the boxes."""


class Report(BaseModel):
    version: int = 1
    format: str
    images: int
    missing_images: int
    """Counted in `images`, but in no split."""
    background_images: int
    labels: int
    ignored_regions: int
    splits: dict[str, int]
    image_sizes: dict[str, int]
    classes: dict[str, ClassReport]
    problems: dict[str, list[str]]
    """By file."""


def check_dataset(path: str | Path) -> Report:
    """Writes nothing."""
    faults: list[str] = []
    source = reading.read_source(path, faults)
    # The faults in the labels come first, or a list of missing images would bury them.
    problems: list[str] = []
    given = reading.to_samples(source.entries, source.classes, _size_wh, problems)
    samples = [sample for each in given.values() for sample in each.values()]
    if not samples:
        raise DatasetError(reading.nothing_usable(path, faults + problems))
    problems += _spellings(source)
    found = {
        split: {file: one for file, one in each.items() if file.is_absolute()}
        for split, each in given.items()
    }
    splits = reading.to_splits(found, source.root, problems, remember=False)
    unsized = {
        entry.path for entry in source.entries if not entry.path.is_absolute() and not _has_size(entry)
    }
    classes = np.concatenate([sample.labels.classes for sample in samples])
    sizes = Counter("unknown" if s.path in unsized else "{}x{}".format(*s.size_wh) for s in samples)
    return Report(
        format=source.format,
        images=len(samples),
        missing_images=sum(not sample.path.is_absolute() for sample in samples),
        background_images=sum(bool((sample.labels.classes == IGNORE).all()) for sample in samples),
        labels=int((classes != IGNORE).sum()),
        ignored_regions=int((classes == IGNORE).sum()),
        splits={split: len(each) for split, each in splits.items()},
        image_sizes=dict(sizes.most_common()),
        classes=_class_reports(source.classes, samples, splits, unsized),
        problems=_by_file(problems + faults, source.root),
    )


def _spellings(source: reading.Source) -> list[str]:
    """Where labels are typed by hand, a slip of the shift key makes a new class."""
    firsts = {name.casefold(): name for name in reversed(source.classes)}
    return [
        f"{shape.where}: the class {shape.name} differs from {first} only in letter case; kept apart"
        for entry in source.entries
        for shape in entry.shapes
        if shape.name and (first := firsts[shape.name.casefold()]) != shape.name
    ]


def _has_size(entry: Entry) -> bool:
    return entry.frame_wh not in (None, FRACTIONS)


def _size_wh(entry: Entry) -> tuple[int, int]:
    if entry.path.is_absolute():
        return checked_size_wh(entry.path)
    if entry.frame_wh == FRACTIONS:
        return _UNKNOWN_WH
    far_corners = np.reshape([shape.box[2:] for shape in entry.shapes], (-1, 2))
    width, height = entry.frame_wh or far_corners.max(axis=0, initial=max(_UNKNOWN_WH))
    return int(np.ceil(width)), int(np.ceil(height))


def _class_reports(
    names: tuple[str, ...], samples: list[Sample], splits: dict[str, list[Sample]], unsized: set[Path]
) -> dict[str, ClassReport]:
    classes, boxes, rects = (
        np.concatenate([getattr(sample.labels, field) for sample in samples])
        for field in ("classes", "boxes", "rects")
    )
    owners = np.repeat(np.arange(len(samples)), [len(sample.labels) for sample in samples])
    is_sized = np.array([sample.path not in unsized for sample in samples])[owners]
    sides_px = (boxes[:, 2:] - boxes[:, :2]).min(axis=1)
    counts = {
        split: Counter(i for s in each for i in s.labels.classes.tolist()) for split, each in splits.items()
    }
    reports = {}
    for index, name in enumerate(names):
        rows = classes == index
        sides = sides_px[rows & is_sized]
        reports[name] = ClassReport(
            labels=int(rows.sum()),
            images=len(set(owners[rows])),
            oriented=int(np.isfinite(rects[rows, 4]).sum()),
            splits={split: count[index] for split, count in counts.items()},
            side_px=tuple(np.percentile(sides, [0, 50, 100]).round(1)) if len(sides) else None,
        )
    return reports


def _by_file(problems: list[str], root: Path) -> dict[str, list[str]]:
    """A problem starts with its file, and may go on with a line number."""
    grouped = defaultdict(list)
    for problem in map(reading.one_line, problems):
        place, _, text = problem.partition(": ")
        if numbered := re.fullmatch(r"(.*):(\d+)", place):
            place, text = numbered[1], f"line {numbered[2]}: {text}"
        file = Path(place)
        grouped[(file.relative_to(root) if file.is_relative_to(root) else file).as_posix()].append(text)
    return dict(sorted(grouped.items()))
