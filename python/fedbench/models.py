"""PyTorch modules to model files, and trained weights back into them."""

import copy
import json
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from fedbench_report import InputError, Record, load
from safetensors import safe_open
from safetensors.torch import load_file, save

from . import _core
from .graph import translate

# No dimension of a model is likely to equal it, so a reshape cannot confuse the batch with one.
TRACED_BATCH = 13


def _name_of(module: torch.nn.Module) -> str:
    name = getattr(module, "pretrained_cfg", {}).get("architecture", type(module).__name__)
    return re.sub(r"\W", "_", name.lower(), flags=re.ASCII)[:64]


def _input_of(module: torch.nn.Module, shape: Sequence[int], mean: Any, std: Any) -> dict[str, Any]:
    if len(shape) == 2:
        return {"features": shape[1]}
    if len(shape) != 4 or shape[1] not in (1, 3) or shape[2] != shape[3]:
        raise InputError(
            f"the example has the shape {list(shape)}, and must be [batch, 1 or 3, size, size] "
            "for images or [batch, features] for a table"
        )
    own = getattr(module, "pretrained_cfg", {})
    scaling = {}
    for key, given, usual in (("mean", mean, 0.0), ("std", std, 1.0)):
        values = torch.as_tensor(
            own.get(key, usual) if given is None else given, dtype=torch.float64
        ).flatten()
        if given is not None and len(values) not in (1, shape[1]):
            raise InputError(f"{key} needs one value, or one for each channel")
        scaling[key] = values[: shape[1]].expand(shape[1]).tolist()
    return {"channels": shape[1], "size": shape[2], **scaling}


def export_model(
    module: torch.nn.Module,
    example: torch.Tensor | tuple[torch.Tensor],
    path: str | os.PathLike[str],
    *,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    name: str | None = None,
) -> Path:
    """Writes the module's graph in training mode, and its weights, as a file for `model.file`.

    example: an input, of which only the shape counts.
    mean, std: a run gives the model (pixel / 255 - mean) / std. They default to those of a timm
        model, and else to 0 and 1.
    name: what tables call the model; by default timm's name for it, or its class's.
    """
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"a model must be a torch.nn.Module, not {type(module).__name__}")
    shape = tuple((example[0] if isinstance(example, tuple) else example).shape)
    inputs = _input_of(module, shape, mean, std)
    traced = copy.deepcopy(module).to("cpu", torch.float32).train()
    batch = torch.empty(TRACED_BATCH, *shape[1:])
    try:
        program = torch.export.export(traced, (batch,))
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"torch.export cannot trace the model on an input of {list(shape[1:])}: {reason}"
        ) from error
    layers, tensors = translate(program)
    graph = {"version": 1, "name": name or _name_of(module), "input": inputs, "layers": layers}
    state = traced.state_dict()
    # One key: safetensors writes several in any order, and a file goes by its hash.
    content = save(
        {key: state[key].contiguous() for key in tensors}, {"fedbench_graph": json.dumps(graph)}
    )
    with tempfile.TemporaryDirectory(dir=Path(path).parent) as folder:
        checked = Path(folder, Path(path).name)
        checked.write_bytes(content)
        _core.check_model_file(os.fspath(checked))
        return checked.replace(path)


def export_for_run(module: Any, size: int, folder: Path) -> Path:
    """Exports a module for images of that size or, at 0, for a table."""
    if not isinstance(module, torch.nn.Module):
        raise InputError(
            f"a model must be a torch.nn.Module, a path or a name, not {type(module).__name__}"
        )
    layers = list(module.modules())
    convolutions = [layer.in_channels for layer in layers if isinstance(layer, torch.nn.Conv2d)]
    linears = [layer.in_features for layer in layers if isinstance(layer, torch.nn.Linear)]
    if size == 0 and (convolutions or not linears):
        raise InputError("the data is a table, so the model must start with a torch.nn.Linear")
    channels = convolutions[0] if convolutions else 1 if size * size in linears[:1] else 3
    shape = (1, channels, size, size) if size > 0 else (1, linears[0])
    folder.mkdir()
    return export_model(module, torch.empty(shape), folder / f"{_name_of(module)}.safetensors")


def _fold_scaling(tensors: dict[str, torch.Tensor], file: Path, scaling: Any) -> None:
    """W (x - mean) / deviation + b, as a layer on x."""
    mean, deviation = (torch.tensor(scaling[key].to_numpy()) for key in ("mean", "deviation"))
    if not mean.any() and (deviation == 1).all():
        return
    with safe_open(file, "pt") as stored:
        graph = json.loads((stored.metadata() or {}).get("fedbench_graph", '{"layers": []}'))
    firsts = [layer for layer in graph["layers"] if 0 in layer["inputs"]]
    if not firsts or any(layer["op"] != "linear" or "bias" not in layer for layer in firsts):
        raise InputError(
            "the table's scaling can only be folded into your own module's first Linear, with a "
            "bias: pass fold_scaling=False, and standardise rows by the record's table 'scaling'"
        )
    for layer in firsts:
        weight = tensors[layer["weight"]].double() / deviation
        tensors[layer["weight"]] = weight.float()
        tensors[layer["bias"]] = (tensors[layer["bias"]] - weight @ mean).float()


def load_weights(
    module: torch.nn.Module,
    record: Record | str | os.PathLike[str],
    *,
    fold_scaling: bool = True,
    **pick: Any,
) -> torch.nn.Module:
    """Loads a run's final weights into the module, and returns it in evaluation mode.

    By default they are those that `fedbench predict` uses. `pick` chooses others by the columns of
    the record's table "weights", as in method="fedavg", or of an ensemble's table "models".
    Unless it says otherwise, that is the first repeat's global model.

    A run standardises a table's columns. With `fold_scaling`, that becomes part of the first linear
    layer, so that the module takes rows in their own units.
    """
    record = record if isinstance(record, Record) else load(record)
    table = "weights" if pick and "weights" in record else "models"
    if table not in record or record[table].empty:
        raise InputError(f"{record.path} has no final weights: its status is {record.status}")
    rows = record[table]
    for column, value in pick.items():
        if column not in rows or value not in set(rows[column]):
            choices = sorted(set(rows[column])) if column in rows else list(rows)
            raise InputError(f"no final weights have {column}={value!r}: the choices are {choices}")
        rows = rows[rows[column] == value]
    if "chosen" in rows and rows["chosen"].any():
        rows = rows[rows["chosen"] == 1]
    if "repeat" in rows:
        rows = rows[rows["repeat"] == rows["repeat"].min()]
    if "client" in rows and (rows["client"] == -1).any():
        rows = rows[rows["client"] == -1]
    folds = fold_scaling and "scaling" in rows
    if (count := len(rows.drop_duplicates(["sha256", "scaling"] if folds else "sha256"))) > 1:
        differing = [column for column in rows if rows[column].nunique() > 1]
        raise InputError(f"{count} models match: pick one by {', '.join(differing)}")
    file = Path(f"{record.path}.d") / f"{rows['sha256'].iloc[0]}.safetensors"
    tensors = load_file(file)
    if folds:
        _fold_scaling(tensors, file, record.rows("scaling", scaling=rows["scaling"].iloc[0]))
    own = module.state_dict()
    if unknown := [
        key for key in tensors if key not in own or own[key].shape != tensors[key].shape
    ]:
        raise InputError(f"the run's model is another: the module has no {unknown[0]} of its shape")
    # The file lacks num_batches_tracked, and the layers that the forward pass never calls.
    module.load_state_dict(tensors, strict=False)
    return module.eval()
