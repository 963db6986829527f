"""What a strategy is written against."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from . import _core

Array = Any
"""A NumPy array on the CPU, and a PyTorch tensor on a GPU. It is the run's memory, not a copy."""
Declared = Sequence[str] | Mapping[str, int | None]
"""Names of arrays as long as the weights, or names with their lengths."""

_REPORT = np.dtype([("client", "i8"), ("examples", "i8"), ("loss", "f8"), ("steps", "i8")])


class Strategy:
    """Override the hooks that you need; the defaults make FedAvg. See docs/python.md.

    Whatever lasts from one call to the next must be declared, so that checkpoints have it. It
    starts at zero.
    """

    server_state: Declared = ()
    client_state: Declared = ()
    payloads: Declared = ()
    """What a client sends beside its model. It is zero at the start of each round."""
    every_model: bool = False
    """The server keeps each client's model, for Server.models and Server.average(weights)."""
    from_dlpack: ClassVar[Callable[[Any], Array] | None] = None
    """Makes the arrays on any device, as cupy.from_dlpack does."""

    def personalise(self, clients: "Clients") -> None:
        """Turns the global model into a client's own, once that client has trained."""

    def before_training(self, clients: "Clients") -> None:
        """Called for each cohort, whose weights are the global model."""

    def after_training(self, clients: "Clients") -> None:
        """Called for each cohort, before its weights and payloads are sent."""

    def aggregate(self, server: "Server") -> None:
        """Called once in a round, on every rank. Each must make the same calls."""
        server.average()

    def __setattr__(self, name: str, value: Any) -> None:
        if vars(self).get("_running"):
            raise AttributeError(
                f"self.{name} cannot change during a run, since no checkpoint or other rank would "
                "have it: declare it in server_state or client_state"
            )
        super().__setattr__(name, value)


def sizes_of(strategy: Strategy, kind: str) -> dict[str, int]:
    """The arrays of one kind, with -1 for the length of the weights."""
    declared = getattr(strategy, kind)
    sizes = (
        declared
        if isinstance(declared, Mapping)
        else dict.fromkeys([declared] if isinstance(declared, str) else declared)
    )
    if any(size is not None and size < 1 for size in sizes.values()):
        raise ValueError(f"each length in {kind} must be None or at least 1")
    return {name: -1 if size is None else size for name, size in sizes.items()}


def _assign(array: Array, value: Any) -> None:
    if value is not array:
        array[...] = value


class Arrays(Mapping[str, Array]):
    """Declared arrays by name. Assigning to one copies into it."""

    def __init__(self, context: "_Context", kind: str, declared: str) -> None:
        self._call, self._wrap = context._call, context._wrap
        self._kind, self._declared = kind, declared
        self._sizes = sizes_of(context._strategy, declared)
        self._made: dict[str, Array] = {}

    def index(self, name: str) -> int:
        if name not in self._sizes:
            raise KeyError(f"the strategy's {self._declared} has no {name!r}")
        return list(self._sizes).index(name)

    def __getitem__(self, name: str) -> Array:
        if name not in self._made:
            self._made[name] = self._wrap(
                self._call.array(self._kind, self.index(name), self._sizes[name])
            )
        return self._made[name]

    def __setitem__(self, name: str, value: Any) -> None:
        _assign(self[name], value)

    def __iter__(self) -> Iterator[str]:
        return iter(self._sizes)

    def __len__(self) -> int:
        return len(self._sizes)


class _Context:
    _strategy: Strategy
    _call: _core.Call
    _hook: str

    def __init__(self, strategy: Strategy, call: _core.Call, hook: str) -> None:
        vars(self).update(_strategy=strategy, _call=call, _hook=hook)

    def _wrap(self, array: _core.Array) -> Array:
        if (own := type(self._strategy).from_dlpack) is not None:
            return own(array)
        if array.gpu < 0:
            return np.asarray(array)
        import torch

        return torch.from_dlpack(array)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in ("weights", "statistics"):
            raise AttributeError(f"{name} cannot be assigned to")
        _assign(getattr(self, name), value)

    @property
    def round(self) -> int:
        """From 1."""
        return self._call.round()

    @cached_property
    def statistics(self) -> Array:
        """The batch norms' running statistics, which the server averages for you."""
        return self._wrap(self._call.statistics())

    @cached_property
    def tensors(self) -> dict[str, slice]:
        """Where each tensor lies along the weights' last axis. Zeros pad the gaps."""
        return {name: slice(first, end) for name, first, end in self._call.tensors()}

    @cached_property
    def reports(self) -> np.ndarray[Any, Any]:
        """A row for each client, with the fields client, examples, loss and steps."""
        return np.frombuffer(self._call.reports(), _REPORT)


class Clients(_Context):
    """A cohort. Each array has a row for each client, and no row's result may depend on another."""

    @cached_property
    def weights(self) -> Array:
        """The trainable weights: [clients, size]."""
        return self._wrap(self._call.array("weights", 0, -1))

    @cached_property
    def global_weights(self) -> Array:
        """To be read only. It may have one row for all the clients."""
        return self._wrap(self._call.array("global", 0, -1))

    @cached_property
    def server_state(self) -> Arrays:
        """To be read only. Each array may have one row for all the clients."""
        return Arrays(self, "server_state", "server_state")

    @cached_property
    def state(self) -> Arrays:
        return Arrays(self, "state", "client_state")

    @cached_property
    def payloads(self) -> Arrays:
        if self._hook == "personalise":
            raise RuntimeError("personalise has no payloads")
        return Arrays(self, "payloads", "payloads")

    @property
    def learning_rate(self) -> float:
        return self._call.learning_rate()

    def correct_steps(self, proximal: float = 0.0, shift: str | None = None) -> None:
        """In before_training: changes each of this round's optimiser steps.

        The loss gains proximal / 2 * |weights - global_weights|^2, and the weights move by the
        payload or the client state that `shift` names.
        """
        if self._hook != "before_training":
            raise RuntimeError("correct_steps belongs in before_training")
        if shift is None:
            return self._call.correct_steps(proximal, "", 0)
        arrays = self.payloads if shift in self.payloads._sizes else self.state
        index = arrays.index(shift)
        if arrays._sizes[shift] >= 0:
            raise ValueError(f"{shift!r} must be declared as long as the weights")
        return self._call.correct_steps(proximal, arrays._kind, index)


class Server(_Context):
    """The server in one round. Call `average` or `mean_update` at most once, and before you change
    the model."""

    _averaged = False

    @cached_property
    def _untouched(self) -> dict[str, Array]:
        """Copies of the model's parts that the hook has asked for ahead of the average."""
        return {}

    def _lend(self, part: str, array: Array) -> Array:
        if not self._averaged:
            self._untouched[part] = array + 0
        return array

    def _changed(self) -> list[str]:
        untouched = self._untouched.items()
        return [part for part, before in untouched if (getattr(self, part) != before).any()]

    def _begin_average(self) -> None:
        """The clients' updates are taken against the model as it is, so it must be the round's."""
        if self._averaged or self._changed():
            raise RuntimeError("call average or mean_update once, before you change the model")
        vars(self)["_averaged"] = True

    def _close(self) -> None:
        """A hook that took no average still gets the mean of the running statistics."""
        if self._averaged or len(self.statistics) == 0 or "statistics" in self._changed():
            return
        chosen = self.weights + 0
        self.weights = self._untouched["weights"]
        self.mean_update()
        self.weights = chosen

    @cached_property
    def weights(self) -> Array:
        """The global model's trainable weights: [size]."""
        return self._lend("weights", self._wrap(self._call.array("global", 0, -1)))

    @cached_property
    def statistics(self) -> Array:
        return self._lend("statistics", self._wrap(self._call.statistics()))

    @cached_property
    def state(self) -> Arrays:
        return Arrays(self, "state", "server_state")

    def average(self, weights: Sequence[float] | Array | None = None) -> None:
        """Moves to the clients' mean model: weighted by their examples or, under every_model, by
        one weight for each report."""
        self._begin_average()
        if weights is None:
            return self._call.average()
        return self._call.average_with([float(weight) for weight in weights])

    def mean_update(self) -> Array:
        """The mean of the clients' weights less the global ones, weighted by their examples. It
        averages the running statistics, and leaves the weights to you."""
        self._begin_average()
        self._call.mean_update()
        return self._wrap(self._call.array("state", len(self.state), -1))

    def add_payloads(self, payload: str, to: str) -> None:
        """Adds the reports' payloads to a state, each times its client's share of all examples."""
        index = Arrays(self, "payloads", "payloads").index(payload)
        self._call.add_payloads(index, self.state.index(to))

    def models(self) -> Array:
        """Under every_model: each report's trainable weights, [reports, size], on every rank."""
        return self._wrap(self._call.models())
