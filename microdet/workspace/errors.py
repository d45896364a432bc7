"""The ways in which a workspace refuses."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from microdet.errors import MicrodetError


class WorkspaceError(MicrodetError):
    """The folder is no workspace, is damaged, or is from a later version."""


class NotFoundError(WorkspaceError):
    """There is no such capture, job or comparison."""


class ConflictError(WorkspaceError):
    """The request is sound, but not in the workspace's present state."""


class FullError(WorkspaceError):
    """The quota or the disk has no room. Nothing was changed."""


@contextmanager
def named_faults(root: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        raise FullError(
            f"workspace {root}: {error}; check that the disk has room and may be written"
        ) from error
    except sqlite3.DatabaseError as error:
        raise WorkspaceError(f"workspace {root}: {error}; restore it from a backup") from error
