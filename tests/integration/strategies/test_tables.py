"""The printed tables against the record, and the record against scikit-learn."""

import csv
import re

import numpy as np
import pytest
from program import fedbench
from sklearn import metrics
from studies import where

SETS = [("test", 0), ("test", 1), ("test", 2), ("outsider", -1)]


def printed(run, title):
    """A table's rows, headings included, as lists of cells."""
    (table,) = (part for part in run.stdout.split("\n\n") if part.startswith(title))
    return [re.split(r" {2,}", line.strip()) for line in table.splitlines()[1:]]


def expected_cell(final, metric, split, client, **wanted):
    rows = []
    for repeat in (0, 1):
        found = where(final, repeat=repeat, split=split, **wanted)
        own = found if split == "outsider" else found[found.client == client]
        rows.append(own[own.accuracy.argmax()])
    values = [row[metric] for row in rows if not np.isnan(row[metric])]
    flag = "*" * any(row.single_class for row in rows)
    if len(values) < 2:
        return (f"{values[0]:.3f}" if values else "-") + flag
    return f"{np.mean(values):.3f} ±{np.std(values, ddof=1):.3f}{flag}"


VARIANTS = {
    "local": {"method": "local"},
    "fedbn": {"method": "fedbn"},
    "fedprox mu=1": {"mu": 1},
    "fedprox mu=0.1": {"mu": 0.1},
}


@pytest.fixture(scope="module")
def repeated(study):
    settings = {"methods": "local,fedbn,fedprox", "fedprox.mu": "1,0.1", "repeats": 2}
    return study(settings | {"filters": "none,reject", "distributions": "hd,qd"})


def test_table_two_is_the_records_mean_and_spread(repeated):
    final = repeated.table("final")
    rows = iter(printed(repeated, "Scores under qd")[1:])
    for split, client in SETS[-1:] + SETS[:-1]:
        for name, wanted in VARIANTS.items():
            cells = next(rows)
            axes = wanted | {"distribution": "qd", "filter": "none"}
            assert cells[cells.index(name) + 1 :][:6] == [
                expected_cell(final, metric, split, client, **axes)
                for metric in ("accuracy", "precision", "recall", "f1", "specificity", "auc")
            ]
            if split == "outsider" and name != "local":
                costs = repeated.table("costs", **axes)
                sent = np.mean(costs.bytes_to_server + costs.bytes_to_clients)
                assert cells[-2:] == [f"{costs.fit_seconds.mean():.2f} s", f"{sent / 1e6:.2f} MB"]


def test_table_three_is_the_records_mean_and_spread(repeated):
    final = repeated.table("final")
    columns = [("accuracy", *place) for place in SETS] + [("auc", *SETS[-1])]
    assert printed(repeated, "Accuracy on each test set")[2:] == [
        [name, filtered]
        + [
            expected_cell(final, *column, distribution=distribution, filter=filtered, **wanted)
            for distribution in ("hd", "qd")
            for column in columns
        ]
        for name, wanted in VARIANTS.items()
        for filtered in ("none", "reject")
    ]


def test_show_prints_the_same_tables(repeated):
    assert fedbench("show", repeated.file).stdout.strip() in repeated.stdout


def test_the_flag_marks_exactly_the_models_that_predict_one_class(repeated):
    rows = repeated.table("final")
    one_class = (rows.tp + rows.fp == 0) | (rows.tn + rows.fn == 0)
    assert (rows.single_class == one_class).all()
    assert 0 < one_class.sum() < len(rows)
    assert "* One class is predicted for every image" in repeated.stdout


@pytest.fixture(scope="module")
def three_classes(study, manifest):
    settings = {"methods": "local,fedbn,fedavg", "partition": "iid", "clients": 2, "rounds": 4}
    return study(settings, "--data", manifest)


@pytest.mark.parametrize(
    ("picks", "method", "split", "client"),
    [
        ([], "fedbn", "outsider", -1),
        (["method=fedbn", "client=1"], "fedbn", "test", 1),
        (["method=local", "client=0"], "local", "test", 0),
        (["method=fedavg"], "fedavg", "val", 0),
    ],
)
def test_saved_models_give_the_recorded_macro_scores(
    three_classes, manifest, picks, method, split, client
):
    run = three_classes
    done = fedbench("predict", "--run", run.file, *(f"--pick={pick}" for pick in picks), manifest)
    assert f"method={method} " in done.stderr
    assert "p0: class0\np1: class1\np2: class2\n" in done.stderr
    by_path = {path: row for path, *row in csv.reader(done.stdout.splitlines())}
    images = run.table("images")[run.table("assignment", split=split, client=client).image]
    p = np.array([by_path[str(manifest.parent / name)] for name in images.name], float)
    macro = metrics.precision_recall_fscore_support(
        images.label, p.argmax(axis=1), average="macro", zero_division=0
    )
    expected = dict(zip(["precision", "recall", "f1"], macro[:3], strict=True)) | {
        "n": len(images),
        "accuracy": metrics.accuracy_score(images.label, p.argmax(axis=1)),
        "auc": metrics.roc_auc_score(images.label, p, multi_class="ovr"),
        "loss": metrics.log_loss(images.label, p),
    }
    row = run.row("final", method=method, split=split, client=client)
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert "macro averages" in run.stdout


@pytest.mark.parametrize(
    ("pick", "message"), [("method=krum", "local, fedbn, fedavg"), ("fedavg", "COLUMN=VALUE")]
)
def test_a_pick_that_matches_nothing_names_the_choices(three_classes, manifest, pick, message):
    done = fedbench("predict", "--run", three_classes.file, "--pick", pick, manifest, code=2)
    assert message in done.stderr
