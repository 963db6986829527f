"""Our metrics against scikit-learn's, and the file and its digest as plain h5py sees them."""

import hashlib
import math
import struct

import h5py
import numpy as np
import pytest
from program import Program
from scipy import stats
from sklearn import metrics


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    path = tmp_path_factory.mktemp("record") / "metrics.h5"
    Program(beside="write_metrics")(path)
    with h5py.File(path) as file:
        yield file


def predictions(record, trial):
    table = record["predictions"]
    rows = table["trial"][:] == trial
    classes = range(record["rounds/classes"][trial])
    return table["label"][:][rows], np.stack([table[f"p{k}"][:][rows] for k in classes], axis=1)


def expected_metrics(labels, p):
    classes = list(range(p.shape[1]))
    binary = len(classes) == 2
    predicted = (p[:, 1] > 0.5).astype(int) if binary else p.argmax(axis=1)
    wanted = {"n": len(labels), "accuracy": metrics.accuracy_score(labels, predicted)}

    def scores(**how):
        values = metrics.precision_recall_fscore_support(labels, predicted, **how)
        return dict(zip(["precision", "recall", "f1"], values[:3], strict=True))

    for name, value in scores(average="weighted", zero_division=0).items():
        wanted[f"weighted_{name}"] = value
    # A score is undefined exactly where it depends on `zero_division`.
    ones = scores(labels=classes, zero_division=1)
    for name, values in scores(labels=classes, zero_division=0).items():
        for k in classes:
            wanted[f"{name}_{k}"] = values[k] if values[k] == ones[name][k] else math.nan

    if binary:
        tn, fp, fn, tp = metrics.confusion_matrix(labels, predicted, labels=classes).ravel()
        wanted |= {"tn": tn, "fp": fp, "fn": fn, "tp": tp, "specificity": wanted["recall_0"]}
        wanted |= {name: wanted[f"{name}_1"] for name in ["precision", "recall", "f1"]}
    else:
        negatives = metrics.multilabel_confusion_matrix(labels, predicted)[:, 0]
        wanted |= dict.fromkeys(["tn", "fp", "fn", "tp"], -1)
        wanted |= scores(average="macro", zero_division=0)
        wanted["specificity"] = np.mean(negatives[:, 0] / np.maximum(negatives.sum(axis=1), 1))
    wanted["youden"] = wanted["recall"] + wanted["specificity"] - 1

    ranked = [k for k in classes[binary:] if len(set(labels == k)) == 2]
    areas = [metrics.roc_auc_score(labels == k, p[:, k]) for k in ranked]
    wanted["auc"] = np.mean(areas) if areas else math.nan
    wanted["loss"] = metrics.log_loss(labels, p.astype(np.float32), labels=classes)
    return wanted


def test_metrics_are_scikit_learns(record):
    rounds = {name: column[:] for name, column in record["rounds"].items()}
    assert len(rounds["trial"]) == 47
    for trial in rounds["trial"]:
        for name, value in expected_metrics(*predictions(record, trial)).items():
            tolerance = 1e-5 if name == "loss" else 1e-12
            wanted = pytest.approx(value, abs=tolerance, nan_ok=True)
            assert rounds[name][trial] == wanted, f"{name} of trial {trial}"


def accuracy(labels, p):
    return np.mean((p > 0.5) == labels)


def auc(labels, p):
    positives = labels.sum()
    pairs = stats.rankdata(p)[labels == 1].sum() - positives * (positives + 1) / 2
    return pairs / (positives * (len(labels) - positives))


@pytest.mark.parametrize("metric", [accuracy, auc])
@pytest.mark.parametrize("paired", [False, True])
def test_intervals_are_scipys(record, metric, paired):
    def statistic(labels, model, baseline):
        return metric(labels, model) - (metric(labels, baseline) if paired else 0)

    labels, model = predictions(record, 0)
    data = labels, model[:, 1], predictions(record, 1)[1][:, 1]
    low, high = stats.bootstrap(
        data,
        statistic,
        paired=True,
        vectorized=False,
        n_resamples=2000,
        method="percentile",
        random_state=0,
    ).confidence_interval
    table = record["intervals"]
    row = list(table["name"].asstr()).index(metric.__name__ + " gain" * paired)
    assert table["value"][row] == pytest.approx(statistic(*data))
    assert [table["low"][row], table["high"][row]] == pytest.approx(
        [low, high], abs=0.06 * (high - low)
    )


def test_columns_are_checksummed_and_of_one_length(record):
    for name in ["rounds", "predictions"]:
        assert len({column.shape for column in record[name].values()}) == 1
        assert all(column.fletcher32 for column in record[name].values())


def encode(cell):
    if isinstance(cell, bytes):
        return encode(len(cell)) + cell
    if isinstance(cell, float):
        return encode(0x7FF8 << 48) if math.isnan(cell) else struct.pack("<d", cell)
    return struct.pack("<q", cell)


def test_the_digest_is_the_documented_one(record):
    digest = hashlib.sha256()
    for name, table in sorted(record.items()):
        if table.attrs.get("kind") != "results" or not any(len(c) for c in table.values()):
            continue
        columns = {column: table[column][:] for column in sorted(table)}
        cells = zip(*(values.tolist() for values in columns.values()), strict=True)
        rows = sorted(b"".join(map(encode, row)) for row in cells)
        digest.update(encode(name.encode()) + encode(len(rows)) + encode(len(columns)))
        for column, values in columns.items():
            digest.update(encode(column.encode()) + values.dtype.kind.lower().encode())
        digest.update(b"".join(rows))
    assert record.attrs["digest"] == digest.hexdigest()
