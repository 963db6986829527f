"""Writes a frame or arrays as a file that fedbench reads, so that all its checks apply to them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from fedbench_report import InputError

SPLITS = ("train", "val", "test")


def _white_of(splits: list[np.ndarray[Any, Any]]) -> int:
    """The value that stands for white in all the images: 1 or 255."""
    if any(images.dtype.kind not in "bfiu" or images.size == 0 for images in splits):
        raise InputError("each split needs images, as numbers")
    least, most = np.min([x.min() for x in splits]), np.max([x.max() for x in splits])
    # Resizing overshoots 1 by a little. Read as levels, such images would be black.
    if not (least >= 0 and most <= 255) or 1 < most < 2:
        raise InputError(
            f"the images go from {least:.3g} to {most:.3g}, and must be from 0 to 255, or from 0 "
            "to 1: clip them, and leave normalising to the model"
        )
    return 1 if most <= 1 else 255


def _pixels(images: np.ndarray[Any, Any], white: int) -> np.ndarray[Any, Any]:
    """Images as uint8 [n, height, width, channels]."""
    if images.ndim == 4 and images.shape[3] not in (1, 3) and images.shape[1] in (1, 3):
        images = images.transpose(0, 2, 3, 1)
    levels = images * np.float32(255) if white == 1 else images
    return np.ascontiguousarray(np.rint(levels) if levels.dtype.kind == "f" else levels, np.uint8)


def _whole_labels(labels: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    if labels.dtype.kind not in "biuf" or (labels % 1 != 0).any():
        raise InputError("the labels of images must be whole numbers")
    return labels.astype(np.int64)


def _pairs(data: Any) -> dict[str, Any]:
    """Each split's inputs and labels."""
    if isinstance(data, tuple | list) and len(data) == 2:
        return {"train": data}
    if isinstance(data, Mapping) and "train_images" in data:
        splits = [split for split in SPLITS if f"{split}_images" in data]
        return {name: (data[f"{name}_images"], data[f"{name}_labels"]) for name in splits}
    if isinstance(data, Mapping) and "train" in data and set(data) <= set(SPLITS):
        return dict(data)
    raise InputError(
        "data must be a path, a pandas frame, (inputs, labels), or a dict of such pairs with the "
        "keys train, and perhaps val and test"
    )


def _table(pairs: dict[str, Any]) -> pd.DataFrame:
    frames = []
    for split, (inputs, labels) in pairs.items():
        frame = pd.DataFrame(inputs).rename(
            columns=lambda name: f"x{name}" if isinstance(name, int) else name
        )
        if {"label", "split"} & set(frame):
            raise InputError("the inputs have a column named label or split: pass the frame alone")
        frame = frame.assign(label=labels)
        frames.append(frame.assign(split=split) if len(pairs) > 1 else frame)
    return pd.concat(frames)


def _checked(split: str, pair: Any) -> tuple[Any, np.ndarray[Any, Any]]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"{split} must be (inputs, labels); or pass one frame with a column split")
    inputs, labels = pair
    if not isinstance(inputs, pd.DataFrame):
        inputs = np.asarray(inputs)
    elif isinstance(labels, pd.Series | pd.DataFrame) and not inputs.index.equals(labels.index):
        raise InputError(f"the inputs and the labels of {split} have different pandas indexes")
    labels = np.asarray(labels)
    if inputs.ndim < 2 or labels.size != len(inputs):
        raise InputError(
            f"{split} has inputs of shape {inputs.shape} and labels of shape {labels.shape}: "
            "each row needs one label"
        )
    return inputs, labels.ravel()


def write_data(data: Any, folder: Path) -> Path:
    if not isinstance(data, pd.DataFrame):
        pairs = {split: _checked(split, pair) for split, pair in _pairs(data).items()}
        if pairs["train"][0].ndim > 2:
            white = _white_of([images for images, _ in pairs.values()])
            arrays: dict[str, Any] = {}
            for split, (images, labels) in pairs.items():
                arrays[f"{split}_images"] = _pixels(images, white)
                arrays[f"{split}_labels"] = _whole_labels(labels)
            np.savez(folder / "arrays.npz", **arrays)
            return folder / "arrays.npz"
        data = _table(pairs)
    # A named index, such as the patient's id, is data too. An unnamed one only numbers the rows.
    data.to_csv(folder / "frame.csv", index=any(data.index.names))
    return folder / "frame.csv"
