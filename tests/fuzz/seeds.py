"""What each fuzz target starts from: inputs that it accepts, and words to splice into them."""

import io
import json
import struct
from collections.abc import Callable

import numpy as np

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
3,80,-2.5e-1,a,1 234,1.0
4,33,120,B,<5,0.0
5,20,7,B,n/a,
"""
MANIFEST = """path,label,split,source,patient,quality,quality_score
fuzz-image,normal,train,north,7.0,Good,1.5
"fuzz-image",1,test,south,NA,,
"""

SEEDS = {
    "npz": [archive(save, each) for save in (np.savez, np.savez_compressed) for each in MEDMNIST],
    "npy": [loose_arrays(each, version) for version in (1, 2, 3) for each in MEDMNIST],
    "safetensors": [
        safetensors(("F32", [2, 3], 24), ("F32", [0, 400, 400], 0)),
        safetensors(("F16", [4], 8), ("BF16", [1, 2], 4), ("F64", [], 8)),
    ],
    "csv": [*tables(PATIENTS), b'a|b\r"two\nlines"|\ra|b'],
    "manifest": tables(MANIFEST),
    "cohort": [*tables(PATIENTS, "\n"), *tables(PATIENTS, "Label,1,ward,crp,AGE\n")],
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
