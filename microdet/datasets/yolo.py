"""YOLO text files of boxes, polygons or oriented boxes, with or without a data.yaml."""

import contextlib
import re
from collections import defaultdict
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from microdet import geometry
from microdet.datasets import folders
from microdet.datasets.annotations import FRACTIONS, Entry, Shape
from microdet.errors import DatasetError

CONFIG_SUFFIXES = frozenset({".yaml", ".yml"})
MAX_CONFIG_MB = 1
"""YAML is slow to parse, and every such file in a folder is tried."""

Splits = dict[str | None, list[Path]]


def find_config(files: list[Path]) -> Path | None:
    """The outermost YAML file that describes a data set; of several, the one with the usual name."""
    ranked = defaultdict(list)
    for path in folders.with_suffix(files, CONFIG_SUFFIXES):
        usual = path.stem.lower() in ("data", "dataset")
        with contextlib.suppress(DatasetError):
            if usual or "train" in _load_config(path):
                ranked[len(path.parts), not usual].append(path)
    if not ranked:
        return None
    first, *others = ranked[min(ranked)]
    if others:
        raise DatasetError(f"both {first} and {others[0]} describe a data set; name the one to read")
    return first


def count_label_files(files: list[Path]) -> int:
    stems = {image.stem for image in folders.with_suffix(files)}
    return sum(file.stem in stems for file in folders.with_suffix(files, {".txt"}))


def read_config(path: Path, problems: list[str]) -> tuple[list[str], list[Entry]]:
    config, finder = _load_config(path), folders.Finder()
    bases = [*(path.parent / folders.portable(base) for base in _paths(config, "path", path)), path.parent]
    splits: Splits = defaultdict(list)
    for key in config:
        split = folders.split_named(key)
        if not split and (meant := get_close_matches(key, ["train", "val", "test"], 1, 0.65)):
            problems.append(f"{path}: {key} is no split (is {meant[0]} meant?); its images left out")
        for reference in _paths(config, key, path) if split else ():
            source = finder.follow(reference, *bases)
            images = _images_of(source, bases, finder, problems) if source else []
            if not images:
                problems.append(f"{path}: no images found at {key}: {reference}")
            splits[split] += images
    names = _config_names(config, path, finder)
    # A lost comma or a repeated number would give the later classes each other's names.
    if names and isinstance(count := config.get("nc"), str) and count not in ("", str(len(names))):
        problems.append(f"{path}: nc is {count}, but names lists {len(names)}; the names are used")
    if not splits:
        return read_folder(path.parent, folders.walk(path.parent), problems, names)
    names = names or _listed_names(folders.walk(path.parent))
    return _read_labels(splits, names, path.parent, finder, problems, has_keypoints="kpt_shape" in config)


def read_folder(
    root: Path, files: list[Path], problems: list[str], names: dict[int, str] | None = None
) -> tuple[list[str], list[Entry]]:
    """Splits come from lists of images such as train.txt, or else from the names of folders."""
    finder, images = folders.Finder(), folders.with_suffix(files)
    stems = {image.stem for image in images}
    splits: Splits = defaultdict(list)
    for path in folders.with_suffix(files, {".txt"}):
        if path.stem not in stems and (split := folders.split_named(path.stem)):
            splits[split] += _images_of(path, [root], finder, problems)
    if not any(splits.values()):
        for image in images:
            splits[folders.split_around(image, root)].append(image)
    names = names or _listed_names(files)
    # One split's folder of a Roboflow export: the names lie beside it.
    if not names and folders.split_named(root.name) and (config := finder.find(root.parent / "data.yaml")):
        names = _config_names(_load_config(config), config, finder)
    return _read_labels(splits, names, root, finder, problems)


def _load_config(path: Path) -> dict[str, Any]:
    try:
        # This loader keeps all values as text: to the others, the class 0402 is the number 258.
        config = yaml.load(folders.read_bytes(path, MAX_CONFIG_MB), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise DatasetError(f"{path}: not valid YAML ({' '.join(str(error).split())})") from error
    if not isinstance(config, dict):
        raise DatasetError(f"{path}: expected keys such as names, train and val")
    return {key.strip().lower(): value for key, value in config.items()}


def _paths(config: dict[str, Any], key: str, path: Path) -> list[str]:
    value = config.get(key, [])
    references = value if isinstance(value, list) else [value]
    if not all(isinstance(reference, str) for reference in references):
        raise DatasetError(f"{path}: {key} must be a path or a list of paths")
    return [reference for reference in references if reference not in ("", "null", "~")]


def _config_names(config: dict[str, Any], path: Path, finder: folders.Finder) -> dict[int, str]:
    names = config.get("names") or []
    if isinstance(names, str) and (file := finder.follow(names, path.parent)):
        return _read_names(file)
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not isinstance(names, dict) or not all(
        index.isdecimal() and isinstance(name, str) and name.strip() for index, name in names.items()
    ):
        raise DatasetError(f"{path}: names must be a list, or lines such as 0: resistor")
    return dict(sorted((int(index), name.strip()) for index, name in names.items()))


def _is_names_file(path: Path) -> bool:
    return path.name.lower() == "classes.txt" or path.suffix.lower() in (".names", ".labels")


def _read_names(path: Path) -> dict[int, str]:
    names = (line.rstrip(",; \t") for line in folders.read_lines(path).values())
    return dict(enumerate(filter(None, names)))


def _listed_names(files: list[Path]) -> dict[int, str]:
    """labelImg leaves a list in each folder; a later one may be longer."""
    names: dict[int, str] = {}
    for path in filter(_is_names_file, files):
        for index, name in _read_names(path).items():
            if names.setdefault(index, name) != name:
                raise DatasetError(f"{path}: class {index} is {name}, but {names[index]} in another list")
    return names


def _images_of(source: Path, bases: list[Path], finder: folders.Finder, problems: list[str]) -> list[Path]:
    """`source` is a folder or a list of images."""
    if source.is_dir():
        return folders.with_suffix(folders.walk(source))
    images = []
    for number, line in folders.read_lines(source).items():
        if image := finder.follow(line, source.parent, *bases):
            images.append(image)
        else:
            problems.append(f"{source}:{number}: {line} is missing; image left out")
    return images


def _label_file(image: Path, finder: folders.Finder) -> Path | None:
    parts, name = image.parent.parts, f"{image.stem}.txt"
    mirrors = [
        Path(*parts[:depth], "labels", *parts[depth + 1 :])
        for depth, part in enumerate(parts)
        if part.lower() in ("images", "jpegimages")
    ]
    return finder.first(folder / name for folder in [*mirrors[-1:], image.parent, image.parent / "labels"])


def _read_labels(
    splits: Splits,
    names: dict[int, str],
    root: Path,
    finder: folders.Finder,
    problems: list[str],
    has_keypoints: bool = False,
) -> tuple[list[str], list[Entry]]:
    wanted: list[tuple[Path, str | None, Path | None]] = []
    for split, images in splits.items():
        files = [_label_file(image, finder) for image in images]
        if images and not any(files):
            problems.append(f"{images[0].parent}: no image has a YOLO label file; images left out")
        else:
            wanted += [(image, split, file) for image, file in zip(images, files, strict=True)]
    paired = {file for _, _, file in wanted if file}
    nearby = [
        file for folder in sorted({file.parent for file in paired}) for file in sorted(folder.iterdir())
    ]
    for file in folders.with_suffix(nearby if any(splits.values()) else folders.walk(root), {".txt"}):
        is_other = (
            _is_names_file(file) or folders.split_named(file.stem) or file.name.startswith((".", "README"))
        )
        if file not in paired and not is_other:
            problems.append(f"{file}: has no PNG, JPEG, TIFF or BMP image in any split; labels left out")
            wanted.append((file.relative_to(file.anchor), None, file))
    entries = []
    for image, split, label_file in wanted:
        if label_file is None:
            problems.append(f"{image}: has no label file; used as background")
        try:
            lines = folders.read_lines(label_file) if label_file else {}
            shapes = [_shape(line, names, has_keypoints, f"{label_file}:{n}") for n, line in lines.items()]
            entries.append(Entry(image, split, shapes, FRACTIONS))
        except DatasetError as error:
            problems.append(f"{error}; image left out")
    if names:
        return list(names.values()), entries
    if entries:
        problems.append(f"{root}: no data.yaml or classes.txt names the classes; numbers used")
    return sorted({str(shape.name) for entry in entries for shape in entry.shapes}, key=int), entries


def _shape(line: str, names: dict[int, str], has_keypoints: bool, where: str) -> Shape:
    cells = re.sub(r"#.*|;|,(?!\S)", " ", line).split()
    # Unless commas are all that parts the numbers, they are the decimal marks of the system's language.
    cells = cells[0].split(",") if len(cells) == 1 else [cell.replace(",", ".") for cell in cells]
    try:
        index, *numbers = map(float, cells)
    except ValueError as error:
        raise DatasetError(f"{where}: expected numbers parted by spaces, got {line[:60]!r}") from error
    values = np.array(numbers[:4] if has_keypoints else numbers)
    if len(values) < 4 or len(values) % 2:
        raise DatasetError(
            f"{where}: expected a class and then a box or x y pairs, got {len(values) + 1} numbers"
        )
    if not index.is_integer() or index < 0 or (names and int(index) not in names):
        raise DatasetError(f"{where}: the class {index:g} is not among the data set's names")
    if not (np.abs(values) < 2).all():
        raise DatasetError(f"{where}: coordinates must be fractions of the image, from 0 to 1")
    name, points = names.get(int(index), str(int(index))), values.reshape(-1, 2)
    if len(points) > 2:
        return Shape(where, name, geometry.bounds(points), points)
    centre, size = points
    return Shape(where, name, np.concatenate([centre - size / 2, centre + size / 2]))
