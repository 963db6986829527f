"""Writes model files as docs/model-files.md defines them, with no PyTorch."""

import json
import struct

import numpy as np


def window(size, stride=1):
    return {"kernel": [size, size], "stride": stride, "padding": [size // 2] * 2}


def small_cnn(outputs=2):
    """A graph with every op, and its tensors."""
    random = np.random.default_rng(0)
    layers: list[dict[str, object]] = []
    tensors = {}

    def add(op, *inputs, stage=0, shapes=(), **fields):
        for key, shape in zip(
            ("weight", "bias", "running_mean", "running_var"), shapes, strict=False
        ):
            fields[key] = f"{op}{len(layers)}.{key}"
            near_one = len(shape) == 1 and key in ("weight", "running_var")
            tensors[fields[key]] = near_one + random.normal(0, 0.1 if near_one else 0.3, shape)
        layers.append({"op": op, "inputs": inputs or [len(layers)], "stage": stage, **fields})
        return len(layers)

    add("conv2d", shapes=[(8, 1, 3, 3)], outputs=8, groups=1, **window(3, 2))
    add("batch_norm", shapes=[(8,)] * 4, eps=1e-5, momentum=0.1)
    stem = add("silu")
    add("mean")
    add("conv2d", shapes=[(8, 8, 1, 1), (8,)], outputs=8, groups=1, **window(1))
    gated = add("mul", stem, add("hardsigmoid"))
    add("conv2d", shapes=[(8, 1, 5, 5)], outputs=8, groups=8, **window(5))
    add("layer_norm", shapes=[(8,)] * 2, eps=1e-6)
    add("linear", shapes=[(8, 8), (8,)], outputs=8)
    add("gelu")
    add("add", gated, add("scale", shapes=[(8,)], dimensions=1, axis=0))
    add("cat", stem, add("relu"))
    add("group_norm", shapes=[(16,)] * 2, groups=4, eps=1e-5)
    add("pad", padding=[1, 1])
    add("max_pool2d", **window(3, 2))
    add("avg_pool2d", **window(3, 2))
    add("flatten")
    add("dropout", p=0.1)
    add("linear", stage=1, shapes=[(outputs, 16 * 9), (outputs,)], outputs=outputs)
    pixels = {"channels": 1, "size": 16, "mean": [0.5], "std": [0.25]}
    return {"version": 1, "name": "small", "input": pixels, "layers": layers}, tensors


def model_bytes(graph, tensors):
    index: dict[str, object] = {
        "__metadata__": {"fedbench_graph": graph if isinstance(graph, str) else json.dumps(graph)}
    }
    data = b""
    for name, tensor in tensors.items():
        start, data = len(data), data + tensor.astype("<f4").tobytes()
        index[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": [start, len(data)]}
    header = json.dumps(index).encode()
    return struct.pack("<Q", len(header)) + header + data
