"""Walks the graph of torch.export, and gives a model file's layers or names what is in the way."""

from typing import Any

from fedbench_report import InputError
from torch.fx import Node

from .layers import Layer, Tensor, Translator, Unsupported, Value, op_name, require, shape_of

ADVICE = {
    "softmax": "return the logits, since the loss has its own softmax",
    "log_softmax": "return the logits, since the loss has its own softmax",
    "bernoulli": "set timm's drop_path_rate, or torchvision's stochastic_depth_prob, to 0",
    "new_empty": "set timm's drop_path_rate to 0",
    "empty": "set torchvision's stochastic_depth_prob to 0",
}


def _module_of(node: Node) -> str:
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    return str(paths[-1]) if paths else ""


def _assign_stages(layers: list[Layer]) -> None:
    """A stage is a child of the module, or a numbered child of one. The last layer with weights,
    and what follows it, is the head."""
    stage, current = 0, None
    head = max((index for index, layer in enumerate(layers) if "weight" in layer), default=0)
    for index, layer in enumerate(layers):
        if "weight" in layer:
            parts = layer["weight"].split(".")
            child = parts[:2] if len(parts) > 3 and parts[1].isdigit() else parts[:1]
            is_product = layer["op"] in ("conv2d", "linear")
            if current is not None and (index == head or (is_product and child != current)):
                stage += 1
            current = child if is_product or current is None else current
        layer["stage"] = stage


def _writes_in_place(node: Node) -> bool:
    """Such an op counts even if nothing reads its result. A count of batches does not."""
    schema = getattr(node.target, "_schema", None)
    return schema is not None and schema.is_mutable and node.meta["val"].is_floating_point()


def _needed(waiting: list[Node]) -> set[Node]:
    needed = set()
    while waiting:
        if (node := waiting.pop()) not in needed:
            needed.add(node)
            waiting += node.all_input_nodes
    return needed


def _refuse_stale_views(
    node: Node, values: dict[Node, Value | Tensor], overwritten: set[int]
) -> None:
    """An in-place op changes every view of its input, but the graph follows only its own result."""
    read = [value.number for x in node.all_input_nodes if isinstance(value := values[x], Value)]
    require(
        overwritten.isdisjoint(read), "an in-place op has changed its input through another view"
    )
    if _writes_in_place(node) and read and values[node] != values[node.all_input_nodes[0]]:
        overwritten.add(read[0])


def translate(program: Any) -> tuple[list[Layer], list[str]]:
    """An ExportedProgram's layers, and the names of the tensors that they use."""
    signature = program.graph_signature
    names = {**signature.inputs_to_parameters, **signature.inputs_to_buffers}
    results = [node for node in program.graph.nodes if node.name in signature.user_outputs]
    if len(results) != 1 or len(shape_of(results[0])) != 2:
        raise InputError("the model must return one tensor of logits, [batch, classes]")
    translator = Translator()
    needed = _needed([results[0], *filter(_writes_in_place, program.graph.nodes)])
    overwritten: set[int] = set()
    for node in program.graph.nodes:
        if node.name in signature.user_inputs:
            is_table = len(shape_of(node)) == 2
            translator.values[node] = Value(0, "nc" if is_table else "nchw", is_table)
        elif node.name in names and node in needed:
            if (
                node.name in signature.inputs_to_parameters
                and not program.state_dict[names[node.name]].requires_grad
            ):
                raise InputError(
                    f"{names[node.name]} has requires_grad=False, which fedbench does not read: "
                    "call module.requires_grad_(True), and freeze with the setting model.trainable"
                )
            translator.values[node] = Tensor(names[node.name], shape_of(node), shape_of(node))
        elif node.op == "placeholder" and node in needed:
            raise InputError(f"the model uses the constant {node.name}, which is no parameter")
        elif node in needed:
            try:
                translator.values[node] = translator.call(node)
                _refuse_stale_views(node, translator.values, overwritten)
            except Unsupported as error:
                op, reason = op_name(node), str(error)
                where = (
                    f"the layer {_module_of(node)}" if _module_of(node) else "the model's forward"
                )
                advice = reason or ADVICE.get(op, "docs/model-files.md lists the ops")
                raise InputError(
                    f"fedbench has no {'such ' if reason else 'op '}{op}, in {where}: {advice}"
                ) from None
    layers = translator.layers
    if layers and layers[-1]["op"] in ("sigmoid", "hardsigmoid"):
        raise InputError(
            "the model ends with a sigmoid: return the logits, since the loss has its own"
        )
    _assign_stages(layers)
    return layers, translator.tensors
