"""How samples are divided and scaled, and the metrics against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from sklearn import calibration, datasets, linear_model, metrics, pipeline, preprocessing


def sensitivity_at(labels, scores, specificity):
    false, true, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
    return true[false <= 1 - specificity + 1e-12].max()


def calibration_error(outcomes, confidence):
    observed, predicted = calibration.calibration_curve(outcomes, confidence, n_bins=10)
    counts = np.bincount(np.searchsorted(np.linspace(0, 1, 11)[1:-1], confidence))
    return np.average(np.abs(observed - predicted), weights=counts[counts > 0])


def by_scikit_learn(rows, specificity):
    columns = sorted(name for name in rows.dtype.names if name.startswith("p_"))
    scores = np.stack([rows[name] for name in columns], 1)
    predicted = scores.argmax(1)
    classes = [1] if len(columns) == 2 else range(len(columns))
    pairs = [(rows.label == one, scores[:, one]) for one in classes]
    binned = pairs[0] if len(columns) == 2 else (predicted == rows.label, scores.max(1))
    return {
        "accuracy": metrics.accuracy_score(rows.label, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(rows.label, predicted),
        "auc": np.mean([metrics.roc_auc_score(*pair) for pair in pairs]),
        "sensitivity_at_specificity": np.mean([sensitivity_at(*p, specificity) for p in pairs]),
        "calibration_error": calibration_error(*binned),
    }


@pytest.mark.parametrize(
    "settings",
    [
        {"specificity": 0.9},
        {"specificity": 0.75, "data.positive": "asthma", "data.negative": "*"},
        # One input with three values, so that most probabilities are tied.
        {
            "specificity": 0.5,
            "data.positive": "asthma",
            "data.negative": "*",
            "data.features": "ward",
        },
        {"specificity": 1, "data.holdout_site": "chur"},
    ],
)
def test_the_stored_predictions_give_the_tables_figures(on_table, settings):
    run = on_table(settings | {"methods": "fedavg,local"})
    final = run.table("final", client=-1)
    for row in final[final.split != "val"]:
        rows = run.table("predictions", run=row.run, split=row.split)
        each = [
            by_scikit_learn(rows[rows.model == m], settings["specificity"]) for m in set(rows.model)
        ]
        assert (len(each) > 1) == (row.method == "local")
        for metric in each[0]:
            assert row[metric] == pytest.approx(np.mean([one[metric] for one in each]), abs=1e-9)
    for row in run.rows("summary", split="test", metric="auc"):
        values = run.table("final", client=-1, split="test", method=row["method"]).auc
        assert (row["mean"], row["deviation"]) == pytest.approx((values.mean(), values.std(ddof=1)))
    clients = pd.DataFrame(run.table("final", split="test", method="local")).query("client >= 0")
    worst = run.row("summary", method="local", metric="worst_client")["mean"]
    assert worst == pytest.approx(clients.groupby("repeat").accuracy.min().mean())


def test_the_table_says_how_many_clients_its_worst_leaves_out(on_table):
    settings = {"methods": "fedavg", "repeats": 1, "rounds": 1, "partition": "quantity"}
    run = on_table(settings | {"clients": 10})
    sizes = pd.DataFrame(run.table("final", split="test")).query("client >= 0").n
    assert 0 < (sizes < 10).sum() < len(sizes)
    assert f"too high: {np.ceil(100 * (sizes < 10).sum() / len(sizes)):.0f}% of" in run.stdout
    assert "too high" not in on_table(settings | {"clients": 1}).stdout


def test_given_splits_and_sites_are_kept_and_a_held_out_site_is_no_client(on_table, patients):
    run = on_table({"data.holdout_site": "Basel", "methods": "fedavg,central", "repeats": 1})
    table = pd.read_csv(patients)
    placed = pd.DataFrame(run.table("assignment")).set_index("sample").sort_index()
    held = table.site == "Basel"
    assert placed.split.tolist() == table.split.mask(held, "external").tolist()
    assert placed.client.tolist() == table.site.map({"Aarau": 0, "Basel": -1, "Chur": 1}).tolist()
    assert "Scores at the held-out site" in run.stdout
    fedavg, central = run.table("final", split="external").auc
    assert run.row("paired", split="external", metric="auc")["difference"] == central - fedavg
    assert "Aarau, Basel, Chur" in on_table({"data.holdout_site": "Bern"}, code=2).stderr


@pytest.mark.parametrize("partition", ["iid", "dirichlet", "labels", "quantity"])
def test_every_sample_has_one_place_under_each_partition(on_table, partition):
    run = on_table({"partition": partition, "data.split": "none", "methods": "fedavg"})
    first, second = (run.table("assignment", division=one) for one in (0, 1))
    assert sorted(first["sample"]) == sorted(second["sample"]) == list(range(450))
    assert first.tolist() != second.tolist()
    assert set(first["sample"][first.split == "test"]) == set(
        second["sample"][second.split == "test"]
    )
    assert (first.split == "test").sum() == pytest.approx(90, abs=3)


@pytest.mark.parametrize("scaling", ["pooled", "site"])
def test_scaling_comes_from_training_rows_alone(on_table, patients, scaling):
    run = on_table({"data.scaling": scaling, "methods": "local,central", "repeats": 1})
    training = pd.read_csv(patients).query("split == 'train'")
    assert len(run.rows("weights")) == 4
    for model in run.rows("weights"):
        own = scaling == "site" and model["method"] == "local"
        rows = (
            training[training.site == sorted(set(training.site))[model["client"]]]
            if own
            else training
        )
        wanted = preprocessing.StandardScaler().fit(rows[["dose"]])
        got = run.row("scaling", scaling=model["scaling"], feature="dose")
        assert (got["mean"], got["deviation"]) == pytest.approx((wanted.mean_[0], wanted.scale_[0]))


def test_under_scaling_by_site_the_whole_test_set_is_the_clients_own(on_table):
    def accuracies(settings):
        run = on_table(settings | {"data.scaling": "site", "methods": "fedavg", "repeats": 1})
        whole, *clients = run.table("final", split="test")
        return whole.accuracy, sum(one.n * one.accuracy for one in clients) / whole.n

    whole, joined = accuracies({})
    assert whole == pytest.approx(joined)
    whole, joined = accuracies({"data.test_scaling": "pooled"})
    assert whole < joined - 0.03


@pytest.mark.parametrize("model", ["auto", "logistic"])
def test_the_default_recipe_keeps_up_with_scikit_learn(study, tmp_path, model):
    frame = datasets.load_iris(as_frame=True).frame
    frame.to_csv(tmp_path / "iris.csv", index=False)
    settings = {"model.name": model, "methods": "fedavg,scaffold"}
    run = study(settings, "--data", tmp_path / "iris.csv", "--preset", "full")
    placed = run.table("assignment", division=0)
    train, test = (frame.values[placed["sample"][placed.split == one]] for one in ("train", "test"))
    peer = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression())
    wanted = peer.fit(train[:, :-1], train[:, -1]).score(test[:, :-1], test[:, -1])
    assert (run.table("summary", metric="accuracy")["mean"] > wanted - 0.05).all()


def test_the_default_with_data_uses_it_all_and_mentions_no_paper(study, patients):
    run = study({}, "--data", patients, "--preset", "")
    assert "preset full" in run.stdout
    assert "paper" not in run.stdout
    assert "at 3 sites" in run.stdout
    assert len(run.table("assignment", division=0)) == 450
    accuracy = {row["method"]: row["mean"] for row in run.rows("summary", metric="accuracy")}
    assert accuracy["central"] > 0.5


def test_a_model_of_images_is_refused_for_a_table(on_table):
    assert "mlp or logistic" in on_table({"model.name": "resnet18"}, code=2).stderr
    assert "the data is a table" in on_table({"train.augment": "flip"}, code=2).stderr
