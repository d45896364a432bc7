import errno
import os
from pathlib import Path
from unittest.mock import Mock

import pytest

from microdet.files import write_atomic


def test_a_full_disk_leaves_the_old_content_and_no_draft(tmp_path, monkeypatch):
    write_atomic(tmp_path / "model.onnx", b"old")
    monkeypatch.setattr(os, "fsync", Mock(side_effect=OSError(errno.ENOSPC, "no space")))
    with pytest.raises(OSError, match="no space"):
        write_atomic(tmp_path / "model.onnx", b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_reader_on_windows_is_waited_for(tmp_path, monkeypatch):
    refusals = [PermissionError()] * 2

    def replace(draft, path):
        if refusals:
            raise refusals.pop()
        os.replace(draft, path)  # noqa: PTH105, as Path.replace is this function

    monkeypatch.setattr(Path, "replace", replace)
    write_atomic(tmp_path / "job.json", b"new")
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("job.json", b"new")]
