"""Decoding and resizing, against Pillow."""

import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from studies import real_data


def pillow(path, mode, size):
    return np.asarray(Image.open(path).convert(mode).resize((size, size), Image.BILINEAR))


def noise(rng, *shape):
    return Image.fromarray(rng.integers(0, 256, shape, np.uint8))


def png(width, height, depth, colour_type, rows, interlaced=False):
    """For the kinds of PNG that Pillow does not write."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, interlaced)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + data) + chunk(b"IEND")


@pytest.mark.parametrize("size", [1, 7, 32, 75])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_resizing_equals_pillow_at_any_shape(reader, rng, tmp_path, mode, size):
    shapes = [(1, 1), (size, size), (size, 50), (3, 900), *rng.integers(1, 200, (12, 2))]
    paths = [tmp_path / f"{number:02}.png" for number in range(len(shapes))]
    for path, shape in zip(paths, shapes, strict=True):
        noise(rng, *shape, 3).convert(mode).save(path)
    assert_array_equal(reader.pixels(tmp_path, size), [pillow(path, mode, size) for path in paths])


@pytest.mark.parametrize(
    ("name", "mode", "options", "seen_as"),
    [
        ("a.jpg", "L", {}, "L"),
        ("a.JPEG", "RGB", {}, "RGB"),
        ("a.jpg", "RGB", {"progressive": True, "subsampling": 0}, "RGB"),
        ("really_png.jpg", "RGB", {"format": "PNG"}, "RGB"),
        ("a.png", "1", {}, "L"),
        ("a.png", "LA", {}, "L"),
        ("a.png", "RGBA", {}, "RGB"),
        ("a.png", "P", {}, "RGB"),
        ("a.png", "P", {"transparency": 3}, "RGB"),
    ],
)
def test_each_coding_equals_pillow(reader, rng, tmp_path, name, mode, options, seen_as):
    path = tmp_path / name
    noise(rng, 41, 29, 3 if mode == "P" else 4).convert(mode).save(path, **options)
    # Pillow's wheels bring their own libjpeg, whose rounding may differ.
    tolerance = 0 if Image.open(path).format == "PNG" else 1
    found, expected = reader.pixels(path, 24)[0], pillow(path, seen_as, 24)
    np.testing.assert_allclose(found.astype(int), expected, atol=tolerance)


def test_interlaced_png(reader, tmp_path):
    image = np.array([[10, 20], [30, 40]], np.uint8)
    passes = [image[0, :1], image[0, 1:], image[1]]
    (tmp_path / "a.png").write_bytes(png(2, 2, 8, 0, passes, interlaced=True))
    assert_array_equal(reader.pixels(tmp_path, 2)[0], image)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("colour", [(), (3,)])
def test_16_bit_files_are_scaled_by_the_depth_in_use(reader, rng, tmp_path, bits, colour):
    image = rng.integers(0, 256, (9, 9, *colour))
    wide = np.round(image * (2**bits - 1) / 255).astype(">u2")
    (tmp_path / "a.png").write_bytes(png(9, 9, 16, 2 if colour else 0, wide))
    assert_array_equal(reader.pixels(tmp_path, 9)[0], image)


def test_grey_stored_as_rgb_is_one_channel(reader, rng, tmp_path):
    paths = [tmp_path / "a.jpg", tmp_path / "b.png"]
    for path in paths:
        noise(rng, 20, 20).convert("RGB").save(path)
    assert_array_equal(reader.pixels(tmp_path, 8), [pillow(path, "L", 8) for path in paths])


def test_one_colour_image_makes_every_subset_rgb(reader, rng, tmp_path):
    noise(rng, 20, 20).save(tmp_path / "a.png")
    noise(rng, 20, 20, 3).save(tmp_path / "b.png")
    assert_array_equal(reader.pixels(tmp_path, 8, [0]), [pillow(tmp_path / "a.png", "RGB", 8)])


def test_every_unreadable_image_is_named(reader, put_images, tmp_path):
    put_images(tmp_path, "a/good.png", "a/cut.jpg", "b/cut.png", "b/flipped.png", "b/other.bmp")
    for name in ["a/cut.jpg", "b/cut.png"]:
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-100])
    flipped = bytearray((tmp_path / "b/flipped.png").read_bytes())
    flipped[200] ^= 1
    (tmp_path / "b/flipped.png").write_bytes(flipped)
    (tmp_path / "b/empty.jpg").touch()
    (tmp_path / "b/huge.png").write_bytes(png(900_000, 900_000, 8, 0, []))
    Image.new("CMYK", (8, 8)).save(tmp_path / "b/print.jpg")

    count, *lines = reader.refusal(tmp_path).splitlines()
    assert count == "7 images cannot be read:"
    reasons = {
        "a/cut.jpg": "damaged JPEG",
        "b/cut.png": "cut short",
        "b/empty.jpg": "empty",
        "b/flipped.png": "damaged PNG",
        "b/huge.png": "past the limit",
        "b/other.bmp": "not a JPEG or PNG",
        "b/print.jpg": "CMYK",
    }
    for line, (name, reason) in zip(lines, reasons.items(), strict=True):
        assert line.startswith(f"  {tmp_path / name}: ")
        assert reason in line.split(": ", 1)[1]


def test_real_x_rays_at_full_size_equal_pillow(reader):
    folder = real_data("chest_xray_full_size")
    samples = reader.scan(folder, labelled=False).samples
    expected = [pillow(folder / sample.name, "L", 224) for sample in samples]
    assert_array_equal(reader.pixels(folder, 224), expected)
