import socket
import subprocess
import sys
from pathlib import Path

import pytest

from microdet.errors import ConfigError
from microdet.server.settings import load_settings


def test_flags_go_before_the_environment_and_that_before_the_file(tmp_path, monkeypatch):
    file = tmp_path / "settings.toml"
    file.write_text(
        'camera = "sim"\nport = 1\nzoom = "1x"\n[sim]\nmirrored = true', "utf-8-sig", newline="\r\n"
    )
    monkeypatch.setenv("MICRODET_PORT", "2")
    monkeypatch.setenv("MICRODET_ZOOM", "2x")
    monkeypatch.setenv("MICRODET_SIM__DISTORTION", "0.01")
    settings = load_settings(file, zoom="4x", port=None, sim={"calibrated": False})
    assert (settings.camera, settings.port, settings.zoom, settings.host) == ("sim", 2, "4x", "127.0.0.1")
    assert (settings.sim.mirrored, settings.sim.distortion, settings.sim.calibrated) == (True, 0.01, False)


def test_a_tilde_is_the_home_folder(tmp_path):
    (tmp_path / "settings.toml").write_text('camera = "sim"\nworkspace = "~/cell"\ncti = ["~/a.cti"]')
    settings = load_settings(tmp_path / "settings.toml")
    assert (settings.workspace, settings.cti) == (Path.home() / "cell", [Path.home() / "a.cti"])


def test_the_example_is_valid():
    settings = load_settings(Path(__file__).parents[2] / "service" / "microdet.toml")
    assert settings.pick.packages == ("0201", "0402")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "say which camera"),
        ("camera = sim", "not TOML"),
        ('camera = "sim"\nprot = 1', "prot"),
        ('camera = "sim"\nconfig_version = 2', "config_version"),
        ('camera = "sim"\nhost = "0.0.0.0"', "needs a token"),
        ('camera = "sim"\n[pick]\npackages = ["0403"]', "unknown package"),
        ('camera = "sim"\nworkspace = ""', "workspace: .*is empty"),
        ('camera = "sim"\nworkspace = "C:\\temp"', "single quotes"),
        pytest.param("#" * 1_000_001, "limit of 1 MB", id="large"),
    ],
)
def test_bad_settings_name_their_cause(tmp_path, text, cause):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(ConfigError, match=cause):
        load_settings(tmp_path / "settings.toml")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--camera nowhere --port 0", "is no camera"),
        ("--camera sim --zoom 9x --port 0", 'zoom "9x" is unknown'),
        ("--camera sim --port {taken}", "cannot listen"),
    ],
)
def test_a_bad_start_is_one_line(arguments, cause):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [
            sys.executable,
            "-m",
            "microdet",
            "serve",
            *arguments.format(taken=taken.getsockname()[1]).split(),
        ]
        run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, run.stderr.count("\n"), cause in run.stderr) == (1, 1, True), run.stderr
