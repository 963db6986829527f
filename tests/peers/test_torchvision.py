"""Checkpoints that torchvision wrote, against torchvision's own predictions."""

import numpy as np
import pytest
import torch
import torchvision
from harness import random_images
from PIL import Image
from program import fedbench
from safetensors.torch import save_file

SIZE = 64
NORMALISE = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


@pytest.mark.parametrize("name", ["mobilenet_v2", "densenet121", "resnet50"])
def test_a_wrapped_model_predicts_as_in_torchvision(name, tmp_path):
    torch.manual_seed(0)
    pixels = random_images(6, SIZE)
    images = NORMALISE(pixels.permute(0, 3, 1, 2) / 255)
    model = torchvision.models.get_model(name, num_classes=3)
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([images], model)
        wanted = model.eval()(images).softmax(1)
    save_file(
        {f"model.{key}": value for key, value in model.state_dict().items()},
        tmp_path / "w.safetensors",
    )
    for number, image in enumerate(pixels):
        Image.fromarray(image.numpy()).save(tmp_path / f"{number}.png")
    words = ["predict", "--model", name.replace("_", ""), "--size", SIZE]
    printed = fedbench(*words, "--weights", tmp_path / "w.safetensors", tmp_path).stdout
    got = np.array([line.split(",")[1:] for line in printed.splitlines()[1:]], float)
    assert wanted.std(0).max() > 5e-3
    np.testing.assert_allclose(got, wanted, atol=5e-4)
