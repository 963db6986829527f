"""The methods, run through the program."""

import re
import shutil

import numpy as np
import pytest
from program import fedbench

EVERY_METHOD = (
    "initial,local,central,fedavg,fedsgd,fedbn,fedprox,fedavgm,fedadam,fedyogi,fedadagrad,"
    "scaffold,median,trimmed_mean,krum"
)


def model_of(run, **wanted):
    return run.row("weights", **wanted)["sha256"]


@pytest.mark.parametrize(
    "settings",
    [
        {"methods": EVERY_METHOD},
        {
            "methods": "fedbn,scaffold,median",
            "filters": "none,reject",
            "partition": "dirichlet",
            "clients": 5,
            "sampling": 0.8,
            "dropout": 0.3,
            "faults.flip": 1,
        },
    ],
)
def test_one_two_and_three_ranks_give_one_digest(study, settings):
    one = study(settings, "--threads", 1)
    two = study(settings | {"run.state_memory_mib": 0}, "--threads", 2, ranks=2)
    three = study(settings, ranks=3)
    assert one.digest == two.digest == three.digest
    assert set(one.table("runs").method) == set(settings["methods"].split(","))


def test_ranks_share_the_scoring_of_many_outsiders(study):
    settings = {"methods": "initial", "data.synthetic_images": 600, "data.max_outsiders": 300}
    whole, three = study(settings | {"train.batch": 300}), study(settings, ranks=3)
    wanted, got = (run.row("final", split="outsider") for run in (whole, three))
    assert got["n"] == 300
    assert (got["loss"], got["auc"]) == pytest.approx((wanted["loss"], wanted["auc"]), abs=1e-4)
    assert three.digest == study(settings).digest
    decoded = three.table("timing_detail", activity="decode")["bytes"]
    assert decoded.max() < 0.6 * decoded.sum()


@pytest.mark.parametrize(
    ("used", "idle"),
    [
        (
            {"methods": "fedprox", "fedprox.mu": 0.5, "sampling": 0.7},
            {"fedyogi.eta": 1, "dirichlet_alpha": 2, "faults.scale": 3, "data.max_train": 9},
        ),
        (
            {"methods": "central", "partition": "by_source", "data.max_train": 0},
            {"clients": 2, "dropout": 0.5, "train.momentum": 0.5, "quality.good": 0.5},
        ),
    ],
)
def test_a_setting_that_would_have_no_effect_is_refused(study, used, idle):
    study(used, "--dry-run")
    for key, value in idle.items():
        assert re.search(
            f"{key} = .* would have no effect", study(used | {key: value}, code=2).stderr
        )


def test_scaffold_takes_plain_sgd_unless_an_optimiser_is_named(study):
    mixed = study({"methods": "local,scaffold,fedavg"})
    plain = {"train.optimiser": "sgd", "train.momentum": 0, "train.learning_rate": 0.01}
    sgd = study({"methods": "scaffold"} | plain)
    adam = study({"methods": "scaffold,fedavg", "train.optimiser": "adam"})
    scaffold = [model_of(run, method="scaffold") for run in (mixed, sgd, adam)]
    assert scaffold[0] == scaffold[1] != scaffold[2]
    assert model_of(mixed, method="fedavg") == model_of(adam, method="fedavg")


def test_dirichlet_leaves_no_client_a_handful_of_images(study):
    settings = {
        "methods": "initial",
        "partition": "dirichlet",
        "dirichlet_alpha": 0.01,
        "clients": 6,
    }
    for least, holds in [(10, True), (0, False)]:
        clients = study(settings | {"min_client_size": least}).table("assignment").client
        assert (np.bincount(clients[clients >= 0]).min() >= 10) == holds


def test_a_setting_is_named_if_it_is_not_used_as_given(study):
    run = study({"methods": "initial", "clients": 2, "model.size": 4})
    assert "distributor.size has 3 values, but clients is 2" in run.stdout
    assert "model.size is raised from 4 to 32" in run.stdout


def test_fedprox_is_fedavg_only_at_mu_zero(study):
    run = study({"methods": "fedavg,fedprox", "fedprox.mu": "0,0.1"})
    assert model_of(run, method="fedavg") == model_of(run, mu=0) != model_of(run, mu=0.1)


def test_one_client_under_fedavg_is_central_if_the_optimiser_restarts_alike(study):
    def gap(restart):
        run = study({"methods": "central,fedavg", "clients": 1, "restart_optimiser": restart})
        central, fedavg = (run.table("final", method=name).loss for name in ("central", "fedavg"))
        return np.abs(central - fedavg).max()

    assert gap("true") < 1e-6 < 1e-4 < gap("false")


def test_median_survives_a_client_that_breaks_fedavg(study):
    faulty = {"faults.scaled": 1, "faults.scale": 1e9}
    run = study({"methods": "fedavg,median"} | faulty)
    assert run.table("runs")[["method", "round", "status"]].tolist() == [
        ("fedavg", 1, "overflow"),
        ("median", 2, "ok"),
    ]
    assert "diverged" not in run.stdout and "in round 1" in run.stdout
    assert "Client 1 scales its updates by 1e+09." in run.stdout
    assert set(run.table("final", method="fedavg").status) == {"overflow"}
    assert run.row("models")["method"] == "median"


def test_a_run_whose_every_model_overflowed_fails_and_is_not_called_diverged(study):
    run = study({"faults.scaled": 1, "faults.scale": 1e9}, code=1)
    assert fedbench.shown(run.file)["status"] == "overflow"
    assert "diverged" not in run.stdout


def test_fedsgd_has_a_round_for_each_epoch_and_sends_that_much_more(study):
    run = study({"methods": "local,fedavg,fedsgd,fedbn", "train.epochs": 3})
    assert run.table("runs")["round"].tolist() == [2, 2, 6, 2]
    local, fedavg, fedsgd, fedbn = run.table("costs").bytes_to_server
    assert local == 0 < fedbn < fedavg == fedsgd / 3
    file = (run.file.with_suffix(".h5.d") / model_of(run, method="fedavg")).with_suffix(
        ".safetensors"
    )
    header = 8 + int.from_bytes(file.read_bytes()[:8], "little")
    assert fedavg == 2 * 3 * (file.stat().st_size - header)


def test_a_repeat_is_the_run_of_the_next_seed(study):
    repeated, alone = study({"repeats": 2}, "--seed", 4), study({}, "--seed", 5)
    assert model_of(repeated, repeat=0) != model_of(repeated, repeat=1) == model_of(alone)


def test_a_final_model_serves_as_the_next_start(study, tmp_path):
    first = study()
    saved = first.file.with_suffix(".h5.d") / f"{model_of(first)}.safetensors"
    shutil.copy(saved, tmp_path / "own.safetensors")
    second = study({"methods": "initial", "model.weights": tmp_path / "own.safetensors"})
    assert second.table("final").loss.tolist() == first.table("final").loss.tolist()
    assert "started from own.safetensors" in second.stdout


def test_privacy_is_stated_for_the_strategies_alone(study):
    private = {"privacy.clip": 0.1, "privacy.noise_multiplier": 1}
    run = study({"methods": "central,fedavg"} | private)
    central, fedavg = run.table("runs").epsilon
    assert np.isnan(central)
    assert fedavg == run.row("privacy")["epsilon"] > 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": "fedfoo"}, "fedfoo"),
        ({"methods": "fedavg,fedavg"}, "fedavg twice"),
        ({"methods": "fedprox", "fedprox.mu": -1}, "mu"),
        ({"methods": "fedyogi", "fedyogi.beta2": 1.5}, "beta2"),
        ({"methods": "krum", "krum.keep": 4}, "krum"),
        ({"methods": "central", "privacy.clip": 1}, "only baselines"),
        ({"distributor.good": 0.95}, "add up to over 1 for client 0"),
        ({"distributor.bases": "clinic_a,clinic_b"}, "each of the 3 clients"),
        ({"distributor.bases": "clinic_a,clinic_b,clinic_x"}, "clinic_x"),
        ({"distributor.size": 90}, "client 2 lacks"),
        ({"faults.flip": 3}, "from 0 to 2"),
        ({"test_fraction": 0.8}, "over 0.9"),
        ({"partition": "iid", "clients": 100}, "too few"),
        ({"partition": "by_source", "data.max_train": 20}, "data.max_train keeps 20 of"),
        ({"data.max_outsiders": 1}, "one of each class"),
        ({"model.weights": "no/such/file"}, "no/such/file"),
        ({"model.weights": __file__}, "test_study.py"),
    ],
)
def test_bad_settings(study, settings, message):
    run = study(settings, code=2)
    assert message in run.stderr.partition("fedbench: ")[2]
    assert not run.file.exists()
