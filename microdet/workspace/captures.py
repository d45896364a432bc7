"""Lossless frames with their labels. An image is on the disk before its row is, and leaves after it."""

import hashlib
import json
import shutil
import sqlite3
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from microdet.datasets.labels import Dataset, Sample
from microdet.datasets.similar import fingerprint, near_identical
from microdet.errors import DatasetError
from microdet.files import write_atomic
from microdet.images import Rgb, encode_image
from microdet.workspace.database import Database
from microdet.workspace.errors import ConflictError, FullError, NotFoundError
from microdet.workspace.records import Capture, Label, Labelled, Optics, Origin, Split, Summary, to_arrays

RECENT = 300
"""A frame is held against this many of the latest captures, at about a millisecond each."""
SPARE_BYTES = 10**9
"""Automatic captures leave this much of the disk free."""

Order = Literal["certainty", "newest"]
_ORDERS = {"certainty": "certainty NULLS LAST, id", "newest": "id DESC"}
_JSON_COLUMNS = ("counts", "labels", "proposals", "optics")
_LABELS = TypeAdapter(list[Label])


class Page(BaseModel):
    total: int
    captures: list[Summary]


class Totals(BaseModel):
    captures: int
    reviewed: int
    bytes: int
    splits: dict[str, int] = Field(description="Reviewed images in train, val and test")
    classes: dict[str, int] = Field(description="Reviewed labels of each class")


class Captures:
    def __init__(self, database: Database, quota_bytes: float = float("inf")) -> None:
        self._database, self.quota_bytes = database, quota_bytes
        self.folder = database.root / "images"

    def scene_of(self, rgb: Rgb, among_imports: bool = True) -> str | None:
        """The name that a recent capture of the same scene shares with its near-duplicates."""
        query = """SELECT scene, fingerprint FROM captures JOIN details USING (id)
            WHERE ? OR reason != 'import' ORDER BY id DESC LIMIT ?"""
        with self._database.reading() as db:
            recent = db.execute(query, [among_imports, RECENT]).fetchall()
        own = fingerprint(rgb)
        return next((scene for scene, other in recent if near_identical(own, other)), None)

    def add(
        self,
        rgb: Rgb,
        origin: Origin,
        proposals: Sequence[Label] = (),
        optics: Optics | None = None,
        among_imports: bool = True,
    ) -> Capture:
        """The very same pixels again give the earlier capture."""
        png, kept = encode_image(rgb), origin.reason != "unsure"
        file = f"capture-{hashlib.sha256(png).hexdigest()[:16]}.png"
        row = origin.model_dump() | {"file": file, "bytes": len(png), "kept": kept}
        row |= {"width": rgb.shape[1], "height": rgb.shape[0], "counts": _counts(proposals)}
        row["scene"] = self.scene_of(rgb, among_imports) or file
        labels = _LABELS.dump_json(list(proposals)).decode()
        details = fingerprint(rgb), labels, labels, (optics or Optics()).model_dump_json()
        gone = [file]
        try:
            with self._database.writing() as db:
                if not db.execute(
                    "UPDATE captures SET kept = kept OR ? WHERE file = ?", [kept, file]
                ).rowcount:
                    gone += self._make_room(db, len(png), kept)
                    self.folder.mkdir(exist_ok=True)
                    write_atomic(self.folder / file, png)
                    query = f"INSERT INTO captures ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
                    number = db.execute(query, list(row.values())).lastrowid
                    db.execute("INSERT INTO details VALUES (?, ?, ?, ?, ?)", [number, *details])
                return _read(db, db.execute("SELECT id FROM captures WHERE file = ?", [file]).fetchone()[0])
        finally:
            self._remove_unlisted(gone)

    def get(self, number: int) -> Capture:
        with self._database.reading() as db:
            return _read(db, number)

    def page(
        self, reviewed: bool | None = None, order: Order = "certainty", offset: int = 0, limit: int = -1
    ) -> Page:
        chosen = "FROM captures WHERE reviewed = coalesce(?, reviewed)"
        with self._database.reading() as db:
            query = f"SELECT * {chosen} ORDER BY {_ORDERS[order]} LIMIT ? OFFSET ?"
            rows = db.execute(query, [reviewed, limit, offset]).fetchall()
            total = db.execute(f"SELECT count(*) {chosen}", [reviewed]).fetchone()[0]
        return Page(total=total, captures=[Summary(**_fields(row)) for row in rows])

    def labelled(self, reviewed: bool | None) -> list[Labelled]:
        query = """SELECT captures.*, labels FROM captures JOIN details USING (id)
            WHERE reviewed = coalesce(?, reviewed) ORDER BY id"""
        with self._database.reading() as db:
            rows = db.execute(query, [reviewed]).fetchall()
        return [Labelled(**_fields(row)) for row in rows]

    def totals(self) -> Totals:
        with self._database.reading() as db:
            count, size = db.execute("SELECT count(*), total(bytes) FROM captures").fetchone()
            splits = dict(
                db.execute("SELECT split, count(*) FROM captures WHERE reviewed GROUP BY 1").fetchall()
            )
            query = "SELECT key, sum(value) FROM captures, json_each(counts) WHERE reviewed GROUP BY 1"
            classes = dict(db.execute(query).fetchall())
        return Totals(
            captures=count, reviewed=sum(splits.values()), bytes=size, splits=splits, classes=classes
        )

    def label(
        self,
        number: int,
        labels: Sequence[Label],
        reviewed: bool = True,
        revision: int | None = None,
        split: Split | None = None,
    ) -> Capture:
        """With `revision`, it refuses to write over a later one. `split` is for a scene that has none yet."""
        with self._database.writing() as db:
            capture = _read(db, number)
            if revision not in (None, capture.revision):
                raise ConflictError(
                    f"capture {number} has been changed since revision {revision}; load it again"
                )
            _require_inside(labels, capture)
            if reviewed and not capture.split:
                capture.split = _scene_split(db, number) or split or _next_split(db, _counts(labels) == "{}")
            db.execute(
                """UPDATE captures SET reviewed = ?, split = ?, counts = ?, kept = 1, revision = revision + 1
                WHERE id = ?""",
                [reviewed, capture.split, _counts(labels), number],
            )
            text = _LABELS.dump_json(list(labels)).decode()
            db.execute("UPDATE details SET labels = ? WHERE id = ?", [text, number])
            return _read(db, number)

    def share(self, captures: Sequence[Summary]) -> None:
        """Notes that a file holds the labels of these revisions. The quota never removes their images."""
        with self._database.writing() as db:
            db.executemany("UPDATE captures SET kept = 1 WHERE id = ?", [(one.id,) for one in captures])
            db.executemany(
                "REPLACE INTO facts VALUES ('shared ' || ?, ?)", [(one.id, one.revision) for one in captures]
            )

    def shared_revision(self, number: int) -> int | None:
        with self._database.reading() as db:
            query = "SELECT max(CAST(value AS INTEGER)) FROM facts WHERE name = 'shared ' || ?"
            return db.execute(query, [number]).fetchone()[0]

    def delete(self, number: int) -> None:
        with self._database.writing() as db:
            file = _read(db, number).file
            db.execute("DELETE FROM captures WHERE id = ?", [number])
        self._remove_unlisted([file])

    def _make_room(self, db: sqlite3.Connection, size: int, kept: bool) -> list[str]:
        """Drops the rows of the oldest automatic captures that nobody has touched, and gives their files."""
        if not kept and shutil.disk_usage(self._database.root).free < SPARE_BYTES:
            raise FullError(f"the disk of {self._database.root} has less than {SPARE_BYTES / 1e9:g} GB free")
        excess = db.execute("SELECT total(bytes) FROM captures").fetchone()[0] + size - self.quota_bytes
        files, after = [], 0
        query = "SELECT id, file, bytes FROM captures WHERE NOT kept AND id > ? ORDER BY id LIMIT 1"
        while excess > 0:
            oldest = db.execute(query, [after]).fetchone()
            if oldest is None:
                raise FullError(
                    f"the quota of {self.quota_bytes / 1e6:g} MB is full of captures that must be kept; "
                    "raise capture.quota_mb or delete some"
                )
            db.execute("DELETE FROM captures WHERE id = ?", [oldest["id"]])
            files.append(oldest["file"])
            excess, after = excess - oldest["bytes"], oldest["id"]
        return files

    def _remove_unlisted(self, files: list[str]) -> None:
        # As a writer, or another could be about to list the same pixels.
        with self._database.writing() as db:
            for file in files:
                if not db.execute("SELECT 1 FROM captures WHERE file = ?", [file]).fetchone():
                    # Windows refuses while the file is being read, which must not fail what is committed.
                    with suppress(FileNotFoundError, PermissionError):
                        (self.folder / file).unlink()


def to_dataset(captures: Sequence[Labelled], folder: Path) -> Dataset:
    """Names that differ only in letter case are one class, spelt as it first was."""
    names: dict[str, str] = {}
    for capture in captures:
        for name in capture.counts:
            names.setdefault(name.casefold(), name)
    classes = tuple(names.values())
    splits: dict[str, list[Sample]] = {}
    for capture in captures:
        size_wh = capture.width, capture.height
        sample = Sample(folder / capture.file, size_wh, to_arrays(capture.labels, classes, size_wh))
        splits.setdefault(capture.split or "train", []).append(sample)
    return Dataset(classes, splits, [])


def _read(db: sqlite3.Connection, number: int) -> Capture:
    row = db.execute("SELECT * FROM captures JOIN details USING (id) WHERE id = ?", [number]).fetchone()
    if row is None:
        raise NotFoundError(f"there is no capture {number}")
    return Capture(**_fields(row))


def _fields(row: sqlite3.Row) -> dict[str, Any]:
    return {name: json.loads(value) if name in _JSON_COLUMNS else value for name, value in dict(row).items()}


def _counts(labels: Sequence[Label]) -> str:
    return json.dumps(Counter(one.label for one in labels if one.label))


def _require_inside(labels: Sequence[Label], capture: Capture) -> None:
    names = [one.label for one in labels if one.label]
    boxes = to_arrays(labels, names, (capture.width, capture.height)).boxes
    for number, box in enumerate(boxes, 1):
        if min(box[2:] - box[:2]) <= 0:
            raise DatasetError(
                f"label {number} lies outside the image of {capture.width}x{capture.height} px"
            )


def _scene_split(db: sqlite3.Connection, number: int) -> Split | None:
    query = "SELECT max(split) FROM captures WHERE scene = (SELECT scene FROM captures WHERE id = ?)"
    return db.execute(query, [number]).fetchone()[0]


def _next_split(db: sqlite3.Connection, empty: bool) -> Split:
    """8:1:1, with a test image from the second on. Images without parts are dealt out apart from the others."""
    query = "SELECT split, count(*) FROM captures WHERE reviewed AND (counts = '{}') = ? GROUP BY 1"
    counts = Counter(dict(db.execute(query, [empty]).fetchall()))
    if counts["train"] > 8 * counts["test"]:
        return "test"
    return "val" if counts["train"] > 8 * counts["val"] + 3 else "train"
