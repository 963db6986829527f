"""What is drawn is what the record holds, by h5py and scikit-learn."""

import numpy as np
import pytest
from matplotlib.colors import to_hex
from reports import SUITES, band_at, lines, panels, ticks
from sklearn import metrics
from studies import study_runner

FIGURES = {
    "ensemble": ["global", "hospitals", "kept", "roc", "confusion", "time"],
    "strategies": ["convergence", "outsiders", "costs", "clients", "time"],
    "surveillance": ["overview", "youden", "tep", "best-test", "time"],
    "symptoms": ["ranking", "noise", "epsilon", "round", "time"],
}


@pytest.fixture(scope="module")
def drawn(request):
    return {suite: panels(request.getfixturevalue(suite).file) for suite in SUITES}


def bars(axes):
    return {group.get_label(): [bar.get_width() for bar in group] for group in axes.containers}


@pytest.mark.parametrize("suite", SUITES)
def test_a_suite_has_its_figures_with_named_axes(drawn, suite):
    assert list(drawn[suite]) == FIGURES[suite]
    for name, every in drawn[suite].items():
        assert every[-1].get_xlabel(), name
        assert every[0].get_ylabel() or any(map(str.isalpha, ticks(every[0].yaxis)[0])), name


def test_the_roc_curve_and_the_confusion_matrix_are_scikit_learns(drawn, ensemble):
    rows = ensemble.table("predictions", method="global_ensemble")
    false, true, _ = metrics.roc_curve(rows.label, rows.p1, drop_intermediate=False)
    curve = lines(drawn["ensemble"]["roc"][0])["global ensemble"]
    np.testing.assert_allclose(curve, np.c_[false, true])
    written = [int(text.get_text()) for text in drawn["ensemble"]["confusion"][0].texts]
    assert written == metrics.confusion_matrix(rows.label, rows.p1 > 0.5).ravel().tolist()


def test_each_cell_is_its_models_at_its_hospital(drawn, ensemble):
    (axes,) = drawn["ensemble"]["hospitals"]
    cells = axes.images[0].get_array()
    for row in ensemble.rows("rounds", method="local", split="test"):
        assert cells[ticks(axes.yaxis).index(row["model"]), row["client"]] == row["accuracy"]
    (axes,) = drawn["ensemble"]["kept"]
    texts = {text.get_position(): text.get_text() for text in axes.texts}
    for row in ensemble.rows("kept"):
        assert f"{row['model']}  {row['accuracy']:.3f}" in texts[row["client"], row["round"] - 1]


def test_a_method_is_drawn_at_its_scores_and_its_costs(drawn, strategies):
    figures = drawn["strategies"]
    outsiders = strategies.row("final", method="fedavg", split="outsider")["accuracy"]
    home = strategies.row("final", method="fedavg", split="test", client=-1)["accuracy"]
    cost = strategies.row("costs", method="fedavg")
    sent = (cost["bytes_to_server"] + cost["bytes_to_clients"]) / 1e6
    points = [lines(axes)["fedavg"][0] for axes in figures["outsiders"] + figures["costs"]]
    np.testing.assert_allclose(points, [[x, outsiders] for x in (home, sent, cost["fit_seconds"])])

    train = strategies.table("rounds", method="fedavg", split="train", round=2)
    loss = lines(figures["convergence"][0])["fedavg"][-1]
    assert loss == pytest.approx([2, np.average(train.loss, weights=train.n)])
    best = strategies.table("final", method="local", split="outsider").accuracy.max()
    assert lines(figures["convergence"][2])["local"][-1, 1] == best
    assert lines(figures["convergence"][2])["initial"][:, 0].tolist() == [0]


def test_strategies_repeats_are_a_band_by_round_and_a_bar_at_the_end(tmp_path_factory):
    settings = {"partition": "dirichlet", "dirichlet_alpha": 5, "filters": "none", "repeats": 2}
    settings |= {"methods": "fedsgd", "model.name": "xception", "model.width": 0.05}
    run = study_runner("strategies", tmp_path_factory)(settings)
    figures = panels(run.file)
    loss, _, external = figures["convergence"]
    assert loss.get_title() == "Dirichlet α = 5"
    assert lines(loss)["fedsgd (2 rounds as one)"][:, 0].tolist() == [0.5, 1, 1.5, 2]
    repeats = run.table("final", split="outsider").accuracy
    wanted = repeats.mean() + np.array([-1, 1]) * repeats.std(ddof=1)
    assert wanted[0] < wanted[1]
    assert band_at(external, 0, 2) == pytest.approx(wanted)
    _, upright = figures["costs"][0].collections
    assert upright.get_segments()[0][:, 1] == pytest.approx(wanted)


def test_asynchronous_steps_are_drawn_as_parts_of_a_round(tmp_path_factory):
    settings = {"methods": "fedasync", "filters": "none", "model.name": "lenet", "model.width": 1}
    run = study_runner("strategies", tmp_path_factory)(settings)
    figures = panels(run.file)
    assert lines(figures["convergence"][2])["fedasync"][:, 0].tolist() == [1, 2]
    seconds = lines(figures["usage"][0])["fedasync, hd, filter none"][:, 0]
    assert seconds.tolist() == run.table("usage").virtual_seconds.tolist()


def test_a_diverged_run_has_no_mark(drawn, strategies):
    assert strategies.row("runs", method="fedavgm", eta=1e30)["status"] == "diverged"
    marks = lines(drawn["strategies"]["costs"][0])
    assert list(marks)[:-1] == ["initial", "local", "central", "fedavg", "fedavgm eta=1"]


def test_a_clients_bar_is_its_images(drawn, strategies):
    labels, quality = drawn["strategies"]["clients"]
    place = ticks(labels.yaxis).index("client 1")
    rows = strategies.table("clients", client=1)
    widths = [each[place] for each in bars(labels).values()]
    assert widths == [rows.n[rows.label == label].sum() for label in (0, 1)]
    assert bars(quality)["Reject"][place] == pytest.approx(100 * rows.reject.sum() / 20)


def test_youdens_line_and_band_are_the_repeats_mean_and_deviation(drawn, surveillance):
    axes = drawn["surveillance"]["youden"][0]
    rows = surveillance.table("final", method="fedyogi", partition="iid")
    place = list(lines(axes)).index("fedyogi")
    assert lines(axes)["fedyogi"][:, 0].tolist() == sorted(set(rows.patients))
    for patients, mean in lines(axes)["fedyogi"]:
        repeats = rows.youden[rows.patients == patients]
        assert mean == pytest.approx(repeats.mean())
        assert np.ptp(band_at(axes, place, patients)) == pytest.approx(2 * repeats.std(ddof=1))


def test_the_map_has_the_legends_colour_of_each_best_test(drawn, surveillance):
    axes = drawn["surveillance"]["best-test"][1]
    legend = {to_hex(patch.get_facecolor()): patch.get_label() for patch in axes.patches}
    image = axes.images[0]
    shown = [[legend[to_hex(cell)] for cell in row] for row in image.to_rgba(image.get_array())]
    rows = np.sort(surveillance.table("best", partition="0.5"), order=["gamma", "step"])
    assert np.ravel(shown).tolist() == rows.method.tolist()
    assert len(legend) == len(axes.texts) > 1
    for text in axes.texts:
        column, row = text.get_position()
        assert shown[int(row)][int(column)] == text.get_text()
    # Without Youden's index, TEP follows from the paper's Table 2.
    curves = lines(drawn["surveillance"]["tep"][0])
    assert [curves[name][0, 1] for name in ("antigen", "pcr")] == pytest.approx([5 / 3, 3])


def test_the_ranking_and_the_sweeps_are_the_last_rounds(drawn, symptoms):
    figures = drawn["symptoms"]
    rows = symptoms.table("symptoms", draw="uniform", noise=0.5, round=2)
    (axes,) = figures["ranking"]
    names = [name.lstrip("\N{ZERO WIDTH SPACE}") for name in ticks(axes.yaxis)]
    assert names == rows.symptom[np.argsort(-rows.score)].tolist()
    assert len(bars(axes)["true symptom"]) == 3
    for figure, draw in (("noise", "uniform"), ("epsilon", "laplace")):
        final = symptoms.table("final", draw=draw)
        points = lines(figures[figure][-1])["simulation IV"]
        np.testing.assert_array_equal(points, np.c_[final[figure], final.auc])


def test_a_ranks_bar_is_its_time_in_each_phase(drawn, strategies):
    by_rank = bars(drawn["strategies"]["time"][0])
    assert set(by_rank) == set(strategies.table("timing").phase)
    for phase, widths in by_rank.items():
        wanted = [strategies.table("timing", rank=r, phase=phase).seconds.sum() for r in (0, 1)]
        assert widths == pytest.approx(wanted)
