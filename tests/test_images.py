import io

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from microdet.errors import ImageError, ImageTooLargeError
from microdet.images import decode_image, encode_image, read_image, read_size_wh, to_rgb

RGB = cv2.resize(np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8), (64, 48))
SUFFIXES = (".png", ".tif", ".bmp", ".jpg")


@pytest.mark.parametrize("suffix", SUFFIXES[:3])
def test_lossless_formats_round_trip(suffix):
    assert np.array_equal(decode_image(encode_image(RGB, suffix), "x"), RGB)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("channels", [[0], [0, 1, 2], [0, 1, 2, 0]])
def test_deep_images_equal_their_8_bit_twins(suffix, bits, channels):
    twin = RGB[..., channels]
    deep = (twin * ((2**bits - 1) / 255)).round().astype(np.uint16)
    decoded, expected = (decode_image(cv2.imencode(suffix, data)[1].tobytes(), "x") for data in (deep, twin))
    assert np.array_equal(decoded, expected)


def test_a_hot_pixel_does_not_set_the_depth():
    deep = np.full((20, 30), 3000, np.uint16)
    deep[5, 7] = 65535
    rgb = decode_image(cv2.imencode(".png", deep)[1].tobytes(), "x")
    assert (rgb[0, 0, 0], rgb[5, 7, 0]) == (187, 255)


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA", "P", "CMYK", "1"])
def test_other_modes_become_rgb(mode):
    file, image = io.BytesIO(), Image.fromarray(RGB).convert(mode)
    image.save(file, "TIFF")
    assert np.array_equal(decode_image(file.getvalue(), "x"), np.asarray(image.convert("RGB")))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_exif_rotation_is_applied_to_pixels_and_size(tmp_path, suffix):
    path, exif = tmp_path / f"ünï cödé{suffix}", Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save(path, exif=exif)
    assert read_size_wh(path) == (64, 48)
    assert np.abs(read_image(path).astype(int) - RGB).mean() < 8


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_truncated_file_is_refused(suffix):
    data = encode_image(RGB, suffix)
    with pytest.raises(ImageError, match=r"^cut: .*damaged"):
        decode_image(data[: len(data) * 3 // 4], "cut")


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(SUFFIXES), st.integers(-150, 150), st.binary(min_size=1, max_size=4))
def test_damage_gives_an_image_or_an_image_error(suffix, at, junk):
    data = bytearray(encode_image(RGB, suffix))
    data[at : at + len(junk)] = junk
    try:
        outcome = decode_image(bytes(data), "x").dtype.name
    except ImageError as error:
        outcome = str(error)
    assert outcome == "uint8" or (outcome.startswith("x: ") and "\n" not in outcome)


@pytest.mark.parametrize("side", [8_100, 20_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    data = bytearray(encode_image(RGB, ".bmp"))
    data[18:26] = side.to_bytes(4, "little") * 2
    with pytest.raises(ImageTooLargeError, match="64 MP"):
        decode_image(bytes(data), "x")


@pytest.mark.parametrize("array", [RGB / 255, RGB.transpose(2, 0, 1), RGB[:0], RGB[None], "photo.png"])
def test_unusable_arrays_are_refused(array):
    with pytest.raises(ImageError, match="expected"):
        to_rgb(array)
