"""Finding the files of a data set, which was often saved on another machine."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from microdet.errors import DatasetError
from microdet.images import SUFFIXES

MAX_FILES = 1_000_000
MAX_FILE_MB = 1000


def walk(folder: Path) -> list[Path]:
    """All files but hidden ones, in a fixed order. Links are followed, but not in circles."""
    files: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        files += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
        if len(files) > MAX_FILES:
            raise DatasetError(f"{folder}: past the limit of {MAX_FILES:,} files; name the data set's folder")
    return files


def with_suffix(files: Iterable[Path], suffixes: Iterable[str] = SUFFIXES) -> list[Path]:
    """By default, the images."""
    return [file for file in files if file.suffix.lower() in suffixes]


def read_bytes(path: Path, max_mb: int = MAX_FILE_MB) -> bytes:
    try:
        if path.stat().st_size > max_mb * 10**6:
            raise DatasetError(f"{path}: past the limit of {max_mb:,} MB for such a file")
        return path.read_bytes()
    except OSError as error:
        raise DatasetError(f"{path}: {error.strerror}") from error


def read_lines(path: Path) -> dict[int, str]:
    """The lines that hold more than a comment, by their number."""
    data = read_bytes(path)
    try:
        lines = data.decode(json.detect_encoding(data)).splitlines()
    except UnicodeDecodeError as error:
        raise DatasetError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    return {number: line for number, line in enumerate(map(str.strip, lines), 1) if line and line[0] != "#"}


def portable(reference: str) -> Path:
    """A path as written on any system. Windows copies one with quotes around it."""
    return Path(reference.strip().strip('"').replace("\\", "/"))


def referenced(url: str) -> Path:
    """The path in a URL of a labelling server or a storage service."""
    return portable(unquote(url.split("?d=")[-1].split("?")[0]))


def split_named(name: str) -> str | None:
    """The split that a name such as "Valid", "train2017" or "obj_train_data" stands for."""
    pattern = r"(?:obj_)?(train|val|test)(?:ing|id|idation)?[-_ ]?(?:\d*|data|set|images)"
    match = re.fullmatch(pattern, name.lower())
    return match[1] if match else None


def split_around(file: Path, root: Path) -> str | None:
    """The split named by the innermost folder, from `root` down, that names one."""
    folders = file.parent.parts[len(root.parts) - 1 :] if file.is_relative_to(root) else ()
    return next(filter(None, map(split_named, reversed(folders))), None)


class Finder:
    """Follows paths in any letter case, as Windows and macOS do. Lists each folder once."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, Path]] = {}

    def find(self, path: Path) -> Path | None:
        try:
            if path.exists():
                return path
            folder = self.find(path.parent) if path.name else None
            if folder is None:
                return None
            if folder not in self._listings:
                self._listings[folder] = {entry.name.casefold(): entry for entry in folder.iterdir()}
        except OSError:
            return None
        return self._listings[folder].get(path.name.casefold())

    def first(self, paths: Iterable[Path]) -> Path | None:
        return next(filter(None, map(self.find, paths)), None)

    def follow(self, reference: str, *bases: Path) -> Path | None:
        """The longest tail of `reference` that exists in a base; its head may be another machine's."""
        written = portable(reference)
        tails = []
        for start, part in enumerate(written.parts or ["."]):
            tails.append(Path(*written.parts[start:]))
            if split_named(part):  # Without this part, it could be another split's folder.
                break
        # Roboflow writes ../train/images for the folder beside its YAML, whatever lies one level up.
        inside = [tail for tail in tails if tail.parts[:1] != ("..",)]
        order = [*inside[:1], written, *inside[1:]]
        return self.first(base / tail for tail in order for base in bases)
