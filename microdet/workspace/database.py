"""The workspace's SQLite file. Each transaction has its own connection, so any thread or process may use it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from microdet.workspace.errors import WorkspaceError, named_faults

DATABASE_FILE = "workspace.sqlite"
VERSION = 1
_WAIT_S = 60

# The bulky columns have tables of their own, so that lists and sums stay quick.
_SCHEMA = (
    """CREATE TABLE captures (
        id INTEGER PRIMARY KEY AUTOINCREMENT, file TEXT NOT NULL UNIQUE, bytes INTEGER NOT NULL,
        width INTEGER NOT NULL, height INTEGER NOT NULL, captured_at REAL NOT NULL, reason TEXT NOT NULL,
        source TEXT, zoom TEXT, um_per_px REAL, model TEXT, certainty REAL, scene TEXT NOT NULL,
        kept INTEGER NOT NULL, reviewed INTEGER NOT NULL DEFAULT 0, split TEXT,
        revision INTEGER NOT NULL DEFAULT 0, counts TEXT NOT NULL)""",
    "CREATE INDEX scenes ON captures (scene)",
    """CREATE TABLE details (
        id INTEGER PRIMARY KEY REFERENCES captures ON DELETE CASCADE, fingerprint BLOB NOT NULL,
        labels TEXT NOT NULL, proposals TEXT NOT NULL, optics TEXT NOT NULL)""",
    "CREATE TABLE promotions (id INTEGER PRIMARY KEY, base TEXT NOT NULL, job INTEGER NOT NULL)",
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    f"PRAGMA user_version = {VERSION}",
)


class Database:
    def __init__(self, root: Path, create: bool = False) -> None:
        self.root = root.resolve()
        self._file = self.root / DATABASE_FILE
        if not create and not self._file.is_file():
            raise WorkspaceError(f"{root} is no workspace; make one with: microdet serve --workspace {root}")
        with named_faults(self.root):
            self.root.mkdir(parents=True, exist_ok=True)
        with self.reading() as db:
            version = _version(db)
        if version > VERSION:
            raise WorkspaceError(f"{self._file} has version {version}, not {VERSION}; update microdet")
        if not version:
            with self.writing() as db:
                for statement in () if _version(db) else _SCHEMA:
                    db.execute(statement)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        # SQLite's default journal, unlike WAL, can be read on a full disk. Its commits are synced.
        with (
            named_faults(self.root),
            closing(sqlite3.connect(self._file, _WAIT_S, isolation_level=None)) as db,
        ):
            db.row_factory = sqlite3.Row
            yield db

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One writer at a time. What is done inside is on the disk afterwards, or not done at all."""
        with self.reading() as db, db:
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("BEGIN IMMEDIATE")
            yield db


def _version(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]
