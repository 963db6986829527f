"""What every suite does so that a figure is not misread, and nothing is lost or leaked."""

import csv
import json
import os
import re

import h5py
import numpy as np
import pytest
from program import fedbench
from studies import Run, study_runner

QUICK = {"clients": 2, "partitions": "iid", "steps": "last", "rounds": 3}
PRIVATE = {"privacy.clip": 1, "privacy.noise_multiplier": 1}
THIN = ["--set=models=vgg16", "--set=model.width=0.02", "--set=clients=2", "--set=baselines=false"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return study_runner("surveillance", tmp_path_factory, QUICK)


@pytest.fixture
def patients(tmp_path):
    """Two visits each. The marker tells at two wards, and not at the third."""
    random = np.random.default_rng(0)
    rows = ["patient,ward,marker,label"]
    for number in range(600):
        ward, label = "aabbc"[number // 2 % 5], number // 10 % 2
        marker = random.normal() + 2 * label * (ward != "c")
        rows.append(f"{number // 2},{ward},{marker},{label}")
    (tmp_path / "patients.csv").write_text("\n".join(rows))
    return tmp_path / "patients.csv"


def test_force_never_replaces_the_data(patients):
    before = patients.read_bytes()
    for more in [], ["--dry-run"]:
        refused = fedbench(
            "run", "surveillance", "--data", patients, "--out", patients, "--force", *more, code=2
        )
        assert "only a record" in refused.stderr
    fedbench(
        "run",
        "surveillance",
        "--preset=smoke",
        "--data",
        patients,
        "--out",
        patients.parent / "a.h5",
    )
    assert (
        "the run's data"
        in fedbench("export", "a.h5", "--csv", ".", "--force", cwd=patients.parent, code=2).stderr
    )
    assert patients.read_bytes() == before


def test_force_keeps_the_weights_that_the_run_starts_from(tmp_path):
    words = ["run", "strategies", "--out", tmp_path / "a.h5", "--force", "--set=methods=fedavg"]
    words += ["--set=filters=none", "--set=model.name=vgg16", "--set=model.width=0.02"]
    fedbench(*words)
    (start,) = (tmp_path / "a.h5.d").iterdir()
    fedbench(*words, f"--set=model.weights={start}")
    assert start.exists()
    fedbench("export", tmp_path / "a.h5", "--models", tmp_path / "models")
    assert Run(tmp_path / "a.h5", "", "").digest in (tmp_path / "models/README.md").read_text()


def test_a_record_names_no_user_and_is_still_repeated(patients, tmp_path):
    (home := tmp_path / "mmeier/home").mkdir(parents=True)
    env = os.environ | {"HOME": str(home), "USER": "mmeier"}
    env |= {"SLURM_JOB_USER": "mmeier", "SLURM_JOB_ACCOUNT": "mmeier-lab"}
    for folder in home, home.parent:
        patients = patients.rename(folder / "patients.csv")
        fedbench(
            "run",
            "surveillance",
            "--preset=smoke",
            "--data",
            patients,
            "--out=a.h5",
            "--force",
            cwd=tmp_path,
            env=env,
        )
        assert b"mmeier" not in (tmp_path / "a.h5").read_bytes()
        assert (
            "SAME"
            in fedbench("rerun", "a.h5", "--out=b.h5", "--force", cwd=tmp_path, env=env).stdout
        )


def test_a_private_runs_export_has_only_what_epsilon_covers(study, tmp_path):
    run = study(PRIVATE)
    stored = run.tensors(run.table("weights").sha256[0])["0.weight"]
    covered = np.char.startswith(run.table("final").method, "fed")
    for name, options, wanted in [("a", [], covered), ("b", ["--non-private"], covered | True)]:
        fedbench("export", run.file, "--models", tmp_path / name, *options)
        with (tmp_path / name / "models.csv").open() as file:
            assert [row["method"] for row in csv.DictReader(file)] == [
                *run.table("final").method[wanted]
            ]
        assert stored[wanted].tobytes() in (tmp_path / name / "00.safetensors").read_bytes()
        assert ("does not cover the models" in (tmp_path / name / "README.md").read_text()) == bool(
            options
        )


def test_delta_follows_the_number_of_clients(tmp_path_factory):
    usual = {
        "simulations": "IV",
        "noise": 0.5,
        "epsilons": "[]",
        "rounds": 1,
        "privacy.sampling_rate": 0.001,
    }
    symptoms = study_runner("symptoms", tmp_path_factory, usual | PRIVATE)
    for clients, delta in [(100, 1e-5), (200_000, 5e-7)]:
        assert symptoms({"simulation.IV.clients": clients}).row("privacy")[
            "delta"
        ] == pytest.approx(delta)
    assert "one over the 500 clients" in symptoms({"privacy.delta": 0.01}, code=2).stderr


def test_each_repeat_has_its_own_split_and_conclusions_have_their_share(study, patients):
    run = study({"repeats": 4, "tep.rivals": "covid", "rounds": 30}, "--data", patients)
    tested = [set(run.table("patients", repeat=n, client=-1).patient) for n in (1, 2, 3, 4)]
    assert len(set(map(frozenset, tested))) == 4 and len(set(map(len, tested))) == 1
    assert all({row ^ 1 for row in rows} == rows for rows in tested)  # Both visits.
    for row in run.rows("warm_up", gamma=1, rival="antigen", method="fedyogi"):
        ahead = run.table("final", method="fedyogi").youden > 0.5996
        assert row["share"] == (ahead if row["step"] > 0 else ~ahead).mean()
    assert "share of the splits" in run.stdout
    assert "share one test set" in study({"redraw_split": "false"}).stdout


def test_other_data_is_ranked_only_against_its_own_rivals(study, patients):
    plain = study({}, "--data", patients)
    assert "The best physical" not in plain.stdout and "Mean AUC" in plain.stdout
    own = {"tep.antigen.youden": 0.3}
    assert "give both" in study(own, "--data", patients, code=2).stderr
    assert "The best physical" in study(own | {"tep.pcr.youden": 0.9}, "--data", patients).stdout


def test_a_model_that_detects_nobody_is_no_test(study):
    for ranked, wanted in [("false", "antigen"), ("true", "fedavg")]:
        run = study({"methods": "fedavg", "threshold": 0.999999, "tep.rank_all": ranked})
        assert run.row("best", gamma=0)["method"] == wanted


def test_nor_is_one_that_guesses(study):
    run = study({"methods": "fedavg", "train.learning_rate": 1e-12, "repeats": 30, "rounds": 1})
    assert run.row("best", gamma=0)["method"] == "antigen"


def test_the_worst_hospital_is_scored_on_its_own_patients(study, patients):
    run = study({"data.site": "ward", "methods": "central", "rounds": 100}, "--data", patients)
    assert re.search(r"worst hospital.*\n.*\n +central +\S+ at c .* at c ", run.stdout)
    for repeat in (1, 2):
        sites = run.table("sites", repeat=repeat)
        # Each ward has as many positive as negative patients, so the rates average by size.
        whole = run.row("final", repeat=repeat)["youden"]
        assert np.average(sites.youden, weights=sites.n) == pytest.approx(whole, abs=0.02)


def test_real_data_gets_the_preset_small_and_a_job_must_name_one(patients):
    assert "preset small" in fedbench("run", "surveillance", "--data", patients, "--dry-run").stdout
    assert "--preset" in fedbench("slurm", "surveillance", "--data", patients, code=2).stderr
    assert (
        "model.weights"
        in fedbench("run", "strategies", "--preset=paper", "--dry-run", code=2).stderr
    )
    words = ["run", "surveillance", "--data", patients, "--out", patients.parent / "a.h5"]
    fedbench(*words, "--preset=smoke")
    assert "preset smoke" in fedbench(*words, "--resume").stdout


def test_the_notes_open_with_the_real_size(tmp_path):
    fedbench("run", "ensemble", *THIN, "--set=data.max_train=100", "--out", tmp_path / "a.h5")
    notes = json.loads(fedbench("show", tmp_path / "a.h5", "--json").stdout)["notes"]
    assert notes[0] == "Networks of width 0.02 at 32 pixels, on 200 of the 500 images (40%)."


def test_a_run_that_diverged_says_so_and_replaces_nothing(study):
    good = study()
    words = [
        "run",
        "surveillance",
        "--set=train.learning_rate=1e30",
        "--set=methods=central,fedavg",
        "--out",
    ]
    digest = good.digest
    fedbench(*words, good.file, "--force", code=1)
    assert good.digest == digest
    with h5py.File(f"{good.file}.d/new.h5") as record:
        assert record.attrs["status"] == "diverged"
    assert "is to replace" in fedbench("show", good.file).stderr
    same = [f"--set={key}={value}" for key, value in QUICK.items()]
    assert digest in fedbench("run", "surveillance", *same, "--out", good.file, "--resume").stdout


@pytest.mark.parametrize(
    ("suite", "setting"),
    [
        ("ensemble", "dirichlet_alpha=0.01"),
        ("ensemble", "dirichlet_alpha=0.5"),
        ("ensemble", "train.momentum=0.5"),
        ("strategies", "run.target_method=scafold"),
        ("ensemble", "data.positive=a"),
        ("surveillance", "fedadam.eta=1"),
        ("symptoms", "simulation.I.clients=3"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(suite, setting):
    narrow = {"surveillance": ["--set=methods=fedavg"], "symptoms": ["--set=simulations=IV"]}.get(
        suite, []
    )
    assert (
        "would have no effect"
        in fedbench("run", suite, *narrow, "--set", setting, "--dry-run", code=2).stderr
    )


def test_a_config_of_another_preset_stays_valid(tmp_path):
    (tmp_path / "a.toml").write_text(fedbench("list", "strategies", "--preset=small").stdout)
    assert (
        "fits" in fedbench("run", "strategies", "--config", tmp_path / "a.toml", "--dry-run").stdout
    )


def test_a_checkpoint_with_another_normalisation_is_refused(tmp_path):
    (tmp_path / "inception_v3.gluon_in1k.safetensors").touch()
    words = ["--set=models=inceptionv3", f"--set=model.weights={tmp_path}", "--dry-run"]
    assert "another normalisation" in fedbench("run", "ensemble", *words, code=2).stderr
