"""Whole runs against APPFL, FedLab, Opacus and PyTorch. A batch is all of a client's samples."""

import copy
import heapq

import numpy as np
import pytest
import torch
from appfl.algorithm.aggregator import FedAsyncAggregator, FedBuffAggregator
from fedbench import export_model
from fedlab.contrib.compressor import QSGDCompressor, TopkCompressor
from omegaconf import DictConfig
from opacus import GradSampleModule
from opacus.accountants import RDPAccountant
from opacus.optimizers import DPOptimizer
from safetensors.torch import load_file
from small_cnns import lenet
from test_experiment import (
    ROUNDS,
    SGD,
    Dense,
    assert_same_move,
    images,
    loss_of,
    pixels_of,
    run_study,
    table,
    trained,
    weights_of,
)
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

RATE = SGD["train.learning_rate"]
MLP = {"model.name": "mlp", "model.hidden": 24, "data.scaling": "none"}


class Study:
    """A run, with its starting model and each client's (inputs, labels)."""

    def __init__(self, run, model, inputs):
        self.run, self.model = run, model.double()
        self.start = weights_of(run, "initial", model)
        model.load_state_dict(self.start)
        labels, rows = (
            torch.tensor(run.table("samples").label.copy()),
            run.table("assignment", split="train"),
        )
        owns = [torch.tensor(rows["sample"][rows.client == one]) for one in np.unique(rows.client)]
        self.clients = [(inputs[own], labels[own]) for own in owns]
        self.shares = [len(own) / len(rows) for own in owns]

    def holding(self, state):
        model = copy.deepcopy(self.model)
        model.load_state_dict(state)
        return model

    def train(self, state, client):
        return trained(self.holding(state), *self.clients[client], RATE, SGD)

    def update(self, state, client):
        after, before = self.holding(self.train(state, client)), self.holding(state)
        return (
            parameters_to_vector(after.parameters()) - parameters_to_vector(before.parameters())
        ).detach()

    def mean(self, states):
        return {
            name: sum(p * state[name] for p, state in zip(self.shares, states, strict=True))
            for name in self.start
        }

    def assert_ends_at(self, method, wanted, tolerance=1e-4, **which):
        rows = self.run.table("weights", method=method, **which)
        got = load_file(f"{self.run.file}.d/{rows.sha256[0]}.safetensors")
        got = {name: tensor.reshape(wanted[name].shape) for name, tensor in got.items()}
        assert_same_move(got, wanted, self.start, tolerance)


def study_of(folder, method, settings, rows=70):
    inputs = table(folder, 3, rows)
    settings = SGD | MLP | {"methods": f"initial,{method}"} | settings
    return Study(run_study(folder, folder / "table.csv", settings), Dense([5, 24, 3]), inputs)


@pytest.mark.parametrize("method", ["fedbuff", "fedasync"])
def test_asynchronous_rounds_follow_appfl(tmp_path, method):
    latencies, buffer = [1.0, 1.37, 2.93, 4.51], 2 if method == "fedbuff" else 1
    (tmp_path / "speeds.csv").write_text("\n".join(["latency_seconds", *map(str, latencies)]))
    settings = {
        "system.file": tmp_path / "speeds.csv",
        "clients": 4,
        "partition": "iid",
        "rounds": 5,
    }
    settings |= {"fedbuff.eta": 0.8} if method == "fedbuff" else {}
    study = study_of(tmp_path, method, settings, rows=80)
    assert len(set(study.shares)) == 1
    # APPFL divides alpha by num_clients: for FedBuff that makes the buffer's mean.
    rule = {"alpha": 0.8, "K": 2, "gradient_based": True} if method == "fedbuff" else {"alpha": 0.6}
    rule |= {"num_clients": buffer, "staleness_fn": "polynomial", "staleness_fn_kwargs": {"a": 0.5}}
    kind = FedBuffAggregator if method == "fedbuff" else FedAsyncAggregator
    server, flights, now, idle = kind(study.model, DictConfig(rule)), [], 0, range(4)
    for _ in range(5 * 4 // buffer):
        for client in idle:
            heapq.heappush(
                flights, (now + 2 * latencies[client], client, server.get_parameters(client))
            )
        idle = []
        while len(idle) < buffer:
            now, client, start = heapq.heappop(flights)
            sent = study.train(start, client)
            server.aggregate(client, {k: start[k] - sent[k] for k in sent} if buffer > 1 else sent)
            idle.append(client)
    study.assert_ends_at(method, server.get_parameters())
    assert study.run.table("rounds", method=method).virtual_seconds[-1] == pytest.approx(
        now, rel=1e-3
    )


def test_top_k_with_error_feedback_follows_fedlab(tmp_path):
    study = study_of(tmp_path, "fedavg", {"compression.method": "topk", "compression.keep": 0.1})
    compressor, residuals = TopkCompressor(0.1), [0, 0]
    for _ in range(ROUNDS):
        weights = parameters_to_vector(study.model.parameters())
        for client, share in enumerate(study.shares):
            update = study.update(study.model.state_dict(), client) + residuals[client]
            sent = compressor.decompress(*compressor.compress(update), update.shape)
            residuals[client], weights = update - sent, weights + share * sent
        vector_to_parameters(weights, study.model.parameters())
    study.assert_ends_at("fedavg", study.model.state_dict())


def test_qsgd_rounds_to_fedlabs_values_as_often_as_fedlab_does(tmp_path):
    settings = {"compression.method": "qsgd", "clients": 1, "partition": "iid", "rounds": 1}
    study = study_of(tmp_path, "fedavg", settings)
    compressor = QSGDCompressor(3)
    compressor.s = 7  # Four bits, with the sign.
    update = study.update(study.start, 0).float()
    torch.manual_seed(0)
    draws = torch.stack([compressor.decompress(compressor.compress(update)) for _ in range(4000)])
    end = study.holding(weights_of(study.run, "fedavg", study.model))
    ours = (
        parameters_to_vector(end.parameters()) - parameters_to_vector(study.model.parameters())
    ).detach()
    assert ((draws - ours).abs().min(0).values < 1e-6).all()
    errors, our_error = (draws - update).square().sum(1), (ours - update).square().sum()
    assert abs(our_error - errors.mean()) < 3 * errors.std() < errors.mean() / 3


def assert_opacus_agrees(study, clip):
    clipped = []
    for _ in range(ROUNDS):
        states = []
        for inputs, labels in study.clients:
            model = copy.deepcopy(study.model)
            wrapped, plain = GradSampleModule(model), torch.optim.SGD(model.parameters(), RATE, 0.9)
            optimiser = DPOptimizer(
                plain, noise_multiplier=0, max_grad_norm=clip, expected_batch_size=len(labels)
            )
            for _ in range(2):
                optimiser.zero_grad()
                loss_of(wrapped(inputs), labels).backward()
                norms = torch.cat([g.flatten(1) for g in optimiser.grad_samples], 1).norm(dim=1)
                clipped += (norms > clip).tolist()
                optimiser.step()
            states.append(model.state_dict())
        study.model.load_state_dict(study.mean(states))
    print(f"{np.mean(clipped):.0%} of the gradients were clipped")
    assert 0.1 < np.mean(clipped) < 0.95
    study.assert_ends_at("fedavg", study.model.state_dict())


def test_dp_sgd_clips_an_mlp_as_opacus_does(tmp_path):
    assert_opacus_agrees(
        study_of(tmp_path, "fedavg", {"privacy.unit": "sample", "privacy.clip": 1.8}), 1.8
    )


@pytest.mark.parametrize(("name", "clip"), [("lenet", 1.0), ("group_norm", 1.8)])
def test_dp_sgd_clips_a_cnn_as_opacus_does(tmp_path, name, clip):
    data, model = images(tmp_path, 28, 1), lenet(28, 1, classes=3)
    for layer in model.modules():
        layer.inplace = False  # Opacus's hooks need that.
    settings = SGD | {"privacy.unit": "sample", "privacy.clip": clip, "model.size": 28}
    if name == "group_norm":
        torch.manual_seed(0)
        layers = [nn.Conv2d(1, 8, 3, 2), nn.GroupNorm(2, 8), nn.SiLU(), nn.AdaptiveAvgPool2d(1)]
        model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(8, 3))
        settings["model.file"] = export_model(
            model, torch.empty(1, 1, 28, 28), tmp_path / "m.safetensors"
        )
    run = run_study(tmp_path, data, settings)
    # Opacus's gradients of a convolution are wrong for channels-last strides.
    pixels = pixels_of(run, data).flatten().view(-1, 1, 28, 28)
    assert_opacus_agrees(Study(run, model, pixels), clip)


def test_dp_sgds_epsilon_is_opacuss(tmp_path):
    settings = {"privacy.unit": "sample", "privacy.clip": 1, "privacy.noise_multiplier": 1.5}
    settings |= {"partition": "iid", "train.batch": 2, "train.steps": 750}
    study = study_of(tmp_path, "fedavg", settings, rows=125)
    assert [len(labels) for _, labels in study.clients] == [50, 50]
    accountant = RDPAccountant()
    accountant.history = [(1.5, 0.04, 2250)]
    assert accountant.get_epsilon(1e-5) == pytest.approx(7.3291, abs=1e-4)
    assert study.run.row("privacy")["epsilon"] == pytest.approx(7.3291, abs=1e-4)


def test_fedper_keeps_each_head(tmp_path):
    study = study_of(tmp_path, "fedper", {})
    owns = [study.start] * 2
    for _ in range(ROUNDS):
        owns = [study.train(own, client) for client, own in enumerate(owns)]
        base = {name: value for name, value in study.mean(owns).items() if "hidden" in name}
        owns = [own | base for own in owns]
    for client, own in enumerate(owns):
        study.assert_ends_at("fedper", own, client=client)


def test_ditto_and_fine_tuning(tmp_path):
    study = study_of(tmp_path, "ditto,finetune", {"ditto.lambda": 2})
    shared, owns = study.start, [study.holding(study.start) for _ in range(2)]
    optimisers = [torch.optim.SGD(own.parameters(), RATE, 0.9) for own in owns]
    for _ in range(ROUNDS):
        for own, optimiser, (inputs, labels) in zip(owns, optimisers, study.clients, strict=True):
            for _ in range(2):
                optimiser.zero_grad()
                distance = sum(
                    (v - shared[name]).square().sum() for name, v in own.named_parameters()
                )
                (loss_of(own(inputs), labels) + 2 / 2 * distance).backward()
                optimiser.step()
        tuned = [study.train(shared, client) for client in range(2)]
        shared = study.mean(tuned)
    study.assert_ends_at("ditto", shared)
    for client, own in enumerate(owns):
        study.assert_ends_at("ditto", own.state_dict(), client=client)
        study.assert_ends_at("finetune", tuned[client], client=client)
