"""The record against the oracle and scikit-learn, and what must not change it."""

import numpy as np
import pytest
from program import fedbench
from sklearn.metrics import roc_auc_score

PRIVATE = {"privacy.clip": 0.1, "privacy.noise_multiplier": 1, "privacy.sampling_rate": 0.5}
ONE_FEDERATION = {"simulations": "IV", "noise": 0.5, "epsilons": "[]"}


@pytest.fixture(scope="module")
def plain(study):
    return study({}, "--threads", 1)


def test_training_approaches_the_oracle(study):
    settings = {"simulations": "III", "noise": "[0.25]", "epsilons": "[]"}
    run = study(
        settings | {"simulation.III.clients": 12, "simulation.III.people": "[500, 2000]"}, base={}
    )
    scores, oracle = run.scores(round=5), run.oracle(0.25)
    assert run.table("symptoms", round=5).ideal == pytest.approx(list(oracle.values()))
    for symptom in ("Fever", "Cough"):
        assert scores[symptom] == pytest.approx(oracle[symptom], abs=0.02)
    final = run.row("final")
    assert final["auc"] > 0.99
    assert final["found_ideal"] == 15 / 16 == pytest.approx(final["found"], abs=1 / 16)
    assert "synthetic" in run.stdout


def test_every_round_is_measured_from_its_scores(plain):
    prevalence = plain.table("corpus").prevalence
    assert 200 < len(prevalence) < 500
    assert (np.sum(prevalence > 0), np.sum(prevalence > 0.1)) == (16, 7)
    rounds = plain.rows("rounds")
    assert len(rounds) == 2 * 3 * 2
    for row in rounds:
        axes = {key: row[key] for key in ("simulation", "noise", "draw", "round")}
        scores = plain.table("symptoms", **axes).score
        assert row["auc"] == pytest.approx(roc_auc_score(prevalence > 0, scores))
        found = scores > 0.5
        assert row["found"] == row["recall"] == found[prevalence > 0].mean()
        assert row["found_common"] == found[prevalence > 0.1].mean()
        assert row["found_rare"] == found[(prevalence > 0) & (prevalence <= 0.1)].mean()
        assert row["epsilon"] == 2 if row["draw"] == "laplace" else np.isnan(row["epsilon"])
    assert "not a privacy guarantee" in plain.stdout


def test_show_ranks_the_symptoms(plain):
    shown = fedbench("show", plain.file).stdout
    assert shown == plain.stdout
    lines = shown.partition("Simulation III, noise 0.5, draw uniform")[2].splitlines()[2:22]
    scores = plain.scores(simulation="III", noise=0.5, draw="uniform", round=2)
    ranked = sorted(scores, key=scores.get, reverse=True)[:20]
    assert [" ".join(line.split()[1:-3]) for line in lines] == ranked
    header, first = (line.split() for line in shown.partition("scores.\n")[2].splitlines()[:2])
    final = plain.rows("final")[0]
    others = final["fp"] / (final["fp"] + final["tn"])
    assert float(first[header.index("others")]) == pytest.approx(others, abs=1e-4)


def test_equal_scores_share_a_rank(study, tmp_path):
    (tmp_path / "vectors").write_text("fever 1 2\ncough 1 2\nrash 1 2\n")
    run = study(ONE_FEDERATION, "--data", tmp_path / "vectors")
    lines = run.stdout.partition("prevalence\n")[2].splitlines()[:3]
    assert [line.split()[:2] for line in lines] == [["1", "Cough"], ["1", "Fever"], ["1", "rash"]]


@pytest.mark.parametrize("settings", [{}, PRIVATE])
def test_any_number_of_ranks_and_threads_gives_one_digest(study, settings):
    runs = [study(settings, "--threads", 4 - ranks, ranks=ranks) for ranks in (1, 2, 3)]
    assert len({run.digest for run in runs}) == 1


def test_more_ranks_than_clients(study):
    settings = ONE_FEDERATION | {"simulation.IV.clients": 1}
    assert study(settings, ranks=3).digest == study(settings).digest


def test_a_federation_depends_on_the_seed_and_not_on_the_others(study, plain):
    among_others = plain.row("final", simulation="IV", noise=0.5, draw="uniform")["sha256"]
    assert study(ONE_FEDERATION).row("final")["sha256"] == among_others
    assert study(ONE_FEDERATION, "--seed", 1).row("final")["sha256"] != among_others


def test_a_client_with_no_report_sits_out(study):
    alone = {"noise": 0, "simulation.IV.clients": 4000, "simulation.IV.people": "[1]", "rounds": 1}
    run = study(ONE_FEDERATION | alone)
    prevalence = run.table("corpus").prevalence
    final = run.row("final")
    assert final["clients"] / 4000 == pytest.approx(1 - np.prod(1 - prevalence), abs=0.02)
    assert final["reports"] / 4000 == pytest.approx(prevalence.sum(), abs=0.08)


def test_the_network_starts_as_in_pytorch(study):
    model = study(ONE_FEDERATION | {"train.learning_rate": 1e-12}).model()
    for layer in (0, 2):
        bound = model[f"{layer}.weight"].shape[1] ** -0.5
        for kind in ("weight", "bias"):
            assert 0.7 * bound < np.abs(model[f"{layer}.{kind}"]).max() <= bound


def test_divergence_is_a_result(study):
    run = study({"train.learning_rate": 1e30}, ranks=2, code=1)
    assert set(run.table("rounds").status) == {"diverged"}
    assert np.isnan(run.table("symptoms").score).all()
    assert "diverged" in run.stdout


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("simulations", "V", "simulations"),
        ("noise", "[]", "noise"),
        ("noise", "[50]", "noise"),
        ("epsilons", "[0]", "above 0"),
        ("epsilon", 3, "laplace"),
        ("simulation.IV.people", "[12, 2]", "the least and the most"),
        ("simulation.IV.people", "[2000000000]", "add clients instead"),
        ("rounds", 1_000_000, "limit"),
        ("privacy.noise_multiplier", 1, "privacy.clip"),
    ],
)
def test_bad_settings(study, key, value, message):
    run = study({key: value}, code=2)
    assert message in run.stderr.splitlines()[-1]
    assert not run.file.exists()
