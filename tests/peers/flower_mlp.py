"""The surveillance study's five methods in Flower and PyTorch.

Flower's own server loop and strategies call its clients inside one process. That spares it Ray,
gRPC and every socket, and so is the fastest way to run it.
"""

import logging
import os
from itertools import pairwise
from typing import Any

os.environ["FLWR_TELEMETRY_ENABLED"] = "0"

import numpy as np
import torch
from flwr.client import NumPyClient
from flwr.common import ndarrays_to_parameters, parameters_to_ndarrays
from flwr.server import Server, SimpleClientManager
from flwr.server.client_proxy import ClientProxy
from flwr.server.strategy import FedAdam, FedAvg, FedYogi

logging.getLogger("flwr").setLevel(logging.ERROR)

Weights = list[np.ndarray]
Patients = tuple[torch.Tensor, torch.Tensor]  # Features [n, inputs] and labels [n, 1].
STRATEGIES = {"fedavg": FedAvg, "fedadam": FedAdam, "fedyogi": FedYogi}


class Learner:
    """One network, whose weights each caller replaces."""

    def __init__(self, widths: list[int], batch: int, learning_rate: float) -> None:
        layers = [(torch.nn.Linear(a, b), torch.nn.ReLU()) for a, b in pairwise(widths)]
        self.model = torch.nn.Sequential(*[part for layer in layers for part in layer][:-1])
        self.batch, self.learning_rate = batch, learning_rate
        self.steps = 0

    def weights(self) -> Weights:
        return [tensor.detach().numpy().copy() for tensor in self.model.parameters()]

    def load(self, weights: Weights) -> None:
        for tensor, values in zip(self.model.parameters(), weights, strict=True):
            tensor.detach().numpy()[:] = values

    def train(self, weights: Weights, patients: Patients, epochs: int) -> Weights:
        self.load(weights)
        adam = torch.optim.Adam(self.model.parameters(), self.learning_rate, eps=1e-7, fused=True)
        for _ in range(epochs):
            order = torch.randperm(len(patients[0]))
            for x, y in zip(*(part[order].split(self.batch) for part in patients), strict=True):
                adam.zero_grad()
                torch.nn.functional.binary_cross_entropy_with_logits(self.model(x), y).backward()
                adam.step()
                self.steps += 1
        return self.weights()

    @torch.no_grad()
    def loss(self, weights: Weights, patients: Patients) -> float:
        self.load(weights)
        x, y = patients
        return torch.nn.functional.binary_cross_entropy_with_logits(self.model(x), y).item()


class Hospital(NumPyClient):
    def __init__(self, learner: Learner, patients: Patients, epochs: int) -> None:
        self.learner, self.patients, self.epochs = learner, patients, epochs

    def fit(self, parameters: Weights, config: dict) -> tuple[Weights, int, dict]:
        return self.learner.train(parameters, self.patients, self.epochs), len(self.patients[0]), {}


class InProcess(ClientProxy):
    def __init__(self, name: str, client: NumPyClient) -> None:
        super().__init__(name)
        self.client = client.to_client()

    def fit(self, ins: Any, timeout: float | None, group_id: int | None) -> Any:
        return self.client.fit(ins)

    def unused(self, *arguments: Any, **named: Any) -> Any:
        raise NotImplementedError

    get_properties = get_parameters = evaluate = reconnect = unused


def federate(
    learner: Learner,
    method: str,
    start: Weights,
    clients: list[Patients],
    test: Patients,
    rounds: int,
    epochs: int = 1,
    **server_settings: float,
) -> tuple[Weights, list[float]]:
    """The final weights, and the test loss after each round."""
    manager = SimpleClientManager()
    for index, patients in enumerate(clients):
        manager.register(InProcess(str(index), Hospital(learner, patients, epochs)))
    strategy = STRATEGIES[method](
        fraction_evaluate=0,
        min_fit_clients=1,
        min_evaluate_clients=0,
        min_available_clients=1,
        accept_failures=False,
        initial_parameters=ndarrays_to_parameters(start),
        evaluate_fn=lambda _round, weights, _config: (learner.loss(weights, test), {}),
        **server_settings,
    )
    server = Server(client_manager=manager, strategy=strategy)
    server.set_max_workers(1)  # The clients share one learner, and threads would share one GIL.
    history, _ = server.fit(rounds, timeout=None)
    losses = [loss for _, loss in history.losses_centralized[1:]]
    return parameters_to_ndarrays(server.parameters), losses
