"""Makes checkpoints for the ensemble's two CNNs that `fedbench data fetch imagenet` lacks.

    python -m fedbench.convert xception [xception-43020ad28.pth] --out FOLDER
    python -m fedbench.convert resnet152v2 KERAS_WEIGHTS.h5 --out FOLDER

FOLDER is then the setting model.weights. With no file, timm downloads its xception.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from fedbench_report import InputError
from safetensors.numpy import save

from . import _core

Tensors = dict[str, np.ndarray[Any, Any]]


def xception(file: Path | None) -> bytes:
    import torch

    if file is None:
        import timm

        state = timm.create_model("legacy_xception", pretrained=True).state_dict()
    else:
        state = torch.load(file, map_location="cpu", weights_only=True)
    if "block12.rep.1.pointwise.weight" not in state:
        raise InputError(f"{file} is not a checkpoint of timm's legacy_xception")
    return bytes(
        save(
            {
                name.replace("last_linear.", "fc."): np.ascontiguousarray(tensor.float().numpy())
                for name, tensor in state.items()
                if tensor.is_floating_point()
            }
        )
    )


class KerasResNet:
    """Keras's ResNet152V2. Unlike timm's, it strides in a stage's last block, subsamples that
    block's shortcut, has biases, and pads its max pool with zeros."""

    def __init__(self, file: h5py.File) -> None:
        self.weights = file.get("model_weights", file)
        self.layers: list[dict[str, Any]] = []
        self.tensors: Tensors = {}
        self.stage = 0

    def read(self, layer: str) -> list[np.ndarray[Any, Any]]:
        if layer not in self.weights:
            raise InputError(
                f"it has no layer {layer}: give the .h5 file that keras.applications.ResNet152V2 "
                "downloads, or one from model.save('NAME.h5')"
            )
        group = self.weights[layer]
        return [np.asarray(group[name], np.float32) for name in group.attrs["weight_names"]]

    def add(self, op: str, *inputs: int, **fields: Any) -> int:
        self.layers.append({"op": op, "inputs": inputs, "stage": self.stage, **fields})
        return len(self.layers)

    def keep(self, layer: str, arrays: list[np.ndarray[Any, Any]]) -> dict[str, str]:
        keys = ("weight", "bias", "running_mean", "running_var")[: len(arrays)]
        for key, array in zip(keys, arrays, strict=True):
            self.tensors[f"{layer}.{key}"] = np.ascontiguousarray(array)
        return {key: f"{layer}.{key}" for key in keys}

    def conv(self, layer: str, x: int, stride: int = 1) -> int:
        kernel, *bias = self.read(layer)
        side, outputs = kernel.shape[0], kernel.shape[3]
        names = self.keep(layer, [kernel.transpose(3, 2, 0, 1), *bias])
        window = {"kernel": [side] * 2, "stride": stride, "padding": [side // 2] * 2}
        return self.add("conv2d", x, outputs=outputs, groups=1, **window, **names)

    def norm_relu(self, layer: str, x: int) -> int:
        names = self.keep(layer, self.read(layer))
        # Under Keras's momentum, 0.01 in these terms, a few epochs hardly move the statistics.
        return self.add("relu", self.add("batch_norm", x, eps=1.001e-5, momentum=0.1, **names))

    def max_pool(self, x: int, side: int) -> int:
        return self.add("max_pool2d", x, kernel=[side, side], stride=2, padding=[0, 0])

    def block(self, name: str, x: int, projects: bool, stride: int) -> int:
        y = self.norm_relu(f"{name}_preact_bn", x)
        shortcut = (
            self.conv(f"{name}_0_conv", y) if projects else self.max_pool(x, 1) if stride > 1 else x
        )
        y = self.norm_relu(f"{name}_1_bn", self.conv(f"{name}_1_conv", y))
        y = self.norm_relu(f"{name}_2_bn", self.conv(f"{name}_2_conv", y, stride))
        return self.add("add", self.conv(f"{name}_3_conv", y), shortcut)

    def build(self) -> bytes:
        x = self.max_pool(self.add("pad", self.conv("conv1_conv", 0, 2), padding=[1, 1]), 3)
        for stack, blocks in enumerate((3, 8, 36, 3), start=2):
            self.stage += 1
            for block in range(1, blocks + 1):
                stride = 2 if block == blocks and stack < 5 else 1
                x = self.block(f"conv{stack}_block{block}", x, block == 1, stride)
        x = self.norm_relu("post_bn", x)
        self.stage += 1
        x = self.add("mean", x)
        # The file without a top has no head. A run replaces any head that does not fit its classes.
        head = next((name for name in ("predictions", "probs") if name in self.weights), None)
        matrix, bias = (
            self.read(head) if head else (np.zeros((2048, 1000), "f4"), np.zeros(1000, "f4"))
        )
        self.add("linear", x, **self.keep("predictions", [matrix.T, bias]))
        scaling = {"channels": 3, "mean": [0.5] * 3, "std": [0.5] * 3}
        graph = {"version": 1, "name": "resnet152v2", "input": scaling, "layers": self.layers}
        return bytes(save(self.tensors, {"fedbench_graph": json.dumps(graph)}))


def resnet152v2(file: Path | None) -> bytes:
    if file is None:
        raise InputError("resnet152v2 needs Keras's .h5 file")
    with h5py.File(file) as opened:
        return KerasResNet(opened).build()


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m fedbench.convert",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("model", choices=["xception", "resnet152v2"])
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--out", required=True, type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    target = arguments.out / f"{arguments.model}.safetensors"
    try:
        content = (xception if arguments.model == "xception" else resnet152v2)(arguments.file)
        arguments.out.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as output:
            output.write(content)
        if arguments.model == "resnet152v2":
            _core.check_model_file(str(target))
    except Exception as error:
        sys.exit(f"fedbench: cannot convert {arguments.file or arguments.model}: {error}")
    print(target)


if __name__ == "__main__":
    main()
