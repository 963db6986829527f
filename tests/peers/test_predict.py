"""`fedbench predict` against timm and Pillow, from image files to printed probabilities."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from harness import DEVICE, lively_model, normalised, probabilities_of, random_images
from huggingface_hub import hf_hub_download
from PIL import Image
from program import fedbench
from safetensors.torch import load_file, save_file


def write_images(folder, size):
    """Returns their pixels as Pillow resizes them. Seventeen make a batch and a short one."""
    torch.manual_seed(0)
    folder.mkdir()
    resized = []
    for index, pixels in enumerate(random_images(17, 150)):
        image = Image.fromarray(pixels.numpy()[: 130 + index]).convert("RGB" if index % 2 else "L")
        image.save(folder / f"{index:02}.png")
        resized.append(image.resize((size, size), Image.Resampling.BILINEAR).convert("RGB"))
    return torch.from_numpy(np.stack(resized))


def error_of_predict(name, model, weights, folder, pixels):
    words = ["predict", "--model", name, "--weights", weights, "--device", DEVICE]
    output = fedbench(*words, "--size", pixels.shape[1], folder).stdout
    header, *rows = csv.reader(io.StringIO(output))
    with torch.no_grad():
        wanted = probabilities_of(model.eval()(normalised(model, pixels)))
    assert header == ["path", *(f"p{label}" for label in range(wanted.shape[1]))]
    assert [Path(row[0]) for row in rows] == sorted(folder.iterdir())
    got = torch.tensor([[float(cell) for cell in row[1:]] for row in rows])
    error = float((got / wanted - 1).abs().max())
    print(f"{name}: largest relative error {error:.1e}")
    return error


def test_imagenet_resnet50(tmp_path):
    weights = hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors")
    model = timm.create_model("resnet50.a1_in1k")
    model.load_state_dict(load_file(weights))
    pixels = write_images(tmp_path / "images", 224)
    assert error_of_predict("resnet50", model, weights, tmp_path / "images", pixels) < 1e-4


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_float_types_and_one_logit(dtype, tmp_path):
    pixels = write_images(tmp_path / "images", 64)
    model = lively_model("mobilenetv2", 1, pixels).to(dtype)
    weights = tmp_path / "model.safetensors"
    save_file(model.state_dict(), weights)
    error = error_of_predict("mobilenetv2", model.float(), weights, tmp_path / "images", pixels)
    assert error < 1e-4
