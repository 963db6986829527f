"""The deployment effects, and a model file, on the CUDA stand-in against the CPU."""

import pytest
from model_files import model_bytes, small_cnn
from studies import study_runner
from test_deployment import DP_SGD, SMALL, UNEVEN, losses

TINY = {"model.hidden": "[8]", "rounds": 2, "train.steps": 2, "precision": "fp32"}


@pytest.mark.parametrize(
    ("suite", "settings"),
    [
        (
            "experiment",
            {"methods": "fedbuff,ditto", "compression.method": "topk", "compression.keep": 0.3}
            | UNEVEN,
        ),
        (
            "experiment",
            {
                "methods": "fedavg",
                "secure_aggregation": "true",
                "privacy.epsilon": 5,
                "train.batch": 4,
            }
            | DP_SGD,
        ),
        (
            "surveillance",
            {"methods": "fedbuff", "compression.method": "qsgd", "privacy.epsilon": 5, "repeats": 1}
            | DP_SGD
            | UNEVEN,
        ),
    ],
)
def test_effects_agree(suite, settings, tmp_path_factory):
    study = study_runner(suite, tmp_path_factory, SMALL[suite] | TINY | settings)
    assert losses(study(device="cuda", gpus=1)) == pytest.approx(losses(study()), abs=1e-3)


def test_a_model_file_agrees(tmp_path_factory, tmp_path):
    (tmp_path / "small.safetensors").write_bytes(model_bytes(*small_cnn()))
    settings = {
        "model.file": tmp_path / "small.safetensors",
        "methods": "fedavg",
        "precision": "fp32",
    }
    settings |= {
        "data.synthetic_samples": 40,
        "clients": 2,
        "repeats": 1,
        "rounds": 1,
        "train.steps": 2,
        "train.batch": 4,
    }
    study = study_runner("experiment", tmp_path_factory, settings)
    assert losses(study(device="cuda", gpus=1)) == pytest.approx(losses(study()), abs=1e-3)
