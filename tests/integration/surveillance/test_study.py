"""The study's results, against NumPy and scikit-learn, and its promise of one digest."""

from functools import partial

import numpy as np
import numpy_study
import pytest
from numpy_study import flat
from program import fedbench
from sklearn import metrics
from studies import where

METHODS = ["local", "central", "fedavg", "fedadam", "fedyogi"]
ROUNDS, EPOCHS, RATE = 4, 3, 3e-3
ONE_BATCH = {
    "data.site": "ward",
    "first_patients": 25,
    "step_patients": 40,
    "repeats": 1,
    "rounds": ROUNDS,
    "train.epochs": EPOCHS,
    "train.batch": 200,
    "train.learning_rate": RATE,
    "fedadam.tau": 1e-3,
}
PRIVATE = {"privacy.clip": 0.02, "privacy.noise_multiplier": 1, "privacy.sampling_rate": 0.5}


@pytest.fixture(scope="module")
def by_site(study, cohort):
    return lambda **settings: study(settings, "--data", cohort.file, base=ONE_BATCH)


@pytest.fixture(scope="module")
def starts(by_site):
    return by_site(**{"train.learning_rate": 1e-30}).models


def data_at(run, cohort, step):
    """The clients' and the server's features and labels."""
    patients = run.table("patients")
    arrived = patients[patients.step <= step]
    shares = [where(arrived, client=client).patient for client in (0, 1, 2, -1)]
    features = numpy_study.preprocess(cohort.values, shares[:3])
    return [(features[share], cohort.labels[share]) for share in shares]


@pytest.mark.parametrize("clip", [0, 0.02])
def test_every_model_and_metric_is_numpys(by_site, cohort, starts, clip):
    private = {"privacy.clip": clip, "privacy.weight_cap": 40, "threshold": 0.4}
    run = by_site(**(private if clip else {}))
    final = run.table("final")
    assert set(final.step) == {1, 2, 3}
    assert set(final.method) == set(METHODS)
    for row, model, start in zip(final, run.models, starts, strict=True):
        *clients, (test_x, test_y) = data_at(run, cohort, row.step)
        sizes = np.array([len(y) for _, y in clients])

        def combine(updates, sizes=sizes):
            if not clip:
                return np.average(updates, axis=0, weights=sizes)
            lengths = np.linalg.norm(updates, axis=1)
            assert lengths.max() > clip
            return (np.minimum(sizes / 40, 1) / 3 * np.minimum(clip / lengths, 1)) @ updates

        if row.method.startswith("fed"):
            train = partial(numpy_study.adam, steps=EPOCHS, rate=RATE)
            expected = numpy_study.federate(start, row.method, clients, ROUNDS, train, combine)
        else:
            pooled = [np.concatenate(parts) for parts in zip(*clients, strict=True)]
            x, y = clients[row.client] if row.method == "local" else pooled
            expected = numpy_study.adam(start, x, y, ROUNDS * EPOCHS, RATE)
        assert np.abs(expected - flat(start)).max() > 1e-3
        np.testing.assert_allclose(flat(model), expected, atol=5e-5, err_msg=str(row))
        assert row.client_steps == ROUNDS * EPOCHS * (3 if row.method.startswith("fed") else 1)

        p = numpy_study.activations(model, test_x)[-1][:, 0]
        trained_on = [clients[row.client]] if row.method == "local" else clients
        mean = numpy_study.activations(model, np.concatenate([x for x, _ in trained_on]))[-1].mean()
        assert clip or row.threshold == pytest.approx(mean, abs=1e-6)
        called = p > (0.4 if clip else mean)
        assert [row.tn, row.fp, row.fn, row.tp] == [*metrics.confusion_matrix(test_y, called).flat]
        youden = metrics.balanced_accuracy_score(test_y, called, adjusted=True)
        theirs = [youden, metrics.roc_auc_score(test_y, p), metrics.log_loss(test_y, p)]
        assert [row.youden, row.auc, row.loss] == pytest.approx(theirs, abs=1e-5)


def test_the_noise_has_the_stated_size_and_each_federation_its_own(by_site):
    settings = {"train.learning_rate": 1e-30, "methods": "central,fedavg", "repeats": 8}
    run = by_site(**settings | PRIVATE)
    models = np.array([flat(model) for model in run.models])
    private = run.table("final").method == "fedavg"
    noise = models[private] - models[~private]
    assert noise.std() == pytest.approx(0.02 / (0.5 * 3) * ROUNDS**0.5, rel=0.05)
    assert np.abs(np.corrcoef(noise) - np.eye(len(noise))).max() < 0.4
    steps = run.table("final", method="fedavg").client_steps
    assert steps.mean() == pytest.approx(0.5 * 3 * ROUNDS * EPOCHS, rel=0.2)
    assert run.table("privacy").rounds == [ROUNDS]
    assert "DP-FedAvg: epsilon" in run.stdout


def test_a_site_is_a_client(by_site, cohort):
    patients = by_site(methods="fedavg").table("patients")
    held = patients[patients.client >= 0]
    assert [*cohort.sites[held.patient]] == ["abc"[client] for client in held.client]
    assert set(patients["partition"]) == {"site"}


def test_the_grid_has_the_papers_shape(study):
    run = study({"rounds": 2, "repeats": 1, "tep.gammas": 0}, "--preset", "paper")
    assert "synthetic" in run.stdout
    final, clients, patients = run.table("final"), run.table("clients"), run.table("patients")
    assert set(final.n) == {705}
    assert set(final.tp + final.fn) == {516}
    assert 0 in clients.n
    for count in (2, 4, 6):
        for partition in ("iid", "0.1", "0.5", "1", "10"):
            axes = {"clients": count, "partition": partition}
            everyone = where(patients, **axes)
            assert sorted(everyone.patient) == list(range(3528))
            shares = np.bincount(everyone.client + 1, minlength=count + 1)[1:]
            assert (np.ptp(shares) <= 1) == (partition == "iid")
            steps = range(1, -(-shares.max() // 100) + 1)
            assert set(where(final, **axes).step) == set(steps)
            for step in steps:
                sizes = where(clients, step=step, **axes).n
                assert [*sizes] == [*np.minimum(shares, 100 * step)]
                rows = where(final, step=step, **axes)
                assert [*rows.client] == [*np.flatnonzero(sizes), -1, -1, -1, -1]
                assert set(rows.patients) == {sizes.sum()}
                assert rows.client_steps[-1] == 2 * sum(-(-sizes // 8))
    rounds = run.table("rounds")
    assert set(rounds.client) == {-1}
    assert [*where(rounds, round=2).loss] == [*where(final, client=-1).loss]


def test_tep_the_best_test_and_the_warm_up_follow_from_the_final_rows(smoke):
    final, tep, best, warm_up = map(smoke.table, ("final", "tep", "best", "warm_up"))
    names = ["antigen", "pcr", *METHODS]
    burden = np.array([5 / 3, 3] + [1 / 7] * 5)[:, None]
    for count, partition in [(2, "iid"), (2, "0.5"), (6, "iid"), (6, "0.5")]:
        axes = {"clients": count, "partition": partition}
        rows = where(final, **axes)
        steps = np.unique(rows.step)
        youden = np.array(
            [[0.5996] * len(steps), [0.8198] * len(steps)]
            + [[where(rows, method=m, step=s).youden.mean() for s in steps] for m in METHODS]
        )
        for gamma in (0, 0.5, 0.9, 1):
            scores = gamma * (youden.max() - youden) / np.ptp(youden) + (1 - gamma) * burden
            for name, own in zip(names, scores, strict=True):
                assert where(tep, gamma=gamma, method=name, **axes).tep == pytest.approx(own)
            entrants = [0, 1, 4, 5, 6]
            winners = (scores - 1e-9 * youden)[entrants].argmin(axis=0)
            assert [*where(best, gamma=gamma, **axes).method] == [
                names[entrants[winner]] for winner in winners
            ]
            for row in where(warm_up, gamma=gamma, **axes):
                ahead = scores[names.index(row.method)] < scores[names.index(row.rival)]
                lasting = [step for step in steps if ahead[step - 1 :].all()]
                assert row.step == min(lasting, default=-1)
                assert row.patients == (where(rows, step=row.step).patients[0] if lasting else -1)
    assert {-1, 1, 2} <= set(warm_up.step)


def test_show_prints_the_tables_as_mean_and_deviation(smoke):
    text = fedbench("show", smoke.file).stdout
    assert text == smoke.stdout
    table_3, table_4 = text.split("Mean AUC")[0].split("Labels divided")
    for table, partition in [(table_3, "iid"), (table_4, "0.5")]:
        rows = smoke.table("final", clients=6, partition=partition)
        rows = where(rows, step=rows.step.max())
        cells = []
        for method in METHODS:
            repeats = [where(rows, method=method, repeat=r).youden.mean() for r in (1, 2)]
            cells += [f"{np.mean(repeats):.4f}", "±", f"{np.std(repeats, ddof=1):.2f}"]
        assert table.strip().splitlines()[-1].split()[4:] == cells
    assert "Warm-up at gamma 1" in text


@pytest.mark.parametrize("settings", [{}, PRIVATE])
def test_ranks_threads_and_waves_leave_the_digest(study, smoke, settings):
    alone = study(settings, "--threads", 1) if settings else smoke
    assert study(settings, "--threads", 5).digest == alone.digest
    assert study(settings, "--threads", 1, ranks=2).digest == alone.digest
    waves = study(settings | {"run.steps_between_saves": 2e4}, "--threads", 2, ranks=3)
    assert waves.digest == alone.digest
    assert waves.table("timing")["round"].max() > 1


def test_a_part_of_the_grid_has_the_results_of_the_whole(study, smoke):
    part = {"clients": 6, "partitions": 0.5, "steps": "1,last", "methods": "fedyogi,local"}
    mine = study(part | {"repeats": 1}).table("final")
    whole = smoke.table("final", clients=6, partition="0.5", repeat=1)
    assert set(mine.step) == {1, whole.step.max()}
    for row in mine:
        twin = where(whole, step=row.step, method=row.method, client=row.client)
        assert [*twin.loss] == [row.loss]
    assert [*study(part | {"repeats": 1}, "--seed", 1).table("final").loss] != [*mine.loss]


def test_a_diverged_method_is_reported_and_the_others_go_on(study, smoke):
    run = study({"fedadam.eta": 1e38})
    final, healthy = run.table("final"), smoke.table("final")
    diverged = final.method == "fedadam"
    assert [*final.status] == ["diverged" if flag else "ok" for flag in diverged]
    assert [*final.loss[~diverged]] == [*healthy.loss[~diverged]]
    assert set(final.tp[diverged]) == {-1}
    assert np.isnan(final.youden[diverged]).all()
    assert "fedadam" not in run.table("best").method
    assert f"{diverged.sum()} of the {len(final)} models diverged" in run.stdout
