"""Records with further methods, and with models that have no scores."""

import numpy as np
import pandas as pd
import pytest
from fedbench_report import load
from fedbench_report.studies import STUDIES
from fedbench_report.tracking import children
from matplotlib.colors import to_hex
from reports import SUITES, lines, panels, report, rewritten
from studies import study_runner

SCORES = ["accuracy", "recall", "specificity", "youden", "auc", "found", "score", "mean"]


def with_method(source, copy, first, second):
    """The second method's scores are half the first's."""

    def change(name, rows):
        if name not in ("rounds", "final", "symptoms"):
            return rows
        halved = {key: rows[key] / 2 for key in SCORES if key in rows}
        return pd.concat([rows.assign(method=first), rows.assign(method=second, **halved)])

    return rewritten(source, copy, change)


def test_each_symptoms_method_has_its_own_curves_and_rows(symptoms, tmp_path):
    file = with_method(symptoms.file, tmp_path / "a.h5", "fedavg", "krum")
    figures, alone = panels(file), panels(symptoms.file)
    for name in ("noise", "epsilon", "round"):
        for place in (0, 3):
            wanted = lines(alone[name][place])["simulation IV"]
            drawn = lines(figures[name][place])
            np.testing.assert_allclose(drawn["fedavg"], wanted)
            np.testing.assert_allclose(drawn["krum"], wanted * [1, 0.5])
    titles = [axes.get_title() for axes in figures["ranking"]]
    assert titles == [f"{method}: simulation IV, noise 0.5" for method in ("fedavg", "krum")]
    assert len(figures["ranking"][1].patches) == len(alone["ranking"][0].patches)
    assert len(STUDIES["symptoms"].headline(load(file))) == 2 * len(symptoms.table("final"))

    page = report(tmp_path / "a.html", file)
    assert set(titles) <= {row[0] for row in page.rows}
    row = symptoms.row("final", draw="uniform", noise=0.5)
    assert ["50%", "0.750", f"{row['found']:.3f}", f"{1 - row['specificity']:.3f}"] in page.rows


def test_only_fedavg_stands_beside_the_symptoms_paper(symptoms, tmp_path):
    file = with_method(symptoms.file, tmp_path / "a.h5", "dp_fedavg", "dp_fedadam")
    assert "50%" not in [row[0] for row in report(tmp_path / "a.html", file).rows]


def test_any_surveillance_method_has_a_colour_of_its_own(surveillance, tmp_path):
    further = ["fedsgd", "fedprox", "scaffold", "fedavgm", "fedadagrad", "median", "krum", "mine"]

    def change(name, rows):
        if name == "best":
            return rows.replace({"method": dict.fromkeys(["fedavg", "fedadam", "fedyogi"], "mine")})
        if name not in ("youden", "final", "tep", "warm_up"):
            return rows
        own = rows[rows["method"] == "fedavg"]
        return pd.concat([rows, *(own.assign(method=method) for method in further)])

    figures = panels(rewritten(surveillance.file, tmp_path / "a.h5", change))
    colours = {one.get_label(): to_hex(one.get_color()) for one in figures["youden"][0].lines}
    assert len(set(colours.values())) == len(colours) == 7 + len(further)
    mapped = {
        one.get_label(): to_hex(one.get_facecolor()) for one in figures["best-test"][0].patches
    }
    assert "mine" in mapped and mapped.items() <= colours.items()


@pytest.mark.parametrize("suite", SUITES)
def test_a_status_is_shown_in_its_own_word(suite, request, tmp_path):
    def change(name, rows):
        if "method" not in rows or name in ("tep", "best", "warm_up"):
            return rows
        hit = rows["method"].isin(["fedavg", "fedavgm", "central", "local"])
        if "noise" in rows:
            hit &= rows["noise"] == 0
        rows.loc[hit, [key for key in SCORES if key in rows]] = np.nan
        if "status" in rows:
            rows.loc[hit, "status"] = "overflow"
        return rows

    file = rewritten(request.getfixturevalue(suite).file, tmp_path / "a.h5", change)
    page = report(tmp_path / "a.html", file)
    assert any("overflow" in row for row in page.rows)
    assert "diverged" not in " ".join([page.text, *page.figure_texts().values()]).lower()
    assert {child.failure for child in children(load(file))} == {"", "overflow"}


def test_faults_and_absent_clients_are_differences_from_the_paper(tmp_path_factory, tmp_path):
    settings = {"simulations": "IV", "rounds": 1, "dropout": 0.5, "faults.flip_share": 0.4}
    run = study_runner("symptoms", tmp_path_factory)(settings)
    assert "drops out with chance 0.5" in run.stdout
    rows = report(tmp_path / "a.html", run.file).rows
    assert ["dropout", "0", "0.5"] in rows and ["faults.flip_share", "0", "0.4"] in rows
