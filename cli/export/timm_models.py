"""Loads the models that `fedbench export --models` put beside this file into timm.

As a program, it prints their vote on each image as CSV: python timm_models.py IMAGE...
"""

import csv
import math
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file

FOLDER = Path(__file__).parent
Row = dict[str, str]
Tensors = dict[str, torch.Tensor]


def index() -> list[Row]:
    with (FOLDER / "index.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def variant_of(row: Row) -> dict[str, str]:
    return dict(part.split("=") for part in row["variant"].split())


def use_group_norms(module: torch.nn.Module, groups: int, tensors: Tensors, path: str = "") -> None:
    for name, layer in module.named_children():
        if not isinstance(layer, torch.nn.BatchNorm2d):
            use_group_norms(layer, groups, tensors, f"{path}{name}.")
            continue
        channels = len(tensors[f"{path}{name}.weight"])
        norm = timm.layers.GroupNormAct(channels, math.gcd(channels, groups), layer.eps)
        norm.act = getattr(layer, "act", torch.nn.Identity())  # Some of timm's norms have one.
        setattr(module, name, norm)


def load(row: Row) -> torch.nn.Module:
    """timm's model, in evaluation mode, with each layer as wide as the file has it."""
    tensors = load_file(FOLDER / row["file"])
    model: torch.nn.Module = timm.create_model(row["timm_name"], num_classes=int(row["classes"]))
    if row["model"] == "vgg16":
        model.pre_logits = torch.nn.Identity()
    variant = variant_of(row)
    if "stem" in variant:
        model.conv1 = torch.nn.Conv2d(1, 1, 3, padding=1, bias=False)
        model.maxpool = torch.nn.Identity()
    if "groups" in variant:
        use_group_norms(model, int(variant["groups"]), tensors)
    for name, tensor in model.state_dict(keep_vars=True).items():
        if not name.endswith("num_batches_tracked"):
            tensor.data = torch.empty_like(tensors[name])
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d) and layer.groups > 1:
            layer.groups = len(layer.weight)  # Depthwise.
    model.load_state_dict(tensors)
    return model.eval()


def prepare(path: str, row: Row) -> torch.Tensor:
    """An image as the row's model takes it: [1, channels, input_size, input_size]."""
    size = int(row["input_size"])
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode.startswith(("I", "F")):
        if not row["pixel_range"]:
            raise ValueError(
                f"{path} has over 8 bits, but the models were trained on no such image"
            )
        levels = np.interp(image, [float(end) for end in row["pixel_range"].split()], [0, 255])
        image = Image.fromarray(np.round(levels).astype(np.uint8))
    image = image.convert("RGB").resize((size, size), Image.Resampling.BILINEAR)
    mean, std = (np.array(row[key].split(), np.float32) for key in ("mean", "std"))
    pixels = np.asarray(image, np.float32) / 255
    if "channels" in variant_of(row):
        pixels = pixels @ np.array([[0.299], [0.587], [0.114]], np.float32)
        mean, std = mean[:1], std[:1]
    return torch.from_numpy((pixels - mean) / std).permute(2, 0, 1)[None]


@torch.no_grad()
def predict(paths: list[str]) -> torch.Tensor:
    """The vote of all the models, as probabilities: [images, classes]."""
    votes = []
    for row in index():
        model = load(row)
        logits = torch.cat([model(prepare(path, row)) for path in paths])
        votes.append(float(row["vote"]) * logits.softmax(1))
    return torch.stack(votes).sum(0)


if __name__ == "__main__":
    images = sys.argv[1:]
    if not images:
        sys.exit(__doc__)
    probabilities = predict(images).tolist()
    output = csv.writer(sys.stdout, lineterminator="\n")
    output.writerow(["path", *(f"p{label}" for label in range(len(probabilities[0])))])
    for path, cells in zip(images, probabilities, strict=True):
        # A spreadsheet would take "=a.png" for a formula.
        output.writerow([f"./{path}" if path[0] in "=+-@ \t\r\n" else path, *cells])
