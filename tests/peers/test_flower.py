"""Our server against Flower's strategy classes: ten rounds of unequal clients, some absent.

$FEDBENCH_FLOWER_1_8_PYTHON is a Python with requirements-flower-1.8.txt.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from rounds_driver import drive
from safetensors.numpy import load_file, save_file

DEVICE = os.environ.get("FEDBENCH_PEER_DEVICE", "cpu")
ROUNDS, CLIENTS, VALUES = 10, 7, 4000

# Our method and settings, and Flower's. Where both have none, the defaults are being compared.
PAIRS = [
    ("fedavg", {}, "FedAvg", {}),
    ("fedprox", {}, "FedProx", {"proximal_mu": 0.01}),
    ("fedavgm", {}, "FedAvgM", {"server_momentum": 0.9}),
    ("fedavgm", {"beta1": 0}, "FedAvgM", {}),
    (
        "fedavgm",
        {"eta": 0.7, "beta1": 0.9},
        "FedAvgM",
        {"server_learning_rate": 0.7, "server_momentum": 0.9},
    ),
    ("fedadam", {}, "FedAdam", {}),
    (
        "fedadam",
        {"eta": 0.03, "beta1": 0.5, "beta2": 0.9, "tau": 1e-4},
        "FedAdam",
        {"eta": 0.03, "beta_1": 0.5, "beta_2": 0.9, "tau": 1e-4},
    ),
    ("fedyogi", {}, "FedYogi", {}),
    ("fedadagrad", {}, "FedAdagrad", {}),
    ("median", {}, "FedMedian", {}),
    ("trimmed_mean", {}, "FedTrimmedAvg", {}),
    ("krum", {}, "Krum", {}),
    (
        "krum",
        {"tolerated": 2, "keep": 3},
        "Krum",
        {"num_malicious_clients": 2, "num_clients_to_keep": 3},
    ),
]


def random_rounds():
    """Changes from 1e-6 to 0.1, by value: FedAdam's steps are as long for the small ones."""
    random = np.random.default_rng(4)
    sizes = 10 ** random.uniform(-6, -1, VALUES)
    rounds = {
        "start": random.normal(0, 0.3, VALUES),
        "trainable": np.array([VALUES]),
        "images": random.integers(1, 2000, CLIENTS) * (random.random((ROUNDS, CLIENTS)) < 0.85),
        "changes": sizes * random.normal(0.3, 1, (ROUNDS, CLIENTS, VALUES)),
    }
    return {name: values.astype(np.float32) for name, values in rounds.items()}


@pytest.mark.parametrize("release", ["1.8", "current"])
@pytest.mark.parametrize(("method", "ours", "name", "theirs"), PAIRS)
def test_the_global_model_is_flowers_in_every_round(tmp_path, release, method, ours, name, theirs):
    python = sys.executable if release == "current" else os.getenv("FEDBENCH_FLOWER_1_8_PYTHON")
    if not python:
        pytest.skip("FEDBENCH_FLOWER_1_8_PYTHON is not set")
    if method == "fedadam" and release == "current":
        ours = ours | {"bias_correction": 1}

    rounds = random_rounds()
    save_file(rounds, tmp_path / "rounds")
    settings = [word for setting in ours.items() for word in setting]
    drive(tmp_path, "server", method, *settings, device=DEVICE, ranks=2)
    got = load_file(tmp_path / "globals")["globals"]

    # Flower's clients make exactly the updates that ours did, after rounding to float32.
    before = np.vstack([rounds["start"], got[:-1]])[:, None]
    updates = (before + rounds["changes"]).astype(np.float64) - before
    files = tmp_path / "rounds.npz", tmp_path / "flower.npy"
    np.savez(
        files[0], start=rounds["start"].astype(np.float64), images=rounds["images"], updates=updates
    )
    script = Path(__file__).with_name("flower_server.py")
    subprocess.run([python, script, *files, name, json.dumps(theirs)], check=True, timeout=300)

    error = np.abs(got - np.load(files[1])).max()
    print(f"{method} {ours} against Flower {release}: {error:.1e}")
    assert error < 1e-5
    assert np.abs(got[-1] - rounds["start"]).max() > 0.01
