"""One step of the surveillance study, from the CSV to the final weights, against scikit-learn's
scaler, PyTorch and Flower. A batch holds all of a client's patients, so their order is no matter.
"""

import h5py
import numpy as np
import pytest
import torch
from flower_mlp import Learner, federate
from harness import DEVICE
from program import fedbench, set_options
from safetensors.numpy import load_file
from sklearn.preprocessing import StandardScaler

ROUNDS, EPOCHS, RATE = 6, 4, 3e-3
SETTINGS = {
    "clients": 3,
    "partitions": 2,
    "methods": "central,fedavg,fedadam,fedyogi",
    "steps": "last",
    "repeats": 1,
    "rounds": ROUNDS,
    "train.epochs": EPOCHS,
    "train.batch": 256,
    "train.learning_rate": RATE,
    # Flower now corrects FedAdam's bias. Its tau of 1e-9 would turn rounding into whole steps.
    "fedadam.bias_correction": "true",
    "fedadam.tau": 1e-3,
}


def run(folder, name, **settings):
    file = folder / f"{name}.h5"
    words = ["run", "surveillance", "--preset", "paper", "--out", file, "--device", DEVICE]
    fedbench(*words, "--data", folder / "patients.csv", *set_options(SETTINGS | settings))
    record = h5py.File(file)
    stacks = load_file(f"{file}.d/{record['weights/sha256'].asstr()[0]}.safetensors")
    names = [f"{layer}.{kind}" for layer in (0, 2, 4) for kind in ("weight", "bias")]
    methods = enumerate(record["final/method"].asstr()[:])
    return record, {method: [stacks[name][row] for name in names] for row, method in methods}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("surveillance")
    random = np.random.default_rng(0)
    labels = random.integers(2, size=250)
    values = (random.normal(size=(250, 5)) + labels[:, None] * [1, -1, 0.5, 0, 0]) * 7 + 30
    values[random.random(values.shape) < 0.15] = np.nan
    table = np.column_stack([values, labels])
    np.savetxt(folder / "patients.csv", table, delimiter=",", header="a,b,c,d,e,label", comments="")
    record, ours = run(folder, "trained")
    _, untrained = run(folder, "untrained", **{"train.learning_rate": 1e-30})

    holder, patient = record["patients/client"][:], record["patients/patient"][:]
    shares = [patient[holder == client] for client in range(3)]
    medians = [np.nanmedian(values[share], axis=0) for share in shares]
    fill = np.average(medians, axis=0, weights=[len(share) for share in shares])
    filled = np.where(np.isnan(values), fill, values)
    scaled = StandardScaler().fit(filled[patient[holder >= 0]]).transform(filled)

    def patients(rows):
        return torch.tensor(scaled[rows]).float(), torch.tensor(labels[rows, None]).float()

    assert len({len(share) for share in shares}) == 3
    clients = [patients(share) for share in shares]
    everyone, test = patients(patient[holder >= 0]), patients(patient[holder < 0])
    return record, ours, untrained["central"], clients, everyone, test


@pytest.mark.parametrize("method", ["central", "fedavg", "fedadam", "fedyogi"])
def test_weights_and_losses_match(study, method):
    record, ours, start, clients, everyone, test = study
    learner = Learner([5, 10, 5, 1], batch=256, learning_rate=RATE)
    if method == "central":
        weights = learner.train(start, everyone, ROUNDS * EPOCHS)
        losses = [learner.loss(weights, test)]
    else:
        server = {"tau": 1e-3} if method == "fedadam" else {}
        weights, losses = federate(learner, method, start, clients, test, ROUNDS, EPOCHS, **server)
    assert np.abs(weights[0] - start[0]).max() > 0.02
    for mine, theirs in zip(ours[method], weights, strict=True):
        np.testing.assert_allclose(mine, theirs, atol=2e-5)
    rows = record["rounds/method"].asstr()[:] == method
    np.testing.assert_allclose(record["rounds/loss"][:][rows], losses, rtol=1e-4)
