"""Finds the images that label files name, and the splits that they lie in."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from microdet.datasets import folders
from microdet.datasets.annotations import Entry
from microdet.datasets.documents import ONE_FILE_PER_IMAGE, Document


def home(path: Path) -> Path:
    """The folder that holds a label file's images, at any depth."""
    return path.parent.parent if re.match("annot|labels?$", path.parent.name.lower()) else path.parent


class Index:
    """Finds images by the end of their path: its start is often a folder on the labelling server."""

    def __init__(self, files: list[Path]) -> None:
        self._by_tail = defaultdict(list)
        self._by_stem = defaultdict(list)
        for file in files:
            self._by_stem[_folded(file.stem)].append(file)
            for tail in _tails(file):
                self._by_tail[tail].append(file)

    def named(self, written: Path, name_is_unique: bool = True) -> list[Path]:
        """The best matches. A bare name that is not unique could be another entry's image."""
        decoded = folders.referenced(str(written))
        # Label Studio puts eight hex digits before the name of an upload.
        uploaded = decoded.parent / re.sub(r"^[0-9a-f]{8}-", "", decoded.name)
        tails = [tail for path in (written, decoded, uploaded) for tail in _tails(path)]
        usable = (tail for tail in tails if name_is_unique or len(tail) > 1)
        return next(filter(None, map(self._by_tail.get, usable)), [])

    def with_stem(self, stem: str) -> list[Path]:
        return self._by_stem.get(_folded(stem), [])


def _folded(name: str) -> str:
    """macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", name).casefold()


def _tails(path: Path) -> list[tuple[str, ...]]:
    """Longest first."""
    parts = tuple(_folded(part) for part in path.parts[-4:])
    return [parts[start:] for start in range(len(parts))]


def locate(documents: list[Document], root: Path, problems: list[str]) -> Iterator[Entry]:
    """An entry whose image is not found is reported, and keeps a relative path."""

    @cache
    def images_in(folder: Path) -> list[Path]:
        return folders.with_suffix(folders.walk(folder))

    @cache
    def index(folder: Path, split: str | None) -> Index:
        files = images_in(folder)
        return Index([file for file in files if split and folders.split_around(file, root) == split] or files)

    listed, used = _listed_splits(root), set()
    for document in documents:
        path, is_single = document.path, document.format in ONE_FILE_PER_IMAGE
        folder = home(path) if images_in(home(path)) else root
        own_split = listed.get(path.stem) if is_single else _split_in_name(path)
        name_uses = Counter((entry.split, _folded(entry.path.name)) for entry in document.entries)
        for entry in document.entries:
            split = entry.split or own_split or folders.split_around(path, root)
            is_unique = name_uses[entry.split, _folded(entry.path.name)] == 1
            # Such files are renamed with their images, and go on stating the old name.
            files = _nearest(index(folder, split).with_stem(path.stem), path) if is_single else []
            if len(files) != 1:
                files = _as_written(entry.path, path) or index(folder, split).named(entry.path, is_unique)
            if len(files) == 1:
                used.add(files[0])
                yield replace(entry, path=files[0], split=split or folders.split_around(files[0], root))
                continue
            fault = f"is no PNG, JPEG, TIFF or BMP file in {folder}"
            fault = f"could be {files[0]} or {files[1]}" if files else fault
            problems.append(f"{path}: {entry.path.as_posix()} {fault}; image left out")
            yield replace(entry, path=entry.path.relative_to(entry.path.anchor), split=split)
    if documents[0].format in ONE_FILE_PER_IMAGE and len(documents) > 1:
        # These tools save no file for an image that nobody has looked at.
        homes, stems = {file.parent for file in used}, {file.stem for file in used}
        unlabelled = [file for file in images_in(root) if file.parent in homes and file.stem not in stems]
        problems += [f"{file}: has no usable label file; image left out" for file in unlabelled]


def _nearest(files: list[Path], label_file: Path) -> list[Path]:
    """Those whose folders have most names in common with the label file's."""
    shared = [len({*file.parent.parts} & {*label_file.parent.parts}) for file in files]
    most = max(shared, default=0)
    return [file for file, count in zip(files, shared, strict=True) if count == most]


def _as_written(written: Path, label_file: Path) -> list[Path]:
    files = (Path(os.path.normpath(base / written)) for base in (label_file.parent, home(label_file)))
    # Path.is_file raises on a name that is too long.
    return list(filter(os.path.isfile, files))[:1]


def _split_in_name(path: Path) -> str | None:
    named = set(filter(None, map(folders.split_named, re.split(r"[-_. ]", path.stem))))
    return named.pop() if len(named) == 1 else None


def _listed_splits(root: Path) -> dict[str, str]:
    """By stem, from VOC's ImageSets/Main."""
    lists = [
        file
        for file in folders.with_suffix(folders.walk(root), {".txt"})
        if file.parent.name.lower() in ("main", "imagesets")
    ]
    splits = {}
    # Last wins: trainval.txt sorts before val.txt.
    for file in sorted(lists, key=lambda file: file.stem.lower()):
        if split := folders.split_named(file.stem.lower().replace("trainval", "train")):
            for line in folders.read_lines(file).values():
                name = folders.portable(line)
                splits[name.stem if folders.with_suffix([name]) else name.name] = split
    return splits
