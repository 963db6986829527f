"""`export`, and how it and `report` hand over to Python. tests/peers loads the models in timm."""

import csv
import hashlib
import io
import json
import os
import shutil
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image
from program import RELEASED, ROOT

SOURCES = ["=1+1", " @sum(a1)", 'a;=b,"c"', "-5"]


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def record(fedbench):
    """A strategies run whose sources and one class have the names of formulas."""
    rng = np.random.default_rng(0)
    with (fedbench.folder / "manifest.csv").open("w", newline="") as file:
        manifest = csv.writer(file)
        manifest.writerow(["path", "label", "source"])
        for index in range(80):
            pixels = rng.integers(0, 256, (8, 8), np.uint8)
            Image.fromarray(pixels).save(fedbench.folder / f"{index}.png")
            manifest.writerow([f"{index}.png", ["normal", "+ve"][index % 2], SOURCES[index // 20]])
    settings = ["methods=fedavg,fedyogi", "rounds=1", "partition=iid"]
    words = [f"--set={setting}" for setting in settings]
    fedbench("run", "strategies", "--data", "manifest.csv", "--out", "run.h5", *words)
    return fedbench.folder / "run.h5"


@pytest.fixture(scope="module")
def tables(fedbench, record):
    fedbench("export", "run.h5", "--csv", "new/tables")
    return fedbench.folder / "new/tables"


def test_every_number_reads_back_exactly(record, tables):
    with h5py.File(record) as file:
        groups = {name: it for name, it in file.items() if isinstance(it, h5py.Group) and len(it)}
        assert {path.stem for path in tables.glob("*.csv")} == {"about", *groups}
        for name, group in groups.items():
            rows = read_csv(tables / f"{name}.csv")
            assert rows[0].keys() == set(group)
            for column, values in group.items():
                if values.dtype.kind != "S":
                    cells = [row[column] or "nan" for row in rows]
                    np.testing.assert_array_equal(np.array(cells).astype(values.dtype), values[:])
        about = {row["key"]: row["value"] for row in read_csv(tables / "about.csv")}
        assert (about["digest"], about["synthetic"]) == (file.attrs["digest"], "0")
        assert (tables / "config.toml").read_text() == file["config"].asstr()[()]


def test_no_text_becomes_a_formula(tables):
    sources = {row["source"] for row in read_csv(tables / "images.csv")}
    assert sources == {"'=1+1", "'@sum(a1)", 'a;\'=b,"c"', "-5"}
    for path in tables.glob("*.csv"):
        for separator in ",;\t":
            for row in csv.reader(io.StringIO(path.read_text()), delimiter=separator):
                assert not any(cell.strip().startswith(("=", "+", "@")) for cell in row)


def test_nothing_is_overwritten_without_force(fedbench, record, tmp_path):
    (tmp_path / "rounds.csv").write_text("mine")
    assert "--force" in fedbench("export", "run.h5", "--csv", str(tmp_path), code=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    fedbench("export", "run.h5", "--csv", str(tmp_path), "--force")
    assert "accuracy" in read_csv(tmp_path / "rounds.csv")[0]


def test_an_exported_model_predicts_as_the_run_does(fedbench, record, tmp_path):
    pick = ["--pick", "method=fedyogi"]
    fedbench("export", "run.h5", "--models", str(tmp_path), *pick)
    (row,) = read_csv(tmp_path / "index.csv")
    assert row["method"] == "fedyogi"
    assert [each["class"] for each in read_csv(tmp_path / "classes.csv")] == ["normal", "'+ve"]
    model = ["--model", row["timm_name"], "--weights", str(tmp_path / row["file"])]
    model += ["--size", row["input_size"], "--width", row["width"]]
    printed = fedbench("predict", *model, "0.png").stdout
    assert printed == fedbench("predict", "--run", "run.h5", *pick, "0.png").stdout
    assert printed != fedbench("predict", "--run", "run.h5", "0.png").stdout


def test_missing_weights_are_found_before_anything_is_written(fedbench, record, tmp_path):
    moved = shutil.copy(record, tmp_path)
    errors = fedbench("export", moved, "--models", str(tmp_path / "out"), code=2).stderr
    assert "weights must be moved" in errors
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("suite", ["surveillance", "symptoms"])
def test_tiny_models_come_with_an_index(fedbench, tmp_path, suite):
    released = RELEASED / f"1/{suite}-complete.h5"
    fedbench("export", str(released), "--models", str(tmp_path))
    index = read_csv(tmp_path / "index.csv")
    assert {row["sha256"] for row in index} == {
        path.stem for path in Path(f"{released}.d").glob("*.safetensors")
    }
    for row in index:
        assert hashlib.sha256((tmp_path / row["file"]).read_bytes()).hexdigest() == row["sha256"]
    assert "synthetic" in (tmp_path / "README.md").read_text()


@pytest.mark.parametrize("targets", [[], ["--csv", "a", "--models", "b"]])
def test_one_target_is_needed(fedbench, targets):
    assert "exactly one of" in fedbench("export", "run.h5", *targets, code=2).stderr


def fake_python(path, has_libraries=True):
    """It prints what it was started with, and ends with code 7."""
    path.write_text(
        f"#!{sys.executable} -IS\nimport json, os, sys\n"
        f"if sys.argv[1] == '-c': sys.exit({not has_libraries})\n"
        "print(json.dumps([sys.argv, os.environ['PYTHONPATH']])); sys.exit(7)\n"
    )
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize(
    ("typed", "passed"),
    [
        (
            ["report", "--out", "$(a) b.html", "--figures=-f", "--", "a;b.h5", "-c.h5"],
            ["report", "a;b.h5", "./-c.h5", "--out", "$(a) b.html", "--figures", "./-f"],
        ),
        (["export", "a.h5", "--mlflow", "sqlite:///m.db"], ["mlflow", "a.h5", "sqlite:///m.db"]),
    ],
)
def test_python_gets_the_words_as_typed(fedbench, tmp_path, typed, passed):
    python = fake_python(tmp_path / "my python")
    env = {"FEDBENCH_PYTHON": python, "PYTHONPATH": "mine"}
    words, path = json.loads(fedbench(*typed, env=env, code=7).stdout)
    assert words == [python, "-m", "fedbench_report", *passed]
    build = fedbench.path.resolve().parent
    assert path.split(":") == [
        *(f"{build}{up}/share/fedbench/python" for up in ("", "/../..")),
        "mine",
    ]


def test_the_python_on_the_path_is_taken_only_if_it_has_the_libraries(fedbench, tmp_path):
    report = ["report", "absent.h5", "--out", "page.html"]
    env = {"FEDBENCH_PYTHON": "", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    env["PYTHONPATH"] = str(ROOT / "report")
    fake_python(tmp_path / "python3")
    fedbench(*report, env=env, code=7)
    fake_python(tmp_path / "python3", has_libraries=False)
    assert "absent.h5" in fedbench(*report, env=env, code=2).stderr
    errors = fedbench(*report, env={"FEDBENCH_PYTHON": str(tmp_path / "none")}, code=2).stderr
    assert "FEDBENCH_PYTHON" in errors
