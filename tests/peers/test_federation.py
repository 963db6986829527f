"""Whole federations against PyTorch clients with a Flower server, in float64.

The settings are those of rounds_driver's `full_batch`. A client's images make one batch, so their
order does not matter; that leaves out `central`, whose images make several.
"""

import os
from collections import OrderedDict

import pytest
import torch
from flower_server import FlowerServer
from rounds_driver import drive
from safetensors.torch import load_file
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

DEVICE = os.environ.get("FEDBENCH_PEER_DEVICE", "cpu")
CLIENTS, ROUNDS, EPOCHS, RATE, MOMENTUM, MU = 4, 3, 2, 0.05, 0.5, 2
FLIPPED, SCALED, SCALE = 2, 3, -2

OPTIMISERS = {
    "fedavgm": ("FedAvgM", {"server_momentum": 0.9}),
    "fedadam": ("FedAdam", {"eta": 0.01, "tau": 1e-3}),
    "fedyogi": ("FedYogi", {}),
    "fedadagrad": ("FedAdagrad", {"eta": 0.01, "tau": 1e-3}),
}
ROBUST = {
    "median": ("FedMedian", {}),
    "trimmed_mean": ("FedTrimmedAvg", {"beta": 0.3}),
    "krum": ("Krum", {}),
}


class Model(nn.Sequential):
    """`flat` is the learnt weights, and then the running statistics."""

    def __init__(self, file):
        layers = OrderedDict(
            first=nn.Conv2d(3, 8, 3, 2, 1, bias=False),
            first_norm=nn.BatchNorm2d(8),
            first_relu=nn.ReLU(),
            second=nn.Conv2d(8, 12, 3, 2, 1, bias=False),
            second_norm=nn.BatchNorm2d(12),
            second_relu=nn.ReLU(),
            pool=nn.AdaptiveAvgPool2d(1),
            flatten=nn.Flatten(),
            head=nn.Linear(12, 2),
        )
        super().__init__(layers)
        self.load_state_dict(load_file(file))
        self.double()
        statistics = {name: values for name, values in self.named_buffers() if "running" in name}
        self.tensors = dict(self.named_parameters()) | statistics
        self.learnt = sum(values.numel() for values in self.parameters())

    def flat(self):
        return parameters_to_vector(self.tensors.values()).detach()

    def load(self, flat):
        vector_to_parameters(flat.clone(), self.tensors.values())

    def in_norm_layer(self):
        tensors = self.tensors.items()
        return torch.cat([torch.full([values.numel()], "norm" in name) for name, values in tensors])


class Client:
    def __init__(self, folder, index):
        data = load_file(folder / "data")
        self.pixels = data[f"pixels{index}"].double().view(-1, 16, 16, 3).permute(0, 3, 1, 2) / 255
        self.labels = data[f"labels{index}"].long() ^ (index == FLIPPED)
        self.model = Model(folder / "start")
        self.control = torch.zeros(self.model.learnt, dtype=torch.float64)

    def train(self, start, epochs, mu=0, drift=0):
        model = self.model
        model.load(start)
        optimiser = torch.optim.SGD(model.parameters(), RATE, MOMENTUM)
        for _ in range(epochs):
            gap = parameters_to_vector(model.parameters()) - start[: model.learnt]
            loss = nn.functional.cross_entropy(model(self.pixels), self.labels)
            optimiser.zero_grad()
            (loss + mu / 2 * gap.square().sum()).backward()
            optimiser.step()
            flat = model.flat()
            flat[: model.learnt] += drift
            model.load(flat)
        return model.flat()


def federate(method, folder):
    """The final models, by client; the global one is client -1."""
    clients = [Client(folder, index) for index in range(CLIENTS)]
    images = [len(client.labels) for client in clients]
    model = Model(folder / "start")
    weights, learnt = model.flat(), slice(model.learnt)
    if method == "local":
        return {i: client.train(weights, ROUNDS * EPOCHS) for i, client in enumerate(clients)}

    server = FlowerServer(*ROBUST.get(method, ("FedAvg", {})), weights.numpy())
    optimiser = method in OPTIMISERS and FlowerServer(*OPTIMISERS[method], weights[learnt].numpy())
    kept = model.in_norm_layer() & (method == "fedbn")
    rounds, epochs = (ROUNDS * EPOCHS, 1) if method == "fedsgd" else (ROUNDS, EPOCHS)
    for _ in range(rounds):
        control = sum(n * client.control for n, client in zip(images, clients, strict=True)) / sum(
            images
        )
        sent = []
        for client in clients:
            start = torch.where(kept, client.model.flat(), weights)
            mu = MU * (method == "fedprox")
            sent.append(client.train(start, epochs, mu, -RATE * (control - client.control)))
            if method == "scaffold":
                client.control += (weights - sent[-1])[learnt] / (epochs * RATE) - control
        sent[SCALED][learnt] = (weights + SCALE * (sent[SCALED] - weights))[learnt]
        weights = torch.tensor(server.aggregate([one.numpy() for one in sent], images))
        if optimiser:
            stepped = optimiser.aggregate([one[learnt].numpy() for one in sent], images)
            weights[learnt] = torch.tensor(stepped)
    own = [torch.where(kept, client.model.flat(), weights) for client in clients if kept.any()]
    return dict(enumerate([weights, *own], start=-1))


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rounds")
    return folder, drive(folder, "full_batch", device=DEVICE, ranks=2)


@pytest.mark.parametrize(
    "method", ["local", "fedavg", "fedsgd", "fedprox", "fedbn", "scaffold", *OPTIMISERS, *ROBUST]
)
def test_the_final_models_are_those_of_pytorch_and_flower(ours, method):
    folder, endings = ours
    files = {int(end.client): folder / end.model for end in endings if end.method == method}
    expected = federate(method, folder)
    assert files.keys() == expected.keys()
    error = max((Model(files[i]).flat() - expected[i]).abs().max() for i in files)
    print(f"{method}: {error:.1e}")
    assert error < 1e-5
