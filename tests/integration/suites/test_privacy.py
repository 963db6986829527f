"""DP-FedAvg's settings mean the same in every suite that takes them."""

import numpy as np
import pytest
from studies import study_runner

# One round of one federation of three clients.
SUITES = {
    "symptoms": {
        "simulations": "IV",
        "noise": 0.5,
        "epsilons": "[]",
        "simulation.IV.clients": 3,
    },
    "surveillance": {
        "methods": "fedavg",
        "clients": 3,
        "partitions": "iid",
        "repeats": 1,
        "steps": 1,
        "model.hidden": "[64, 16]",
    },
    "strategies": {
        "methods": "fedavg",
        "filters": "none",
        "model.name": "xception",
        "model.width": 0.05,
        "distributor.size": "[20]",
        "data.synthetic_images": 160,
        "data.max_outsiders": 10,
        "train.epochs": 1,
    },
}


@pytest.fixture(params=SUITES)
def private(request, tmp_path_factory):
    study = study_runner(request.param, tmp_path_factory, SUITES[request.param] | {"rounds": 1})
    return lambda **settings: study({f"privacy.{key}": value for key, value in settings.items()})


def weights(run):
    (file,) = run.file.with_suffix(".h5.d").glob("*.safetensors")
    return np.concatenate([x.ravel() for x in run.tensors(file.stem).values()]).astype(float)


def test_the_noise_has_the_stated_deviation_and_the_record_its_epsilon(private):
    noisy, quiet = (private(clip=0.01, sampling_rate=0.5, noise_multiplier=z) for z in (2, 0))
    noise = (weights(noisy) - weights(quiet)) / (2 * 0.01 / (0.5 * 3))
    assert np.mean(noise != 0) > 0.999
    assert (noise.mean(), noise.std()) == pytest.approx((0, 1), abs=4 / np.sqrt(len(noise)))
    # From Opacus.
    assert noisy.row("privacy")["epsilon"] == pytest.approx(1.5228, rel=1e-4)
    assert "epsilon = 1.523 at delta = 1e-05" in noisy.stdout
    assert "simulates" in noisy.stdout
    assert quiet.row("privacy")["epsilon"] == np.inf
    assert "no privacy guarantee" in quiet.stdout


def test_the_clip_bounds_the_step(private):
    """Both clips are shorter than any update, so the two steps differ only in length."""
    short, long = (weights(private(clip=clip)) for clip in (1e-4, 3e-4))
    assert 0.3 * 2e-4 < np.linalg.norm(long - short) < 1.01 * 2e-4


@pytest.mark.parametrize("suite", SUITES)
def test_the_clip_contains_an_update_of_any_finite_length(suite, tmp_path_factory):
    study = study_runner(suite, tmp_path_factory, SUITES[suite] | {"rounds": 1})
    large, huge = (
        weights(study({"privacy.clip": 1e-3, "faults.scaled": 0, "faults.scale": scale}))
        for scale in (1e7, 1e15)
    )
    np.testing.assert_allclose(huge, large, atol=1e-6)


@pytest.mark.parametrize("merge", ["vote", "average"])
def test_the_ensemble_study_refuses_it(tmp_path_factory, merge):
    run = study_runner("ensemble", tmp_path_factory)({"merge": merge, "privacy.clip": 1}, code=2)
    assert "cannot be used" in run.stderr
