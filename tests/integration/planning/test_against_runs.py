"""An estimate, held against the run that it is for."""

import numpy as np
import pytest
from planning import measure, plan

# Three significant digits are printed.
ROUNDING = 1.005
OFTEN = {"checkpoint_seconds": 0}


def check_resources(estimate, run):
    worst = estimate.bytes("Host memory")
    assert (
        estimate.bytes("Host memory", "of which certain") <= run.memory <= worst <= 3 * run.memory
    )
    assert estimate.bytes("Disk", "of which certain") <= run.weights * ROUNDING
    assert run.weights <= 1.1 * estimate.bytes("Disk")  # The files have headers too.


def stages_of(record):
    phases = {(row["round"], row["activity"]) for row in record.rows("timing_detail")}
    return sum(phase in ("train", "predict") for _, phase in phases)


def both(folder, suite, settings, ranks, threads=1):
    options = ("--threads", threads)
    estimate = plan(folder, suite, settings | OFTEN, *options, "--ranks", ranks)
    run = measure(folder, suite, settings | OFTEN, *options, ranks=ranks)
    check_resources(estimate, run)
    # The record also counts aggregation and the steps that warm a network up.
    assert 0.5 <= run.record.table("work")["flops"].sum() / estimate.row("Jobs", "all")[2] <= 1.06
    return estimate, run.record


@pytest.mark.parametrize(("ranks", "merge"), [(2, "vote"), (3, "average")])
def test_ensemble(tmp_path, ranks, merge):
    settings = {
        "models": '["vgg16", "mobilenetv2", "resnet50"]',
        "clients": 3,
        "partition": "dirichlet",
        "merge": merge,
        "max_members": 6,
        "data.synthetic_train": 90,
        "data.synthetic_test": 30,
        "train.epochs": 1,
        "run.member_memory_mib": 2,
    }
    estimate, record = both(tmp_path, "ensemble", settings, ranks)

    assert estimate.first_jobs == {
        f"{job['model']}@{'central' if job['client'] < 0 else job['client']}": job["rank"]
        for job in record.rows("jobs", round=1)
    }
    for model in ("vgg16", "mobilenetv2", "resnet50"):
        images = record.table("jobs", round=1, model=model)["images"]
        jobs, steps, _ = estimate.row("Jobs", f"round 1, {model}")
        assert (jobs, steps) == (len(images), np.ceil(images / 8).sum())
    spilled = record.table("timing_detail", round=1, activity="spill")
    most = max(spilled["bytes"][spilled["rank"] == rank].sum() for rank in range(ranks))
    assert 0 < most <= estimate.bytes("Scratch")
    later = record.table("jobs", round=2)["images"]
    jobs, steps, _ = estimate.row("Jobs", "later rounds")
    assert 0 < len(later) <= jobs <= 1.5 * len(later)
    assert np.ceil(later / 8).sum() <= steps


def test_flops_of_vgg16_follow_from_its_layers(tmp_path):
    layers = [(3, 64, 224), (64, 64, 224), (64, 128, 112), (128, 128, 112), (128, 256, 56)]
    layers += 2 * [(256, 256, 56)] + [(256, 512, 28)] + 2 * [(512, 512, 28)] + 3 * [(512, 512, 14)]
    forward = sum(2 * 9 * inputs * outputs * side**2 for inputs, outputs, side in layers)
    settings = {
        "models": '["vgg16"]',
        "model.weights": "none",
        "clients": 1,
        "baselines": "false",
        "data.synthetic_train": 160,
        "data.synthetic_test": 32,
        "train.epochs": 4,
    }
    estimate = plan(tmp_path, "ensemble", settings, "--preset", "paper")
    # Training is a forward pass and two products back, and each epoch scores the test images.
    expected = 4 * (3 * 160 + 32) * forward
    assert estimate.row("Jobs", "round 1, vgg16")[2] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    ("ranks", "settings"),
    [
        (1, {}),
        (2, {"sampling": 0.7, "dropout": 0.2, "run.state_memory_mib": 12}),
    ],
)
def test_strategies(tmp_path, ranks, settings):
    methods = ["local", "central", "fedsgd", "fedprox", "scaffold", "median"]
    settings = settings | {
        "methods": str(methods),
        "train.optimiser": "adam",
        "filters": '["none"]',
        "model.name": "vgg16",
        "clients": 5,
        "partition": "dirichlet",
        "data.max_train": 80,
        "data.max_outsiders": 20,
        "data.synthetic_images": 120,
    }
    estimate, record = both(tmp_path, "strategies", settings, ranks, threads=3 - ranks)

    for method in methods:
        images = record.table("rounds", method=method, split="train")["n"]
        epochs = 1 if method == "fedsgd" else 2
        assert estimate.row("Jobs", method)[:2] == [
            len(images),
            epochs * np.ceil(images / 10).sum(),
        ]
    assert estimate.stages == stages_of(record)


def test_surveillance(tmp_path):
    settings = {"rounds": 30, "repeats": 6, "run.steps_between_saves": 1e5}
    estimate, record = both(tmp_path, "surveillance", settings, ranks=2)

    for method in ("local", "central", "fedavg", "fedadam", "fedyogi"):
        steps = record.table("final", method=method)["client_steps"]
        assert estimate.row("Jobs", method)[:2] == [len(steps), steps.sum()]
    assert estimate.stages == stages_of(record) > 1

    # The network is 14-10-5-1. A product costs two FLOPs a weight, and the inputs get no gradient.
    final = record.table("final", method="central")
    steps = final["client_steps"].sum()
    weights = 14 * 10 + 10 * 5 + 5
    training = 30 * final["patients"].sum() * 2 * (3 * weights - 14 * 10) + steps * 10 * 211
    expected = training + (final["n"] + final["patients"]).sum() * 2 * weights
    assert estimate.row("Jobs", "central")[2] == pytest.approx(expected, rel=ROUNDING - 1)


@pytest.mark.parametrize(
    ("ranks", "settings", "slack"),
    [(1, {}, 1.4), (2, {"privacy.clip": 1, "privacy.sampling_rate": 0.25}, 2)],
)
def test_symptoms(tmp_path, ranks, settings, slack):
    settings = settings | {"simulations": '["III", "IV"]', "simulation.III.clients": 160}
    settings |= {"rounds": 2, "train.epochs": 1}
    estimate, record = both(tmp_path, "symptoms", settings, ranks)

    for simulation in ("III", "IV"):
        rounds = record.table("rounds", simulation=simulation)
        jobs, steps, _ = estimate.row("Jobs", f"simulation {simulation}")
        assert rounds["clients"].sum() <= jobs
        assert rounds["steps"].sum() <= steps <= slack * rounds["steps"].sum()
    assert estimate.stages == stages_of(record)
