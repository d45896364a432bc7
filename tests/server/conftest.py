import pytest

from .launch import CROOKED, serving


@pytest.fixture(scope="session")
def shared_sim():
    with serving("--camera", "sim", sim=CROOKED | {"frames_per_s": 10}, max_upload_mb=5) as service:
        yield service


@pytest.fixture
def sim(shared_sim):
    """The default tray at 1x, under a crooked microscope with its exact calibration."""
    shared_sim.set_zoom("1x")
    shared_sim.sim("stage", position_um=(0, 0))
    shared_sim.sim("gripper", position_um=None)
    shared_sim.sim("focus", defocus_um=0)
    shared_sim.sim("scatter")
    return shared_sim
