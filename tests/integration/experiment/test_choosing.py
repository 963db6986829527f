"""Sweeps, the choice of settings and rounds, early stopping, and adding rounds to a run."""

import numpy as np
import pytest
from program import fedbench, set_options
from scipy import stats
from studies import Run

RATES = ["1e-05", "0.02", "3"]
SWEEP = {
    "methods": "fedavg,fedprox,scaffold,local",
    "partition": "dirichlet",
    "sweep.dirichlet_alpha": "0.3,10",
    "sweep.train.learning_rate": ",".join(RATES),
    "fedprox.mu": "0.01,1",
    "select.metric": "loss",
    "repeats": 3,
    "rounds": 4,
}


@pytest.fixture(scope="module")
def swept(on_table):
    return on_table(SWEEP)


def test_a_swept_value_multiplies_only_the_methods_that_it_reaches(swept):
    counts = {one: len(swept.table("runs", method=one)) for one in SWEEP["methods"].split(",")}
    assert counts == {"fedavg": 18, "fedprox": 36, "scaffold": 6, "local": 18}
    assert "train.learning_rate does not reach scaffold" in swept.stdout


def test_a_run_of_the_sweep_is_that_study_run_alone(swept, on_table):
    alone = {"methods": "fedavg", "partition": "dirichlet", "dirichlet_alpha": 10, "seed": 2}
    alone = on_table(alone | {"select.metric": "loss", "repeats": 1, "rounds": 4})
    wanted = {"dirichlet_alpha": "10", "tuned": "train.learning_rate=0.02", "repeat": 2}
    within = swept.row("weights", method="fedavg", **wanted)
    assert within["sha256"] == alone.row("weights")["sha256"]


def test_the_digest_is_the_same_on_three_ranks_with_runs_that_wait(swept, on_table):
    assert on_table(SWEEP | {"run.state_memory_mib": 1}, ranks=3).digest == swept.digest


def test_settings_and_rounds_are_chosen_by_validation(swept):
    for run in swept.rows("runs"):
        curve = swept.table("rounds", run=run["run"], split="val")
        assert run["selected_round"] == curve["round"][np.argmin(curve.loss)]
        assert run["validation"] == curve.loss.min()
    runs = swept.table("runs")
    assert len(set(runs.selected_round)) > 1
    for condition, method in set(zip(runs.condition, runs.method, strict=True)):
        own = swept.table("runs", condition=condition, method=method)
        best = min(set(own.tuned), key=lambda one: own.validation[own.tuned == one].mean())
        np.testing.assert_array_equal(own.chosen, own.tuned == best)
    final = swept.table("final", client=-1, split="test")
    assert final.run.tolist() == runs.run[runs.chosen == 1].tolist()
    assert "test" not in swept.table("rounds").split


def test_the_test_labels_change_no_choice(swept, on_table, patients, tmp_path):
    changed = tmp_path / "changed.csv"
    changed.write_text(patients.read_text().replace("test,asthma", "test,healthy"))
    other = on_table(SWEEP, data=changed)
    assert other.table("weights").tolist() == swept.table("weights").tolist()
    assert other.table("final").accuracy.tolist() != swept.table("final").accuracy.tolist()


def test_the_paired_comparison_is_scipys(swept):
    for row in swept.rows("paired"):
        final = swept.table("final", condition=row["condition"], client=-1, split="test")
        ours, base = (final[row["metric"]][final.method == row[k]] for k in ("method", "baseline"))
        if np.ptp(ours - base) < 1e-12:
            continue
        wanted = stats.ttest_rel(ours, base)
        wanted = [np.mean(ours - base), *wanted.confidence_interval(), wanted.pvalue]
        got = [row[key] for key in ("difference", "low", "high", "p_value")]
        np.testing.assert_allclose(got, wanted, atol=1e-8)
    assert len(swept.rows("paired")) == 2 * 3 * 5


@pytest.mark.parametrize("repeats", [2, 4, 5, 20])
def test_the_interval_is_students_for_any_number_of_seeds(on_table, repeats):
    run = on_table({"methods": "fedavg,central", "repeats": repeats, "rounds": 1})
    final = run.table("final", client=-1, split="test")
    wanted = stats.ttest_rel(*(final.auc[final.method == one] for one in ("central", "fedavg")))
    row = run.row("paired", metric="auc")
    np.testing.assert_allclose([row["low"], row["high"]], wanted.confidence_interval(), atol=1e-8)
    assert row["p_value"] == pytest.approx(wanted.pvalue, abs=1e-10)


BOUNCING = {"train.learning_rate": 0.3, "select.metric": "loss", "repeats": 1}
EVERY_KIND = "fedyogi,scaffold,fedsgd,fednova,median,local,central,initial"


def test_the_kept_weights_are_those_of_the_best_round(on_table):
    whole = on_table(BOUNCING | {"methods": EVERY_KIND, "rounds": 12})
    earlier = [run for run in whole.rows("runs") if 0 < run["selected_round"] < 12]
    assert "local" in {run["method"] for run in earlier}
    assert len(earlier) > 2
    for run in earlier:
        settings = {"methods": f"{run['method']},fedavg", "rounds": run["selected_round"]}
        settings |= {"repeats": 1, "select.round": "last"}
        cut = on_table(settings | {"train.learning_rate": 0.3})
        wanted = cut.table("weights", method=run["method"]).sha256
        assert whole.table("weights", run=run["run"]).sha256.tolist() == wanted.tolist()


def test_the_loss_breaks_ties(on_table, tmp_path):
    rows = (f"{row % 2 * 9 + row / 200},{row % 2}" for row in range(200))
    (tmp_path / "easy.csv").write_text("x,label\n" + "\n".join(rows))
    settings = {"sweep.train.learning_rate": "0.03,0.05", "rounds": 8, "methods": "fedavg"}
    run = on_table(
        settings | {"model.name": "logistic"} | {"train.epochs": 9}, data=tmp_path / "easy.csv"
    )
    assert (run.table("rounds", split="val", round=7).auc == 1).all()
    assert [(one["selected_round"], one["tuned"]) for one in run.rows("runs", chosen=1)] == 2 * [
        (8, "train.learning_rate=0.05")
    ]
    assert "more may help: fedavg" in run.stdout


def test_a_run_stops_when_its_patience_ends(on_table):
    runs = on_table(BOUNCING | {"rounds": 50, "select.patience": 3}).table("runs")
    np.testing.assert_array_equal(runs["round"], runs.selected_round + 3)


@pytest.mark.parametrize(
    "more",
    [
        {"methods": EVERY_KIND, "train.schedule": "step", "train.milestones": "2,5"},
        {"select.patience": 2, "sampling": 0.7, "run.state_memory_mib": 0},
        {"methods": "fedavg", "privacy.clip": 1, "privacy.noise_multiplier": 0.1},
        {"select.round": "last", "score_every": 2, "track_test": "true"},
    ],
)
def test_more_rounds_extend_a_finished_run(patients, tmp_path, more):
    def run(name, rounds, *options, **how):
        settings = {"data.site": "site", "model.name": "mlp", "rounds": rounds} | BOUNCING | more
        words = ["run", "experiment", "--preset", "smoke", "--data", patients, "--device", "cpu"]
        done = fedbench(*words, *set_options(settings), "--out", tmp_path / name, *options, **how)
        return Run(tmp_path / name, done.stdout, done.stderr)

    run("grown.h5", 4)
    assert "round 5 of 6" in run("grown.h5", 6, "--resume", ranks=2).stderr
    grown, whole = run("grown.h5", 10, "--resume"), run("whole.h5", 10)
    assert grown.digest == whole.digest
    assert grown.stdout.count("epsilon =") == whole.stdout.count("epsilon =")
    assert "was 10, and is now 8" in run("grown.h5", 8, "--resume", code=2).stderr


def test_a_cosine_schedule_cannot_be_extended(tmp_path):
    words = ["run", "experiment", "--set", "train.schedule=cosine", "--out", tmp_path / "run.h5"]
    words += ["--set", "methods=fedavg", "--set", "repeats=1"]
    fedbench(*words)
    assert len(list(tmp_path.glob("run.h5.d/*.safetensors"))) == 1
    assert "kept no state" in fedbench(*words, "--resume", "--set", "rounds=9", code=2).stderr


def test_a_diverged_candidate_is_not_chosen(on_table):
    run = on_table({"train.optimiser": "sgd", "sweep.train.learning_rate": "1e30,0.1"})
    runs = run.table("runs")
    assert set(runs.tuned[runs.status != "ok"]) == {"train.learning_rate=1e+30"}
    assert set(runs.tuned[runs.chosen == 1]) == {"train.learning_rate=0.1"}


def test_any_setting_can_be_compared_or_chosen(on_table):
    settings = {"methods": "fedavg", "repeats": 1, "sweep.model.hidden": '["4", "8,8"]'}
    assert len(on_table(settings).table("summary", metric="auc")) == 2
    chosen = on_table(settings | {"select.settings": "model.hidden"})
    assert chosen.row("summary", metric="auc")["tuned"].startswith("model.hidden=")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sweep.seed": "1,2"}, "use repeats"),
        ({"sweep.data.label": "a,b"}, "reads its data once"),
        ({"sweep.dirichlet_alpha": "0.1,1"}, "needs partition=dirichlet"),
        ({"sweep.train.batch": "8,0"}, "(sweep.train.batch) must be from 1"),
        ({"sweep.train.batch": "8,8"}, "twice"),
        ({"sweep.train.batch": "8,16", "train.batch": 4}, "beside sweep.train.batch"),
        ({"sweep.train.bach": "8,16"}, "sweep.train.batch"),
        ({"select.settings": "train.batch"}, "not swept"),
        ({"krum.train.batch": 4}, "krum in methods"),
        ({"baseline": "krum"}, "one of the methods"),
        ({"validation_fraction": 0}, "select.round=last"),
        ({"train.schedule": "step"}, "train.milestones"),
        ({"methods": "fedsgd", "train.steps": 3}, "takes no train.steps"),
        ({"model.norm": "group"}, "no norm layers"),
        ({"data.scaling": "site"}, "needs a table"),
        ({"train.batch": "8,16"}, "list several in sweep.train.batch"),
        ({"sweep.faults.flip_share": "0,0.1"}, "= 0.1 (sweep.faults.flip_share)"),
    ],
)
def test_a_study_that_cannot_be_is_refused(study, settings, cause):
    assert cause in study(settings, code=2).stderr


def test_a_sweep_can_be_rerun(study):
    sweep = {"sweep.clients": "2,3", "sweep.train.learning_rate": "0.01,0.1", "rounds": 2}
    one = study(sweep | {"methods": "fedavg,scaffold", "scaffold.train.batch": 8}, base={})
    assert "SAME" in fedbench("rerun", one.file, "--out", one.file.with_name("again.h5")).stdout


def test_a_value_that_replaces_a_presets_sweep_reaches_every_rank_and_a_rerun(study, patients):
    settings = {"methods": "scaffold", "scaffold.learning_rate": 0.02, "repeats": 1, "rounds": 2}
    settings["run.deadline_seconds"] = 30
    one, two = (
        study(settings, "--data", patients, "--preset", "full", ranks=ranks) for ranks in (1, 2)
    )
    assert len(two.table("runs")) == 1 and two.digest == one.digest
    again = one.file.with_name("again.h5")
    fedbench("rerun", one.file, "--out", again, ranks=2)
    assert Run(again, "", "").digest == one.digest
