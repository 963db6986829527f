"""fedbench.run: from Python's objects to a run's options, and from its ending to a result."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
from fedbench_report import InputError, Record, load

from . import _core
from .data import write_data
from .hooks import Hooks
from .strategy import Strategy

PathLike = str | os.PathLike[str]


class RunError(RuntimeError):
    """A run has failed for another reason than bad input."""


class Interrupted(KeyboardInterrupt):
    """A signal has stopped a run, after a checkpoint. `path` is its record."""

    def __init__(self, message: str, path: str) -> None:
        super().__init__(f"{message}: go on with resume=True, out={path!r}")
        self.path = Path(path)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    return os.fspath(value)


def _assignments(settings: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _assignments(value, f"{prefix}{key}.")
            continue
        if value is None:
            raise InputError(f"the setting {prefix}{key} is None: leave it out for its default")
        try:  # JSON's numbers, strings and lists are TOML's too.
            yield f"{prefix}{key}={json.dumps(value, ensure_ascii=False, default=_plain)}"
        except TypeError as error:
            raise InputError(
                f"the setting {prefix}{key} must be a number, text or a list"
            ) from error


def _model_assignment(
    model: Any, options: dict[str, Any], hooks: dict[str, Hooks], folder: Callable[[], Path]
) -> str:
    given = list(model) if isinstance(model, list | tuple) else [model]
    names = []
    for index, one in enumerate(given):
        if not isinstance(one, str | os.PathLike):
            from .models import export_for_run

            one = export_for_run(one, _core.input_size(options, hooks), folder() / str(index))
        names.append(os.fspath(one))
    if options["suite"] == "ensemble":
        return next(_assignments({"models": names}))
    if len(names) != 1:
        raise InputError("only the ensemble takes several models")
    is_file = not isinstance(given[0], str) or any(mark in names[0] for mark in "./@")
    return next(_assignments({"model.file" if is_file else "model.name": names[0]}))


def _write_inputs(
    options: dict[str, Any], hooks: dict[str, Hooks], data: Any, model: Any, stack: ExitStack
) -> None:
    """Puts arrays and modules into files beside the record, where every rank can read them."""

    def folder() -> Path:
        parent = Path(options["out"] or "results/any").parent
        parent.mkdir(parents=True, exist_ok=True)
        return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="inputs-", dir=parent)))

    if data is not None:
        is_path = isinstance(data, str | os.PathLike)
        options["data"] = os.fspath(data if is_path else write_data(data, folder()))
    if model is not None:
        options["assignments"].append(_model_assignment(model, options, hooks, folder))


def _from_rank_0(session: _core.Session, options: dict[str, Any], work: Callable[[], None]) -> None:
    """Gives every rank the options as `work` leaves them on rank 0, or its error."""
    if session.rank() != 0:
        options.update(json.loads(session.broadcast("")))
        if "error" in options:
            raise InputError(options["error"])
        return
    try:
        work()
    except BaseException as error:
        session.broadcast(json.dumps({"error": f"rank 0: {error!r}"}))
        raise
    session.broadcast(json.dumps(options))


def _show(text: bytes) -> None:
    print(text.decode(errors="replace"), end="", flush=True)


def run(
    suite: str,
    *,
    data: Any = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    model: Any = None,
    strategies: Mapping[str, Strategy | type[Strategy]] | None = None,
    out: PathLike | None = None,
    config: PathLike | None = None,
    device: str = "auto",
    threads: int = 0,
    scratch: PathLike | None = None,
    force: bool = False,
    resume: bool = False,
    progress: bool = True,
) -> Record:
    """Does what `fedbench run` does, and returns the record. Under mpirun, every rank calls it.

    data: a path, a fetched data set's name, a pandas frame, or NumPy arrays.
    settings: values by their keys, as `--set` takes them.
    model: a torch.nn.Module, a model file or a built-in name; for the ensemble, a list of those.
    strategies: your own, by name. They are the run's `methods`, unless the settings list others.

    Raises InputError for bad input, Interrupted after Ctrl-C, whatever a strategy raises, and
    RunError for the rest.
    """
    if resume and (force or not out):
        raise InputError("resume=True needs `out`, the record to go on with, and no force=True")
    hooks = {name: Hooks(name, strategy) for name, strategy in (strategies or {}).items()}
    assignments = list(_assignments(settings or {}))
    methods: str | Sequence[str] = (settings or {}).get("methods", list(hooks))
    if unused := set(hooks) - set(methods.split(",") if isinstance(methods, str) else methods):
        raise InputError(f"the setting methods leaves out your strategy {min(unused)}")
    if hooks and suite == "ensemble":
        raise InputError("the ensemble votes, and takes no strategy")
    if hooks:
        assignments += _assignments({"methods": methods})
    paths = {"out": out, "config": config, "scratch": scratch, "data": None}
    options: dict[str, Any] = {key: os.fspath(path or "") for key, path in paths.items()}
    options |= dict(suite=suite, preset=preset or "", assignments=assignments, device=device)
    options |= dict(threads=threads, force=force, resume=resume)

    with ExitStack() as stack:
        session = stack.enter_context(closing(_core.Session()))
        _from_rank_0(session, options, lambda: _write_inputs(options, hooks, data, model, stack))
        for each in hooks.values():
            stack.enter_context(each.frozen())
        output = progress and (sys.stderr.isatty() or _show)
        code, message, path = session.run(options, hooks, output)
    for each in hooks.values():
        if each.error is not None:
            raise each.error
    if code == _core.INTERRUPTED:
        raise Interrupted(message, path)
    if code != 0:
        raise (InputError if code == _core.BAD_INPUT else RunError)(message)
    return load(path)
