"""Captures out to a labelling tool, and labels or whole data sets in."""

import shutil
import time
from pathlib import Path
from typing import Literal, cast

from pydantic import ValidationError

from microdet.datasets import writing
from microdet.datasets.folders import read_bytes
from microdet.datasets.labels import Dataset
from microdet.datasets.reading import read_dataset, read_export
from microdet.errors import DatasetError, ImageError, explain
from microdet.files import write_atomic
from microdet.images import read_image
from microdet.workspace.captures import Captures, to_dataset
from microdet.workspace.problems import warn_of
from microdet.workspace.records import Origin, Split, from_arrays

Format = Literal["cvat", "label-studio", "coco"]


def export(captures: Captures, folder: Path, kind: Format, reviewed_too: bool = False) -> int:
    """For a tool, the captures that await review; as COCO, the reviewed ones. Gives their number."""
    chosen = captures.labelled(True if kind == "coco" else None if reviewed_too else False)
    if not chosen:
        lack = "is reviewed" if kind == "coco" else "awaits review; add --all for the reviewed ones"
        raise DatasetError(f"no capture {lack}")
    if folder.exists() and any(folder.iterdir()):
        raise DatasetError(f"{folder}: is not empty; name a new folder")
    captures.share(chosen)
    dataset = to_dataset(chosen, captures.folder)
    if kind == "coco":
        writing.write_coco(dataset, folder)
        return len(chosen)
    (folder / "images").mkdir(parents=True)
    for capture in chosen:
        shutil.copyfile(captures.folder / capture.file, folder / "images" / capture.file)
    if kind == "cvat":
        write_atomic(folder / "labels.json", writing.cvat_labels(dataset.classes))
        write_atomic(folder / "annotations.xml", writing.cvat_xml(dataset))
    else:
        unreviewed = {captures.folder / capture.file for capture in chosen if not capture.reviewed}
        write_atomic(folder / "interface.xml", writing.label_studio_config(dataset.classes))
        write_atomic(folder / "tasks.json", writing.label_studio_json(dataset, unreviewed=unreviewed))
    return len(chosen)


def import_labels(captures: Captures, path: Path) -> int:
    """A tool's label file for exported captures, or a data set with its images. All of it counts as reviewed.

    Gives the number of images.
    """
    known = {capture.file: capture for capture in captures.page().captures}
    dataset = Dataset((), {}, [])
    if path.is_file() and path.suffix.lower() in (".xml", ".json"):
        sizes_wh = {file: (capture.width, capture.height) for file, capture in known.items()}
        dataset = read_export(read_bytes(path), str(path), sizes_wh)
    if not dataset.splits:
        dataset = read_dataset(path)
    count, problems = 0, list(dataset.problems)
    splits = dict(dataset.splits)
    is_split = len(splits) > 1  # Then its own near-duplicates are together already.
    if is_split and "test" not in splits:  # The comparison needs some.
        half = len(splits["val"]) // 2
        splits["val"], splits["test"] = splits["val"][:half], splits["val"][half:]
    for split, samples in splits.items():
        for sample in samples:
            try:
                labels = from_arrays(sample.labels, dataset.classes)
                origin = Origin(captured_at=time.time(), reason="import", source=sample.path.name)
                capture = known.get(sample.path.name) or captures.add(
                    read_image(sample.path), origin, among_imports=not is_split
                )
                if (capture.width, capture.height) != sample.size_wh:
                    raise ImageError(f"it has another size than capture {capture.id}")
                if (revision := captures.shared_revision(capture.id)) not in (None, capture.revision):
                    raise DatasetError(
                        f"capture {capture.id} has been corrected here since; export it again to change it"
                    )
                given = cast(Split, split) if is_split else None
                captures.share([captures.label(capture.id, labels, revision=revision, split=given)])
                count += 1
            except (ImageError, DatasetError, ValidationError) as error:
                cause = explain(error) if isinstance(error, ValidationError) else str(error)
                problems.append(f"{sample.path}: {cause.removeprefix(f'{sample.path}: ')}; image left out")
    warn_of(problems)
    return count
