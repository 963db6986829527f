"""No figure looks better than the record bears out."""

import numpy as np
import pandas as pd
from fedbench_report import load
from fedbench_report.studies.strategies import outcomes
from reports import RELEASED, altered, lines, panels, report, rewritten, ticks
from studies import study_runner

TRIVIAL = "always the commonest class"


def changed(run, folder, table, change):
    return rewritten(
        run.file, folder / "a.h5", lambda name, rows: change(rows) if name == table else rows
    )


def test_the_roc_curves_rival_is_the_best_by_auc(ensemble, tmp_path):
    def change(rows):
        return rows.assign(
            accuracy=1.0 * (rows.model == "vgg16"), auc=1.0 * (rows.model == "xception")
        )

    figures = panels(changed(ensemble, tmp_path, "rounds", change))
    curves = lines(figures["roc"][0])
    assert "central xception" in curves and "central vgg16" not in curves
    assert figures["confusion"][1].get_title() == "central vgg16"


def test_accuracy_stands_beside_that_of_naming_one_class(ensemble, strategies, tmp_path):
    def change(rows):
        return rows.assign(
            precision_0=np.where(rows.model == "vgg16", np.nan, 0.5), precision_1=0.5
        )

    file = changed(ensemble, tmp_path, "rounds", change)
    page = report(tmp_path / "a.html", file)
    accuracy = {row[0]: row[2] for row in page.rows if len(row) == 8}
    assert accuracy["vgg16"].endswith("*") and not accuracy["xception"].endswith("*")
    assert f"commonest class has accuracy {20 / 36:.3f}" in page.text
    assert lines(panels(file)["global"][0])[TRIVIAL][0, 1] == 20 / 36
    images = strategies.table("clients", split="outsider").n
    assert lines(panels(strategies.file)["costs"][0])[TRIVIAL][0, 1] == images.max() / images.sum()


def test_a_repeat_that_ends_early_moves_no_mean(strategies, tmp_path):
    assert outcomes(load(strategies.file)).query("status != 'ok'")["bytes"].isna().all()

    def change(rows):
        early = rows.query("method == 'fedavg' and round == 1")
        return pd.concat([rows, early.assign(run=99, repeat=1)])

    figures = panels(changed(strategies, tmp_path, "rounds", change))
    curves = lines(figures["convergence"][2])
    assert np.isnan(curves["fedavg"][:, 1]).tolist() == [False, True]
    longer = strategies.table("rounds", method="fedavg", split="outsider").accuracy.tolist()
    assert longer in [points[:, 1].tolist() for name, points in curves.items() if name[0] == "_"]


def test_a_tie_does_not_put_the_true_symptoms_first(symptoms, tmp_path):
    (axes,) = panels(changed(symptoms, tmp_path, "symptoms", lambda rows: rows.assign(score=0.5)))[
        "ranking"
    ]
    assert set(ticks(axes.yaxis)[:4]) == {"itch", "rash", "back pain", "hiccups"}


def test_the_paper_is_not_set_beside_what_was_not_run(strategies, symptoms, tmp_path):
    names = {row[0] for row in report(tmp_path / "a.html", strategies.file, symptoms.file).rows}
    assert {"fedavg", "simulation.IV.clients"} <= names
    assert not {"fedbn", "fedprox.mu", "simulation.I.clients"} & names


def test_a_ranking_says_what_it_rests_on(surveillance, tmp_path):
    text = report(tmp_path / "a.html", surveillance.file).text
    assert text.count("A cell of the map holds in") == 2 and "one split" not in text
    assert "not measured on these patients" in text and "no better than chance" not in text
    text = report(tmp_path / "a.html", RELEASED / "surveillance-complete.h5").text
    assert "map rests on one split" in text and "no better than chance can win" in text


def test_baselines_and_hospitals_without_a_score_are_named(tmp_path_factory, tmp_path):
    settings = {"data.site": "site", "privacy.clip": 1, "privacy.noise_multiplier": 1}
    run = study_runner("surveillance", tmp_path_factory)(settings)
    site = run.table("sites").site[0]
    file = changed(
        run, tmp_path, "sites", lambda rows: rows.assign(youden=rows.youden.mask(rows.site == site))
    )
    text = report(tmp_path / "a.html", file).text
    assert "local and central are not private" in text and f"are of one class: {site}" in text


def test_a_diverged_run_is_not_called_unfinished(symptoms, tmp_path):
    with altered(symptoms.file, tmp_path / "a.h5") as record:
        record.attrs["status"] = "diverged"
    assert "Unfinished" not in report(tmp_path / "a.html", tmp_path / "a.h5", symptoms.file).text


def test_the_line_of_equal_accuracy_is_in_view(strategies):
    (axes,) = panels(strategies.file)["outsiders"]
    assert axes.get_xlim() == axes.get_ylim()
