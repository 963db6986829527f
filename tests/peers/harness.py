"""Runs one trial through our engine and through timm, to results of one form.

$FEDBENCH is the program, with peer_driver beside it; $FEDBENCH_PEER_DEVICE is cpu or cuda.
"""

import copy
import os
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from fedbench import export_model
from safetensors.torch import load_file, save_file
from sklearn.utils.class_weight import compute_class_weight
from train_step_peer import create_model

PROGRAM = Path(os.environ["FEDBENCH"])
DEVICE = os.environ.get("FEDBENCH_PEER_DEVICE", "cpu")

# The last layer of each residual branch.
BRANCH_ENDS = {"resnet50": "bn3.weight", "resnet152v2": "conv3.weight"}


@dataclass(frozen=True)
class Trial:
    model: str
    size: int = 64
    outputs: int = 3  # One stands for the binary loss.
    batch: int = 4
    optimiser: str = "adam"
    learning_rate: float = 1e-5
    momentum: float = 0
    imported: bool = False  # As a model file, and not by a built-in name.
    trainable: str = "all"
    balanced: bool = False  # Class weights, from the images of each call.
    precise_bn: int = 0  # Batches, after training.
    gradient_batches: int = 3
    images_per_call: int = 4  # The images behind each entry of the loss trace.


@dataclass
class Outcome:
    probabilities: torch.Tensor
    gradients: list[dict[str, torch.Tensor]]
    losses: torch.Tensor
    trained: dict[str, torch.Tensor]


def random_images(count, size):
    """uint8 [count, size, size, 3]: blobs that differ from image to image, under noise."""
    blobs = torch.nn.functional.interpolate(torch.rand(count, 3, 4, 4), size, mode="bilinear")
    mixed = 0.7 * blobs + 0.3 * torch.rand(count, 3, size, size)
    return (255 * mixed).to(torch.uint8).permute(0, 2, 3, 1).contiguous()


def normalised(model, pixels, dtype=torch.float32):
    mean, deviation = (torch.tensor(model.pretrained_cfg[k], dtype=dtype) for k in ("mean", "std"))
    return ((pixels.to(dtype) / 255 - mean) / deviation).permute(0, 3, 1, 2)


@torch.no_grad()
def lively_model(name, outputs, pixels, create=create_model):
    """A model in which every tensor matters, with statistics that suit it and logits near 1."""
    model = create(name, outputs)
    for key, tensor in model.named_parameters():
        if tensor.ndim > 1:
            torch.nn.init.kaiming_normal_(tensor)
        elif key.endswith("weight"):
            tensor.uniform_(0.7, 1.3)
        else:
            tensor.normal_(0 if name == "vgg16" else 0.5, 0.2)
        if name in BRANCH_ENDS and key.endswith(BRANCH_ENDS[name]):
            tensor *= 0.3
    norms = [each for each in model.modules() if isinstance(each, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
    model(normalised(model, pixels))
    for norm in norms:
        norm.momentum = 0.1
    logits = model.eval()(normalised(model, pixels))
    head = model.get_classifier()
    spread = logits.std(0).mean()
    head.weight /= spread
    head.bias.copy_((head.bias - logits.mean(0)) / spread)
    return model


def probabilities_of(logits):
    if logits.shape[1] == 1:
        logits = torch.cat([torch.zeros_like(logits), logits], 1)
    return logits.softmax(1)


def balanced_weights(labels, classes):
    """scikit-learn's, and 0 for a class that is absent."""
    weights = torch.zeros(classes, dtype=torch.float64)
    present = labels.unique()
    found = compute_class_weight("balanced", classes=present.numpy(), y=labels.numpy())
    weights[present] = torch.from_numpy(found)
    return weights


def loss_of(logits, labels, balanced_over=None):
    if balanced_over is not None:
        weights = balanced_weights(balanced_over, logits.shape[1]).to(logits)
        return torch.nn.functional.cross_entropy(logits, labels, weights)
    if logits.shape[1] > 1:
        return torch.nn.functional.cross_entropy(logits, labels)
    return torch.nn.functional.binary_cross_entropy_with_logits(logits[:, 0], labels.to(logits))


def drive(trial, pixels, labels, folder, *more):
    save_file({"pixels": pixels.float(), "labels": labels.float()}, folder / "data")
    settings = [f"{key}={value}" for key, value in asdict(trial).items()]
    driver = PROGRAM.with_name("peer_driver")
    subprocess.run([driver, folder, f"device={DEVICE}", *settings, *more], check=True)


def run_ours(trial, model, pixels, labels, folder):
    if trial.imported:
        export_model(model, torch.empty(1, 3, trial.size, trial.size), folder / "weights")
    else:
        save_file(model.state_dict(), folder / "weights")
    drive(trial, pixels, labels, folder)
    results = load_file(folder / "results")
    gradients = [load_file(folder / f"gradients{n}") for n in range(trial.gradient_batches)]
    outcome = Outcome(
        results["probabilities"], gradients, results["losses"], load_file(folder / "trained")
    )
    for file in folder.iterdir():
        file.unlink()
    return outcome


def run_torch(trial, model, pixels, labels, frozen, dtype, layout):
    """`frozen` names the top-level modules that neither learn nor update their statistics."""
    model = copy.deepcopy(model).to(dtype).to(memory_format=layout)
    images = normalised(model, pixels, dtype).contiguous(memory_format=layout)
    with torch.no_grad():
        probabilities = probabilities_of(model.eval()(images))
    model.train()
    for name in frozen:
        model.get_submodule(name).eval().requires_grad_(False)
    learnt = {key: value for key, value in model.named_parameters() if value.requires_grad}
    batches = list(zip(images.split(trial.batch), labels.split(trial.batch), strict=True))

    statistics = [buffer.clone() for buffer in model.buffers()]
    gradients = []
    for x, y in batches[: trial.gradient_batches]:
        values = torch.autograd.grad(
            loss_of(model(x), y, y if trial.balanced else None), list(learnt.values())
        )
        gradients.append(dict(zip(learnt, values, strict=True)))
    for buffer, saved in zip(model.buffers(), statistics, strict=True):
        buffer.copy_(saved)

    if trial.optimiser == "adam":
        optimiser = torch.optim.Adam(learnt.values(), trial.learning_rate, fused=True)
    else:
        optimiser = torch.optim.SGD(learnt.values(), trial.learning_rate, trial.momentum)
    image_losses = []
    for index, (x, y) in enumerate(batches):
        optimiser.zero_grad()
        of_call = labels.split(trial.images_per_call)[index * trial.batch // trial.images_per_call]
        loss = loss_of(model(x), y, of_call if trial.balanced else None)
        loss.backward()
        optimiser.step()
        image_losses.append(loss.detach().double().expand(len(y)))
    if trial.precise_bn:
        torch.optim.swa_utils.update_bn(batches[: trial.precise_bn], model)
    losses = torch.stack([c.mean() for c in torch.cat(image_losses).split(trial.images_per_call)])
    return Outcome(probabilities, gradients, losses, model.state_dict())
