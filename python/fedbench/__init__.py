"""Runs fedbench with your own PyTorch model and your own strategy. See docs/python.md."""

import importlib
from typing import TYPE_CHECKING, Any

from fedbench_report import InputError

if TYPE_CHECKING:
    from fedbench_report import Record, load

    from .models import export_model, load_weights
    from .running import Interrupted, RunError, run
    from .strategy import Clients, Server, Strategy

__all__ = [
    "Clients",
    "InputError",
    "Interrupted",
    "Record",
    "RunError",
    "Server",
    "Strategy",
    "export_model",
    "load",
    "load_weights",
    "run",
]

_HOMES = {
    "fedbench_report": ("Record", "load"),
    "fedbench.models": ("export_model", "load_weights"),
    "fedbench.running": ("Interrupted", "RunError", "run"),
    "fedbench.strategy": ("Clients", "Server", "Strategy"),
}


def __getattr__(name: str) -> Any:
    # Imported on first use: the command needs none of them, and only models need PyTorch.
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(home), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
