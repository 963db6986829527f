"""The recipe on the CUDA stand-in."""

import numpy as np
import pytest

# SGD, because Adam turns the rounding in a gradient near zero into a whole step.
RECIPE = {"methods": "fednova,local", "repeats": 1, "rounds": 2, "clients": 2, "precision": "fp32"}
RECIPE |= {"train.optimiser": "sgd", "train.learning_rate": 0.03, "train.weight_decay": 0.1}
RECIPE |= {"train.clip_norm": 0.5, "train.schedule": "cosine", "train.steps": 2, "train.batch": 4}
RECIPE |= {"select.metric": "loss", "partition": "iid"}
IMAGES = {"data.synthetic_samples": 20, "model.size": 16, "train.augment": "reflect_crop"}


@pytest.mark.parametrize(
    "model",
    [
        IMAGES | {"model.name": "resnet18", "model.norm": "group", "model.width": 0.01},
        IMAGES | {"model.name": "lenet"},
        {"data.synthetic": "patients", "data.synthetic_samples": 60, "model.name": "mlp"},
    ],
)
def test_two_gpus_agree_with_the_cpu(study, model):
    cpu, gpus = study(RECIPE | model), study(RECIPE | model, device="cuda", gpus=2, ranks=2)
    assert "host stand-in" in gpus.stdout
    np.testing.assert_allclose(gpus.table("rounds").loss, cpu.table("rounds").loss, rtol=1e-3)
    np.testing.assert_allclose(
        gpus.table("predictions").p_1, cpu.table("predictions").p_1, atol=1e-4
    )
