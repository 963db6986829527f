"""What each fuzz target starts from: inputs that it accepts, and words to splice into them."""

import gzip
import io
import json
import struct
from collections.abc import Callable

import numpy as np
from model_files import small_cnn
from PIL import Image

IMAGES = np.arange(24, dtype=np.uint8)
MEDMNIST = [
    {"train_images": IMAGES.reshape(2, 3, 4), "train_labels": np.array([[0], [1]], np.uint8)},
    {
        "train_images": IMAGES.reshape(2, 2, 2, 3),
        "train_labels": np.array([-1, 1], np.int64),
        "test_images": IMAGES.reshape(1, 2, 12)[:0],
        "test_labels": np.array([], bool),
    },
]


def archive(save: Callable[..., None], arrays: dict[str, np.ndarray]) -> bytes:
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


def loose_arrays(arrays: dict[str, np.ndarray], version: int) -> bytes:
    files = [io.BytesIO() for _ in arrays]
    for file, array in zip(files, arrays.values(), strict=True):
        np.lib.format.write_array(file, array, (version, 0))
    return b"\n--\n".join(file.getvalue() for file in files)


def safetensors(*tensors: tuple[str, list[int], int]) -> bytes:
    """Each tensor is a type, a shape and a count of bytes."""
    index: dict[str, object] = {"__metadata__": {"format": "pt"}}
    end = 0
    for number, (kind, shape, size) in enumerate(tensors):
        index[f"t{number}"] = {"dtype": kind, "shape": shape, "data_offsets": [end, end + size]}
        end += size
    header = json.dumps(index).encode().ljust(320)
    return struct.pack("<Q", len(header)) + header + bytes(range(end))


def tables(text: str, before: str = "") -> list[bytes]:
    """A table with commas, and as a European spreadsheet saves it."""
    european = "\ufeffA title\r\n" + text.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    return [(before + form).encode() for form in (text, european, text.replace(",", "\t"))]


PATIENTS = """id,age,crp,ward,note,label
1,61,1.5,A,"pale, ""tired""\",1
2,47,NA,b,calm,0
6,52,0.5,b,sore,yes
3,80,-2.5e-1,a,pale,1.0
4,33,1 200,B,<5,0.0
5,20,7,B,n/a,
"""
MANIFEST = """path,label,split,source,patient,quality,quality_score
fuzz-a,normal,train,north,7.0,Good,1.5
"fuzz-b",1,train,south,NA,,
fuzz-c,1,test,south,8,,
"""


def picture(kind: str, mode: str, **options: object) -> bytes:
    file = io.BytesIO()
    image = Image.fromarray(IMAGES.reshape(4, 6))
    exif = image.getexif()
    exif[0x0112] = 6
    image.convert(mode).save(file, kind, exif=exif, **options)
    return file.getvalue()


def dicom(syntax: str, pixels: bytes) -> bytes:
    def element(group: int, number: int, kind: str, value: bytes) -> bytes:
        value += bytes(len(value) % 2)
        return struct.pack("<HH2sH", group, number, kind.encode(), len(value)) + value

    def item(tag: int, value: bytes) -> bytes:
        return struct.pack("<HHI", 0xFFFE, tag, len(value)) + value

    meta = element(2, 0x10, "UI", syntax.encode())
    body = (
        element(2, 0, "UL", struct.pack("<I", len(meta))) + meta + element(0x10, 0x20, "LO", b"7 ")
    )
    body += element(0x28, 2, "US", b"\1\0") + element(0x28, 4, "CS", b"MONOCHROME1 ")
    for number, value in [(0x10, 4), (0x11, 6), (0x100, 8), (0x101, 8), (0x102, 7), (0x103, 0)]:
        body += element(0x28, number, "US", struct.pack("<H", value))
    for number in range(0x1050, 0x1054):
        body += element(0x28, number, "DS", b"20")
    body += struct.pack("<HH2sH", 0x7FE0, 0x10, b"OB", 0)
    if ".4." not in syntax:
        return bytes(128) + b"DICM" + body + struct.pack("<I", len(pixels)) + pixels
    fragments = (
        item(0xE000, b"") + item(0xE000, pixels + bytes(len(pixels) % 2)) + item(0xE0DD, b"")
    )
    return bytes(128) + b"DICM" + body + b"\xff" * 4 + fragments


SEEDS = {
    "npz": [archive(save, each) for save in (np.savez, np.savez_compressed) for each in MEDMNIST],
    "npy": [loose_arrays(each, version) for version in (1, 2, 3) for each in MEDMNIST],
    "idx": [
        pack(struct.pack(">4I", 0x803, 2, 3, 4) + IMAGES.tobytes())
        + b"\n--\n"
        + pack(struct.pack(">2I2B", 0x801, 2, 0, 1))
        for pack in (bytes, gzip.compress)
    ],
    "graph": [json.dumps(small_cnn(outputs)[0]).encode() for outputs in (1, 2)],
    "safetensors": [
        safetensors(("F32", [2, 3], 24), ("F32", [0, 400, 400], 0)),
        safetensors(("F16", [4], 8), ("BF16", [1, 2], 4), ("F64", [], 8)),
    ],
    "csv": [*tables(PATIENTS), b'a|b\r"two\nlines"|\ra|b'],
    "manifest": [*tables(MANIFEST), b"id,MEL,NV\nfuzz-a,0,1\nfuzz-b,1,0\nfuzz-c,1,0\n"],
    "folders": [
        b"train_dir/normal/a\ntrain_dir/covid/b\ntrain_dir/covid/b_mask\ntest/normal/c",
        b"all/site 1/no/patient1/a\nall/site 2/yes/images/7_left",
    ],
    "image": [
        *(picture("JPEG", mode) for mode in ("L", "CMYK")),
        *(picture(kind, "I") for kind in ("PNG", "TIFF", "PPM")),
        *(picture(kind, "RGB") for kind in ("TIFF", "WEBP", "BMP")),
        dicom("1.2.840.10008.1.2.1", IMAGES.tobytes()),
        dicom("1.2.840.10008.1.2.4.50", picture("JPEG", "L")),
        dicom("1.2.840.10008.1.2.4.90", picture("JPEG2000", "L", num_resolutions=1)),
    ],
    "cohort": [*tables(PATIENTS, "\n"), *tables(PATIENTS, "Label,1,ward,*,crp,AGE\n")],
    "symptoms": [
        *tables("symptom,probability\nDry cough,0.5\nFièvre,37.4%\nTotal,1\n", "P"),
        *tables("code,symptom\nR21,rash\nM54,back pain\n", "L"),
        'LOur list\nSymptom\n# Skin\n- rash\n• "pain, back";\n'.encode(),
    ],
    "vectors": [
        b"the 0.1 -2 3e-2\nFever 1 2 3\n. . . 1 2 3\nfever 4 5 6\n",
        b"2 2\na 0.5 1 \r\n1 2 3 \r\n",
        b"400000 300\n",
    ],
}

# libFuzzer learns the words that a parser compares whole; these it meets only in part.
WORDS = ["\ufeff", "\u00a0", "\u202f", "\u2019", "\u2212", "\u2264", "\r\n", '""', "e+", "e308"]
