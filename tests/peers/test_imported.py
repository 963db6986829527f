"""Models that come as a file, against the PyTorch modules that they were exported from."""

import random

import fedbench
import numpy as np
import pytest
import sklearn.datasets
import timm
import torch
import torchvision
from harness import DEVICE, Trial
from test_training import beyond_margin_on_most_seeds, compare
from torch import nn
from train_step_peer import FAMILIES


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_in_outputs_gradients_and_ten_adam_steps(name, tmp_path):
    assert beyond_margin_on_most_seeds(Trial(name, imported=True), tmp_path) == []


class Gated(nn.Module):
    def __init__(self, channels, curve):
        super().__init__()
        self.reduce, self.expand = nn.Conv2d(channels, 3, 1), nn.Conv2d(3, channels, 1)
        self.curve = curve

    def forward(self, x):
        return x * self.curve(self.expand(self.reduce(x.mean((2, 3), keepdim=True)).sigmoid()))


class ByPixel(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.norm, self.mix = nn.LayerNorm(channels), nn.Linear(channels, channels)
        self.gamma = nn.Parameter(torch.ones(channels))

    def forward(self, x):
        return x + (self.gamma * self.mix(self.norm(x.permute(0, 2, 3, 1)))).permute(0, 3, 1, 2)


class Branches(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.wide = nn.Conv2d(channels, 5, (1, 3), padding="same")
        self.join = nn.Conv2d(channels + 5, channels, 1)

    def forward(self, x):
        return self.join(torch.cat([x, self.wide(x)], 1)) * x.sigmoid()


class RandomNet(nn.Sequential):
    """Its curves are smooth, so that no kink spoils the yardstick."""

    pretrained_cfg = {"mean": (0.5, 0.4, 0.3), "std": (0.2, 0.3, 0.4)}

    def __init__(self, _name, outputs):
        pick = random.Random(torch.initial_seed())
        width, side = pick.choice([6, 16, 20, 48]), pick.choice([3, 5, 7])
        blocks = [
            nn.Conv2d(width, width, side, pick.choice([1, 2]), side // 2, groups=width),
            nn.Conv2d(width, width, 3, padding=1, groups=2, bias=False),
            nn.BatchNorm2d(width),
            nn.GroupNorm(2, width),
            nn.SiLU(inplace=pick.random() < 0.5),
            nn.GELU(pick.choice(["none", "tanh"])),
            nn.AvgPool2d(3, pick.choice([1, 2]), 1),
            nn.ZeroPad2d(1),
            Gated(width, nn.Sigmoid()),
            ByPixel(width),
            Branches(width),
        ]
        body = nn.Sequential(nn.Conv2d(3, width, 3, 2), *pick.sample(blocks, 7))
        body.append(pick.choice([nn.AdaptiveAvgPool2d(1), nn.Identity()])).append(nn.Flatten())
        features = body(torch.zeros(2, 3, 23, 23)).shape[1]
        super().__init__(body, nn.Linear(features, outputs))

    def get_classifier(self):
        return self[-1]


@pytest.mark.parametrize("seed", range(12))
def test_random_modules(seed, tmp_path):
    trial = Trial("random", 23, imported=True, optimiser="sgd", learning_rate=1e-4)
    compare(trial, tmp_path, count=12, seed=seed, rounding=5e-5, create=RandomNet)


@pytest.mark.parametrize("name", ["resnet18", "mobilenet_v3_small", "regnet_y_400mf"])
def test_weights_load_back_into_torchvision_and_give_the_stored_predictions(name, tmp_path):
    torch.manual_seed(0)
    images = np.random.default_rng(0).integers(0, 256, (90, 32, 32, 3), np.uint8)
    labels = np.arange(90) % 3
    model = torchvision.models.get_model(name, num_classes=3)
    for layer in model.modules():
        layer.momentum = 0.5  # Under stale statistics, all images would get one prediction.
    settings = {"methods": "fedavg", "clients": 2, "partition": "iid", "repeats": 1, "rounds": 2}
    settings |= {"model.size": 32, "precision": "fp32", "train.batch": 4, "train.epochs": 3}
    data = {"train": (images[:70], labels[:70]), "test": (images[70:], labels[70:])}
    how = {"data": data, "settings": settings, "device": DEVICE, "out": tmp_path / "run.h5"}
    record = fedbench.run("experiment", model=model, **how)
    fedbench.load_weights(model, record)
    stored = record["predictions"]
    with torch.no_grad():
        wanted = model(torch.from_numpy(images[stored["sample"]]).permute(0, 3, 1, 2) / 255)
    assert stored.p_1.std() > 1e-3
    np.testing.assert_allclose(stored.p_1, wanted.softmax(1)[:, 1], atol=1e-5)


class Halved(fedbench.Strategy):
    def aggregate(self, server):
        server.weights += server.mean_update() / 2


def test_a_module_under_a_strategy_comes_back_taking_a_tables_own_units(tmp_path):
    rows, labels = sklearn.datasets.load_wine(return_X_y=True)
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(13, 8), nn.GELU(), nn.Linear(8, 3))
    how = {
        "settings": {"rounds": 3, "precision": "fp32"},
        "device": DEVICE,
        "out": tmp_path / "run.h5",
    }
    data, strategies = (rows, torch.tensor(labels)), {"halved": Halved}
    record = fedbench.run("experiment", data=data, model=model, strategies=strategies, **how)
    fedbench.load_weights(model, record, method="halved")
    stored = record.rows("predictions", run=0)
    with torch.no_grad():
        wanted = model(torch.tensor(rows[stored["sample"]]).float()).softmax(1)[:, 1]
    np.testing.assert_allclose(stored.p_1, wanted, atol=1e-5)


def around(layer):
    layers = {"stem": nn.Conv2d(3, 4, 3), "odd": layer, "pool": nn.AdaptiveAvgPool2d(1)}
    model = nn.Sequential()
    for name, each in (layers | {"flat": nn.Flatten(), "fc": nn.Linear(4, 2)}).items():
        model.add_module(name, each)
    return model


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: around(nn.LeakyReLU()), "no op leaky_relu, in the layer odd"),
        (lambda: around(nn.Conv2d(4, 4, 3, dilation=2)), "conv2d, in the layer odd: it has a dil"),
        (lambda: around(nn.ConvTranspose2d(4, 4, 3)), "no op conv_transpose2d, in the layer odd"),
        (lambda: around(nn.Conv2d(4, 4, 3, padding=1, padding_mode="reflect")), "pad, in the la"),
        (lambda: around(nn.BatchNorm2d(4, affine=False)), "no weight or no bias"),
        (lambda: around(nn.Dropout2d()), "no op feature_dropout"),
        (lambda: around(nn.Identity()).append(nn.Softmax(1)), "return the logits"),
        (lambda: around(nn.Identity()).requires_grad_(False), "model.trainable"),
        (lambda: timm.create_model("resnet18", drop_path_rate=0.1), "drop_path_rate"),
        (lambda: timm.create_model("vit_tiny_patch16_224", img_size=32), "layer patch_embed"),
    ],
)
def test_any_other_op_is_refused_with_its_layer(make, words, tmp_path):
    with pytest.raises(fedbench.InputError, match=words):
        fedbench.export_model(make(), torch.empty(1, 3, 32, 32), tmp_path / "model.safetensors")
    assert not list(tmp_path.iterdir())
