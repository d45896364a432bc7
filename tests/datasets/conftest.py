import json

import pytest
from PIL import Image


@pytest.fixture
def write(tmp_path):
    """Writes files by relative path: a size gives an image, a dict gives JSON, and text stays text."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / "set" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, tuple):
                Image.new("RGB", content).save(path)
            else:
                path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return tmp_path / "set"

    return write
