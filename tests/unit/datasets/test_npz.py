"""MedMNIST files, as NumPy writes them."""

import io
import math
import struct
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from studies import real_data

COUNTS = {"train": 6, "val": 2, "test": 4}


def medmnist(rng, colour=(), label_type=np.uint8):
    arrays = {}
    for split, count in COUNTS.items():
        arrays[f"{split}_images"] = rng.integers(0, 256, (count, 9, 9, *colour), np.uint8)
        arrays[f"{split}_labels"] = (np.arange(count) % 2).astype(label_type)[:, None]
    return arrays


def pooled(arrays, content):
    return np.concatenate([arrays[f"{split}_{content}"] for split in COUNTS])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(("colour", "label_type"), [((), np.uint8), ((3,), np.int64), ((), bool)])
def test_arrays_come_back_in_any_order(reader, rng, tmp_path, save, colour, label_type):
    arrays, path = medmnist(rng, colour, label_type), tmp_path / "set.npz"
    save(path, **arrays)
    samples = reader.scan(path).samples
    assert [sample.label for sample in samples] == list(pooled(arrays, "labels")[:, 0])
    assert [sample.split for sample in samples] == 6 * ["train"] + 2 * ["val"] + 4 * ["test"]
    chosen = [11, 3, 3, 7, 0]
    assert_array_equal(reader.pixels(path, 9, chosen), pooled(arrays, "images")[chosen])


def test_signed_labels_keep_their_order(reader, rng, tmp_path):
    images = medmnist(rng)["val_images"]
    np.savez(tmp_path / "set.npz", train_images=images, train_labels=np.array([1, -1], np.int16))
    assert reader.scan(tmp_path / "set.npz").classes == ["-1", "1"]


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("val_images", np.zeros((2, 9, 9), np.float32), "its type is '<f4'"),
        ("val_images", np.zeros((2, 9, 9, 9), np.uint8), "it is u1 of shape (2, 9, 9, 9)"),
        ("val_images", np.zeros((2, 0, 9), np.uint8), "an image of 9 x 0 pixels"),
        ("val_images", np.zeros((2, 9, 9), np.uint8, order="F"), "it is not in C order"),
        ("val_labels", np.zeros((2, 14), np.uint8), "its shape is (2, 14)"),
        ("val_labels", np.zeros(3, np.uint8), "its shape is (3)"),
        ("val_labels", np.array([{}, {}]), "its type is '|O'"),
        ("val_labels", None, "No such file"),
    ],
)
def test_an_unsuitable_array_is_named(reader, rng, tmp_path, name, array, message):
    arrays = medmnist(rng) | {name: array}
    np.savez(tmp_path / "set.npz", **{k: v for k, v in arrays.items() if v is not None})
    assert f"set.npz: {name}: {message}" in reader.refusal(tmp_path / "set.npz")


def header_of(shape):
    header = io.BytesIO()
    fields = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_2_0(header, fields)
    return header.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (header_of((10**9, 28, 28)), "does not agree with its size"),
        (header_of((2**32, 2**32, 2**32)), "does not agree with its size"),
        (header_of((0, 10_000, 10_000, 3)), "no images in arrays"),
        (b"\x93NUMPY\2\0\xff\xff\xff\xff{}", "its header is too long"),
    ],
    ids=["count", "overflow", "empty", "header length"],
)
def test_a_header_that_claims_a_huge_size_is_refused(reader, tmp_path, content, message):
    with zipfile.ZipFile(tmp_path / "set.npz", "w") as archive:
        archive.writestr("train_images.npy", content)
    assert message in reader.refusal_in_little_memory(tmp_path / "set.npz")


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("sizes", [["file_size"], ["file_size", "compress_size"]])
@pytest.mark.parametrize("shape", [(1, 10_000, 10_000, 3), (2_000_000, 99, 99)])
def test_an_archive_that_backs_the_claim_is_refused(reader, tmp_path, method, sizes, shape):
    with zipfile.ZipFile(tmp_path / "set.npz", "w", method) as archive:
        archive.writestr("train_images.npy", header_of(shape))
        for size in sizes:
            setattr(archive.filelist[0], size, len(header_of(shape)) + math.prod(shape))
    refusal = reader.refusal_in_little_memory(tmp_path / "set.npz")
    assert "bytes, more than the archive can hold" in refusal


def test_an_archive_that_claims_a_billion_entries_is_refused(reader, tmp_path):
    ends = [
        struct.pack("<4sQHHIIQQQQ", b"PK\6\6", 44, 45, 45, 0, 0, 10**9, 10**9, 0, 0),
        struct.pack("<4sIQI", b"PK\6\7", 0, 0, 1),
        struct.pack("<4sHHHHIIH", b"PK\5\6", 0, 0, 0xFFFF, 0xFFFF, 0, 0, 0),
    ]
    (tmp_path / "set.npz").write_bytes(b"".join(ends))
    assert "inconsistent" in reader.refusal_in_little_memory(tmp_path / "set.npz")


def test_the_best_compression_is_not_taken_for_a_false_claim(reader, tmp_path):
    black = np.zeros((2, 4000, 4000), np.uint8)
    np.savez_compressed(tmp_path / "set.npz", train_images=black)
    assert black.size > 1000 * (tmp_path / "set.npz").stat().st_size
    assert len(reader.scan(tmp_path / "set.npz", labelled=False).samples) == 2


def test_damage_is_noticed(reader, rng, tmp_path):
    arrays, path = medmnist(rng), tmp_path / "set.npz"
    np.savez(path, **arrays)
    whole = bytearray(path.read_bytes())
    path.write_bytes(whole[: len(whole) // 2])
    assert "not a whole .npz file" in reader.refusal(path)
    whole[whole.index(arrays["test_images"].tobytes())] ^= 1
    path.write_bytes(whole)
    assert "test_images: it is damaged" in reader.refusal(path)


def test_real_pneumoniamnist_equals_numpy(reader):
    path = real_data("pneumoniamnist.npz")
    arrays = np.load(path)
    assert_array_equal(reader.pixels(path, 28), pooled(arrays, "images"))
    labels = [sample.label for sample in reader.scan(path).samples]
    assert_array_equal(labels, pooled(arrays, "labels")[:, 0])


def test_class_0_can_be_the_positive_and_known_sets_have_names(reader, rng, tmp_path):
    arrays = {"train_images": rng.integers(0, 256, (3, 4, 4), np.uint8), "train_labels": [0, 1, 1]}

    def read(name, **settings):
        np.savez(tmp_path / name, **arrays)
        catalogue = reader.given(**settings).scan(tmp_path / name)
        return catalogue.classes, [sample.label for sample in catalogue.samples]

    assert read("own.npz", positive=0) == (["1", "0"], [1, 0, 0])
    assert read("pneumoniamnist_64.npz") == (["normal", "pneumonia"], [0, 1, 1])
    assert read("breastmnist.npz") == (["normal, benign", "malignant"], [1, 0, 0])
    assert read("breastmnist.npz", classes="0,1") == (["0", "1"], [0, 1, 1])
