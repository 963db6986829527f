"""Model files through the program alone. tests/peers compares their arithmetic with PyTorch's."""

import io
import random

import numpy as np
import pandas as pd
import pytest
from model_files import model_bytes, small_cnn
from program import Program, set_options
from studies import Run

SMALL = {"methods": "fedavg", "repeats": 1, "rounds": 2, "clients": 3, "train.steps": 3}


@pytest.fixture
def fedbench(tmp_path):
    (tmp_path / "mine.safetensors").write_bytes(model_bytes(*small_cnn()))
    images = np.random.default_rng(0).integers(0, 128, (120, 16, 16), np.uint8)
    labels = np.arange(120) % 2
    images[labels == 1, 4:12] += 100
    np.savez(tmp_path / "data.npz", train_images=images, train_labels=labels)
    return Program(folder=tmp_path)


def run(fedbench, settings=None, *options, out="run.h5", **how):
    settings = SMALL | {"model.file": "mine.safetensors"} | (settings or {})
    words = [
        "run",
        "experiment",
        "--data=data.npz",
        "--preset=smoke",
        "--device=cpu",
        f"--out={out}",
    ]
    done = fedbench(*words, *set_options(settings), *options, **how)
    return Run(fedbench.folder / out, done.stdout, done.stderr)


def probabilities(done):
    return pd.read_csv(io.StringIO(done.stdout))["p1"].to_numpy()


def test_the_record_holds_the_file_and_serves_without_it(fedbench):
    longer = run(fedbench, {"rounds": 3}, out="longer.h5")
    first = run(fedbench, ranks=2)
    (fedbench.folder / "mine.safetensors").unlink()
    assert "The model is small on 16 pixels in grey" in first.stdout
    fedbench("rerun", "run.h5", "--out", "again.h5")
    assert Run(fedbench.folder / "again.h5", "", "").digest == first.digest

    stored = first.table("predictions")
    from_run = probabilities(fedbench("predict", "--run", "run.h5", "data.npz"))
    np.testing.assert_allclose(from_run[stored["sample"]], stored.p_1, atol=1e-6)
    fedbench("export", "run.h5", "--models", "models")
    exported = fedbench("predict", "--weights", "models/00-small.safetensors", "data.npz")
    np.testing.assert_array_equal(probabilities(exported), from_run)

    held = "mine@" + first.row("held_files")["sha256"]
    assert run(fedbench, {"rounds": 3, "model.file": held}, "--resume").digest == longer.digest
    run(fedbench, {"model.file": "models/00-small.safetensors"}, out="onward.h5")


def test_a_resume_refuses_other_weights(fedbench):
    run(fedbench)
    graph, tensors = small_cnn()
    tensors["conv2d0.weight"] += 1
    (fedbench.folder / "mine.safetensors").write_bytes(model_bytes(graph, tensors))
    assert "model.file was" in run(fedbench, {"rounds": 3}, "--resume", code=2).stderr


def test_the_ensemble_takes_it_beside_a_built_in_model(fedbench):
    settings = {
        "models": "mine.safetensors,mobilenetv2",
        "clients": 2,
        "max_rounds": 2,
        "train.epochs": 1,
    }
    fedbench(
        "run",
        "ensemble",
        "--preset=smoke",
        "--data=data.npz",
        "--out=run.h5",
        *set_options(settings),
    )
    assert set(Run(fedbench.folder / "run.h5", "", "").table("models").model) == {
        "small",
        "mobilenetv2",
    }
    assert len(probabilities(fedbench("predict", "--run", "run.h5", "data.npz"))) == 120


def test_bench_times_each_of_its_layers(fedbench):
    words = ["bench", "--device=cpu", "--model=mine.safetensors", "--benchmark_list_tests"]
    listed = fedbench(*words).stdout
    assert all(part in listed for part in ("train_step/small", "activate_gradient/", "/scale/"))


@pytest.mark.parametrize("key", ["model.width", "model.size", "model.dropout"])
def test_a_setting_of_built_in_models_is_refused(fedbench, key):
    value = 32 if key == "model.size" else 0.5
    assert "would have no effect" in run(fedbench, {key: value}, code=2).stderr


def changed(layer, **fields):
    graph, tensors = small_cnn()
    (graph if layer is None else graph["layers"][layer]).update(fields)
    return graph, tensors


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (small_cnn(outputs=5), "outputs for 5 classes, but the data has 2"),
        (changed(None, version=2), "its format is version 2"),
        (changed(None, name="=cmd()"), "its name must be"),
        (changed(2, op="tanh"), 'layer 3: the op "tanh"'),
        (changed(2, inputs=[3]), "layer 3: its input"),
        (changed(0, outputs=200_000, kernel=[64, 64], padding=[63, 63]), "past the limit"),
        (changed(0, weight="absent"), "it has no tensor absent"),
        (changed(7, weight="conv2d0.weight"), "another layer has its tensor"),
        (changed(7, kernel=[3, 3], padding=[1, 1]), "where its layer needs [8, 1, 3, 3]"),
        (changed(20, op="relu"), "only linear and dropout"),
        (("[" * 1_000_000, {}), "not a sound model file"),
    ],
)
def test_a_bad_file_is_refused_by_its_fault(fedbench, model, message):
    (fedbench.folder / "mine.safetensors").write_bytes(model_bytes(*model))
    assert message in run(fedbench, code=2).stderr
    assert not list(fedbench.folder.glob("run.h5*"))


def test_a_graph_with_any_one_field_changed_predicts_or_is_refused(fedbench):
    chance = random.Random(0)
    codes = set()
    for _ in range(40):
        graph, tensors = small_cnn()
        layer = chance.choice(graph["layers"])
        key = chance.choice(list(layer))
        others = [other[key] for other in graph["layers"] if key in other]
        layer[key] = chance.choice([*others, -1, 2**31, None, [], "x"])
        (fedbench.folder / "mine.safetensors").write_bytes(model_bytes(graph, tensors))
        codes.add(
            fedbench("predict", "--weights", "mine.safetensors", "data.npz", code=None).returncode
        )
    assert codes == {0, 2}
