"""Translates each ATen op into a model file's layers. See docs/model-files.md."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.fx import Node

Layer = dict[str, Any]
CURVES = ("relu", "relu6", "silu", "sigmoid", "hardswish", "hardsigmoid")
PASSING = ("contiguous", "clone", "alias")
RESHAPES = ("flatten", "reshape", "view", "squeeze", "unsqueeze")


class Unsupported(Exception):
    """The reason that an op cannot be translated as it is used."""


def require(holds: object, reason: str) -> None:
    if not holds:
        raise Unsupported(reason)


@dataclass(frozen=True)
class Value:
    """A layer's output, as PyTorch sees it at one node."""

    number: int
    axes: str
    """A letter for each dimension: n for the batch, c for channels, h and w."""
    flat: bool
    """It has one pixel, which a mean or a flatten made."""


@dataclass(frozen=True)
class Tensor:
    """A parameter or a buffer, perhaps reshaped."""

    name: str
    shape: tuple[int, ...]
    stored_shape: tuple[int, ...]


def _pair(value: Any) -> list[int]:
    return list(value) * (2 // len(value)) if isinstance(value, list | tuple) else [value, value]


def _window(kernel: Any, stride: Any, padding: Any, dilation: Any = 1) -> Layer:
    kernel, stride = _pair(kernel), _pair(stride or kernel)
    if padding == "same":
        require(all(side % 2 for side in kernel), "padding='same' needs an odd kernel")
        padding = [side // 2 for side in kernel]
    padding = _pair(0 if padding == "valid" else padding)
    require(_pair(dilation) == [1, 1], "it has a dilation")
    require(stride[0] == stride[1], "its two strides differ")
    require(all(map(int.__lt__, padding, kernel)), "its padding is as large as its kernel")
    return {"kernel": kernel, "stride": stride[0], "padding": padding}


def shape_of(node: Any) -> tuple[int, ...]:
    return tuple(node.meta["val"].shape)


def op_name(node: Node) -> str:
    """Such as "relu" for aten.relu_.default."""
    return str(getattr(node.target, "__name__", node.target)).split(".")[0].removesuffix("_")


class Translator:
    """Each op has a method of its name, which takes the op's arguments by their names."""

    def __init__(self) -> None:
        self.layers: list[Layer] = []
        self.tensors: list[str] = []
        self.values: dict[Node, Value | Tensor] = {}
        self.node: Any = None

    def emit(self, op: str, inputs: list[Value], flat: bool | None = None, **fields: Any) -> Value:
        for key in ("weight", "bias", "running_mean", "running_var"):
            if (tensor := fields.pop(key, None)) is None:
                continue
            require(isinstance(tensor, Tensor), f"its {key} is computed, and not a parameter")
            require(op == "scale" or tensor.shape == tensor.stored_shape, f"its {key} is reshaped")
            require(tensor.name not in self.tensors, f"another layer uses {tensor.name} too")
            self.tensors.append(tensor.name)
            fields[key] = tensor.name
        require(all(isinstance(x, Value) for x in inputs), "it works on a parameter or a number")
        self.layers.append({"op": op, "inputs": [x.number for x in inputs], **fields})
        return Value(len(self.layers), inputs[0].axes, inputs[0].flat if flat is None else flat)

    def channels_at(self, x: Any, axis: int) -> Value:
        require(isinstance(x, Value), "it works on a parameter")
        require(
            x.axes.replace("c", "") in ("n", "nhw") and x.axes[axis] == "c",
            "it does not work along the channels",
        )
        return x

    def conv2d(
        self,
        input: Value,
        weight: Tensor,
        bias: Any,
        stride: Any,
        padding: Any,
        dilation: Any,
        groups: int,
    ) -> Value:
        window = _window(shape_of(self.node.args[1])[2:], stride, padding, dilation)
        require(
            not input.flat or (window["kernel"], groups) == ([1, 1], 1),
            "after global pooling it must be 1x1, with one group",
        )
        window["stride"] = 1 if input.flat else window["stride"]
        outputs = shape_of(self.node)[1]
        return self.emit(
            "conv2d",
            [self.channels_at(input, 1)],
            weight=weight,
            bias=bias,
            outputs=outputs,
            groups=groups,
            **window,
        )

    def linear(self, input: Value, weight: Tensor, bias: Any) -> Value:
        return self.emit(
            "linear",
            [self.channels_at(input, -1)],
            weight=weight,
            bias=bias,
            outputs=shape_of(self.node)[-1],
        )

    def norm(self, op: str, x: Value, weight: Any, bias: Any, **fields: Any) -> Value:
        require(weight and bias, "it has no weight or no bias")
        return self.emit(op, [x], weight=weight, bias=bias, **fields)

    def batch_norm(self, input: Value, training: bool, cudnn_enabled: bool, **fields: Any) -> Value:
        require(training and fields["running_mean"], "it is frozen, or keeps no running statistics")
        return self.norm("batch_norm", self.channels_at(input, 1), **fields)

    def group_norm(
        self, input: Value, num_groups: int, cudnn_enabled: bool, **fields: Any
    ) -> Value:
        return self.norm("group_norm", self.channels_at(input, 1), groups=num_groups, **fields)

    def layer_norm(
        self,
        input: Value,
        normalized_shape: list[int],
        weight: Any,
        bias: Any,
        eps: float,
        **_: Any,
    ) -> Value:
        require(len(normalized_shape) == 1, "it normalises over more than the channels")
        return self.norm("layer_norm", self.channels_at(input, -1), weight, bias, eps=eps)

    def gelu(self, input: Value, approximate: str) -> Value:
        return self.emit("gelu_tanh" if approximate == "tanh" else "gelu", [input])

    def hardtanh(self, input: Value, min_val: float, max_val: float) -> Value:
        require((min_val, max_val) == (0, 6), "it is no ReLU6")
        return self.emit("relu6", [input])

    def dropout(self, input: Value, p: float, train: bool) -> Value:
        require(p <= 0.999, "it drops everything")
        return self.emit("dropout", [input], p=p) if train and p > 0 else input

    def add(self, input: Value, other: Value, alpha: float) -> Value:
        require(
            isinstance(input, Value) and isinstance(other, Value) and alpha == 1,
            "it adds a parameter, a number or a multiple",
        )
        shapes = {shape_of(term) for term in self.node.args[:2]}
        require(len(shapes) == 1 and input.axes == other.axes, "its terms differ in shape")
        flat = input.flat or other.flat  # The other may be a map of one pixel.
        return self.emit("add", [self.global_mean(x) if flat else x for x in (input, other)])

    def mul(self, input: Any, other: Any) -> Value:
        x, factor = (other, input) if isinstance(input, Tensor) else (input, other)
        require(
            isinstance(x, Value) and isinstance(factor, Value | Tensor), "it multiplies by a number"
        )
        channels = shape_of(self.node)[x.axes.index("c")]
        if isinstance(factor, Tensor):
            wanted = tuple(channels if axis == "c" else 1 for axis in x.axes)
            stored = factor.stored_shape
            require(
                (1,) * (len(wanted) - len(factor.shape)) + factor.shape == wanted
                and channels in stored,
                "its parameter must have one value for each channel",
            )
            return self.emit(
                "scale", [x], weight=factor, dimensions=len(stored), axis=stored.index(channels)
            )
        shapes = [shape_of(term) for term in self.node.args[:2]]
        require(
            x.axes == factor.axes
            and all(
                shape[x.axes.index("c")] == channels
                and (value.flat or shape == shape_of(self.node))
                for value, shape in zip((x, factor), shapes, strict=True)
            ),
            "a factor must have the other's shape, or be pooled with a value for each channel",
        )
        return self.emit("mul", [x, factor], flat=x.flat and factor.flat)

    def cat(self, tensors: list[Value], dim: int) -> Value:
        parts = [self.channels_at(x, dim) for x in tensors]
        require(
            len(parts) == 1 or not any(x.flat for x in parts),
            "it joins vectors, and not feature maps",
        )
        return self.emit("cat", parts) if len(parts) > 1 else parts[0]

    def pool(self, op: str, x: Value, ceil_mode: bool, *window: Any) -> Value:
        fields = _window(*window)
        sides = zip(
            shape_of(self.node.args[0])[2:], fields["kernel"], fields["padding"], strict=True
        )
        floor = tuple(
            (side + 2 * pad - kernel) // fields["stride"] + 1 for side, kernel, pad in sides
        )
        require(
            floor == shape_of(self.node)[2:] and not x.flat,
            "it has ceil_mode" if ceil_mode else "it follows global pooling",
        )
        return self.emit(op, [self.channels_at(x, 1)], **fields)

    def max_pool2d(
        self,
        input: Value,
        kernel_size: Any,
        stride: Any,
        padding: Any,
        dilation: Any,
        ceil_mode: bool,
    ) -> Value:
        return self.pool("max_pool2d", input, ceil_mode, kernel_size, stride, padding, dilation)

    def avg_pool2d(
        self,
        input: Value,
        kernel_size: Any,
        stride: Any,
        padding: Any,
        ceil_mode: bool,
        count_include_pad: bool,
        divisor_override: Any,
    ) -> Value:
        require(
            not divisor_override and (count_include_pad or _pair(padding) == [0, 0]),
            "its divisor is not the window's area",
        )
        return self.pool("avg_pool2d", input, ceil_mode, kernel_size, stride, padding)

    def global_mean(self, x: Value) -> Value:
        return x if x.flat else self.emit("mean", [x], flat=True)

    def adaptive_avg_pool2d(self, input: Value, output_size: Any) -> Value:
        before, after = shape_of(self.node.args[0])[2:], shape_of(self.node)[2:]
        if after == (1, 1):
            return self.global_mean(self.channels_at(input, 1))
        kernel = [side // parts for side, parts in zip(before, after, strict=True)]
        require(
            math.prod(kernel) * math.prod(after) == math.prod(before), "its windows would be uneven"
        )
        return (
            input if before == after else self.pool("avg_pool2d", input, False, kernel, kernel, 0)
        )

    def mean(self, input: Value, dim: Any = (), keepdim: bool = False, dtype: Any = None) -> Value:
        require(
            isinstance(input, Value) and {input.axes[axis] for axis in dim or ()} == {"h", "w"},
            "it must be over height and width",
        )
        pooled = self.global_mean(input)
        return (
            pooled
            if keepdim
            else replace(pooled, axes=input.axes.replace("h", "").replace("w", ""))
        )

    def pad(self, input: Value, pad: list[int], mode: str, value: Any) -> Value:
        require(
            mode == "constant"
            and not value
            and len(pad) == 4
            and pad[0] == pad[1] >= 0
            and pad[2] == pad[3] >= 0,
            "it must add as many zeros on both sides",
        )
        return self.emit("pad", [self.channels_at(input, 1)], padding=[pad[2], pad[0]])

    def permute(self, input: Value, dims: list[int]) -> Value:
        require(isinstance(input, Value), "it permutes a parameter")
        return replace(input, axes="".join(input.axes[axis] for axis in dims))

    def reshape(self, x: Value | Tensor) -> Value | Tensor:
        before, after = shape_of(self.node.args[0]), shape_of(self.node)
        if isinstance(x, Tensor):
            return replace(x, shape=after)
        if before == after:
            return x
        channels = before[x.axes.index("c")]
        if math.prod(before[1:]) == channels and x.axes[0] == "n":
            shapes = {
                "nc": (channels,),
                "nchw": (channels, 1, 1),
                "nch": (channels, 1),
                "nhwc": (1, 1, channels),
            }
            for axes, shape in shapes.items():
                if after[1:] == shape:
                    return replace(self.global_mean(x), axes=axes)
        require(
            x.axes == "nchw" and after == (before[0], math.prod(before[1:])),
            f"it turns {list(before[1:])} into {list(after[1:])}, and only a flatten may",
        )
        return replace(self.emit("flatten", [x], flat=True), axes="nc")

    def call(self, node: Node) -> Value | Tensor:
        self.node = node
        op = op_name(node)
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), self.values.__getitem__)
        if op in PASSING or (op in ("to", "float") and node.meta["val"].dtype == torch.float32):
            return args[0]
        if op in RESHAPES:
            return self.reshape(args[0])
        if op in CURVES:
            return self.emit(op, [args[0]])
        require(op in METHODS, "")
        named = {}
        for index, argument in enumerate(node.target._schema.arguments):
            key = "input" if argument.name == "self" else argument.name
            named[key] = (
                args[index]
                if index < len(args)
                else kwargs.get(argument.name, argument.default_value)
            )
        return getattr(self, op)(**named)


METHODS = (
    *("conv2d", "linear", "batch_norm", "group_norm", "layer_norm", "gelu", "hardtanh", "dropout"),
    *(
        "add",
        "mul",
        "cat",
        "max_pool2d",
        "avg_pool2d",
        "adaptive_avg_pool2d",
        "mean",
        "pad",
        "permute",
    ),
)
