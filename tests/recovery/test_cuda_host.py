"""Checkpoints through device memory, on the CUDA stand-in."""

import pytest

IMAGES = {"model.width": 0.01, "train.epochs": 2, "train.batch": 4}
TINY = {
    "ensemble": IMAGES
    | {
        "models": "vgg16",
        "clients": 2,
        "max_rounds": 1,
        "baselines": "false",
        "data.synthetic_train": 28,
        "data.synthetic_test": 8,
        "precision": "bf16",
    },
    "strategies": IMAGES
    | {
        "methods": "local,scaffold,median",
        "model.name": "vgg16",
        "rounds": 2,
        "train.epochs": 1,
        "distributor.size": "[8, 6, 7]",
        "validation_fraction": 0,
        "data.max_outsiders": 4,
        "score_every": 0,
    },
    "surveillance": {
        "methods": "fedyogi",
        "clients": 2,
        "partitions": "iid",
        "rounds": 600,
        "repeats": 2,
        "data.synthetic_patients": 150,
    },
    "symptoms": {
        "simulations": "IV",
        "noise": 0.5,
        "epsilons": "[]",
        "rounds": 20,
        "train.epochs": 1,
        "simulation.IV.clients": 7,
    },
}
GPUS = {"CUDA_HOST_GPUS": "2"}


@pytest.mark.parametrize("suite", TINY)
def test_a_run_goes_on_across_gpus_to_the_same_digest(suite, new_job):
    whole, broken = (new_job(suite, TINY[suite], device="cuda") for _ in range(2))
    whole.run(env=GPUS)
    broken.interrupt(env=GPUS)
    assert "resuming" in broken.run("--resume", ranks=2, env=GPUS)
    assert broken.attribute("digest") == whole.attribute("digest")
