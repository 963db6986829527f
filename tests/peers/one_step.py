"""Takes one training step in PyTorch and exits:  one_step.py MODEL LAYOUT BATCH SIZE

The model `baseline` has 64 weights. It loads the libraries that a step needs, and holds nothing.
"""

import os
import sys

from torch import nn
from train_step_peer import Case, create_model, make_step, seconds_per_step


def create(name: str) -> nn.Module:
    if name != "baseline":
        return create_model(name)
    features = [nn.Conv2d(3, 2, 3, bias=False), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*features, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2, 2))


if __name__ == "__main__":
    model, layout, batch, size = sys.argv[1:]
    case = Case("cpu", "eager", "fp32", layout, model, int(batch), int(size))
    seconds_per_step(make_step(case, create), 1)
    os._exit(
        0
    )  # Unloading the libraries reads in pages, which would raise the peak of the baseline.
