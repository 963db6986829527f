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


def test_state_for_a_million_clients_is_refused_if_it_does_not_fit(tmp_path_factory):
    study = study_runner("symptoms", tmp_path_factory, SMALL["symptoms"])
    huge = {"methods": "scaffold", "simulation.IV.clients": 10**6, "model.hidden": "[512, 512]"}
    assert "needs at least" in study(huge, code=2).stderr


def test_the_settings_reference_is_current():
    """To renew it: fedbench list --reference > docs/settings.md"""
    printed = fedbench("list", "--reference").stdout
    assert printed == (ROOT / "docs/settings.md").read_text()
