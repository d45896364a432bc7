import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from microdet.cameras.genicam.pixels import pixel_format


def unpack(name, data, size_wh, **options):
    return pixel_format(name).unpack(np.frombuffer(bytes(data), np.uint8), size_wh, **options)


def bit_stream(samples, bits):
    number = sum(int(sample) << index * bits for index, sample in enumerate(samples))
    return number.to_bytes(-(-len(samples) * bits // 8), "little")


@pytest.mark.parametrize(
    ("name", "data", "grey"),
    [
        ("Mono12", [0xBC, 0x0A, 0x23, 0x01], [0xAB, 0x12]),  # 0xABC, 0x123
        ("Mono12p", [0xBC, 0x3A, 0x12], [0xAB, 0x12]),
        ("Mono12Packed", [0xAB, 0x3C, 0x12], [0xAB, 0x12]),
        ("Mono10Packed", [0xFF, 0x13, 0x40], [0xFF, 0x40]),  # 0x3FF, 0x101
        ("Mono10", [0xFF, 0x03, 0x01, 0x01], [0xFF, 0x40]),
        ("Mono16", [0xFF, 0x03, 0x00, 0x80], [0x03, 0x80]),
    ],
)
def test_layouts_worked_out_by_hand(name, data, grey):
    assert unpack(name, data, (2, 1)).tolist() == [[[value] * 3 for value in grey]]


def test_big_endian():
    assert unpack("Mono12", [0x0A, 0xBC], (1, 1), big_endian=True).tolist() == [[[0xAB] * 3]]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    colour=st.sampled_from(["Mono", "RGB", "BGR", "RGBa", "BGRa"]),
    depth=st.sampled_from(["8", "10", "10p", "12", "12p", "14", "14p", "16"]),
    size_wh=st.tuples(st.integers(1, 9), st.integers(1, 5)),
    padding=st.integers(0, 5),
)
def test_any_size_depth_and_padding(colour, depth, size_wh, padding):
    bits = int(depth.rstrip("p"))
    stored = bits if depth.endswith("p") or bits == 8 else 16
    channels = 1 if colour == "Mono" else len(colour)
    samples = np.random.default_rng(0).integers(0, 2**bits, (*size_wh[::-1], channels))
    if padding:
        data = (b"\xff" * padding).join(bit_stream(line.ravel(), stored) for line in samples)
    else:
        data = bit_stream(samples.ravel(), stored)
    order = [0, 0, 0] if colour == "Mono" else [colour.index(letter) for letter in "RGB"]
    assert np.array_equal(
        unpack(colour + depth, data, size_wh, padding=padding), samples[..., order] >> bits - 8
    )
    assert unpack(colour + depth, data[:-1], size_wh, padding=padding) is None


def test_packed_lines_that_each_start_on_a_byte():
    samples = np.arange(12).reshape(4, 3) << 4
    data = b"".join(bit_stream(line, 12) for line in samples)
    assert np.array_equal(unpack("Mono12p", data, (3, 4))[..., 0], samples >> 4)


@pytest.mark.parametrize(("name", "tile"), [("RG", "RGGB"), ("GR", "GRBG"), ("GB", "GBRG"), ("BG", "BGGR")])
def test_bayer_is_named_by_its_first_line(name, tile):
    light = {"R": 200, "G": 90, "B": 30}
    mosaic = np.tile(np.array([light[letter] for letter in tile], np.uint8).reshape(2, 2), (3, 4))
    assert (unpack(f"Bayer{name}8", mosaic, (8, 6)) == (200, 90, 30)).all()


def test_old_colour_names_are_not_packed():
    assert pixel_format("RGB8Packed") == pixel_format("RGB8")
    assert pixel_format("BGR12Packed") == pixel_format("BGR12")


@pytest.mark.parametrize("name", ["YUV422_8", "Mono8s", "RGB8_Planar", "RGB10p32", "Coord3D_C16", ""])
def test_other_formats_are_not_guessed_at(name):
    assert pixel_format(name) is None
