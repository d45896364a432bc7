import json
import os
from pathlib import Path

import pytest
from numpy.random import mtrand
from typer.testing import CliRunner

from microdet.cameras.genicam.discovery import PATH_VARIABLE, find_producers, list_devices
from microdet.cli import app
from microdet.errors import ConfigError


def test_producers_are_found_on_the_standard_path_unless_named(tmp_path, monkeypatch):
    for name in ("a.cti", "b.CTI", "c.so"):
        (tmp_path / name).touch()
    monkeypatch.setenv(PATH_VARIABLE, os.pathsep.join(["", str(tmp_path / "gone"), *[str(tmp_path)] * 2]))
    assert find_producers() == [tmp_path / "a.cti", tmp_path / "b.CTI"]
    assert find_producers([tmp_path / "b.CTI"]) == [tmp_path / "b.CTI"]
    with pytest.raises(ConfigError, match=r"d\.cti: no such"):
        find_producers([tmp_path / "d.cti"])
    monkeypatch.setenv(PATH_VARIABLE, str(tmp_path / "gone"))
    with pytest.raises(ConfigError, match=r"none in .*gone.*--cti"):
        find_producers()
    monkeypatch.delenv(PATH_VARIABLE)
    with pytest.raises(ConfigError, match=f"{PATH_VARIABLE} is not set"):
        find_producers()


def test_a_bad_producer_is_explained_and_hides_no_other(tmp_path, viky_cti, replay):
    (tmp_path / "text.cti").write_text("no library")
    replay.set(crash=1)
    devices, reasons = list_devices([tmp_path, replay.cti, viky_cti])
    assert [device.name for device in devices] == ["genicam:0", "genicam:1", "genicam:2"]
    assert "text.cti cannot be loaded" in reasons[0]
    assert "replay.cti: the driver crashed" in reasons[1]


def test_another_library_is_refused_in_one_line(capfd):
    [reason] = list_devices([Path(mtrand.__file__)])[1]
    assert "is a library, but no GenTL producer" in reason
    assert capfd.readouterr().err == ""


def test_the_command_lists_cameras_or_says_why_not(replay):
    def run(*options):
        return CliRunner().invoke(app, ["cameras", "--cti", str(replay.cti), *options])

    assert json.loads(run("--json").stdout)[0]["name"] == replay.name
    replay.set(busy=1)
    assert run().stdout.splitlines()[1].split()[::5] == [replay.name, "in"]
    replay.set(unplugged=1)
    assert "sees no camera: check" in str(run().exception)
