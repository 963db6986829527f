"""The row `inference`: an ensemble of the eight CNNs predicts a batch, against PyTorch eager."""

import copy
import csv
import io
from functools import partial
from pathlib import Path
from typing import Any

import torch
from harness import lively_model, normalised, random_images
from measuring import Figure, Peer, Session, compared, serve, timed
from PIL import Image
from safetensors.torch import save_file
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from train_step_peer import LAYOUTS

CHECKED_SIZE = 96
TOLERANCE = 1e-3


@torch.no_grad()
def fold_batch_norms(model: nn.Module, images: torch.Tensor) -> None:
    """Folds each that directly follows a convolution. PyTorch's own pass skips timm's subclass."""
    names = {module: name for name, module in model.named_modules()}
    made: list[tuple[torch.Tensor, Any]] = []
    pairs: list[tuple[Any, Any]] = []

    def observe(module: nn.Module, inputs: tuple[torch.Tensor], output: torch.Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            made.append((output, module))
        elif isinstance(module, nn.BatchNorm2d):
            pairs.extend((conv, module) for tensor, conv in made if tensor is inputs[0])

    hooks = [module.register_forward_hook(observe) for module in names]
    model(images)
    for hook in hooks:
        hook.remove()
    for conv, norm in pairs:
        terms = (norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias)
        conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *terms)
        model.set_submodule(names[norm], getattr(norm, "act", nn.Identity()))


@torch.inference_mode()
def predict(model: nn.Module, images: torch.Tensor) -> torch.Tensor:
    return model(images).softmax(1)


def checked_model(session: Session, name: str) -> nn.Module:
    """A folded model, whose probabilities are those of `fedbench predict` before the folding."""
    pixels = random_images(4, CHECKED_SIZE)
    model = lively_model(name, 2, pixels)
    save_file(model.state_dict(), "model.safetensors")
    Path("images").mkdir(exist_ok=True)
    for index, image in enumerate(pixels):
        Image.fromarray(image.numpy()).save(f"images/{index}.png")
    options = ["--model", name, "--weights", "model.safetensors", "--size", str(CHECKED_SIZE)]
    table = session.fedbench("predict", "--device", "cpu", *options, "images")
    ours = torch.tensor([float(row["p1"]) for row in csv.DictReader(io.StringIO(table))])
    fold_batch_norms(model, normalised(model, pixels))
    error = float((predict(model, normalised(model, pixels))[:, 1] - ours).abs().max())
    session.check(f"`{name}` gives the same probabilities on both sides", error, TOLERANCE)
    return model


def compare_model(session: Session, name: str) -> Figure:
    model = checked_model(session, name)
    images = normalised(model, random_images(session.batch, session.size))
    ways = {}
    for way, layout in LAYOUTS.items():
        arranged = copy.deepcopy(model).to(memory_format=layout)
        ways[way] = timed(partial(predict, arranged, images.contiguous(memory_format=layout)))
    peer = Peer(ways)
    ours = session.in_turns(session.our_step("infer_step", name), peer)
    return compared(f"`{name}`", "PyTorch eager", ours, peer.seconds, note=peer.note)


def measure(session: Session) -> list[Figure]:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    members = [compare_model(session, name) for name in session.models]
    turns = list(zip(*(member.turns for member in members), strict=True))
    ours, theirs = ([sum(pair[side] for pair in turn) for turn in turns] for side in (0, 1))
    whole = compared("Ensemble inference", "PyTorch eager", ours, theirs, least=1.3, headline=True)
    return [*members, whole]


if __name__ == "__main__":
    serve(measure, ["torch", "timm"])
