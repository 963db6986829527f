"""IDX files and CIFAR-10's batches, written here with NumPy."""

import gzip
import struct

import numpy as np
import pytest

FASHION_START = [9, 0, 0, 3, 0, 2, 7, 2, 5, 5, 0, 9]


def idx(array, shape=None):
    shape = shape or array.shape
    return struct.pack(f">HBB{len(shape)}I", 0, 8, len(shape), *shape) + array.tobytes()


def save_idx(folder, images, labels, ending=""):
    """The last four images are the test split."""
    for prefix, part in [("train", np.s_[:-4]), ("t10k", np.s_[-4:])]:
        for name, array in [("images-idx3", images), ("labels-idx1", np.uint8(labels))]:
            pack = gzip.compress if ending else bytes
            (folder / f"{prefix}-{name}-ubyte{ending}").write_bytes(pack(idx(array[part])))


def save_cifar(folder, images, labels):
    records = np.hstack([np.uint8(labels)[:, None], images.transpose(0, 3, 1, 2).reshape(-1, 3072)])
    names = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    for name, part in zip(names, np.split(records, 6), strict=True):
        part.tofile(folder / f"{name}.bin")


@pytest.mark.parametrize("ending", ["", ".gz"])
def test_idx_files_give_their_pixels_labels_and_split(reader, rng, tmp_path, ending):
    images, labels = rng.integers(0, 256, (34, 9, 9), np.uint8), np.arange(34) % 10
    save_idx(tmp_path, images, labels, ending)
    found = reader.scan(tmp_path)
    assert found.classes == list("0123456789")
    assert [sample.label for sample in found.samples] == list(labels)
    assert [sample.split for sample in found.samples] == 30 * ["train"] + 4 * ["test"]
    assert found.samples[31].name == "test_images[1]"
    assert np.array_equal(reader.pixels(tmp_path, 9), images)


def test_fashion_mnist_is_known_by_its_first_labels(reader, rng, tmp_path):
    labels = [*FASHION_START, *range(10), *range(10)]
    save_idx(tmp_path, rng.integers(0, 256, (32, 4, 4), np.uint8), labels)
    assert reader.scan(tmp_path).classes[::9] == ["T-shirt/top", "Ankle boot"]


def test_cifar_batches_give_their_colours_and_names(reader, rng, tmp_path):
    images, labels = rng.integers(0, 256, (24, 32, 32, 3), np.uint8), np.arange(24) % 10
    save_cifar(tmp_path, images, labels)
    found = reader.scan(tmp_path)
    assert found.classes[::9] == ["airplane", "truck"]
    assert [sample.label for sample in found.samples] == list(labels)
    assert [sample.name for sample in found.samples[19:21]] == [
        "train_images[19]",
        "test_images[0]",
    ]
    assert np.array_equal(reader.pixels(tmp_path, 32), images)

    assert "give its folder" in reader.refusal(tmp_path / "test_batch.bin")
    save_cifar(tmp_path, images, labels + 1)
    assert "the label 10" in reader.refusal(tmp_path)
    (tmp_path / "test_batch.bin").write_bytes(bytes(3072))
    assert "not whole records" in reader.refusal(tmp_path)
    (tmp_path / "data_batch_3.bin").unlink()
    assert "data_batch_3.bin: No such file" in reader.refusal(tmp_path)


PIXELS = np.arange(4 * 64, dtype=np.uint8).reshape(4, 8, 8)


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("images-idx3", idx(PIXELS, (2**32 - 1,) * 3), "more than the file can hold"),
        ("images-idx3", gzip.compress(idx(PIXELS, (4, 9000, 9000))), "more than the file can"),
        ("images-idx3", idx(PIXELS, (4, 0, 8)), "it is empty"),
        ("images-idx3", idx(PIXELS) + b"x", "does not agree with its size"),
        ("images-idx3", gzip.compress(idx(PIXELS) + b"x"), "longer than its header"),
        ("images-idx3", gzip.compress(idx(PIXELS))[:-20], "cut short"),
        ("images-idx3", gzip.compress(idx(PIXELS))[:-8] + bytes(8), "damaged"),
        ("images-idx3", idx(PIXELS.ravel()), "no IDX file"),
        ("labels-idx1", idx(np.uint8([0, 1, 0])), "3 labels for 4 images"),
        ("labels-idx1", None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_idx_file_is_named(reader, rng, tmp_path, name, content, problem):
    save_idx(tmp_path, rng.integers(0, 256, (12, 8, 8), np.uint8), np.arange(12) % 2)
    file = tmp_path / f"t10k-{name}-ubyte"
    file.write_bytes(content) if content else file.unlink()
    refusal = reader.refusal(tmp_path)
    assert refusal.startswith(str(file)) and problem in refusal
