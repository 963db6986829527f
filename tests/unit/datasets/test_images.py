"""Decoding and resizing, against Pillow."""

import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from studies import real_data

USUAL_MODES = [("1", "L"), ("L", "L"), ("P", "RGB"), ("RGB", "RGB"), ("RGBA", "RGB")]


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
        ("a.jpg", "CMYK", {}, "RGB"),
        ("really_webp.jpg", "RGB", {"format": "WEBP"}, "RGB"),
        ("a.webp", "RGBA", {"lossless": True}, "RGB"),
        *[
            (name, mode, {}, seen_as)
            for name in ("a.tif", "a.bmp")
            for mode, seen_as in USUAL_MODES
        ],
        ("a.tif", "LA", {"compression": "tiff_lzw"}, "L"),
        ("a.tif", "CMYK", {"compression": "tiff_adobe_deflate"}, "RGB"),
        ("a.tif", "RGB", {"compression": "jpeg"}, "RGB"),
        ("a.pgm", "L", {}, "L"),
        ("a.ppm", "RGB", {}, "RGB"),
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


@pytest.mark.parametrize("kind", ["png", "tif", "pgm"])
def test_deep_images_share_one_scale_whatever_their_markers(reader, rng, tmp_path, kind):
    dim, bright = rng.integers(0, 1000, (2, 9, 9), np.int32) * [[[1]], [[4]]]
    marked = np.where(np.eye(9), 65535, bright)
    for name, values in {"no/a": dim, "no/b": bright, "yes/a": marked}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(values.astype(np.int32)).save(tmp_path / f"{name}.{kind}")
    for one, white in [(reader, 4095), (reader.given(pixel_range="0,2047"), 2047)]:
        wanted = np.round(np.minimum([dim, bright, marked], white) * 255.0 / white)
        assert_array_equal(one.pixels(tmp_path, 9, labelled=True), wanted)
    Image.fromarray((bright * 16).astype(np.int32)).save(tmp_path / f"yes/b.{kind}")
    for name in "cd":
        Image.fromarray(dim.astype(np.int32)).save(tmp_path / f"yes/{name}.{kind}")
    assert "nearly black" in reader.refusal(tmp_path)
    assert "4095 is white" in reader.advised(tmp_path).scan(tmp_path).notes


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_deep_tiff_in_several_strips(reader, rng, tmp_path, dtype):
    image = rng.integers(0, 256, (300, 300))
    values = image * 257 if dtype == np.uint16 else image / 255
    Image.fromarray(values.astype(dtype)).save(tmp_path / "a.tif", compression="tiff_lzw")
    assert_array_equal(reader.pixels(tmp_path, 300)[0], image)


@pytest.mark.parametrize("kind", ["jpg", "png", "webp", "tif"])
def test_every_exif_orientation_equals_pillow(reader, rng, tmp_path, kind):
    image = noise(rng, 16, 24, 3)
    wanted = []
    for orientation in range(1, 9):
        image.save(tmp_path / f"{orientation}.{kind}")
        plain = Image.open(tmp_path / f"{orientation}.{kind}").convert("RGB")
        exif = plain.getexif() if kind != "tif" else Image.Exif()
        exif[0x0112] = orientation
        image.save(tmp_path / f"{orientation}.{kind}", exif=exif)
        tagged = Image.fromarray(np.asarray(plain))
        tagged.getexif()[0x0112] = orientation
        wanted.append(np.asarray(ImageOps.exif_transpose(tagged).resize((12, 12), Image.BILINEAR)))
    np.testing.assert_allclose(reader.pixels(tmp_path, 12).astype(int), wanted, atol=1)


def test_an_overwritten_jpeg_is_damaged_and_a_padded_one_is_not(reader, rng, tmp_path):
    path = tmp_path / "a.jpg"
    noise(rng, 128, 128).save(path)
    whole, wanted = path.read_bytes(), reader.pixels(path, 128)
    body, end = whole[:-2], whole[-2:]
    for harmless in [body, body + bytes(300) + end, body + b"junk" + end, whole + b"trailer" * 9]:
        path.write_bytes(harmless)
        assert_array_equal(reader.pixels(path, 128), wanted)
    path.write_bytes(whole[:3000] + b"\x28\xa2\x8a" * 100 + whole[3300:])
    assert "damaged JPEG" in reader.run(path, labelled=False, status=2)


def test_grey_stored_as_rgb_is_one_channel(reader, rng, tmp_path):
    paths = [tmp_path / "a.jpg", tmp_path / "b.png"]
    for path in paths:
        noise(rng, 20, 20).convert("RGB").save(path)
    assert_array_equal(reader.pixels(tmp_path, 8), [pillow(path, "L", 8) for path in paths])


def test_one_colour_image_makes_every_subset_rgb(reader, rng, tmp_path):
    noise(rng, 20, 20).save(tmp_path / "a.png")
    noise(rng, 20, 20, 3).save(tmp_path / "b.png")
    assert_array_equal(reader.pixels(tmp_path, 8, [0]), [pillow(tmp_path / "a.png", "RGB", 8)])


def test_every_unreadable_image_is_named(reader, rng, put_images, tmp_path):
    cut = [f"no/cut.{kind}" for kind in ("bmp", "jpg", "pgm", "png", "tif", "webp")]
    put_images(tmp_path, "no/good.png", *cut, "yes/flipped.png", "yes/other.gif")
    for name in cut:
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-100])
    flipped = bytearray((tmp_path / "yes/flipped.png").read_bytes())
    flipped[200] ^= 1
    (tmp_path / "yes/flipped.png").write_bytes(flipped)
    (tmp_path / "yes/empty.jpg").touch()
    (tmp_path / "yes/huge.pgm").write_bytes(b"P5 90000 90000 255 " + bytes(20))
    (tmp_path / "yes/huge.png").write_bytes(png(900_000, 900_000, 8, 0, []))
    page = noise(rng, 8, 8)
    page.save(tmp_path / "yes/stack.tif", save_all=True, append_images=[page])

    count, *lines = reader.refusal(tmp_path).splitlines()
    assert count == "12 images cannot be read:"
    reasons = dict.fromkeys(cut, "damaged") | {
        "yes/empty.jpg": "empty",
        "yes/flipped.png": "damaged PNG",
        "yes/huge.pgm": "past the limit",
        "yes/huge.png": "past the limit",
        "yes/other.gif": "convert it to PNG",
        "yes/stack.tif": "several pages",
    }
    for line, (name, reason) in zip(lines, reasons.items(), strict=True):
        assert line.startswith(f"  {tmp_path / name}: ")
        assert reason in line.split(": ", 1)[1]


def test_real_x_rays_at_full_size_equal_pillow(reader):
    folder = real_data("chest_xray_full_size")
    samples = reader.scan(folder, labelled=False).samples
    expected = [pillow(folder / sample.name, "L", 224) for sample in samples]
    assert_array_equal(reader.pixels(folder, 224), expected)
