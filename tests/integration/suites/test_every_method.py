"""The suites of small networks, under the strategies that the image suite has."""

import pytest
from program import ROOT, fedbench
from studies import study_runner

SMALL = {
    "surveillance": {"clients": 4, "partitions": "iid", "rounds": 4},
    "symptoms": {
        "simulations": "IV",
        "noise": "[0]",
        "epsilons": "[]",
        "rounds": 2,
        "simulation.IV.clients": 60,
    },
}


@pytest.fixture(params=SMALL)
def study(request, tmp_path_factory):
    return study_runner(request.param, tmp_path_factory, SMALL[request.param])


@pytest.mark.parametrize(
    "more", [{}, {"sampling": 0.8, "dropout": 0.2, "faults.scaled": "[1]", "faults.flip": "[0]"}]
)
def test_one_digest_on_one_and_three_ranks(study, more):
    settings = {"methods": "fedprox,scaffold,median"} | more
    alone = study(settings)
    assert alone.digest == study(settings, ranks=3).digest
    assert all(method in alone.stdout.lower() for method in ("fedprox", "scaffold", "median"))


def test_fedbn_is_refused_for_want_of_norm_layers(study):
    assert "norm" in study({"methods": "fedbn"}, code=2).stderr


def test_a_trim_that_cuts_nobody_is_refused_and_the_default_says_so(tmp_path_factory):
    study = study_runner("surveillance", tmp_path_factory, SMALL["surveillance"])
    assert "plain mean" in study({"methods": "trimmed_mean"}).stdout
    for trim, code in [(0.1, 2), (0.25, 0)]:
        run = study({"methods": "trimmed_mean", "trimmed_mean.trim": trim}, code=code)
        assert ("plain mean" in run.stderr) == bool(code)


def test_a_method_that_failed_in_some_repeats_is_marked_and_not_ranked(tmp_path_factory):
    """In one round, the faulty client reports in some repeats and not in others."""
    settings = {"clients": 6, "partitions": "iid", "steps": "last", "methods": "fedavg"}
    settings |= {"rounds": 1, "repeats": 6, "train.epochs": 30, "train.learning_rate": 0.01}
    settings |= {"dropout": 0.5, "faults.scaled": 0, "faults.scale": 1e12}
    run = study_runner("surveillance", tmp_path_factory)(settings)
    youden = run.row("youden")
    assert 0 < youden["diverged"] < 6 and youden["mean"] > 0.3
    assert run.stdout.count(f"({youden['diverged']} without scores)") == 2
    assert "fedavg" not in run.table("best").method


@pytest.mark.parametrize(
    "idle",
    [{"data.encoding": "latin-1"}, {"data.sheet": "a"}, {"faults.scaled": 0, "faults.scale": 1}],
)
def test_a_setting_with_nothing_to_act_on_is_refused(study, idle):
    assert "would have no effect" in study(idle, code=2).stderr


def test_each_epsilon_names_its_methods(study):
    private = {"privacy.clip": 1, "privacy.noise_multiplier": 1, "train.epochs": 3, "rounds": 2}
    printed = study({"methods": "fedavg,fedsgd,fedprox"} | private).stdout
    assert "2 rounds of fedavg or fedprox (" in printed and "6 rounds of fedsgd (" in printed


def test_state_for_a_million_clients_is_refused_if_it_does_not_fit(tmp_path_factory):
    study = study_runner("symptoms", tmp_path_factory, SMALL["symptoms"])
    huge = {"methods": "scaffold", "simulation.IV.clients": 10**6, "model.hidden": "[512, 512]"}
    assert "needs at least" in study(huge, code=2).stderr


def test_the_settings_reference_is_current():
    """To renew it: fedbench list --reference > docs/settings.md"""
    printed = fedbench("list", "--reference").stdout
    assert printed == (ROOT / "docs/settings.md").read_text()
