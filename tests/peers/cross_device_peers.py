"""The `cross-device` preset's round of FedAvg in pfl-research and in Flower."""

from collections import OrderedDict
from functools import partial
from itertools import count
from typing import Any

import torch
from flower_mlp import InProcess, Weights
from flwr.client import NumPyClient
from flwr.common import ndarrays_to_parameters, parameters_to_ndarrays
from flwr.server import Server, SimpleClientManager
from flwr.server.strategy import FedAvg
from pfl.aggregate.simulate import SimulatedBackend
from pfl.algorithm import FederatedAveraging, NNAlgorithmParams
from pfl.callback.base import TrainingProcessCallback
from pfl.data.dataset import Dataset
from pfl.data.federated_dataset import FederatedDataset
from pfl.hyperparam import NNTrainHyperParams
from pfl.metrics import Metrics
from pfl.model.pytorch import PyTorchModel
from test_cross_device import network
from torch import nn

IMAGES, BATCH, LEARNING_RATE = 50, 10, 0.1
local_sgd = partial(torch.optim.SGD, fused=True)


class Cnn(nn.Sequential):
    """With the two methods that pfl-research asks of a model."""

    def __init__(self, layout: torch.memory_format) -> None:
        torch.manual_seed(0)
        layers = OrderedDict()
        for name, layer in network().named_children():
            if name.startswith("fc"):
                layers[f"{name}_dropout"] = nn.Dropout(0.25 if name == "fc1" else 0.5)
            layers[name] = nn.ReLU(inplace=True) if name.startswith("relu") else layer
        super().__init__(layers)
        self.to(memory_format=layout)

    def loss(self, images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return nn.functional.cross_entropy(self(images), labels)

    def metrics(self, images: torch.Tensor, labels: torch.Tensor) -> dict[str, Any]:
        return {}

    def weights(self) -> Weights:
        return [tensor.detach().numpy() for tensor in self.parameters()]


class Population:
    """Clients' images, in memory and normalised. Clients `cohort` apart share theirs."""

    def __init__(self, clients: int, cohort: int, layout: torch.memory_format) -> None:
        torch.manual_seed(1)
        self.clients, self.cohort, self.layout = clients, cohort, layout
        pixels = (2 * torch.rand(cohort * IMAGES, 3, 32, 32) - 1).contiguous(memory_format=layout)
        self.images = pixels.split(IMAGES)
        self.labels = torch.randint(10, (cohort, IMAGES))

    def visit(self, client: int) -> list[torch.Tensor]:
        """Its images and labels. The seed gives it the same dropout in both frameworks."""
        torch.default_generator.manual_seed(client)
        return [self.images[client % self.cohort], self.labels[client % self.cohort]]


class StopAfterEachRound(TrainingProcessCallback):
    def after_central_iteration(self, *arguments: Any, **named: Any) -> tuple[bool, Metrics]:
        return True, Metrics()


class Pfl:
    def __init__(self, population: Population) -> None:
        self.cnn = Cnn(population.layout)
        self.model = PyTorchModel(self.cnn, local_sgd, local_sgd(self.cnn.parameters(), lr=1))
        turns = count()
        clients = FederatedDataset(
            lambda client: Dataset(population.visit(client)),
            lambda: next(turns) % population.clients,
        )
        self.backend = SimulatedBackend(clients, None)
        self.algorithm = FederatedAveraging()
        never = 10**9
        self.schedule = NNAlgorithmParams(never, never, population.cohort, val_cohort_size=0)

    def round(self) -> None:
        self.algorithm.run(
            self.schedule,
            self.backend,
            self.model,
            NNTrainHyperParams(BATCH, local_num_epochs=1, local_learning_rate=LEARNING_RATE),
            callbacks=[StopAfterEachRound()],
            send_metrics_to_platform=False,
        )

    def weights(self) -> Weights:
        return self.cnn.weights()


class FlowerClient(NumPyClient):
    def __init__(self, cnn: Cnn, population: Population, index: int) -> None:
        self.cnn, self.population, self.index = cnn, population, index

    def fit(self, parameters: Weights, config: dict) -> tuple[Weights, int, dict]:
        torch.set_flush_denormal(True)  # It holds for one thread, and Flower starts its own.
        for own, values in zip(self.cnn.weights(), parameters, strict=True):
            own[:] = values
        sgd = local_sgd(self.cnn.parameters(), lr=LEARNING_RATE)
        parts = (part.split(BATCH) for part in self.population.visit(self.index))
        for images, labels in zip(*parts, strict=True):
            sgd.zero_grad()
            self.cnn.loss(images, labels).backward()
            sgd.step()
        return self.cnn.weights(), IMAGES, {}


class Flower:
    def __init__(self, population: Population) -> None:
        cnn = Cnn(population.layout)
        manager = SimpleClientManager()
        for index in range(population.clients):
            manager.register(InProcess(str(index), FlowerClient(cnn, population, index)))
        strategy = FedAvg(fraction_fit=0, min_fit_clients=population.cohort, accept_failures=False)
        self.server = Server(client_manager=manager, strategy=strategy)
        self.server.set_max_workers(1)
        self.server.parameters = ndarrays_to_parameters(cnn.weights())

    def round(self) -> None:
        self.server.parameters, _, (_, failures) = self.server.fit_round(1, timeout=None)
        if failures:
            raise failures[0]

    def weights(self) -> Weights:
        return parameters_to_ndarrays(self.server.parameters)
