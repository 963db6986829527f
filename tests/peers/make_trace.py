"""Writes tests/support/pytorch_trace/: PyTorch trains a small CNN for ten steps, in float64.

Run it as `python make_trace.py FOLDER`. tests/support/pytorch_trace.hpp declares the same network,
which has every kind of layer but dropout, and holds each back end to the trace without PyTorch.
"""

import copy
import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional

SIZE, BATCH, STEPS = 12, 4, 10


class SmallCnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 8, 3, stride=2, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(8)
        self.depthwise = nn.Conv2d(8, 8, 3, padding=1, groups=8, bias=False)
        self.bn2 = nn.BatchNorm2d(8)
        self.pointwise = nn.Conv2d(16, 8, 1)
        self.head = nn.Linear(8, 3)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.bn1(self.stem(x)).relu()
        x = x + functional.relu6(self.bn2(self.depthwise(x)))
        x = torch.cat([functional.max_pool2d(x, 3, 2, 1), functional.avg_pool2d(x, 3, 2, 1)], 1)
        return self.head(self.pointwise(x).relu().mean((2, 3)))


def weights_of(model: nn.Module) -> dict[str, torch.Tensor]:
    return {key: value for key, value in model.state_dict().items() if value.is_floating_point()}


def trace() -> dict[str, dict[str, torch.Tensor]]:
    """The tensors of each file, by its name."""
    torch.manual_seed(0)
    start = SmallCnn().double()
    pixels = torch.randint(256, (STEPS * BATCH, SIZE, SIZE, 3))
    labels = torch.randint(3, (STEPS * BATCH,))
    images = ((pixels.double() / 255 - 0.5) / 0.25).permute(0, 3, 1, 2)
    files = {"start": weights_of(start), "data": {"pixels": pixels, "labels": labels}}
    for name in ("sgd", "adam"):
        model = copy.deepcopy(start)
        optimiser = (
            torch.optim.SGD(model.parameters(), 0.05, momentum=0.9)
            if name == "sgd"
            else torch.optim.Adam(model.parameters(), 0.01)
        )
        losses = []
        for x, y in zip(images.split(BATCH), labels.split(BATCH), strict=True):
            optimiser.zero_grad()
            loss = functional.cross_entropy(model(x), y)
            loss.backward()
            optimiser.step()
            losses.append(loss.detach())
        files[name] = weights_of(model)
        files["data"][f"{name}.losses"] = torch.stack(losses)
        files["data"][f"{name}.probabilities"] = model.eval()(images).softmax(1).detach()
    return files


if __name__ == "__main__":
    for file, tensors in trace().items():
        # Half precision holds a byte exactly.
        stored = {k: v.float() if v.is_floating_point() else v.half() for k, v in tensors.items()}
        save_file(stored, Path(sys.argv[1]) / f"{file}.safetensors")
