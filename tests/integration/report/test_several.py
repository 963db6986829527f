"""Comparisons and scaling curves."""

import itertools

import numpy as np
import pytest
from fedbench_report import load
from fedbench_report.scaling import find_series, measure
from reports import RELEASED, altered, report

LIGHT = {"noise": 0.5, "epsilons": "[]", "rounds": 1}


@pytest.fixture(scope="module")
def runs(small_symptoms):
    return {
        "one": small_symptoms(LIGHT, "--threads", 1).file,
        "strong": small_symptoms(LIGHT, "--threads", 1, ranks=2).file,
        "weak": small_symptoms(LIGHT, "--threads", 1, "--weak", ranks=2).file,
    }


@pytest.fixture
def timed(runs, tmp_path):
    """A run as if it had taken `seconds`, with its ranks on the CPU lists `cpus`."""
    numbers = itertools.count()

    def copy(name, seconds, *cpus):
        file = tmp_path / f"{next(numbers)}.h5"
        with altered(runs[name], file) as record:
            record.attrs["wall_seconds"] = float(seconds)
            del record["ranks/affinity"]
            record["ranks/affinity"] = np.array(cpus, dtype="S")
        return file

    return copy


def series_of(*files):
    return find_series({str(file): load(file) for file in files})


def test_strong_and_weak_series_are_told_apart(timed, tmp_path):
    files = timed("one", 12, "0"), timed("strong", 8, "0", "1"), timed("weak", 15, "0-1", "0-1")
    page = report(tmp_path / "a.html", *files)
    assert page.values("figure", "id")[:2] == ["scaling-strong", "scaling-weak"]
    assert ["2", "2", "1", "8 s", "1.50", "75%"] in page.rows
    assert ["2", "2", "1", "15 s", "1.60", "80%"] in page.rows
    assert ["scale.ranks", "1", "1", "2"] in page.rows


def test_repeats_give_their_median_and_a_shared_core_counts_once(timed):
    repeats = [timed("strong", seconds, "3", "3") for seconds in (16, 90, 10)]
    (series,) = series_of(timed("one", 12, "0-7"), *repeats)
    point = measure(series).loc[2]
    assert point[["runs", "processors", "seconds", "efficiency"]].tolist() == [3, 1, 16, 0.75]


def test_other_work_or_an_unfinished_run_makes_no_series(runs, symptoms, tmp_path):
    with altered(runs["one"], tmp_path / "stopped.h5") as record:
        record.attrs["status"] = "interrupted"
    assert series_of(symptoms.file, tmp_path / "stopped.h5", runs["strong"], runs["weak"]) == []


def test_a_comparison_has_each_runs_score(tmp_path):
    files = [RELEASED / f"ensemble-{state}.h5" for state in ("complete", "interrupted")]
    page = report(tmp_path / "a.html", *files)
    scores = [load(file).rows("rounds", method="global_ensemble")["accuracy"] for file in files]
    assert ["global ensemble", *(f"{each.iloc[-1]:.3f}" for each in scores)] in page.rows
    assert "scaling" not in page.values("section", "id")
