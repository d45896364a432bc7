import json
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from microdet.calibration.levels import calibrate_level
from microdet.calibration.pairs import parse_pairs
from microdet.calibration.printable import target_svg
from microdet.calibration.store import earlier_versions, load_calibration, read_text
from microdet.cli import app
from microdet.errors import CalibrationError
from microdet.images import encode_image, read_image
from microdet.sensor import Sensor

SHIPPED = Path(__file__).parents[2] / "calibration"


def run(words, *paths):
    return CliRunner().invoke(app, [*words.split(), *map(str, paths)], catch_exceptions=False).stdout


@pytest.fixture
def folder(tmp_path, monkeypatch, photos):
    monkeypatch.chdir(tmp_path)
    for name in ("dots", "parts"):
        Path(f"{name}.png").write_bytes(encode_image(photos[name][0]))


@pytest.mark.usefixtures("folder")
def test_calibrate_check_refuse_and_keep_versions():
    flags, file = "--target dots --zoom 1x --calibration new/c.json --json --pitch-um", Path("new/c.json")
    report = json.loads(run(f"calibrate dots.png --draw fit.png {flags} 50"))
    assert report["um_per_px"] == pytest.approx(2, rel=1e-3)
    assert report["residual_px"] < 0.1
    assert read_image(Path("fit.png")).std() > 0
    first = file.read_bytes()

    assert json.loads(run(f"calibration check dots.png {flags} 50"))["ok"]
    with pytest.raises(CalibrationError, match="does not hold"):
        run(f"calibration check dots.png {flags} 51")
    with pytest.raises(CalibrationError, match="picture 2: no target"):
        run(f"calibrate dots.png parts.png {flags} 50")
    with pytest.raises(CalibrationError, match="none of the inputs"):
        run(f"calibrate dots.png --draw dots.png {flags} 50")
    assert file.read_bytes() == first

    run("calibration scale --um-per-px 1 --zoom 2x --calibration", file)
    assert [path.read_bytes() for path in earlier_versions(file)] == [first]
    assert "zoom 2x: 1 um/px (typed in)" in run("calibration show --calibration", file)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("text", ["{", "[]", '{"version": 2}', "[" * 100_000])
def test_a_file_that_is_no_calibration_is_left_alone(text):
    Path("c.json").write_text(text)
    with pytest.raises(CalibrationError, match="not a calibration"):
        run("calibration scale --um-per-px 1 --size 64 48 --zoom 1x --calibration c.json")
    assert Path("c.json").read_text() == text


@pytest.mark.usefixtures("folder")
def test_the_shipped_example_is_what_its_commands_make():
    for line in re.findall(
        r"^    microdet (.*example.json.*)", (SHIPPED / "README.md").read_text(), re.MULTILINE
    ):
        run(line.replace("example-pairs.csv", ""), *[SHIPPED / "example-pairs.csv"] * ("hand-eye" in line))
    shipped = load_calibration(SHIPPED / "example.json")
    run("calibration offset --px 640 512 --um 1 2 --force --zoom 2x --calibration example.json")
    for file in (earlier_versions(Path("example.json"))[-1], Path("example.json")):
        found = load_calibration(file).mapping("2x", shipped.sensor).to_um([640, 512])
        expected = (
            (1, 2) if file.name == "example.json" else shipped.mapping("2x", shipped.sensor).to_um([640, 512])
        )
        assert found == pytest.approx(expected)


@pytest.mark.parametrize("target", ["micrometer", "dots", "checkerboard", "charuco"])
def test_a_printed_target_calibrates(target):
    ink = np.zeros((1000, 1000), np.uint8)
    steps = 14 if target == "micrometer" else 8
    zoom = 1000 / (steps + 6)
    for x, y, width, height in re.findall(
        r"M(\S+) ([\d.]+)(?:h([\d.]+)v([\d.]+)|a)", target_svg(target, 500, steps)
    ):
        left, top = (float(x) + 2) * zoom, (float(y) + 2) * zoom
        if width:
            right, bottom = left + float(width) * zoom, top + float(height) * zoom
            ink[round(top) : round(bottom), round(left) : round(right)] = 200
        else:
            cv2.circle(ink, (round(left + zoom / 4), round(top)), round(zoom / 4), 200, -1)
    gray = cv2.resize(230 - ink, (500, 500), interpolation=cv2.INTER_AREA)
    done = calibrate_level(None, "1x", Sensor(size_wh=(500, 500)), [gray], target, 500)
    assert done.report.um_per_px == pytest.approx(1000 / zoom, rel=3e-3)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(*[st.floats(-1e6, 1e6)] * 4), min_size=1, max_size=4),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ",")]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.permutations(range(4)),
)
def test_pairs_as_spreadsheets_save_them(rows, marks, newline, order):
    separator, decimal = marks
    table = [
        ["X (px)", "y_PX", "x [µm]", " y um"],
        *([repr(v).replace(".", decimal) for v in row] for row in rows),
    ]
    lines = [separator.join(["note", *(row[i] for i in order)]) for row in table]
    text = newline.join(["Hand-eye, Monday", "", *lines, separator * 4, ""])
    assert np.hstack(parse_pairs(text, "pairs.csv")).tolist() == [list(row) for row in rows]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_pairs_as_windows_saves_them_with_comments(tmp_path, encoding):
    text = "n\tx_px\ty_px\tx (µm)\ty (µm)\n#moved\n# 0\t0\t0\t0\t0\n#1\t1,5\t2\t3\t4\n"
    (tmp_path / "pairs.txt").write_text(text, encoding, newline="\r\n")
    assert np.hstack(parse_pairs(read_text(tmp_path / "pairs.txt"), "pairs")).tolist() == [[1.5, 2, 3, 4]]


def test_a_level_that_is_given_twice_is_refused(tmp_path):
    (tmp_path / "c.json").write_text((SHIPPED / "example.json").read_text().replace('"2x": {', '"1x": {'))
    with pytest.raises(CalibrationError, match='"1x" is given 2 times'):
        load_calibration(tmp_path / "c.json")


def test_too_many_pictures_are_refused_before_any_is_read(tmp_path):
    with pytest.raises(CalibrationError, match="more than 50"):
        run("calibrate --target dots --pitch-um 1 --zoom 1x --calibration", tmp_path / "c", *["no.png"] * 51)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("1,2,3,4", "no header"),
        ("x_px,y_px,x_mm,y_mm\n1,2,3,4", "no header"),
        ("x_px,y_px,x_um,y_um\n", "got 0"),
        ("x_px,y_px,x_um,y_um\n1,2,3", "line 2: 3 cells"),
        ("x_px,y_px,x_um,y_um\n1,5,2,5,3,4", "line 2: 6 cells"),
        ("x_px,y_px,x_um,y_um\n1,2,3,nan", "line 2: y_um"),
        ("x_px;y_px;x_um;y_um\n1,5;2;3.400;4", "thousands"),
        ("x_px,y_px,x_um,y_um\n#N/A,2,3,4", "line 2: x_px"),
        pytest.param("x_px,y_px,x_um,y_um" + "\n1,2,3,4" * 10_001, "10000 pairs .* got more", id="long"),
        pytest.param("title\n" * 1001 + "x_px,y_px,x_um,y_um\n1,2,3,4", "at most 1000", id="late header"),
    ],
)
def test_unclear_pairs_are_refused(text, reason):
    with pytest.raises(CalibrationError, match=reason):
        parse_pairs(text, "pairs.csv")
