"""Tables for a paper, and the final models on new data."""

import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from program import fedbench


@pytest.fixture(scope="module")
def run(on_table):
    settings = {"methods": "fedavg,local", "data.scaling": "site", "data.missing": "lost"}
    return on_table(settings | {"sweep.train.learning_rate": "1e-6,0.02"})


def predicted(*words):
    return pd.read_csv(io.StringIO(fedbench("predict", *words).stdout))


@pytest.mark.parametrize(("method", "client"), [("fedavg", -1), ("local", 1)])
def test_predict_and_the_exported_files_agree_on_a_table(run, patients, tmp_path, method, client):
    new = pd.read_csv(patients)[["ward", "dose", "age"]]
    new.to_csv(tmp_path / "new.csv", sep=";", index=False, na_rep="lost")
    picks = ["--pick", f"method={method}", "--pick", f"client={client}", "--pick", "site=Basel"]
    got = predicted("--run", run.file, *picks, tmp_path / "new.csv")
    fedbench("export", run.file, "--models", tmp_path / "out", *picks)
    assert got.equals(
        predicted("--weights", tmp_path / "out/00-mlp.safetensors", tmp_path / "new.csv")
    )

    # By the README's steps, in NumPy.
    model = run.row("weights", method=method, client=client, chosen=1, repeat=0, site="Basel")
    tensors, inputs = run.tensors(model["sha256"]), pd.read_csv(tmp_path / "out/inputs.csv")
    columns = [
        new[one.column] if one.kind == "number" else 1.0 * (new[one.column] == one.level)
        for one in inputs.itertuples()
    ]
    x = np.stack(columns, 1)
    x = (np.where(np.isnan(x), inputs.fill, x) - inputs["mean"].values) / inputs.deviation.values
    for layer in ("hidden.0", "hidden.1"):
        x = np.maximum(x @ tensors[f"{layer}.weight"].T + tensors[f"{layer}.bias"], 0)
    odds = np.exp(x @ tensors["fc.weight"].T + tensors["fc.bias"])
    np.testing.assert_allclose(got[["p0", "p1", "p2"]], odds / odds.sum(1)[:, None], atol=1e-5)
    classes = pd.read_csv(tmp_path / "out/classes.csv")["class"]
    assert got.prediction.tolist() == classes[odds.argmax(1)].tolist()
    assert "'=copd_1%" in classes.tolist()
    if method == "fedavg":
        stored = run.table("predictions", run=model["run"])
        stored = stored[stored["sample"] // 150 == 1]
        np.testing.assert_allclose(got.p0[stored["sample"]], stored.p_0, atol=1e-6)


def test_a_table_without_an_input_is_refused(run, tmp_path):
    (tmp_path / "new.csv").write_text("age,ward\n50,east\n")
    words = ["predict", "--run", run.file, tmp_path / "new.csv"]
    assert "Aarau, Basel, Chur" in fedbench(*words, code=2).stderr
    assert "dose" in fedbench(*words, "--pick", "site=Chur", code=2).stderr


@pytest.mark.parametrize(
    "model",
    [
        {"model.name": "resnet18", "model.norm": "group", "model.width": 0.1, "model.size": 16},
        {"model.name": "lenet", "model.pixels": "imagenet", "model.channels": 3},
        {"model.name": "logistic"},
    ],
)
def test_predict_gives_the_stored_predictions_of_images(study, tmp_path, model):
    random = np.random.default_rng(0)
    for index in range(40):
        folder = tmp_path / "images" / ("normal" if index % 2 else "sick")
        folder.mkdir(parents=True, exist_ok=True)
        pixels = random.integers(0, 128 * (1 + index % 2), (20, 20), np.uint8)
        Image.fromarray(pixels).save(folder / f"{index}.png")
    settings = model | {"methods": "fedavg", "repeats": 1, "record.names": "true"}
    run = study(settings, "--data", tmp_path / "images")
    fedbench("export", run.file, "--models", tmp_path / "out")
    (weights,) = (tmp_path / "out").glob("*.safetensors")
    stored = run.table("predictions")
    for source in (["--run", run.file], ["--weights", weights]):
        got = predicted(*source, tmp_path / "images").set_index("path").p1
        paths = [str(tmp_path / "images" / name) for name in run.table("samples").name]
        np.testing.assert_allclose(got[paths].values[stored["sample"]], stored.p_1, atol=1e-6)


def test_the_three_formats_have_the_summarys_figures(run, tmp_path):
    for name in ("t.csv", "t.md", "t.tex"):
        fedbench("export", run.file, "--table", tmp_path / name)
    rows = {row["method"]: row for row in csv.DictReader((tmp_path / "t.csv").open())}
    for wanted in run.rows("summary", metric="auc"):
        assert float(rows[wanted["method"]]["auc"]) == wanted["mean"]
        cell = f"{wanted['mean']:.3f} ± {wanted['deviation']:.3f}"
        assert f"| {cell} |" in (tmp_path / "t.md").read_text()
        assert cell.replace("±", r"$\pm$") in (tmp_path / "t.tex").read_text()
    assert float(rows["local"]["auc_p_value"]) == run.row("paired", metric="auc")["p_value"]
    assert "exists" in fedbench("export", run.file, "--table", tmp_path / "t.md", code=2).stderr
    assert ".tex" in fedbench("export", run.file, "--table", tmp_path / "t.doc", code=2).stderr


def test_a_caption_has_the_conditions_of_the_experiment(on_table, tmp_path):
    settings = {"methods": "fedavg,central", "faults.flip": 1, "central.rounds": 2}
    run = on_table(settings | {"privacy.clip": 1, "sweep.privacy.noise_multiplier": "1,2"})
    fedbench("export", run.file, "--table", tmp_path / "t.md")
    text = (tmp_path / "t.md").read_text()
    for wanted in [
        "Client 1 flips",
        "central has its own rounds=2",
        "mlp on",
        "noise multiplier 2",
    ]:
        assert wanted in text
    epsilons = [float(one) for one in re.findall(r"\| fedavg \| ([\d.]+) \| 0", text)]
    np.testing.assert_allclose(
        epsilons, run.table("runs", method="fedavg", repeat=0).epsilon, atol=0.01
    )
    assert "| central | none |" in text


def test_a_class_name_stays_text(on_table, patients, tmp_path):
    name = r"\input{x}_50%$&#^~|<b>"
    (tmp_path / "odd.csv").write_text(patients.read_text().replace("asthma", name))
    run = on_table(
        {"data.positive": f"['{name}']", "data.negative": "*"}, data=tmp_path / "odd.csv"
    )
    for file in ("t.md", "t.tex"):
        fedbench("export", run.file, "--table", tmp_path / file)
    assert r"\\input{x}\_50%\$\&\#^\~\|\<b\>" in (tmp_path / "t.md").read_text()
    (caption,) = re.findall(r"specificity; (.*) is positive", (tmp_path / "t.tex").read_text())
    assert "input" in caption
    assert not re.search(r"[\\{}_%$&#^~]", re.sub(r"\\text\w+\{\}|\\[{}_%$&#]", "", caption))


def test_one_command_ends_in_the_table_and_the_figures(on_table, tmp_path):
    on_table({"methods": "fedavg,local"}, "--report", tmp_path / "paper", ranks=2)
    names = {file.name for file in (tmp_path / "paper").iterdir()}
    assert names >= {"table.tex", "table.md", "table.csv", "report.html", "experiment-roc.pdf"}
    assert "exists" in on_table({}, "--report", tmp_path / "paper", code=2).stderr
