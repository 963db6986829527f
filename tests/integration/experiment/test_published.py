"""The presets that follow a publication, on its data."""

import pytest
from studies import real_data


def test_the_heart_means_are_those_of_an_independent_numpy_version(study):
    run = study({}, "--preset", "flamby-heart", "--data", real_data("heart/flamby.csv"))
    ours = {row["method"]: row["ours"] for row in run.rows("published", repeats=20, departures="")}
    assert ours == pytest.approx({"central": 0.796, "fedavg": 0.763, "fedyogi": 0.779}, abs=0.02)


def test_a_departure_from_the_protocol_is_named(study):
    settings = {"rounds": 1, "model.width": 0.125}
    run = study(settings, "--preset", "medmnist", "--data", real_data("pneumoniamnist.npz"))
    assert "not the published protocol: model.width is 0.125, not 1.0; rounds is 1" in run.stdout
    assert (
        run.row("published", metric="auc")["ours"]
        == run.row("final", client=-1, split="test")["auc"]
    )


def test_other_data_has_no_published_figure_beside_it(study, patients):
    settings = {"data.label": "diagnosis", "data.categorical": "ward", "repeats": 1}
    assert "published" not in study(settings, "--preset", "flamby-heart", "--data", patients).stdout
    assert "data fetch heart" in study({}, "--preset", "flamby-heart", code=2).stderr
