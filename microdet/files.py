"""Writes that a crash or a full disk cannot leave half done."""

import os
import time
import uuid
from contextlib import suppress
from pathlib import Path

_REPLACE_TRIES, _REPLACE_PAUSE_S = 40, 0.025


def write_atomic(path: Path, data: bytes) -> None:
    """Afterwards `path` holds either all of `data` or what it held before."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        _replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    _sync_folder(path.parent)


def _replace(draft: Path, path: Path) -> None:
    """Windows refuses while another process reads `path`, as the service does a running job's file."""
    for _ in range(_REPLACE_TRIES):
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(_REPLACE_PAUSE_S)
    draft.replace(path)


def _sync_folder(folder: Path) -> None:
    """Or a power cut could take the new name back. Windows and some file systems cannot do this."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
