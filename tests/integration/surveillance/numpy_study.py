"""The study's arithmetic in NumPy, for clients that fit one batch."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from sklearn.preprocessing import StandardScaler

Array: TypeAlias = np.ndarray
Model = list[Array]  # Each layer's weights, and then its biases.


def preprocess(values: Array, shares: list[Array]) -> Array:
    """Every patient's features, from the statistics of those in `shares`."""
    medians = np.ma.stack([np.ma.median(np.ma.masked_invalid(values[s]), axis=0) for s in shares])
    fill = np.ma.filled(np.ma.average(medians, axis=0, weights=[len(s) for s in shares]), 0)
    filled = np.where(np.isnan(values), fill, values)
    return StandardScaler().fit(filled[np.concatenate(shares)]).transform(filled)


def activations(model: Model, x: Array) -> list[Array]:
    """Each layer's input, and then the probabilities."""
    layers = [x]
    for weight, bias in zip(model[:-2:2], model[1:-2:2], strict=True):
        layers.append(np.maximum(layers[-1] @ weight.T + bias, 0))
    return [*layers, 1 / (1 + np.exp(-(layers[-1] @ model[-2].T + model[-1])))]


def gradients(model: Model, x: Array, y: Array) -> Model:
    *inputs, probabilities = activations(model, x)
    slope = (probabilities - y[:, None]) / len(y)
    result: Model = []
    for weight, below in zip(model[-2::-2], inputs[::-1], strict=True):
        result = [slope.T @ below, slope.sum(axis=0), *result]
        slope = (slope @ weight) * (below > 0)
    return result


def flat(model: Model) -> Array:
    return np.concatenate([tensor.ravel() for tensor in model])


def shaped(vector: Array, like: Model) -> Model:
    parts = np.split(vector, np.cumsum([tensor.size for tensor in like])[:-1])
    return [part.reshape(tensor.shape) for part, tensor in zip(parts, like, strict=True)]


def adam(model: Model, x: Array, y: Array, steps: int, rate: float) -> Array:
    weights = flat(model)
    m = v = np.zeros_like(weights)
    for t in range(1, steps + 1):
        g = flat(gradients(shaped(weights, model), x, y))
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        weights = weights - rate * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-7)
    return weights


def federate(
    model: Model,
    method: str,
    clients: list[tuple[Array, Array]],
    rounds: int,
    train: Callable[[Model, Array, Array], Array],
    combine: Callable[[list[Array]], Array],
) -> Array:
    """`combine` makes one update of the clients'. The adaptive servers have a tau of 1e-3."""
    weights = flat(model)
    m = v = np.zeros_like(weights)
    for _ in range(rounds):
        update = combine([train(shaped(weights, model), x, y) - weights for x, y in clients])
        m, square = 0.9 * m + 0.1 * update, update * update
        if method == "fedadam":
            v = 0.99 * v + 0.01 * square
            update = 0.1 * m / (np.sqrt(v) + 1e-3)
        if method == "fedyogi":
            v = v - 0.01 * square * np.sign(v - square)
            update = 0.01 * m / (np.sqrt(v) + 1e-3)
        weights = weights + update
    return weights
