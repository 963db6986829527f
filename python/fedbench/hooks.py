"""A strategy as the engine calls it. The other half is strategy.cpp."""

import difflib
import hashlib
import inspect
import itertools
import re
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import CodeType
from typing import Any

import numpy as np
from fedbench_report import InputError

from . import _core
from .strategy import Clients, Server, Strategy, sizes_of

HOOKS = ("personalise", "before_training", "after_training", "aggregate")
FLOWERS_HOOKS = ("configure_", "aggregate_", "initialize_", "evaluate")


def _describe(value: Any, home: str, seen: set[int]) -> Iterator[Any]:
    """What a value means for a strategy's results, with no address or line number in it.

    Functions and classes of the strategy's own module are followed, with the globals that they
    name. Their compiled code stands for their source, which a notebook's classes lack.
    """
    if isinstance(value, bool | int | float | str | bytes | np.generic | None):
        yield value
    elif isinstance(value, np.ndarray):
        yield value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    elif isinstance(value, set | frozenset):
        yield sorted(repr(list(_describe(item, home, seen))) for item in value)
    elif isinstance(value, tuple):
        for item in value:
            yield from _describe(item, home, seen)
    elif id(value) not in seen:
        seen.add(id(value))
        yield from _describe(_parts(value, home), home, seen)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _parts(value: Any, home: str) -> tuple[Any, ...]:
    if isinstance(value, list | Mapping):
        return tuple(value.items() if isinstance(value, Mapping) else value)
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, staticmethod | classmethod):
        return (value.__func__,)
    if isinstance(value, property):
        return (value.fget,)
    is_own = getattr(value, "__module__", None) == home
    if inspect.isfunction(value) and (is_own or "." in value.__qualname__):
        named = (
            [value.__globals__.get(name) for name in _names_in(value.__code__)] if is_own else []
        )
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        # A list or a dict that a hook reaches this way is most often its log.
        outer = tuple(item for item in named + cells if not isinstance(item, list | dict))
        return value.__code__, value.__defaults__, value.__kwdefaults__, outer
    if inspect.isclass(value) and value is not Strategy and (is_own or issubclass(value, Strategy)):
        members = (
            item
            for item in vars(value).items()
            if item[0] in ("__init__", "__call__") or not item[0].startswith("__")
        )
        return (*members, value.__bases__)
    if is_own or isinstance(value, Strategy):
        return (type(value), *sorted(getattr(value, "__dict__", {}).items()))
    return (getattr(value, "__name__", type(value).__name__),)


def _refuse_stray_hooks(name: str, kind: type) -> None:
    """A method that nothing calls, and whose name is nearly a hook's or is one of Flower's."""
    methods = dict(inspect.getmembers(kind, inspect.isfunction))
    called = {word for method in methods.values() for word in _names_in(method.__code__)}
    for stray in sorted(set(methods) - called - set(HOOKS)):
        if stray.startswith(FLOWERS_HOOKS) or difflib.get_close_matches(stray, HOOKS, cutoff=0.75):
            raise InputError(f"nothing calls {name}.{stray}: the hooks are {', '.join(HOOKS)}")


class Hooks:
    def __init__(self, name: str, strategy: Strategy | type[Strategy]) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name):
            raise InputError(f"a strategy's name is lower-case letters, digits and _, not {name!r}")
        self.strategy = strategy() if isinstance(strategy, type) else strategy
        if not isinstance(self.strategy, Strategy):
            raise InputError(f"the strategy {name} must be a fedbench.Strategy")
        kind = type(self.strategy)
        self.overridden = [
            hook for hook in HOOKS if getattr(kind, hook) is not getattr(Strategy, hook)
        ]
        if not self.overridden:
            raise InputError(f"the strategy {name} has none of the hooks {', '.join(HOOKS)}")
        _refuse_stray_hooks(name, kind)
        self.server_state, self.client_state, self.payloads = (
            list(sizes_of(self.strategy, arrays).items())
            for arrays in ("server_state", "client_state", "payloads")
        )
        if "aggregate" in self.overridden:
            self.server_state.append(("mean update", -1))
        self.personal_models = "personalise" in self.overridden
        if self.personal_models and not self.client_state:
            raise InputError(f"{name}.personalise needs a client_state to make a model from")
        self.every_model = bool(self.strategy.every_model)
        description = list(_describe(self.strategy, kind.__module__, set()))
        self.fingerprint = hashlib.sha256(repr(description).encode()).hexdigest()
        self.error: BaseException | None = None
        self._calls = itertools.count(1)
        self._first_attributes = self._attributes()

    def _attributes(self) -> str:
        own = {key: value for key, value in vars(self.strategy).items() if key != "_running"}
        return repr(list(_describe(own, type(self.strategy).__module__, set())))

    @contextmanager
    def frozen(self) -> Iterator[None]:
        vars(self.strategy)["_running"] = True
        try:
            yield
        finally:
            vars(self.strategy).pop("_running", None)

    def call(self, hook: str, call: _core.Call) -> str:
        """Returns the traceback of an exception, or nothing."""
        try:
            context = (Server if hook == "aggregate" else Clients)(self.strategy, call, hook)
            if getattr(self.strategy, hook)(context) is not None:
                raise TypeError(
                    f"{hook} returned a value, which nothing would use: change the arrays of "
                    "its argument instead"
                )
            if isinstance(context, Server):
                context._close()
            # In calls 1, 2, 4, 8 and so on, since attributes may be large.
            if next(self._calls).bit_count() == 1 and self._attributes() != self._first_attributes:
                raise AttributeError(
                    "an attribute of the strategy has changed during the run, which no checkpoint "
                    "or other rank would see: declare it in server_state or client_state"
                )
        except BaseException as error:
            self.error = self.error or error
            return traceback.format_exc()
        return ""
