import pytest

from ..server.launch import CROOKED, serving
from .browsing import CHROMIUM, launched

SLOW = CROOKED | {"frames_per_s": 5}


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("there is no chromium on PATH")
    with launched() as running:
        yield running


@pytest.fixture(scope="module")
def sim(tmp_path_factory):
    """A crooked microscope with its exact calibration, and an empty workspace."""
    folder = tmp_path_factory.mktemp("workspace")
    with serving("--camera", "sim", "--workspace", folder, sim=SLOW, capture={"automatic": False}) as service:
        service.workspace = folder
        yield service
