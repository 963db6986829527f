"""Reads fedbench's records as pandas frames, and draws their figures. See docs/reports.md."""

from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .record import Record, load

__all__ = ["InputError", "Record", "load"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command can start, and say which library is missing.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import record

    return getattr(record, name)
