"""Our augmented images against PyTorch's grid_sample and pad, given the same draws."""

import math

import pytest
import torch
from harness import Trial, drive, random_images
from safetensors.torch import load_file
from torch.nn import functional

SIZE = 40
# Zoom, aspect, angle, two shifts, contrast, brightness, two offsets of the crop, and the flip.
LOWEST = [0.7, 0.85, -math.pi / 18, -0.05, -0.05, 0.7, -0.15, -5, -5, 0]
HIGHEST = [1, 1.15, math.pi / 18, 0.05, 0.05, 1.3, 0.15, 5, 5, 1]


def augmented(image, draw, border):
    zoom, aspect, angle, shift_x, shift_y, contrast, brightness, left, top, flipped = draw
    width, height = zoom * aspect**0.5, zoom / aspect**0.5
    cos, sin = math.cos(angle), math.sin(angle)
    theta = [[cos * width, -sin * height, 2 * shift_x], [sin * width, cos * height, 2 * shift_y]]
    grid = functional.affine_grid(torch.tensor([theta]), [1, 3, SIZE, SIZE], align_corners=False)
    image = functional.grid_sample(image[None], grid, padding_mode="border", align_corners=False)
    image = (0.5 + contrast * (image[0] - 0.5) + brightness).clamp(0, 1)
    left, top = int(left) + SIZE // 8, int(top) + SIZE // 8
    image = functional.pad(image, [SIZE // 8] * 4, border)[:, top : top + SIZE, left : left + SIZE]
    return image.flip(2) if flipped else image


@pytest.mark.parametrize("border", ["constant", "reflect"])
def test_images_and_the_ranges_of_the_draws(tmp_path, border):
    torch.manual_seed(0)
    pixels = random_images(400, SIZE)
    drive(Trial("vgg16", SIZE), pixels, torch.zeros(len(pixels)), tmp_path, f"augment={border}")
    ours = load_file(tmp_path / "augmented")
    for image, got, draw in zip(pixels, ours["images"], ours["draws"].tolist(), strict=True):
        wanted = augmented(image.permute(2, 0, 1) / 255, draw, border).permute(1, 2, 0)
        torch.testing.assert_close(got, wanted, atol=2e-5, rtol=0)
    lowest, highest = torch.tensor(LOWEST), torch.tensor(HIGHEST)
    shares = (ours["draws"] - lowest) / (highest - lowest)
    assert (shares.amin(0).abs() < 0.02).all() and ((1 - shares.amax(0)).abs() < 0.02).all()
