"""The report package as pip installs it, with PyPI's libraries, and against real MLflow stores."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import pytest
from studies import Run

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests/recovery/released/1"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    source = shutil.copytree(ROOT / "report", tmp_path_factory.mktemp("source") / "report")
    target = tmp_path_factory.mktemp("site")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--target", target, source], check=True)
    return target


@pytest.fixture
def command(installed, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.delenv("MLFLOW_EXPERIMENT_NAME", raising=False)
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        done = subprocess.run(
            [installed / "bin/fedbench-report", *arguments],
            env=os.environ | {"PYTHONPATH": str(installed)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == code, done.stderr
        return done

    return run


def stored(uri, suite):
    """The client, the record's run, and the runs under it by name."""
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name(f"fedbench-{suite}").experiment_id])
    (parent,) = (run for run in runs if "mlflow.parentRunId" not in run.data.tags)
    runs.remove(parent)
    assert all(run.data.tags["mlflow.parentRunId"] == parent.info.run_id for run in runs)
    return client, parent, {run.info.run_name: run for run in runs}


def test_it_is_typed_and_draws_every_suite_without_a_warning(command, installed, tmp_path):
    assert (installed / "fedbench_report/py.typed").exists()
    done = command("report", *sorted(RELEASED.glob("*.h5")), "--out", "a.html")
    assert "Warning" not in done.stderr
    assert (tmp_path / "a.html").read_text().count("<figure") > 30


@pytest.mark.parametrize(
    ("suite", "child", "method", "split"),
    [
        ("ensemble", "global_ensemble model=ensemble", "global_ensemble", "test"),
        ("strategies", "scaffold", "scaffold", "outsider"),
        ("symptoms", "fedavg", "fedavg", "test"),
    ],
)
def test_mlflow_has_each_rounds_score(command, tmp_path, suite, child, method, split):
    record = Run(RELEASED / f"{suite}-complete.h5", "", "")
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    command("mlflow", record.file, uri)
    client, parent, children = stored(uri, suite)
    assert parent.info.status == "FINISHED"
    assert parent.data.tags["fedbench.digest"] == record.digest
    assert parent.data.tags["fedbench.synthetic"] == "true"
    notes = parent.data.tags["mlflow.note.content"]
    with h5py.File(record.file) as file:
        assert all(note in notes for note in file["notes"].asstr()[:])
    rate = "0.001" if suite == "symptoms" else "2e-05"
    assert parent.data.params["train.learning_rate"] == rate
    history = client.get_metric_history(children[child].info.run_id, f"{split}/loss")
    rows = record.table("rounds", method=method, split=split, client=-1)
    assert sorted((one.step, one.value) for one in history) == list(
        zip(rows["round"], rows.loss, strict=True)
    )


def test_a_folder_store_gets_one_copy_of_an_unfinished_outbreak(command, tmp_path, monkeypatch):
    record = Run(RELEASED / "surveillance-interrupted.h5", "", "")
    uri = str(tmp_path / "my runs")
    command("mlflow", record.file, uri)
    assert "already" in command("mlflow", record.file, uri).stdout
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    client, parent, children = stored(uri, "surveillance")
    assert parent.info.status == "KILLED"
    (point,) = client.get_metric_history(children["fedyogi"].info.run_id, "test/youden")
    row = record.row("final", method="fedyogi")
    assert (point.step, point.value) == (row["patients"], row["youden"])


def test_a_bad_record_or_uri_is_refused_and_makes_no_store(command, tmp_path):
    h5py.File(tmp_path / "other.h5", "w").close()
    assert "other.h5" in command("mlflow", "other.h5", "sqlite:///a.db", code=2).stderr
    for uri in ("", "nonsense://store", "other.h5", "mlflow.db"):
        assert "URI" in command("mlflow", RELEASED / "symptoms-complete.h5", uri, code=2).stderr
    assert os.listdir(tmp_path) == ["other.h5"]
