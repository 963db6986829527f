"""The study on the CUDA stand-in, or on a GPU where $FEDBENCH is the usual program."""

import numpy as np
import pytest

SETTINGS = {
    "noise": 0.5,
    "epsilons": "[]",
    "train.epochs": 1,
    "simulation.III.clients": 2,
    "simulation.III.people": "[4, 8]",
    "simulation.IV.clients": 7,
    "simulation.IV.people": "[1, 3]",
}
PRIVATE = {"privacy.clip": 0.05, "privacy.noise_multiplier": 0.1, "privacy.sampling_rate": 0.7}

CORRECTED = {"methods": "fedprox,scaffold,median", "fedprox.mu": 1}


@pytest.mark.parametrize("settings", [SETTINGS, SETTINGS | PRIVATE, SETTINGS | CORRECTED])
def test_two_ranks_agree_with_one_and_with_the_cpu(study, settings):
    cpu = study(settings)
    one = study(settings, "--threads", 3, device="cuda", gpus=1)
    two = study(settings, "--threads", 1, device="cuda", gpus=2, ranks=2)
    assert one.digest == two.digest
    assert set(two.table("rounds").status) == {"ok"}
    assert np.array_equal(two.table("rounds").steps, cpu.table("rounds").steps)
    scores = [run.table("symptoms").score for run in (two, cpu)]
    np.testing.assert_allclose(*scores, atol=1e-4)
