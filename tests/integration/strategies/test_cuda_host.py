"""The study on the CUDA stand-in."""

import numpy as np

# One method for each way of aggregating. SGD, because Adam turns the rounding in a gradient near
# zero into a whole step.
SETTINGS = {
    "methods": "fedprox,fedbn,fedyogi,scaffold,median,krum",
    "model.width": 0.01,
    "distributor.size": "[8, 6, 7]",
    "validation_fraction": 0,
    "data.max_outsiders": 4,
    "score_every": 0,
    "train.optimiser": "sgd",
    "train.learning_rate": 1e-4,
    "precision": "fp32",
}


def test_two_gpus_agree_with_the_cpu(study):
    cpu = study(SETTINGS)
    gpus = study(SETTINGS, device="cuda", gpus=2, ranks=2)
    assert "host stand-in" in gpus.stdout
    assert "NCCL" in gpus.stdout
    assert gpus.table("runs").status.tolist() == ["ok"] * 6
    np.testing.assert_allclose(gpus.table("rounds").loss, cpu.table("rounds").loss, rtol=1e-3)


def test_bfloat16_gives_one_digest_on_one_and_two_gpus_and_stays_near_the_cpu(study):
    settings = SETTINGS | {"methods": "fedprox,fedbn"}
    rounded = settings | {"precision": "bf16"}
    one, two = (study(rounded, device="cuda", gpus=count, ranks=count) for count in (1, 2))
    assert one.digest == two.digest
    got, wanted = two.table("rounds").loss, study(settings).table("rounds").loss
    assert 1e-5 < np.abs(got - wanted).max() < 0.1
