import os
import select
import subprocess
import sys
import time
from contextlib import closing, suppress
from functools import partial
from multiprocessing import active_children

import numpy as np
import pytest

from microdet.cameras.base import CameraSettings, Region
from microdet.cameras.opening import open_camera
from microdet.cameras.supervisor import Supervisor
from microdet.errors import CameraError, ConfigError

NOISE = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
WAIT_S = 30


def supervise(replay, **settings):
    replay.show(NOISE)
    return closing(Supervisor("genicam", partial(open_camera, cti=[replay.cti]), CameraSettings(**settings)))


def eventually(attempt):
    deadline = time.monotonic() + WAIT_S
    while time.monotonic() < deadline:
        with suppress(CameraError):
            if outcome := attempt():
                return outcome
        time.sleep(0.02)
    pytest.fail("it never happened")


def test_every_loss_is_named_and_the_settings_come_back(replay):
    others = set(active_children())
    with supervise(replay, region=Region(x=2, width=20, height=10)) as camera:
        camera.apply(CameraSettings(nodes={"ReverseX": True}, gain_db=3))
        # The node is the later word on the gain.
        camera.apply(CameraSettings(nodes={"Gain": 5}))
        with pytest.raises(ConfigError):
            camera.apply(CameraSettings(gain_db=99))
        last = camera.read(WAIT_S)
        for knob, cause in [("unplugged", "unplugged"), ("crash", "crashed"), ("hang", "hung")]:
            replay.set(**{knob: 1})
            with pytest.raises(CameraError, match=f"genicam:1000: .*{cause}"):
                camera.read(WAIT_S)
            replay.set(**{knob: 0})
            frame = eventually(partial(camera.read, 1))
            assert np.array_equal(frame.rgb, NOISE[:, ::-1][:10, 2:22])
            assert (frame.id, camera.error, camera.settings().gain_db) == (last.id + 1, None, 5)
            last = frame
        assert camera.reconnections == 3
    assert set(active_children()) <= others


def test_it_waits_for_an_absent_camera_and_then_takes_no_other(replay):
    replay.set(unplugged=1)
    with supervise(replay) as camera:
        with pytest.raises(CameraError, match="genicam: not found"):
            camera.settings()
        replay.set(unplugged=0)
        assert eventually(partial(camera.read, 1)).source == camera.name == "genicam:1000"
        replay.set(other_serial=1, unplugged=1)
        with pytest.raises(CameraError):
            camera.read(WAIT_S)
        replay.set(unplugged=0)
        eventually(lambda: camera.error == "genicam:1000: not found (there are genicam:1001)")


def test_a_wrong_setting_stops_the_start(replay):
    with pytest.raises(ConfigError, match="Gain"):
        supervise(replay, gain_db=99)


@pytest.mark.parametrize("hung", [False, True])
def test_the_child_does_not_outlive_a_killed_parent(replay, hung):
    replay.show(NOISE)
    parent = """if True:
        import os, pathlib, sys, threading
        from microdet.cameras.opening import open_camera
        cti = pathlib.Path(sys.argv[1])
        camera = open_camera("genicam", [cti])
        cti.with_name("hang").write_text(sys.argv[2])
        threading.Timer(0.2, os._exit, [7]).start()
        camera.read(1)
        threading.Event().wait()
    """
    command = [sys.executable, "-c", parent, replay.cti, str(int(hung))]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        assert process.wait(WAIT_S) == 7
        # The pipe ends only when every process that inherited it has.
        assert select.select([process.stderr], [], [], WAIT_S)[0]
        assert os.read(process.stderr.fileno(), 1000) == b""
