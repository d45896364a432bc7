import importlib.util
import shutil
import sys
from pathlib import Path

import pytest

from .cameras.replay import Replay, compile_producer


@pytest.fixture(scope="session")
def viky_cti():
    """The genicam wheel's simulated producer: cameras genicam:0 to genicam:2, showing a moving square."""
    cti = Path(importlib.util.find_spec("genicam").origin).with_name("viky.cti")
    if not cti.exists():
        pytest.skip("this platform's genicam wheel has no simulator")
    return cti


@pytest.fixture(scope="session")
def replay_library(tmp_path_factory):
    if sys.platform == "win32" or not shutil.which("cc"):
        pytest.skip("the replay producer needs POSIX and a C compiler")
    return compile_producer(tmp_path_factory.mktemp("producer"))


@pytest.fixture
def replay(replay_library, tmp_path_factory):
    """A GenICam camera that plays pictures: `replay.show(rgb)`, `replay.cti`, `replay.set(unplugged=1)`."""
    return Replay(replay_library, tmp_path_factory.mktemp("replay"))
