"""The study on the CUDA stand-in."""

import numpy as np
import pytest

SETTINGS = {
    "clients": 3,
    "partitions": 1,
    "data.synthetic_patients": 80,
    "first_patients": 10,
    "step_patients": 40,
    "repeats": 1,
    "rounds": 3,
    "fedadam.tau": 1e-3,  # The default turns the rounding in an update near zero into a whole step.
}
PRIVATE = {"privacy.clip": 0.01, "privacy.noise_multiplier": 1, "privacy.sampling_rate": 0.5}

CORRECTED = {key: SETTINGS[key] for key in SETTINGS if key != "fedadam.tau"}
CORRECTED |= {"methods": "fedprox,scaffold,median", "fedprox.mu": 1}


@pytest.mark.parametrize("settings", [SETTINGS, SETTINGS | PRIVATE, CORRECTED])
def test_two_gpus_agree_with_one_and_with_the_cpu(study, settings):
    cpu = study(settings)
    one = study(settings, "--threads", 1, device="cuda", gpus=1)
    two = study(settings, "--threads", 2, device="cuda", gpus=2, ranks=2)
    assert "host stand-in" in two.stdout
    assert one.digest == two.digest
    for table in ("rounds", "final"):
        assert set(two.table(table).status) == {"ok"}
        np.testing.assert_allclose(two.table(table).loss, cpu.table(table).loss, rtol=1e-3)
