"""Through real GenTL producers and harvesters, in the child process."""

import time
from contextlib import closing

import numpy as np
import pytest

from microdet.cameras.base import CameraSettings, Region
from microdet.cameras.opening import open_camera
from microdet.errors import CameraError, ConfigError
from microdet.sensor import Sensor

NOISE = np.random.default_rng(0).integers(0, 256, (48, 66, 3), np.uint8)
WAIT_S = 20


def flat(value):
    return np.full(NOISE.shape, value, np.uint8)


@pytest.fixture
def connect(replay):
    opened = []

    def connect(**knobs):
        replay.show(NOISE)
        replay.set(**knobs)
        opened.append(open_camera("genicam", [replay.cti]))
        return opened[-1]

    yield connect
    for camera in opened:
        camera.close()


def test_viky_is_chosen_by_id_and_set_up(viky_cti):
    with closing(open_camera("genicam:VikyTL_DEV_green", [viky_cti])) as camera:
        before = time.monotonic()
        frame = camera.read(WAIT_S)
        assert (frame.source, frame.sensor.camera) == ("genicam:VikyTL_DEV_green", "genicam:1")
        assert frame.rgb.shape == (400, 400, 3)
        assert frame.rgb.mean(axis=(0, 1)).argmax() == 1
        assert frame.captured_at == pytest.approx(time.time(), abs=WAIT_S)
        while camera.read(WAIT_S).exposed_after < before:
            assert time.monotonic() < before + WAIT_S
        camera.apply(CameraSettings(pixel_format="Mono8", region=Region(width=200, height=120)))
        assert camera.read(WAIT_S).rgb.shape == (120, 200, 3)
        assert camera.settings().trigger == "free"
        with pytest.raises(ConfigError, match="no node 'ExposureTime'"):
            camera.apply(CameraSettings(exposure_ms=5))
        with pytest.raises(ConfigError, match="no software trigger"):
            camera.apply(CameraSettings(trigger="software"))


def test_an_unknown_serial_opens_no_other_camera(viky_cti):
    with pytest.raises(CameraError, match=r"genicam:77: not found \(there are genicam:0, genicam:1"):
        open_camera("genicam:77", [viky_cti])


def test_a_camera_in_use_says_so(connect):
    with pytest.raises(CameraError, match="in use; close the maker's viewer"):
        connect(busy=1)


def test_pictures_arrive_exactly_despite_padding_and_incomplete_frames(connect, replay):
    camera = connect(padding=7, incomplete_every=2, starts_in_yuv=1)
    assert camera.name == replay.name
    frames = [camera.read(WAIT_S) for _ in range(4)]
    assert all(np.array_equal(frame.rgb, NOISE) for frame in frames)
    assert camera.incomplete >= 1
    for name in ("Mono8", "Mono12"):
        camera.apply(CameraSettings(pixel_format=name))
        assert np.array_equal(camera.read(WAIT_S).rgb, NOISE[..., [1, 1, 1]])
    replay.show(flat((200, 90, 30)))
    for name in ("BayerRG8", "BayerRG12p"):
        camera.apply(CameraSettings(pixel_format=name))
        assert np.array_equal(camera.read(WAIT_S).rgb, flat((200, 90, 30)))


def test_settings_reach_the_camera_and_the_sensor_describes_them(connect, replay):
    camera = connect()
    assert camera.settings().trigger == "software"
    wanted = CameraSettings(
        exposure_ms=2.5,
        gain_db=6,
        region=Region(x=40, y=4, width=20, height=30),
        pixel_format="RGB8",
        trigger="free",
        nodes={"ReverseX": True, "BalanceRatio[Red]": 3, "BalanceRatio[Blue]": 5},
    )
    camera.apply(wanted)
    assert camera.settings() == wanted
    frame = camera.read(WAIT_S)
    assert np.array_equal(frame.rgb, NOISE[:, ::-1][4:34, 40:60])
    assert frame.sensor == Sensor(
        size_wh=(20, 30), camera=replay.name, offset_xy=(40, 4), reverse_xy=(True, False)
    )

    # Wider than the old offset allows, and with values as an environment variable gives them.
    camera.apply(CameraSettings(region=Region(width=66, height=48), nodes={"ReverseX": "false", "Gain": "2"}))
    assert np.array_equal(camera.read(WAIT_S).rgb, NOISE)
    assert camera.settings().gain_db == 2


def test_a_refused_change_changes_nothing(connect):
    camera = connect()
    before = camera.settings()
    for changes, message in [
        ({"gain_db": 99, "exposure_ms": 1, "region": {"x": 2, "width": 8, "height": 8}}, "Gain = 99.0.*24"),
        ({"region": {"x": 3, "width": 8, "height": 8}}, "OffsetX = 3"),
        ({"pixel_format": "YUV422_8"}, "YUV422_8 is not read.*Mono8"),
        ({"pixel_format": "mono"}, "it takes Mono8, Mono12"),
        ({"nodes": {"ReverseX": True, "ExposureTme": 1}}, "no node 'ExposureTme' .it has ExposureTime"),
        ({"nodes": {"Width": 8.5}}, "Width = 8.5: .*integer"),
        ({"nodes": {"Width": 10**30}}, "refuses Width"),
        ({"nodes": {"Root": 1}}, "Root cannot be written"),
        ({"nodes": {"Device": 1}}, "Device cannot be written"),
        ({"nodes": {"": 1}}, "no node"),
        ({"nodes": {"Gain\0\ud800": 1}}, "no node"),
        ({"nodes": {"PixelFormat": "\ud800"}}, "it takes Mono8"),
        ({"nodes": {"Gain[Red]": 1}}, "no selector"),
        ({"nodes": {"BalanceRatio[Pink]": 1}}, "it takes Red, Blue"),
        ({"nodes": {"AcquisitionMode": "SingleFrame"}}, "must stay Continuous"),
    ]:
        with pytest.raises(ConfigError, match=message):
            camera.apply(CameraSettings(**changes))
        assert camera.settings() == before
    assert np.array_equal(camera.read(WAIT_S).rgb, NOISE)


@pytest.mark.parametrize(
    ("knobs", "settings"),
    [
        pytest.param({"transit_ms": 120}, {}, id="software trigger"),
        pytest.param({"transit_ms": 200}, {"trigger": "free"}, id="camera clock, slow link"),
        pytest.param({"no_trigger": 1, "no_clock": 1}, {}, id="arrival"),
        pytest.param({"no_trigger": 1, "no_clock": 1}, {"exposure_ms": 250}, id="arrival, long exposure"),
        pytest.param({"ignore_trigger_mode": 1}, {}, id="trigger not obeyed"),
    ],
)
def test_a_frame_exposed_after_a_move_shows_the_move(connect, replay, knobs, settings):
    camera = connect(**knobs)
    camera.apply(CameraSettings(**settings))
    for scene, pause_s in enumerate([0.3, 0, 0.05, 0.01]):
        camera.read(0)
        time.sleep(pause_s)
        replay.show(flat(scene))
        moved_at = time.monotonic()
        while (frame := camera.read(WAIT_S)).exposed_after < moved_at:
            assert time.monotonic() < moved_at + WAIT_S
        assert np.array_equal(frame.rgb, flat(scene))
        assert frame.exposed_after < time.monotonic()


def test_frames_that_nobody_read_are_dropped_and_counted(connect):
    camera = connect(no_trigger=1)
    deadline = time.monotonic() + WAIT_S
    while camera.dropped < 3:
        time.sleep(0.2)
        assert camera.read(WAIT_S)
        assert time.monotonic() < deadline


def test_a_hardware_trigger_gives_one_frame_a_pulse_and_silence_is_no_loss(connect, replay):
    camera = connect()
    camera.apply(CameraSettings(trigger="hardware"))
    assert camera.settings().trigger == "hardware"
    replay.set(pulses=1)
    time.sleep(0.3)
    assert np.array_equal(camera.read(WAIT_S).rgb, NOISE)
    assert camera.read(1.8) is None
    replay.set(unplugged=1)
    with pytest.raises(CameraError, match="unplugged"):
        camera.read(WAIT_S)


def test_a_lost_triggered_frame_is_asked_for_again(connect, replay):
    camera = connect(lose_frames=1)
    assert camera.read(0.2) is None
    replay.set(lose_frames=0)
    assert np.array_equal(camera.read(WAIT_S).rgb, NOISE)


@pytest.mark.parametrize(
    ("knob", "message"),
    [("lose_frames", "sends no frames"), ("incomplete_every", "every frame is incomplete")],
)
def test_a_camera_without_usable_frames_is_lost(connect, replay, knob, message):
    camera = connect()
    assert camera.read(WAIT_S)
    replay.set(**{knob: 1})
    with pytest.raises(CameraError, match=message):
        camera.read(WAIT_S)


def test_an_unplug_during_a_change_is_a_loss_and_no_refusal(connect, replay):
    camera = connect()
    replay.set(unplugged=1)
    with pytest.raises(CameraError, match="unplugged"):
        camera.apply(CameraSettings(gain_db=3))
